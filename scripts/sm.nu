# sm-tools for Nushell: tables go in and come out, with real dates and durations.
#
#   use sm.nu
#   sm queue list | where status == failed | sm queue reset
#
# `sm queue` is sm-queue, `sm prd create` is sm-prd-create, and so on. Each takes its tool's flags.
# The verbs of the program `sm`, such as `sm add` and `sm retry`, work as in any other shell.

# The keys that hold a length of time, and the unit that the tools count it in.
const LENGTHS = {estimateMinutes: 1min, agentSeconds: 1sec}
const TIME_KEY = '^(at|ts|now|since|until|notBefore)$|[a-z](At|Ts)$'
const LENGTH_FLAGS = [--since --until --timeout --grace]

# A tool leaves out a key that has no value, and `where` fails on a column that isn't there.
const JOB_COLUMNS = [
    slug status title project reason error hold dependsOn tag estimateMinutes agentSeconds costUsd
    queuedAt startedAt finishedAt notBefore landedCommit verified
]

def kind []: any -> string {
    describe | split row "<" | first | split row " " | first
}

# Gives every row every column, and each column its type. It goes by columns, since Nushell is
# slow to run a closure for each cell.
def typed []: list -> list {
    mut rows = $in
    let found = $rows | columns
    let columns = if slug in $found and status in $found { $JOB_COLUMNS ++ $found | uniq } else { $found }
    if ($columns | is-empty) { return $rows }
    let paths = $columns | each {|key| [{value: $key, optional: true}] | into cell-path }
    $rows = $rows | select ...$paths
    for key in $found {
        let cells = $rows | get ([$key] | into cell-path) | typed-cells $key
        if $cells != null { $rows = $rows | merge ($cells | wrap $key) }
    }
    $rows
}

# The cells of one column, or nothing where they are right as they are.
def typed-cells [key: string]: list -> any {
    let cells = $in
    let given = $cells | compact
    match ($given | get --optional 0 | kind) {
        "string" if $key =~ $TIME_KEY => ($cells | each --keep-empty {|cell|
            if $cell != null { try { $cell | into datetime } catch { $cell } }
        })
        "int" | "float" if $key in $LENGTHS => {
            let unit = $LENGTHS | get $key
            $cells | each --keep-empty {|cell| if $cell != null { $unit * $cell } }
        }
        "record" if ($given | kind) == "table" or ($given | all { kind | $in == "record" }) => {
            let filled = $cells | each {|cell| $cell | default {} } | typed
            $cells | zip $filled | each --keep-empty {|pair| if $pair.0 != null { $pair.1 } }
        }
        "table" | "list" if ($given | flatten | get --optional 0 | kind) == "record" => {
            $cells | each --keep-empty {|cell| try { $cell | typed } catch { $cell } }
        }
    }
}

# The tools read Nushell's dates as they are; its durations would arrive as nanoseconds.
def json []: any -> string {
    let input = $in
    if ($input | kind) in [string binary] { return $input }
    mut rows = [] | append $input
    for key in ($rows | columns | where $it in $LENGTHS) {
        let unit = $LENGTHS | get $key
        $rows = $rows | upsert $key {|row|
            let length = $row | get --optional $key
            if ($length | describe) == "duration" { $length / $unit } else { $length }
        }
    }
    $rows | to json --raw
}

# Arguments as an external command would get them. After a flag that takes one, 12hr is 12h.
def spelt [args: list<string>]: nothing -> list<string> {
    $args | zip ([""] ++ $args) | each {|pair|
        let arg = $pair.0
        let quoted = $arg | parse --regex `^(?<name>[\w=-]+=)(?<value>".*"|'.*')$`
        if $pair.1 in $LENGTH_FLAGS and $arg =~ '^([\d.]+(sec|min|hr|day|wk) ?)+$' {
            $"(($arg | into duration) / 1sec)s"
        } else if $arg =~ '^~(/|$)' {
            $arg | path expand --no-symlink
        } else if ($quoted | is-not-empty) {
            $quoted.0.name + ($quoted.0.value | from nuon)
        } else {
            $arg
        }
    }
}

# Expands the patterns among the arguments of a tool that takes files.
def files [args: list<string>]: nothing -> list<string> {
    $args | each {|arg|
        let found = if $arg =~ '[*?]' and not ($arg | path exists) { glob $arg | sort }
        if ($found | is-empty) { [$arg] } else { $found }
    } | flatten
}

# Runs a tool on the input. If it fails with nothing to show, that is an error; what it says of
# single records goes to stderr, and the rest are returned.
def call [tool: string, args: list<string>]: any -> any {
    let input = $in | default "" | json
    let ran = $input | run-external $tool ...(spelt $args) | complete
    if $ran.exit_code != 0 and ($ran.stdout | is-empty) {
        error make --unspanned {msg: ($ran.stderr | str trim)}
    }
    print --stderr --no-newline $ran.stderr
    if ($ran.stdout | is-empty) or ($ran.stdout | str starts-with '{"') {
        $ran.stdout | from json --objects | collect | typed
    } else {
        $ran.stdout
    }
}

# Adds the `-` by which a tool is told to read rows.
def naming [input: any, args: list<string>]: nothing -> list<string> {
    if $input == null or "-" in $args { $args } else { $args ++ ["-"] }
}

