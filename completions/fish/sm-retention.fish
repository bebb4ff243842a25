complete -c sm-retention -l now -d 'The time to judge ages by, such as 2026-01-31T22:00:00Z' -r
complete -c sm-retention -l apply -d 'Take the actions'
complete -c sm-retention -l unlanded -d 'Also remove the old saves and damaged worktrees of finished jobs that never landed, which may be the only copy of their work'
complete -c sm-retention -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-retention -s V -l version -d 'Print version'
