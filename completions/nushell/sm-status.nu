module completions {

  export extern sm-status [
    --help(-h)                # Print help
    --version(-V)             # Print version
  ]

}

export use completions *
