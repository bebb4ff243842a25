# shellcheck shell=bash
# Carries what one bash has changed into the next. The command that sets state runs between
# __sm_begin FILE and __sm_end, and FILE is then a script that restores it.

# Lists the variables in __sm_names, less those that bash itself keeps changing.
__sm_list() {
    local __sm_name
    __sm_names=()
    eval "set -- $(printf "\"\${!%s@}\" " {A..Z} {a..z} _)"
    for __sm_name; do
        case $__sm_name in
        BASH_ENV) __sm_names+=("$__sm_name") ;;
        __sm_* | _ | BASH_* | BASHOPTS | BASHPID | DIRSTACK | EPOCHREALTIME | EPOCHSECONDS) ;;
        FUNCNAME | HISTCMD | LINENO | PIPESTATUS | PWD | RANDOM | SECONDS | SHELLOPTS | SRANDOM) ;;
        *) __sm_names+=("$__sm_name") ;;
        esac
    done
}

__sm_begin() {
    __sm_file=$1
    echo "echo 'an earlier line replaced its shell, so what it set is lost' >&2; exit 1" >|"$1"
    # A sourced file may exit.
    trap '__sm_end 2>/dev/null || :' EXIT
}

__sm_end() {
    { __sm_print >|"$__sm_file"; } 2>/dev/null
}

__sm_print() {
    local __sm_name __sm_now __sm_index
    printf 'builtin cd -- %q || exit\n' "$PWD"
    for ((__sm_index = ${#DIRSTACK[@]} - 1; __sm_index > 0; __sm_index--)); do
        printf 'pushd -n -- %q >/dev/null\n' "$(dirs -l "+$__sm_index")"
    done
    for __sm_name in "${__sm_inherited[@]}"; do
        declare -p "$__sm_name" >/dev/null || echo "unset -v $__sm_name"
    done
    # What was only inherited may be a secret, and is not written down.
    __sm_list
    for __sm_name in "${__sm_names[@]}"; do
        __sm_now=$(declare -p "$__sm_name")
        [[ $__sm_before == *$'\n'"$__sm_now"$'\n'* ]] || printf 'unset -v %s\n%s\n' "$__sm_name" "$__sm_now"
    done
    for __sm_name in c d f n s t u v; do
        echo "ulimit -S -$__sm_name $(ulimit -S "-$__sm_name")"
    done
    umask -p
    shopt -p
    unset -f __sm_begin __sm_end __sm_list __sm_print
    declare -f
    alias -p
    set +o
}

__sm_list
__sm_inherited=("${__sm_names[@]}")
__sm_before=$'\n'$(declare -p "${__sm_names[@]}")$'\n'
