# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_sm_kg_global_optspecs
    string join \n h/help V/version
end

function __fish_sm_kg_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_sm_kg_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_sm_kg_using_subcommand
    set -l cmd (__fish_sm_kg_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c sm-kg -n "__fish_sm_kg_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-kg -n "__fish_sm_kg_needs_command" -s V -l version -d 'Print version'
complete -c sm-kg -n "__fish_sm_kg_needs_command" -f -a "list" -d 'Print each graph\'s project and totals'
complete -c sm-kg -n "__fish_sm_kg_needs_command" -f -a "show" -d 'Print a graph, as data or as a picture'
complete -c sm-kg -n "__fish_sm_kg_needs_command" -f -a "nodes" -d 'Print a graph\'s nodes, best first by recency, degree and count'
complete -c sm-kg -n "__fish_sm_kg_needs_command" -f -a "edges" -d 'Print a graph\'s edges, heaviest first'
complete -c sm-kg -n "__fish_sm_kg_needs_command" -f -a "search" -d 'Print the nodes, then the dated prompts, that hold every word'
complete -c sm-kg -n "__fish_sm_kg_needs_command" -f -a "context" -d 'Print what to know before working somewhere, best first, as text'
complete -c sm-kg -n "__fish_sm_kg_needs_command" -f -a "ask" -d 'Answer a question, as text that cites dated prompts'
complete -c sm-kg -n "__fish_sm_kg_needs_command" -f -a "clear" -d 'Delete a graph and its copy of the prompts'
complete -c sm-kg -n "__fish_sm_kg_needs_command" -f -a "record" -d 'Log a prompt; this is Claude Code\'s UserPromptSubmit hook'
complete -c sm-kg -n "__fish_sm_kg_using_subcommand list" -s h -l help -d 'Print help'
complete -c sm-kg -n "__fish_sm_kg_using_subcommand show" -l cwd -d 'A directory of the project [default: the current one]' -r -F
complete -c sm-kg -n "__fish_sm_kg_using_subcommand show" -l format -d 'How to write it' -r -f -a "json\t'One object: cwd, promptCount, updatedAt, nodes and edges'
dot\t'For Graphviz'
mermaid\t'A flowchart for markdown'
html\t'One page that needs no network, with search and each node\'s details'"
complete -c sm-kg -n "__fish_sm_kg_using_subcommand show" -l limit -d 'Show the top N nodes [default: all as JSON, 300 in HTML, 100 in DOT, 50 in Mermaid]' -r
complete -c sm-kg -n "__fish_sm_kg_using_subcommand show" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-kg -n "__fish_sm_kg_using_subcommand nodes" -l cwd -d 'A directory of the project [default: the current one]' -r -F
complete -c sm-kg -n "__fish_sm_kg_using_subcommand nodes" -s h -l help -d 'Print help'
complete -c sm-kg -n "__fish_sm_kg_using_subcommand edges" -l cwd -d 'A directory of the project [default: the current one]' -r -F
complete -c sm-kg -n "__fish_sm_kg_using_subcommand edges" -s h -l help -d 'Print help'
complete -c sm-kg -n "__fish_sm_kg_using_subcommand search" -l cwd -d 'A directory of the project [default: the current one]' -r -F
complete -c sm-kg -n "__fish_sm_kg_using_subcommand search" -l since -d 'From this time, local date (2026-01-31) or length of time ago (7d)' -r
complete -c sm-kg -n "__fish_sm_kg_using_subcommand search" -l until -d 'Up to this time, the end of this local date, or this length of time ago' -r
complete -c sm-kg -n "__fish_sm_kg_using_subcommand search" -l now -d 'Take this as the present time' -r
complete -c sm-kg -n "__fish_sm_kg_using_subcommand search" -l all-projects -d 'Use every project\'s graph'
complete -c sm-kg -n "__fish_sm_kg_using_subcommand search" -s h -l help -d 'Print help'
complete -c sm-kg -n "__fish_sm_kg_using_subcommand context" -l cwd -d 'A directory of the project [default: the current one]' -r -F
complete -c sm-kg -n "__fish_sm_kg_using_subcommand context" -l max-bytes -d 'Leave out what would make the output longer than this' -r
complete -c sm-kg -n "__fish_sm_kg_using_subcommand context" -l json -d 'Print a JSON line for each job, prompt and file'
complete -c sm-kg -n "__fish_sm_kg_using_subcommand context" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-kg -n "__fish_sm_kg_using_subcommand ask" -l cwd -d 'A directory of the project [default: the current one]' -r -F
complete -c sm-kg -n "__fish_sm_kg_using_subcommand ask" -l since -d 'From this time, local date (2026-01-31) or length of time ago (7d)' -r
complete -c sm-kg -n "__fish_sm_kg_using_subcommand ask" -l until -d 'Up to this time, the end of this local date, or this length of time ago' -r
complete -c sm-kg -n "__fish_sm_kg_using_subcommand ask" -l now -d 'Take this as the present time' -r
complete -c sm-kg -n "__fish_sm_kg_using_subcommand ask" -l all-projects -d 'Use every project\'s graph'
complete -c sm-kg -n "__fish_sm_kg_using_subcommand ask" -l json -d 'Print {answer, prompts} instead of text'
complete -c sm-kg -n "__fish_sm_kg_using_subcommand ask" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-kg -n "__fish_sm_kg_using_subcommand clear" -l cwd -d 'A directory of the project [default: the current one]' -r -F
complete -c sm-kg -n "__fish_sm_kg_using_subcommand clear" -l all-projects -d 'Use every project\'s graph'
complete -c sm-kg -n "__fish_sm_kg_using_subcommand clear" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c sm-kg -n "__fish_sm_kg_using_subcommand record" -s h -l help -d 'Print help (see more with \'--help\')'
