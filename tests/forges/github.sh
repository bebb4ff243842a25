# The mock of GitHub. The real gh reaches it through a socket, and git through `insteadOf`.
# shellcheck shell=bash

start() {
    local user
    for user in owner member stranger; do echo "$user-0123456789" >"$T/forge/$user.token"; done
    git clone -q --bare . "$T/forge/owner/app.git"
    git config --global "url.$T/forge/.insteadOf" https://github.com/
    git remote add origin "$(public owner)"
    mkdir -p ~/.config/gh
    printf 'version: "1"\nhttp_unix_socket: %s\n' "$T/forge/socket" >~/.config/gh/config.yml
    serve
}

serve() {
    rm -f "$T/forge/socket"
    node "$FORGES/mock-github.js" "$T/forge" >>"$T/forge/log" 2>&1 &
    echo $! >"$T/forge/pid"
    eventually api owner GET user >/dev/null 2>&1
}

url() { public "$2"; }

public() { echo "https://github.com/$1/app.git"; }

protect() { api owner PUT "$REPO/branches/main/protection" '{}' >/dev/null; }

review() {
    api "$1" POST "$REPO/pulls/$2/reviews" "$(jq -n --arg kind "$3" --arg body "$4" --arg path "${5-}" \
        --argjson line "${6-0}" --arg text "${7-}" '{$body,
            event: {approve: "APPROVE", reject: "REQUEST_CHANGES", comment: "COMMENT"}[$kind],
            comments: [{$path, $line, body: $text} | select($path != "")]}')" >/dev/null
}

merge() { api member PUT "$REPO/pulls/$1/merge" "{\"merge_method\": \"$2\"}" >/dev/null; }

issue() {
    api "$1" POST "$REPO/issues" "$(jq -n --arg title "$2" --arg body "$3" --arg name "${4-}" \
        '{$title, $body, labels: [{$name} | select($name != "")]}')" >/dev/null
}

fork() { git clone -q --bare "$T/forge/owner/app.git" "$T/forge/$1/app.git"; }

fail_job() {
    api member POST "$REPO/check-runs" "$(jq -n --arg head_sha "$(tip "$1")" --arg log "$2" \
        '{$head_sha, name: "test", conclusion: "failure", $log}')" >/dev/null
}

# reply STATUS HEADERS BODY: the mock answers every call of gh's so, until `reply` is called bare.
reply() { api owner PUT mock/reply "${1:+{\"status\": $1, \"headers\": $2, \"body\": $3\}}" >/dev/null; }
