module completions {

  # Carry jobs from issues to merged pull requests
  export extern sm-forge [
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
  ]

  # Push finished work, open its pull requests, and act on their checks, reviews and merges
  export extern "sm-forge sync" [
    --background              # Return at once, and sync in the background unless that was done in the last minute
    --for-drain               # Sync only what a tick would, and the projects in which a job has just stopped
    --for-tick                # This is the process that --background leaves behind
    --help(-h)                # Print help (see more with '--help')
  ]

  # Print a task for each open issue that has a label, for sm-prd-create
  export extern "sm-forge issues" [
    --label: string           # The label; repeat it to ask for issues that have them all
    --cwd: directory          # Where the tasks' agents work [default: the current directory]
    --help(-h)                # Print help (see more with '--help')
  ]

  # Fetch a base for a supervisor whose git has no login
  export extern "sm-forge fetch" [
    --help(-h)                # Print help
    project: path
    base: string
  ]

}

export use completions *
