# shellcheck shell=bash
# Completion for TOOL, which is asked at each Tab. If it offers nothing, bash offers files.
_sm_tools() {
    local word words=()
    # Bash makes three words of --flag=value.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [ "$word" = = ] || words+=("$word")
    done
    word=${COMP_WORDS[COMP_CWORD]}
    COMPREPLY=()
    while IFS=$'\t' read -r word _; do
        COMPREPLY+=("$word")
    done < <(command "${1##*/}" --complete "${words[@]}" "${word#=}" 2>/dev/null)
}
complete -o bashdefault -o default -F _sm_tools TOOL
