module completions {

  def "nu-complete sm-stats stdin" [] {
    [ "-" ]
  }

  def "nu-complete sm-stats by" [] {
    [ "model" "agent" "project" "tag" "day" ]
  }

  # See what each model is worth, and where the money and the time went
  export extern sm-stats [
    --by: string@"nu-complete sm-stats by" # What to group by
    --since: string           # Only the jobs that ended in this span, such as 7d, or since this date, and those that go on
    --cwd: directory          # Only the project that holds this directory
    --tag: string             # Only the jobs that have this tag; repeat it for more
    --advice                  # Print only the advice
    --json                    # Print JSON rows, even on a terminal
    --text                    # Print the table, even into a pipe
    --html                    # Print one offline page of charts
    --now: string             # Judge ages as of this time
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
    stdin?: string@"nu-complete sm-stats stdin" # Read only stdin, even if it is empty
  ]

}

export use completions *
