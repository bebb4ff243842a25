complete -c sm-reap -l grace -d 'How long after `startedAt` another scheduler\'s row may still lack a pid' -r
complete -c sm-reap -l now -d 'The time to judge ages by, such as 2026-01-31T22:00:00Z' -r
complete -c sm-reap -l apply -d 'Hand the rows to sm-run, and print what it prints'
complete -c sm-reap -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-reap -s V -l version -d 'Print version'
