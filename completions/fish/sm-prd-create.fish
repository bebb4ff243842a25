complete -c sm-prd-create -l from -d 'Take a task from each of these markdown files, or from each in a folder; `-` is stdin' -r -F
complete -c sm-prd-create -l gate -d 'A command that must pass before the work lands; repeat it for more. `none` lands unverified' -r
complete -c sm-prd-create -l goal -d 'What to do, in full' -r
complete -c sm-prd-create -l criterion -d 'An acceptance criterion; repeat it for more' -r
complete -c sm-prd-create -l file -d 'A file that the work should touch; repeat it for more' -r -F
complete -c sm-prd-create -l notes -d 'Implementation notes' -r
complete -c sm-prd-create -l out-of-scope -d 'Something to leave alone; repeat it for more' -r
complete -c sm-prd-create -l artifact -d 'A file that the job must write, instead of commits; repeat it for more' -r
complete -c sm-prd-create -l cwd -d 'Where the agent works [default: the current directory]' -r -f -a "(__fish_complete_directories)"
complete -c sm-prd-create -l base -d 'The branch to land on [default: the project\'s `base`, or the one that is checked out]' -r
complete -c sm-prd-create -l after -d 'Wait for a job, given by slug, bare name or number, or in another project as DIR/JOB; `-` reads job rows from stdin' -r
complete -c sm-prd-create -l parallel-group -d 'Its priority in the project: lower goes first [default: its number]' -r
complete -c sm-prd-create -l estimate-minutes -d 'How long it should take' -r
complete -c sm-prd-create -l tag -d 'A label of your own' -r
complete -c sm-prd-create -l agent -d 'The agent to run it: the NAME of [agents.NAME] in the config' -r
complete -c sm-prd-create -l agent-type -d 'A persona under .claude/agents, by its name or its file\'s' -r
complete -c sm-prd-create -l model -d 'The model, instead of the persona\'s or the configured one' -r
complete -c sm-prd-create -l effort -d 'The model\'s effort, such as low or high' -r
complete -c sm-prd-create -l slug -d 'The job\'s name, less its number [default: made from the title]' -r
complete -c sm-prd-create -l key -d 'If a job of the project was made with this key, print that job and make none' -r
complete -c sm-prd-create -l chain -d 'Make each spec wait for the one before it'
complete -c sm-prd-create -l quiet-machine -d 'Run it with no other job beside it'
complete -c sm-prd-create -l changes-tests -d 'It is meant to change what existing tests expect'
complete -c sm-prd-create -l report -d 'It is to change nothing, and completes with its findings'
complete -c sm-prd-create -l draft -d 'Quarantine the job until `sm-queue adopt`: for text that others wrote'
complete -c sm-prd-create -l dry-run -d 'Print the PRD, and queue nothing'
complete -c sm-prd-create -l json -d 'Print rows as JSON, even on a terminal'
complete -c sm-prd-create -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-prd-create -s V -l version -d 'Print version'
