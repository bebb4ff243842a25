complete -c sm-gate -s h -l help -d 'Print help'
complete -c sm-gate -s V -l version -d 'Print version'
