module completions {

  export extern sm-prd-lint [
    --help(-h)                # Print help
    --version(-V)             # Print version
  ]

}

export use completions *
