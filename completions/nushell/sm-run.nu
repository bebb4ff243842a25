module completions {

  # Start each job on stdin under a supervisor of its own
  export extern sm-run [
    --wait                    # Stay until these runs have ended, and print the rows as they then stand
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
  ]

}

export use completions *
