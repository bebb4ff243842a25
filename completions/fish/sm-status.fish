complete -c sm-status -s h -l help -d 'Print help'
complete -c sm-status -s V -l version -d 'Print version'
