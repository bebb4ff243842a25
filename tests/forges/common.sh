# What the people of a team do on either forge. They are `owner`, whose queue it is, `member` and `stranger`.
# shellcheck shell=bash

REPO=repos/owner/app

# api USER METHOD PATH [JSON]
api() {
    curl --silent --show-error --fail-with-body --noproxy '*' -X "$2" -H "Authorization: token $(token "$1")" \
        -H 'Content-Type: application/json' ${4:+-d "$4"} "$(cat "$T/forge/api")/$3"
}

token() { cat "$T/forge/$1.token"; }

eventually() {
    for _ in $(seq 300); do "$@" && return; sleep 0.2; done
    echo "gave up waiting for: $*" >&2
    return 1
}

# comment USER NUMBER TEXT
comment() { api "$1" POST "$REPO/issues/$2/comments" "$(jq -n --arg body "$3" '{$body}')" >/dev/null; }

# The comments of NUMBER that sm-forge posted, as a JSON list.
ours() { api owner GET "$REPO/issues/$1/comments" | jq 'map(.body | select(startswith("<!-- sm-tools")))'; }

# pull NUMBER FILTER
pull() { api owner GET "$REPO/pulls/$1" | jq -r "$2"; }

close() { api member PATCH "$REPO/pulls/$1" '{"state": "closed"}' >/dev/null; }

# tip BRANCH
tip() { git ls-remote "$(url member owner)" "refs/heads/$1" | cut -f1; }

# status BRANCH NAME STATE [DESCRIPTION]
status() {
    api member POST "$REPO/statuses/$(tip "$1")" \
        "$(jq -n --arg context "$2" --arg state "$3" --arg description "${4-}" '{$context, $state, $description}')" >/dev/null
}

# on BRANCH SCRIPT: the member runs SCRIPT in a clone of their own, and pushes the branch.
on() {
    rm -rf "$T/theirs"
    git clone -q "$(url member owner)" -b "$1" "$T/theirs"
    (cd "$T/theirs" && git config user.name Member && eval "$2" && git push -q -f origin HEAD)
}

# file BRANCH PATH
file() { git fetch -q "$(url member owner)" "$1" && git show "FETCH_HEAD:$2"; }
