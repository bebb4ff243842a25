module completions {

  # Go through what needs you and what landed unread, with one key for each job
  export extern sm-review [
    --cwd: directory          # Only the project that holds this directory
    --tag: string             # Only the jobs that have this tag; repeat it for more
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
  ]

}

export use completions *
