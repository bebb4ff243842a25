complete -c sm-retention -s h -l help -d 'Print help'
complete -c sm-retention -s V -l version -d 'Print version'
