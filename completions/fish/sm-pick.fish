complete -c sm-pick -l slots -d 'How many agents may run at once [default: schedule.slots]' -r
complete -c sm-pick -l project-slots -d 'How many agents of one project may run at once [default: schedule.project_slots]' -r
complete -c sm-pick -l order -d 'What orders a project\'s jobs [default: schedule.order]' -r -f -a "dependencies\t'A job starts once its dependencies are completed; its group is only a priority'
groups\t'As well, only a project\'s lowest pending group may start'"
complete -c sm-pick -l explain -d 'Also print the pending rows that must wait, each with its `hold`'
complete -c sm-pick -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-pick -s V -l version -d 'Print version'
