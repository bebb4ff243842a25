# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_sm_phone_global_optspecs
    string join \n h/help V/version
end

function __fish_sm_phone_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_sm_phone_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_sm_phone_using_subcommand
    set -l cmd (__fish_sm_phone_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c sm-phone -n "__fish_sm_phone_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-phone -n "__fish_sm_phone_needs_command" -s V -l version -d 'Print version'
complete -c sm-phone -n "__fish_sm_phone_needs_command" -f -a "sync" -d 'Carry out the replies on the topic, and send what is new'
complete -c sm-phone -n "__fish_sm_phone_using_subcommand sync" -l background -d 'Return at once, and sync in the background'
complete -c sm-phone -n "__fish_sm_phone_using_subcommand sync" -l for-tick -d 'This is the process that --background leaves behind'
complete -c sm-phone -n "__fish_sm_phone_using_subcommand sync" -s h -l help -d 'Print help (see more with \'--help\')'
