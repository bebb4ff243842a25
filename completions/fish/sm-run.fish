complete -c sm-run -s h -l help -d 'Print help'
complete -c sm-run -s V -l version -d 'Print version'
