module completions {

  # Install the scheduler, hooks, man pages and completions; check them; remove them
  export extern sm-setup [
    --dry-run(-n)             # Print what would change, and change nothing
    --help(-h)                # Print help (see more with '--help')
    --version(-V)             # Print version
  ]

  def "nu-complete sm-setup init forge" [] {
    [ "github" "gitea" ]
  }

  # Set up the store, this project's gate, cron and the shell's files, and check them
  export extern "sm-setup init" [
    --gate: string            # A command that must pass before this project's work lands; may be repeated
    --try                     # Run the gate once as a job would, on the committed base, and exit 1 if it is red
    --forge: string@"nu-complete sm-setup init forge" # Land this project's work by pull requests, on a remote that is this kind of forge
    --yes(-y)                 # Agree to everything, the proposed gate included, but not to pull requests or a trial
    --try-here: path          # Try, in this very environment, the gate that a config gives a checkout
    --dry-run(-n)             # Print what would change, and change nothing
    --help(-h)                # Print help (see more with '--help')
  ]

  # Have cron run sm-tick every minute and sm-retention --apply daily
  export extern "sm-setup cron" [
    --kg                      # Also run sm-kg-ingest hourly, which spends model calls unless kg.extractor is lexical
    --print                   # Print the text that would be installed, and change nothing
    --dry-run(-n)             # Print what would change, and change nothing
    --help(-h)                # Print help (see more with '--help')
  ]

  # The same as cron, with systemd user timers; output goes to the journal
  export extern "sm-setup systemd" [
    --kg                      # Also run sm-kg-ingest hourly, which spends model calls unless kg.extractor is lexical
    --print                   # Print the text that would be installed, and change nothing
    --dry-run(-n)             # Print what would change, and change nothing
    --help(-h)                # Print help
  ]

  # The same as cron, with launch agents on macOS
  export extern "sm-setup launchd" [
    --kg                      # Also run sm-kg-ingest hourly, which spends model calls unless kg.extractor is lexical
    --print                   # Print the text that would be installed, and change nothing
    --dry-run(-n)             # Print what would change, and change nothing
    --help(-h)                # Print help
  ]

  # In this repository, make a job of each commit that has an `SM-Task: title` trailer
  export extern "sm-setup git-hook" [
    --dry-run(-n)             # Print what would change, and change nothing
    --help(-h)                # Print help
  ]

  # Have Claude Code pass each prompt that you type to `sm-kg record`
  export extern "sm-setup claude-hook" [
    --dry-run(-n)             # Print what would change, and change nothing
    --help(-h)                # Print help
  ]

  # Install man pages, completions for bash, zsh, fish and Nushell, and the Nushell module
  export extern "sm-setup shell" [
    --dry-run(-n)             # Print what would change, and change nothing
    --help(-h)                # Print help
  ]

  # Install a Claude Code skill, so that a session can queue work and say what happened
  export extern "sm-setup skill" [
    --dry-run(-n)             # Print what would change, and change nothing
    --help(-h)                # Print help
  ]

  # Send what needs you to your phone, through an ntfy topic, and take replies from it
  export extern "sm-setup phone" [
    --server: string          # The ntfy server [default: the one in the config, or else https://ntfy.sh]
    --token-stdin             # Read an access token for the server from stdin
    --no-token                # Forget the access token
    --new-topic               # Replace the topic, which ends every code that was sent to it
    --off                     # Remove the topic and the token from the config
    --dry-run(-n)             # Print what would change, and change nothing
    --help(-h)                # Print help (see more with '--help')
  ]

  # Let the project's .sm.toml count, until it changes
  export extern "sm-setup trust" [
    --base: string            # Read the file from this branch, and not from your checkout
    --yes(-y)                 # Don't ask, even on a terminal or for a file that drops the gate
    --revoke                  # Stop using the file
    --dry-run(-n)             # Print what would change, and change nothing
    --help(-h)                # Print help (see more with '--help')
    directory?: directory     # A directory of the project
  ]

  # Print the package sources that this project's jobs may reach from the sandbox
  export extern "sm-setup hosts" [
    --relearn                 # Forget them, and have the next job learn them on the commit that is checked out now
    --dry-run(-n)             # Print what would change, and change nothing
    --help(-h)                # Print help (see more with '--help')
  ]

  # Look, in cron's bare environment, for what would stop a job
  export extern "sm-setup doctor" [
    --json                    # Print JSON, even on a terminal
    --now: string             # The time to judge the last tick by, in place of the clock's
    --here-for: path          # Check in this very environment, for a person whose store is at this path
    --dry-run(-n)             # Print what would change, and change nothing
    --help(-h)                # Print help (see more with '--help')
  ]

  def "nu-complete sm-setup schema of" [] {
    [ "spec" "row" "config" ]
  }

  # Print a JSON Schema, for an editor or a script's checks
  export extern "sm-setup schema" [
    --dry-run(-n)             # Print what would change, and change nothing
    --help(-h)                # Print help (see more with '--help')
    of: string@"nu-complete sm-setup schema of" # What it describes
  ]

  # Remove all that sm-setup installed; unmerged work is listed first, and kept
  export extern "sm-setup uninstall" [
    --purge                   # Also delete the store: tasks, history, logs and graphs. The config stays, less its [phone]
    --dry-run(-n)             # Print what would change, and change nothing
    --help(-h)                # Print help
  ]

  # Add stdin to cron.log in the store, which is rotated at 1 MiB; cron's entries pipe into this
  export extern "sm-setup log" [
    --dry-run(-n)             # Print what would change, and change nothing
    --help(-h)                # Print help
  ]

}

export use completions *
