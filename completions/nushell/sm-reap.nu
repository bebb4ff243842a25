module completions {

  # Find the running jobs that have lost their supervisor
  export extern sm-reap [
    --apply                   # Hand the rows to sm-run, and print what it prints
    --grace: string           # How long after `startedAt` another scheduler's row may still lack a pid
    --now: string             # The time to judge ages by, such as 2026-01-31T22:00:00Z
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
  ]

}

export use completions *
