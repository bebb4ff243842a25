module completions {

  def "nu-complete sm-pick order" [] {
    [ "dependencies" "groups" ]
  }

  # Choose the jobs to start now
  export extern sm-pick [
    --slots: string           # How many agents may run at once [default: schedule.slots]
    --project-slots: string   # How many agents of one project may run at once [default: schedule.project_slots]
    --order: string@"nu-complete sm-pick order" # What orders a project's jobs [default: schedule.order]
    --explain                 # Also print the pending rows that must wait, each with its `hold`
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
  ]

}

export use completions *
