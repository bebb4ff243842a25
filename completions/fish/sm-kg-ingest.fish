complete -c sm-kg-ingest -s h -l help -d 'Print help'
complete -c sm-kg-ingest -s V -l version -d 'Print version'
