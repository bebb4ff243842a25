module completions {

  def "nu-complete sm-prd-import format" [] {
    [ "spec-kit" "kiro" "openspec" "taskmaster" "ralph" "ralphex" "backlog" "claude-code-queue" "github" "checklist" ]
  }

  # Turn a plan that another tool wrote into specs
  export extern sm-prd-import [
    --format: string@"nu-complete sm-prd-import format" # Read it as this format, whatever it looks like
    --all                     # Include the tasks that are ticked off, deferred or cancelled
    --tag: string             # The Taskmaster tag to read [default: its current one, else master]
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
    path: path                # The plan's file, or a folder that holds it; `-` is stdin
  ]

}

export use completions *
