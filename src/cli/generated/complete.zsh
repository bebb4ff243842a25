#compdef TOOL
# Completion for TOOL, which is asked at each Tab. If it offers nothing, zsh offers files.
local -a offers
offers=(${(f)"$(command TOOL --complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
offers=("${(@)${(@)offers%$'\t'}//:/\\:}")
offers=("${(@)offers/$'\t'/:}")
_describe TOOL offers || _files
