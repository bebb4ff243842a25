complete -c sm-gate -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-gate -s V -l version -d 'Print version'
