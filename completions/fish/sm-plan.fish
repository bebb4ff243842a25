complete -c sm-plan -l cwd -d 'Where the jobs will work' -r -f -a "(__fish_complete_directories)"
complete -c sm-plan -l agent -d 'The planner: the NAME of an [agents.NAME] in the config [default: that of [agent]]' -r
complete -c sm-plan -l model -d 'The planner\'s model, instead of the configured one' -r
complete -c sm-plan -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-plan -s V -l version -d 'Print version'
