module completions {

  export extern sm-kg [
    --help(-h)                # Print help
    --version(-V)             # Print version
  ]

}

export use completions *
