complete -c sm-sandbox -l write -d 'Let it write here too, or use this socket. A path that isn\'t there is made, as a directory' -r -F
complete -c sm-sandbox -l read -d 'Let it read this, which would be hidden' -r -F
complete -c sm-sandbox -l hide -d 'Keep it from reading or changing this' -r -F
complete -c sm-sandbox -l network -d 'Let it reach this too: example.org, \'*.example.org\', localhost:5432, or `open` for everything' -r
complete -c sm-sandbox -l pass-env -d 'Give it this variable even if it is a secret. The name may hold a `*`' -r
complete -c sm-sandbox -l print-seatbelt -d 'Print the profile that macOS would be given, and run nothing'
complete -c sm-sandbox -l print-apparmor -d 'Print the AppArmor profile that Ubuntu needs before this tool can confine, and run nothing'
complete -c sm-sandbox -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-sandbox -s V -l version -d 'Print version'
