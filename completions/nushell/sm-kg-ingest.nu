module completions {

  export extern sm-kg-ingest [
    --help(-h)                # Print help
    --version(-V)             # Print version
  ]

}

export use completions *
