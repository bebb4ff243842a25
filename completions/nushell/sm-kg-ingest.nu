module completions {

  def "nu-complete sm-kg-ingest extractor" [] {
    [ "claude" "lexical" ]
  }

  # Add new prompts to each project's knowledge graph
  export extern sm-kg-ingest [
    --log: path               # The log to read
    --extractor: string@"nu-complete sm-kg-ingest extractor" # What finds the names [default: kg.extractor in the config]
    --all                     # Go on to the end, past 8 MiB of log and 30 model calls
    --retry-quarantined       # First try again the batches that the model refused or answered badly
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
  ]

}

export use completions *
