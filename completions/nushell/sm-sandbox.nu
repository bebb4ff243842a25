module completions {

  # Run a command that can write only to the current directory
  export extern sm-sandbox [
    --write: path             # Let it write here too, or use this socket. A path that isn't there is made, as a directory
    --read: path              # Let it read this, which would be hidden
    --hide: path              # Keep it from reading or changing this
    --network: string         # Let it reach this too: example.org, '*.example.org', localhost:5432, or `open` for everything
    --pass-env: string        # Give it this variable even if it is a secret. The name may hold a `*`
    --print-seatbelt          # Print the profile that macOS would be given, and run nothing
    --print-apparmor          # Print the AppArmor profile that Ubuntu needs before this tool can confine, and run nothing
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
    ...command: string        # The program and its arguments
  ]

}

export use completions *