# The subcommands, flags or jobs that can come next. With none, Nushell offers files.
def next-words [spans: list<string>]: nothing -> any {
    let words = ($spans.0 | split row " " | skip 1) ++ ($spans | skip 1)
    let offers = ^sm --complete ...$words | complete | get stdout | lines | parse "{value}\t{description}"
    if ($offers | is-not-empty) { $offers }
}

# Look at the queue and steer it. Rows on the input name the jobs to act on.
@complete next-words
export def --wrapped queue [...args: string]: any -> any {
    let input = $in
    let words = spelt $args
    if $words.0? == take or ($words.0? == edit and not ($words | any { $in starts-with "--set" })) {
        # These hand the terminal to another program, so the job can't come on stdin.
        let named = [] | append $input | each { get slug }
        cd ([] | append $input | get --optional 0.project | default $env.PWD)
        ^sm-queue ...$words ...$named
    } else if $words.0? == events and ("--follow" in $words or "-f" in $words) {
        ^sm-queue ...$words | lines | each {|line| [($line | from json)] | typed | first }
    } else {
        $input | call sm-queue (naming $input $args)
    }
}

# The summary as a record; with a subcommand, --watch or --html, what sm-status prints.
@complete next-words
export def --wrapped status [...args: string]: any -> any {
    let words = spelt $args
    if ($words | any { $in in [show diff log help --watch --html -h --help -V --version] }) {
        ^sm-status ...$words
    } else {
        call sm-status ($args | where $it != "--json" | append "--json") | get 0
    }
}

# What each model is worth, as a table: of the rows on the input, or else of the queue and its history.
export def --wrapped stats [...args: string]: any -> any {
    let input = $in
    if $input != null {
        $input | call sm-stats (naming $input $args)
    } else if ($args | any { $in in [--text --html -h --help -V --version] }) {
        ^sm-stats ...(spelt $args)
    } else {
        ^sm-stats ...(spelt $args) | from json --objects | collect | typed
    }
}

# Go through what needs you and what landed unread.
export def --wrapped review [...args: string]: any -> any { ^sm-review ...$args }

# Queue tasks: a table of specs on the input, or flags.
export def --wrapped "prd create" [...args: string]: any -> any { call sm-prd-create $args }

# The tasks of another tool's plan, as a table of specs.
export def --wrapped "prd import" [...args: string]: any -> any { call sm-prd-import $args }

# Have an agent split a goal into a table of specs.
export def --wrapped plan [...args: string]: any -> any { call sm-plan $args }

# Check task files.
export def --wrapped "prd lint" [...args: string]: any -> any { call sm-prd-lint (files $args) }

# Of the rows on the input, those to start now, best first.
export def --wrapped pick [...args: string]: any -> any { call sm-pick $args }

# Of the rows on the input, the leading ones that fit the machine.
export def --wrapped memgate [...args: string]: any -> any { call sm-memgate $args }

# Where `run` is a keyword, from Nushell 0.114 on, `def run` is an error, but a submodule so named is
# only passed over. `sm run` then reaches `main`, below.
export module run {
    # Start the jobs on the input.
    export def --wrapped main [...args: string]: any -> any { call sm-run $args }
}

# Of the rows on the input, those that lost their supervisor.
export def --wrapped reap [...args: string]: any -> any { call sm-reap $args }

# Run the gates of the jobs on the input, on their base branch.
export def --wrapped gate [...args: string]: any -> any { call sm-gate $args }

# Look in a range of commits for weakened tests, conflict markers and secrets.
export def --wrapped check [...args: string]: any -> any { call sm-check $args }

# Run a command that can write only to the current directory.
export def --wrapped sandbox [...args: string]: any -> any { ^sm-sandbox ...$args }

# Sync pull requests, or list issues as a table of specs.
export def --wrapped forge [...args: string]: any -> any { call sm-forge $args }

# Send what needs you to your phone, and carry out your replies.
export def --wrapped phone [...args: string]: any -> any { call sm-phone $args }

# Run the scheduler once.
export def --wrapped tick [...args: string]: any -> any { call sm-tick $args }

# Say how agents' runs ended, from their logs.
export def --wrapped classify [...args: string]: any -> any { call sm-classify (files $args) }

# What can be cleared from the store; --apply clears it.
export def --wrapped retention [...args: string]: any -> any {
    let input = $in
    $input | call sm-retention (naming $input $args)
}

# Query the knowledge graph.
@complete next-words
export def --wrapped kg [...args: string]: any -> any { call sm-kg $args }

# Add new prompts to the knowledge graph.
export def --wrapped "kg ingest" [...args: string]: any -> any { call sm-kg-ingest $args }

# Install, check or remove the scheduler and the hooks.
@complete next-words
export def --wrapped setup [...args: string]: any -> any {
    let input = $in
    let words = spelt $args
    # These ask at the terminal.
    let asks = $words.0? == init or ($input == null and "--token-stdin" in $words)
    if $asks { ^sm-setup ...$words } else { $input | call sm-setup $args }
}

# The everyday verbs, which `sm help` lists, and any other tool, such as `sm run` where Nushell keeps
# that name for itself. A verb prints for people, unless it is given something on the input.
@complete next-words
export def --wrapped main [...args: string]: any -> any {
    let input = $in
    if $input == null and (which $"sm-($args.0?)" | is-empty) {
        ^sm ...(spelt $args)
    } else if $args.0? in [accept retry cancel revert pause resume diff] {
        $input | call sm (naming $input $args)
    } else {
        $input | call sm $args
    }
}
