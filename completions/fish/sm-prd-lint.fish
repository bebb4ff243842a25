complete -c sm-prd-lint -l parse -d 'Print each file as the spec that is read from it, which sm-prd-create takes'
complete -c sm-prd-lint -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-prd-lint -s V -l version -d 'Print version'
