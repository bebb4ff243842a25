module completions {

  # Look at the queue, and steer its jobs
  export extern sm-queue [
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
  ]

  def "nu-complete sm-queue list status" [] {
    [ "pending" "running" "investigating" "needs_review" "failed" "completed" "skipped" "cancelled" "quarantined" ]
  }

  # Print the live jobs, and the archived ones that they depend on
  export extern "sm-queue list" [
    --status: string@"nu-complete sm-queue list status" # Only the jobs that have one of these statuses
    --cwd: directory          # Only the project that holds this directory
    --now: string             # The time to judge holds by, such as 2026-01-31T22:00:00Z
    --help(-h)                # Print help (see more with '--help')
  ]

  # Print the named jobs, live or archived
  export extern "sm-queue show" [
    --cwd: directory          # Look only in the project that holds this directory
    --help(-h)                # Print help
    ...jobs: string           # A slug (07-add-csv), a bare name (add-csv) or a number (7); `-` reads job rows from stdin
  ]

  # Print the jobs that have stopped, live and archived, newest first
  export extern "sm-queue history" [
    --limit: string           # Only this many
    --cwd: directory          # Only the project that holds this directory
    --help(-h)                # Print help
  ]

  # Print the log of status changes, pauses and holds, oldest first
  export extern "sm-queue events" [
    --follow(-f)              # Then stay, and print each new event as it happens
    --help(-h)                # Print help
  ]

  # Wait for jobs to stop, and print them
  export extern "sm-queue wait" [
    --cwd: directory          # Look only in the project that holds this directory
    --timeout: string         # Give up after this long, such as 90s or 8h
    --help(-h)                # Print help (see more with '--help')
    ...jobs: string           # A slug (07-add-csv), a bare name (add-csv) or a number (7); `-` reads job rows from stdin
  ]

  # Bring jobs in line with their files
  export extern "sm-queue sync" [
    --help(-h)                # Print help (see more with '--help')
  ]

}

export use completions *
