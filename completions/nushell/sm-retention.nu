module completions {

  export extern sm-retention [
    --help(-h)                # Print help
    --version(-V)             # Print version
  ]

}

export use completions *
