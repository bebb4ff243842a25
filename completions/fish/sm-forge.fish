# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_sm_forge_global_optspecs
    string join \n h/help V/version
end

function __fish_sm_forge_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_sm_forge_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_sm_forge_using_subcommand
    set -l cmd (__fish_sm_forge_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c sm-forge -n "__fish_sm_forge_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-forge -n "__fish_sm_forge_needs_command" -s V -l version -d 'Print version'
complete -c sm-forge -n "__fish_sm_forge_needs_command" -f -a "sync" -d 'Push finished work, open its pull requests, and act on their checks, reviews and merges'
complete -c sm-forge -n "__fish_sm_forge_needs_command" -f -a "issues" -d 'Print a task for each open issue that has a label, for sm-prd-create'
complete -c sm-forge -n "__fish_sm_forge_needs_command" -f -a "fetch" -d 'Fetch a base for a supervisor whose git has no login'
complete -c sm-forge -n "__fish_sm_forge_using_subcommand sync" -l background -d 'Return at once, and sync in the background unless that was done in the last minute'
complete -c sm-forge -n "__fish_sm_forge_using_subcommand sync" -l for-drain -d 'Sync only what a tick would, and the projects in which a job has just stopped'
complete -c sm-forge -n "__fish_sm_forge_using_subcommand sync" -l for-tick -d 'This is the process that --background leaves behind'
complete -c sm-forge -n "__fish_sm_forge_using_subcommand sync" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-forge -n "__fish_sm_forge_using_subcommand issues" -l label -d 'The label; repeat it to ask for issues that have them all' -r
complete -c sm-forge -n "__fish_sm_forge_using_subcommand issues" -l cwd -d 'Where the tasks\' agents work [default: the current directory]' -r -f -a "(__fish_complete_directories)"
complete -c sm-forge -n "__fish_sm_forge_using_subcommand issues" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-forge -n "__fish_sm_forge_using_subcommand fetch" -s h -l help -d 'Print help'
