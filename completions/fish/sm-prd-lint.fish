complete -c sm-prd-lint -s h -l help -d 'Print help'
complete -c sm-prd-lint -s V -l version -d 'Print version'
