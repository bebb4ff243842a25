complete -c sm-kg -s h -l help -d 'Print help'
complete -c sm-kg -s V -l version -d 'Print version'
