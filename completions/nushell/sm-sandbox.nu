module completions {

  # Run a command that can write only to the current directory
  export extern sm-sandbox [
    --write: path             # Let it write here too. A path that isn't there is made, as a directory
    --read: path              # Let it read this, which would be hidden
    --hide: path              # Keep it from reading or changing this. Nothing can then be added to the directories above it
    --print-seatbelt          # Print the profile that macOS would be given, and run nothing
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
    ...command: string        # The program and its arguments
  ]

}

export use completions *
