# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_sm_queue_global_optspecs
    string join \n h/help V/version
end

function __fish_sm_queue_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_sm_queue_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_sm_queue_using_subcommand
    set -l cmd (__fish_sm_queue_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c sm-queue -n "__fish_sm_queue_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-queue -n "__fish_sm_queue_needs_command" -s V -l version -d 'Print version'
complete -c sm-queue -n "__fish_sm_queue_needs_command" -f -a "list" -d 'Print the live jobs, and the archived ones that they depend on'
complete -c sm-queue -n "__fish_sm_queue_needs_command" -f -a "show" -d 'Print the named jobs, live or archived'
complete -c sm-queue -n "__fish_sm_queue_needs_command" -f -a "history" -d 'Print the jobs that have stopped, live and archived, newest first'
complete -c sm-queue -n "__fish_sm_queue_needs_command" -f -a "events" -d 'Print the log of status changes, pauses and holds, oldest first'
complete -c sm-queue -n "__fish_sm_queue_needs_command" -f -a "wait" -d 'Wait for jobs to stop, and print them'
complete -c sm-queue -n "__fish_sm_queue_needs_command" -f -a "sync" -d 'Bring jobs in line with their files'
complete -c sm-queue -n "__fish_sm_queue_using_subcommand list" -l status -d 'Only the jobs that have one of these statuses' -r -f -a "pending\t''
running\t''
investigating\t''
needs_review\t''
failed\t''
completed\t''
skipped\t''
cancelled\t''
quarantined\t''"
complete -c sm-queue -n "__fish_sm_queue_using_subcommand list" -l cwd -d 'Only the project that holds this directory' -r -f -a "(__fish_complete_directories)"
complete -c sm-queue -n "__fish_sm_queue_using_subcommand list" -l now -d 'The time to judge holds by, such as 2026-01-31T22:00:00Z' -r
complete -c sm-queue -n "__fish_sm_queue_using_subcommand list" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-queue -n "__fish_sm_queue_using_subcommand show" -l cwd -d 'Look only in the project that holds this directory' -r -f -a "(__fish_complete_directories)"
complete -c sm-queue -n "__fish_sm_queue_using_subcommand show" -s h -l help -d 'Print help'
complete -c sm-queue -n "__fish_sm_queue_using_subcommand history" -l limit -d 'Only this many' -r
complete -c sm-queue -n "__fish_sm_queue_using_subcommand history" -l cwd -d 'Only the project that holds this directory' -r -f -a "(__fish_complete_directories)"
complete -c sm-queue -n "__fish_sm_queue_using_subcommand history" -s h -l help -d 'Print help'
complete -c sm-queue -n "__fish_sm_queue_using_subcommand events" -s f -l follow -d 'Then stay, and print each new event as it happens'
complete -c sm-queue -n "__fish_sm_queue_using_subcommand events" -s h -l help -d 'Print help'
complete -c sm-queue -n "__fish_sm_queue_using_subcommand wait" -l cwd -d 'Look only in the project that holds this directory' -r -f -a "(__fish_complete_directories)"
complete -c sm-queue -n "__fish_sm_queue_using_subcommand wait" -l timeout -d 'Give up after this long, such as 90s or 8h' -r
complete -c sm-queue -n "__fish_sm_queue_using_subcommand wait" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-queue -n "__fish_sm_queue_using_subcommand sync" -s h -l help -d 'Print help (see more with \'--help\')'
