module completions {

  # Run each job's gate on the tip of its base branch
  export extern sm-gate [
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
  ]

}

export use completions *
