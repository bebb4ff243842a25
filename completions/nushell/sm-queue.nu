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
    --tag: string             # Only the jobs that have this tag; repeat it for more
    --json                    # Print JSON, even on a terminal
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

  # Bring in jobs from a backup, or from claude-code-session-manager, and print those added
  export extern "sm-queue import" [
    --help(-h)                # Print help (see more with '--help')
    ...sources: path          # A backup, queue.json or history.jsonl; a project that has session-manager-operations/; a PRD or a folder of them; or `-` for rows on stdin
  ]

  # Queue jobs again, to resume where they were with new counters and a fresh copy of their gate
  export extern "sm-queue reset" [
    --cwd: directory          # Look only in the project that holds this directory
    --message(-m): string     # Feedback for the agent; on a completed job, the goal of a follow-up job
    --fresh                   # Start over in a new worktree and session; the old work is kept under refs/sm/
    --force                   # Also run a completed or skipped job again
    --help(-h)                # Print help
    ...jobs: string           # A slug (07-add-csv), a bare name (add-csv) or a number (7); `-` reads job rows from stdin
  ]

  # Answer the question that a job has stopped to ask, and queue it again
  export extern "sm-queue answer" [
    --cwd: directory          # Look only in the project that holds this directory
    --help(-h)                # Print help
    job: string               # A slug (07-add-csv), a bare name (add-csv) or a number (7)
    text: string              # What the agent is to know
  ]

  # Give a job a correction; it keeps its work, and spends no attempt
  export extern "sm-queue tell" [
    --cwd: directory          # Look only in the project that holds this directory
    --help(-h)                # Print help (see more with '--help')
    job: string               # A slug (07-add-csv), a bare name (add-csv) or a number (7)
    text: string              # What the agent is to know
  ]

  # How a job is to be accepted
  export extern "sm-queue accept" [
    --cwd: directory          # Look only in the project that holds this directory
    --commit: string          # Accept it only if this is still its latest commit
    --force                   # Land it without its gate, unverified
    --read                    # Also mark it as read, if it is accepted
    --help(-h)                # Print help
    ...jobs: string           # A slug (07-add-csv), a bare name (add-csv) or a number (7); `-` reads job rows from stdin
  ]

  # Stop jobs for good, keeping their branches and worktrees
  export extern "sm-queue cancel" [
    --cwd: directory          # Look only in the project that holds this directory
    --help(-h)                # Print help
    ...jobs: string           # A slug (07-add-csv), a bare name (add-csv) or a number (7); `-` reads job rows from stdin
  ]

  # Move jobs to history, cancelling those that haven't finished
  export extern "sm-queue archive" [
    --cwd: directory          # Look only in the project that holds this directory
    --done                    # Complete them instead, which releases their dependents
    --help(-h)                # Print help
    ...jobs: string           # A slug (07-add-csv), a bare name (add-csv) or a number (7); `-` reads job rows from stdin
  ]

  # Stop a job and open its session in its worktree; `accept` lands the result
  export extern "sm-queue take" [
    --cwd: directory          # Look only in the project that holds this directory
    --help(-h)                # Print help
    job: string               # A slug (07-add-csv), a bare name (add-csv) or a number (7)
  ]

  # Land the reverse of a job's commits, through the gate, and hold its dependents
  export extern "sm-queue revert" [
    --cwd: directory          # Look only in the project that holds this directory
    --with-dependents         # Also take back the landed jobs that depend on it
    --help(-h)                # Print help
    ...jobs: string           # A slug (07-add-csv), a bare name (add-csv) or a number (7); `-` reads job rows from stdin
  ]

  # Put jobs, and all that they depend on, at the head of the queue; no hold is lifted
  export extern "sm-queue first" [
    --cwd: directory          # Look only in the project that holds this directory
    --help(-h)                # Print help
    ...jobs: string           # A slug (07-add-csv), a bare name (add-csv) or a number (7); `-` reads job rows from stdin
  ]

  # Mark jobs as read, which takes their notes out of what needs you
  export extern "sm-queue read" [
    --cwd: directory          # Look only in the project that holds this directory
    --help(-h)                # Print help
    ...jobs: string           # A slug (07-add-csv), a bare name (add-csv) or a number (7); `-` reads job rows from stdin
  ]

  # Start jobs now, despite `hours`, the usage shares and their own back-off
  export extern "sm-queue start" [
    --cwd: directory          # Look only in the project that holds this directory
    --help(-h)                # Print help
    ...jobs: string           # A slug (07-add-csv), a bare name (add-csv) or a number (7); `-` reads job rows from stdin
  ]

  # Have a read-only agent find why a job failed, and queue its plan as a fix
  export extern "sm-queue investigate" [
    --cwd: directory          # Look only in the project that holds this directory
    --help(-h)                # Print help
    ...jobs: string           # A slug (07-add-csv), a bare name (add-csv) or a number (7); `-` reads job rows from stdin
  ]

  # Start no more jobs: of those named, of the project that --cwd names, or else at all
  export extern "sm-queue pause" [
    --cwd: directory          # Look only in the project that holds this directory
    --now                     # Also stop agents and gates, and block landings, spending nothing
    --help(-h)                # Print help
    ...jobs: string           # A slug (07-add-csv), a bare name (add-csv) or a number (7); `-` reads job rows from stdin
  ]

  # End a pause or, where there is none, every limit's hold and every back-off
  export extern "sm-queue resume" [
    --cwd: directory          # Look only in the project that holds this directory
    --help(-h)                # Print help (see more with '--help')
    ...jobs: string           # A slug (07-add-csv), a bare name (add-csv) or a number (7); `-` reads job rows from stdin
  ]

  # Change a job's PRD, in $VISUAL or $EDITOR unless a flag says how
  export extern "sm-queue edit" [
    --cwd: directory          # Look only in the project that holds this directory
    --set: string             # Set a key of the front matter, or remove it with an empty value; repeat it for more
    --from: path              # Replace the PRD with this file
    --help(-h)                # Print help (see more with '--help')
    ...jobs: string           # A slug (07-add-csv), a bare name (add-csv) or a number (7); `-` reads job rows from stdin
  ]

  # Let a quarantined job run: a draft, an imported job, or a file that appeared by itself
  export extern "sm-queue adopt" [
    --cwd: directory          # Look only in the project that holds this directory
    --help(-h)                # Print help (see more with '--help')
    ...jobs: string           # A slug (07-add-csv), a bare name (add-csv) or a number (7); `-` reads job rows from stdin
  ]

  # Bring jobs in line with their files
  export extern "sm-queue sync" [
    --help(-h)                # Print help (see more with '--help')
  ]

}

export use completions *
