module completions {

  # Look at and question the graphs of your prompts and jobs
  export extern sm-kg [
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
  ]

  # Print each graph's project and totals
  export extern "sm-kg list" [
    --help(-h)                # Print help
  ]

  def "nu-complete sm-kg show format" [] {
    [ "json" "dot" "mermaid" "html" ]
  }

  # Print a graph, as data or as a picture
  export extern "sm-kg show" [
    --cwd: path               # A directory of the project [default: the current one]
    --format: string@"nu-complete sm-kg show format" # How to write it
    --limit: string           # Show the top N nodes [default: all as JSON, 300 in HTML, 100 in DOT, 50 in Mermaid]
    --help(-h)                # Print help (see more with '--help')
  ]

  # Print a graph's nodes, best first by recency, degree and count
  export extern "sm-kg nodes" [
    --cwd: path               # A directory of the project [default: the current one]
    --help(-h)                # Print help
  ]

  # Print a graph's edges, heaviest first
  export extern "sm-kg edges" [
    --cwd: path               # A directory of the project [default: the current one]
    --help(-h)                # Print help
  ]

  # Print the nodes, then the dated prompts, that hold every word
  export extern "sm-kg search" [
    --cwd: path               # A directory of the project [default: the current one]
    --all-projects            # Use every project's graph
    --since: string           # From this time, local date (2026-01-31) or length of time ago (7d)
    --until: string           # Up to this time, the end of this local date, or this length of time ago
    --now: string             # Take this as the present time
    --help(-h)                # Print help
    ...words: string          # Matched in any case, also as parts of words
  ]

  # Print what to know before working somewhere, best first, as text
  export extern "sm-kg context" [
    --cwd: path               # A directory of the project [default: the current one]
    --max-bytes: string       # Leave out what would make the output longer than this
    --json                    # Print a JSON line for each job, prompt and file
    --help(-h)                # Print help (see more with '--help')
    ...subject: path          # Files, folders or words
  ]

  # Answer a question, as text that cites dated prompts
  export extern "sm-kg ask" [
    --cwd: path               # A directory of the project [default: the current one]
    --all-projects            # Use every project's graph
    --since: string           # From this time, local date (2026-01-31) or length of time ago (7d)
    --until: string           # Up to this time, the end of this local date, or this length of time ago
    --now: string             # Take this as the present time
    --json                    # Print {answer, prompts} instead of text
    --help(-h)                # Print help (see more with '--help')
    ...question: string       # The question, in quotes or not
  ]

  # Delete a graph and its copy of the prompts
  export extern "sm-kg clear" [
    --cwd: path               # A directory of the project [default: the current one]
    --all-projects            # Use every project's graph
    --help(-h)                # Print help (see more with '--help')
  ]

  # Log a prompt; this is Claude Code's UserPromptSubmit hook
  export extern "sm-kg record" [
    --help(-h)                # Print help (see more with '--help')
  ]

}

export use completions *
