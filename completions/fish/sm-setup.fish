# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_sm_setup_global_optspecs
    string join \n n/dry-run h/help V/version
end

function __fish_sm_setup_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_sm_setup_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_sm_setup_using_subcommand
    set -l cmd (__fish_sm_setup_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c sm-setup -n "__fish_sm_setup_needs_command" -s n -l dry-run -d 'Print what would change, and change nothing'
complete -c sm-setup -n "__fish_sm_setup_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-setup -n "__fish_sm_setup_needs_command" -s V -l version -d 'Print version'
complete -c sm-setup -n "__fish_sm_setup_needs_command" -f -a "init" -d 'Set up the store, this project\'s gate, cron and the shell\'s files, and check them'
complete -c sm-setup -n "__fish_sm_setup_needs_command" -f -a "cron" -d 'Have cron run sm-tick every minute and sm-retention --apply daily'
complete -c sm-setup -n "__fish_sm_setup_needs_command" -f -a "systemd" -d 'The same as cron, with systemd user timers; output goes to the journal'
complete -c sm-setup -n "__fish_sm_setup_needs_command" -f -a "launchd" -d 'The same as cron, with launch agents on macOS'
complete -c sm-setup -n "__fish_sm_setup_needs_command" -f -a "git-hook" -d 'In this repository, make a job of each commit that has an `SM-Task: title` trailer'
complete -c sm-setup -n "__fish_sm_setup_needs_command" -f -a "claude-hook" -d 'Have Claude Code pass each prompt that you type to `sm-kg record`'
complete -c sm-setup -n "__fish_sm_setup_needs_command" -f -a "shell" -d 'Install man pages, completions for bash, zsh, fish and Nushell, and the Nushell module'
complete -c sm-setup -n "__fish_sm_setup_needs_command" -f -a "skill" -d 'Install a Claude Code skill, so that a session can queue work and say what happened'
complete -c sm-setup -n "__fish_sm_setup_needs_command" -f -a "trust" -d 'Let the project\'s .sm.toml count, until it changes'
complete -c sm-setup -n "__fish_sm_setup_needs_command" -f -a "hosts" -d 'Print the package sources that this project\'s jobs may reach from the sandbox'
complete -c sm-setup -n "__fish_sm_setup_needs_command" -f -a "doctor" -d 'Look, in cron\'s bare environment, for what would stop a job'
complete -c sm-setup -n "__fish_sm_setup_needs_command" -f -a "schema" -d 'Print a JSON Schema, for an editor or a script\'s checks'
complete -c sm-setup -n "__fish_sm_setup_needs_command" -f -a "uninstall" -d 'Remove all that sm-setup installed; unmerged work is listed first, and kept'
complete -c sm-setup -n "__fish_sm_setup_needs_command" -f -a "log" -d 'Add stdin to cron.log in the store, which is rotated at 1 MiB; cron\'s entries pipe into this'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand init" -l gate -d 'A command that must pass before this project\'s work lands; may be repeated' -r
complete -c sm-setup -n "__fish_sm_setup_using_subcommand init" -l forge -d 'Land this project\'s work by pull requests, on a remote that is this kind of forge' -r -f -a "github\t''
gitea\t'Gitea or Forgejo'"
complete -c sm-setup -n "__fish_sm_setup_using_subcommand init" -s y -l yes -d 'Agree to everything, the proposed gate included, but not to pull requests'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand init" -s n -l dry-run -d 'Print what would change, and change nothing'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand init" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand cron" -l kg -d 'Also run sm-kg-ingest hourly, which spends model calls unless kg.extractor is lexical'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand cron" -l print -d 'Print the text that would be installed, and change nothing'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand cron" -s n -l dry-run -d 'Print what would change, and change nothing'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand cron" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand systemd" -l kg -d 'Also run sm-kg-ingest hourly, which spends model calls unless kg.extractor is lexical'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand systemd" -l print -d 'Print the text that would be installed, and change nothing'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand systemd" -s n -l dry-run -d 'Print what would change, and change nothing'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand systemd" -s h -l help -d 'Print help'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand launchd" -l kg -d 'Also run sm-kg-ingest hourly, which spends model calls unless kg.extractor is lexical'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand launchd" -l print -d 'Print the text that would be installed, and change nothing'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand launchd" -s n -l dry-run -d 'Print what would change, and change nothing'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand launchd" -s h -l help -d 'Print help'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand git-hook" -s n -l dry-run -d 'Print what would change, and change nothing'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand git-hook" -s h -l help -d 'Print help'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand claude-hook" -s n -l dry-run -d 'Print what would change, and change nothing'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand claude-hook" -s h -l help -d 'Print help'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand shell" -s n -l dry-run -d 'Print what would change, and change nothing'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand shell" -s h -l help -d 'Print help'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand skill" -s n -l dry-run -d 'Print what would change, and change nothing'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand skill" -s h -l help -d 'Print help'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand trust" -l base -d 'Read the file from this branch, and not from your checkout' -r
complete -c sm-setup -n "__fish_sm_setup_using_subcommand trust" -s y -l yes -d 'Don\'t ask, even on a terminal or for a file that drops the gate'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand trust" -l revoke -d 'Stop using the file'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand trust" -s n -l dry-run -d 'Print what would change, and change nothing'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand trust" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand hosts" -l relearn -d 'Forget them, and have the next job learn them on the commit that is checked out now'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand hosts" -s n -l dry-run -d 'Print what would change, and change nothing'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand hosts" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand doctor" -l now -d 'The time to judge the last tick by, in place of the clock\'s' -r
complete -c sm-setup -n "__fish_sm_setup_using_subcommand doctor" -l here-for -d 'Check in this very environment, for a person whose store is at this path' -r -F
complete -c sm-setup -n "__fish_sm_setup_using_subcommand doctor" -l json -d 'Print JSON, even on a terminal'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand doctor" -s n -l dry-run -d 'Print what would change, and change nothing'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand doctor" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand schema" -s n -l dry-run -d 'Print what would change, and change nothing'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand schema" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand uninstall" -l purge -d 'Also delete the store: tasks, history, logs and graphs. The config stays'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand uninstall" -s n -l dry-run -d 'Print what would change, and change nothing'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand uninstall" -s h -l help -d 'Print help'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand log" -s n -l dry-run -d 'Print what would change, and change nothing'
complete -c sm-setup -n "__fish_sm_setup_using_subcommand log" -s h -l help -d 'Print help'
