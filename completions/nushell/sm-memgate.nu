module completions {

  # Pass the jobs that fit this machine
  export extern sm-memgate [
    --available-mb: string    # The memory that is free [default: the lower of MemAvailable and the room in our cgroup]
    --running: string         # How many jobs are running [default: counted]
    --consumed-mb: string     # The memory that the running jobs hold together [default: measured]
    --reserve-mb: string      # The memory to leave to everything else [default: machine.reserve_mb]
    --job-mb: string          # The memory to allow for each job [default: machine.job_mb]
    --max-load-per-core: string # The load above which no job joins a running one; 0 turns this off [default: machine.max_load_per_core]
    --explain                 # Also print the pending rows that must wait, each with its `hold`
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
  ]

}

export use completions *
