module completions {

  def "nu-complete sm-check skip" [] {
    [ "tests_weakened" "conflict_markers" "secret_committed" ]
  }

  # Look in a range of commits for weakened tests, conflict markers and secrets
  export extern sm-check [
    --skip: string@"nu-complete sm-check skip" # Switch off this rule
    --tests: string           # Take these files or directories for tests, besides the usual ones. The glob starts at the top of the repository
    --signs                   # Also report, as tests_weakened, signs that the source was written for the tests
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
    range: string             # The commits to check. An end that is left out is HEAD
  ]

}

export use completions *
