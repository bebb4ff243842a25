complete -c sm-stats -l by -d 'What to group by' -r -f -a "model\t''
agent\t''
project\t''
tag\t''
day\t''"
complete -c sm-stats -l since -d 'Only the jobs that ended in this span, such as 7d, or since this date, and those that go on' -r
complete -c sm-stats -l cwd -d 'Only the project that holds this directory' -r -f -a "(__fish_complete_directories)"
complete -c sm-stats -l tag -d 'Only the jobs that have this tag; repeat it for more' -r
complete -c sm-stats -l now -d 'Judge ages as of this time' -r
complete -c sm-stats -l advice -d 'Print only the advice'
complete -c sm-stats -l json -d 'Print JSON rows, even on a terminal'
complete -c sm-stats -l text -d 'Print the table, even into a pipe'
complete -c sm-stats -l html -d 'Print one offline page of charts'
complete -c sm-stats -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-stats -s V -l version -d 'Print version'
