module completions {

  def "nu-complete sm-retention rows" [] {
    [ "-" ]
  }

  # Back up the queue, and clear away what finished jobs have left
  export extern sm-retention [
    --apply                   # Take the actions
    --unlanded                # Also remove the old saves and damaged worktrees of finished jobs that never landed, which may be the only copy of their work
    --now: string             # The time to judge ages by, such as 2026-01-31T22:00:00Z
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
    rows?: string@"nu-complete sm-retention rows" # Only what belongs to the jobs whose rows are on stdin
  ]

}

export use completions *
