complete -c sm-review -l cwd -d 'Only the project that holds this directory' -r -f -a "(__fish_complete_directories)"
complete -c sm-review -l tag -d 'Only the jobs that have this tag; repeat it for more' -r
complete -c sm-review -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-review -s V -l version -d 'Print version'
