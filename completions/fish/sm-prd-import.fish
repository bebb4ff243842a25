complete -c sm-prd-import -l format -d 'Read it as this format, whatever it looks like' -r -f -a "spec-kit\t'spec-kit\'s tasks.md'
kiro\t'Kiro\'s tasks.md'
openspec\t'An OpenSpec change'
taskmaster\t'Taskmaster\'s tasks.json'
ralph\t'ralph\'s prd.json'
ralphex\t'A ralphex plan'
backlog\t'Backlog.md\'s task files'
claude-code-queue\t'claude-code-queue\'s prompt files'
github\t'The output of `gh issue list --json number,title,body,url`'
checklist\t'Any markdown checklist'"
complete -c sm-prd-import -l tag -d 'The Taskmaster tag to read [default: its current one, else master]' -r
complete -c sm-prd-import -l all -d 'Include the tasks that are ticked off, deferred or cancelled'
complete -c sm-prd-import -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-prd-import -s V -l version -d 'Print version'
