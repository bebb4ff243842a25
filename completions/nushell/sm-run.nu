module completions {

  export extern sm-run [
    --help(-h)                # Print help
    --version(-V)             # Print version
  ]

}

export use completions *
