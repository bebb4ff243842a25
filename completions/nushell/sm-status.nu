module completions {

  # See what needs you, what runs, what waits and what landed
  export extern sm-status [
    --since: string           # How far back to show finished jobs; what needs you is shown however old it is
    --watch                   # Keep the summary up to date, until interrupted
    --json                    # Print the summary as one JSON line
    --html                    # Print one offline page, with a timeline, the dependencies and the costs
    --now: string             # Judge holds and ages as of this time
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
  ]

  # Print a job's report: what happened, and the commands to go on
  export extern "sm-status show" [
    --cwd: directory          # Look only in the project that holds this directory
    --now: string             # Judge holds and ages as of this time
    --help(-h)                # Print help
    job: string               # A slug (07-add-csv), a bare name (add-csv) or a number (7)
  ]

  # Print what a job landed, or else all its work so far, uncommitted files included
  export extern "sm-status diff" [
    --cwd: directory          # Look only in the project that holds this directory
    --now: string             # Judge holds and ages as of this time
    --help(-h)                # Print help
    job: string               # A slug (07-add-csv), a bare name (add-csv) or a number (7)
  ]

  # Print the transcript of a job's latest run
  export extern "sm-status log" [
    --cwd: directory          # Look only in the project that holds this directory
    --follow(-f)              # Keep printing until the job stops
    --now: string             # Judge holds and ages as of this time
    --help(-h)                # Print help
    job: string               # A slug (07-add-csv), a bare name (add-csv) or a number (7)
  ]

}

export use completions *
