complete -c sm-run -l wait -d 'Stay until these runs have ended, and print the rows as they then stand'
complete -c sm-run -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-run -s V -l version -d 'Print version'
