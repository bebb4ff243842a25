module completions {

  # Check task files
  export extern sm-prd-lint [
    --parse                   # Print each file as the spec that is read from it, which sm-prd-create takes
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
    ...files: path            # The PRDs; `-` is stdin
  ]

}

export use completions *
