# Completion for sm-phone, which is asked at each Tab. If it offers nothing, fish offers files.
function __sm_tools_complete
    set -l tool $argv[1]
    set -l word (commandline -ct)
    set -l offers (command $tool --complete (commandline -opc)[2..] "$word" 2>/dev/null)
    string join \n -- $offers
    set -q offers[1]; or __fish_complete_path "$word"
end
complete -c sm-phone -f -a '(__sm_tools_complete sm-phone)'
