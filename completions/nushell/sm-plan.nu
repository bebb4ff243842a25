module completions {

  # Have an agent split a goal into tasks
  export extern sm-plan [
    --cwd: directory          # Where the jobs will work
    --agent: string           # The planner: the NAME of an [agents.NAME] in the config [default: that of [agent]]
    --model: string           # The planner's model, instead of the configured one
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
    goal: string              # What you want done, in as many words as it takes; `-` is stdin
  ]

}

export use completions *
