complete -c sm-sandbox -l write -d 'Let it write here too. A path that isn\'t there is made, as a directory' -r -F
complete -c sm-sandbox -l read -d 'Let it read this, which would be hidden' -r -F
complete -c sm-sandbox -l hide -d 'Keep it from reading or changing this. Nothing can then be added to the directories above it' -r -F
complete -c sm-sandbox -l print-seatbelt -d 'Print the profile that macOS would be given, and run nothing'
complete -c sm-sandbox -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-sandbox -s V -l version -d 'Print version'
