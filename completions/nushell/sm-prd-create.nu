module completions {

  # Queue a task
  export extern sm-prd-create [
    --from: path              # Take a task from each of these markdown files, or from each in a folder; `-` is stdin
    --gate: string            # A command that must pass before the work lands; repeat it for more. `none` lands unverified
    --goal: string            # What to do, in full
    --criterion: string       # An acceptance criterion; repeat it for more
    --file: path              # A file that the work should touch; repeat it for more
    --notes: string           # Implementation notes
    --out-of-scope: string    # Something to leave alone; repeat it for more
    --artifact: string        # A file that the job must write, instead of commits; repeat it for more
    --cwd: directory          # Where the agent works [default: the current directory]
    --base: string            # The branch to land on [default: the project's `base`, or the one that is checked out]
    --after: string           # Wait for a job, given by slug, bare name or number, or in another project as DIR/JOB; `-` reads job rows from stdin
    --chain                   # Make each spec wait for the one before it
    --parallel-group: string  # Its priority in the project: lower goes first [default: its number]
    --quiet-machine           # Run it with no other job beside it
    --changes-tests           # It is meant to change what existing tests expect
    --report                  # It is to change nothing, and completes with its findings
    --estimate-minutes: string # How long it should take
    --tag: string             # A label of your own
    --agent: string           # The agent to run it: the NAME of [agents.NAME] in the config
    --agent-type: string      # A persona under .claude/agents, by its name or its file's
    --model: string           # The model, instead of the persona's or the configured one
    --effort: string          # The model's effort, such as low or high
    --slug: string            # The job's name, less its number [default: made from the title]
    --key: string             # If a job of the project was made with this key, print that job and make none
    --draft                   # Quarantine the job until `sm-queue adopt`: for text that others wrote
    --dry-run                 # Print the PRD, and queue nothing
    --json                    # Print rows as JSON, even on a terminal
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
    title?: string            # What to do, in a line
  ]

}

export use completions *
