module completions {

  export extern sm-gate [
    --help(-h)                # Print help
    --version(-V)             # Print version
  ]

}

export use completions *
