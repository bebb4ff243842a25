module completions {

  # Say how an agent's run ended, from its log
  export extern sm-classify [
    --report                  # Print a markdown report for people instead
    --now: string             # Read words such as "resets 3am" as of this time, in the zone of TZ unless they name one
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
    ...logs: path             # The logs to read; `-`, or none, is stdin
  ]

}

export use completions *
