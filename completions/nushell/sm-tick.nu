module completions {

  # Start whatever can start
  export extern sm-tick [
    --drain                   # Stay until nothing runs and nothing can start now, with progress on a terminal
    --wait                    # With --drain, also sit out usage limits, back-offs and schedule.hours
    --print                   # Print the script instead of running it
    --if-asked                # The caller has asked for the tick, and another may have answered since
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
  ]

}

export use completions *
