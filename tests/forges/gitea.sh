# A real Gitea on loopback, with all its files in $T/forge.
# shellcheck shell=bash

start() {
    local port user gitea=(gitea --work-path "$T/forge" --config "$T/forge/app.ini")
    # Below the ports that the kernel gives to clients, one of which could take ours before Gitea listens.
    port=$(python3 -c '
import contextlib, random, socket
while True:
    with contextlib.suppress(OSError), socket.socket() as probe:
        probe.bind(("127.0.0.1", random.randrange(10000, 30000)))
        print(probe.getsockname()[1])
        break')
    cat >"$T/forge/app.ini" <<END
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
RUN_USER = $(id -un)
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $port
ROOT_URL = http://127.0.0.1:$port/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_TIMEOUT = 30000
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
END
    echo "http://127.0.0.1:$port/api/v1" >"$T/forge/api"
    "${gitea[@]}" migrate >"$T/forge/log"
    for user in owner member stranger; do
        "${gitea[@]}" admin user create --username $user --email $user@example.invalid --random-password \
            --must-change-password=false --access-token | sed -n 's/^Access token.* //p' >"$T/forge/$user.token"
    done
    serve
    api owner POST user/repos '{"name": "app", "default_branch": "main"}' >/dev/null
    api owner PUT "$REPO/collaborators/member" '{"permission": "write"}'
    api owner POST "$REPO/labels" '{"name": "night", "color": "#000000"}' >/dev/null
    git push -q "$(url owner owner)" main
    git remote add origin "$(public owner)"
    # Gitea takes note of a first push in the background, and has no pull requests until then.
    eventually is_filled
}

is_filled() { [ "$(api owner GET "$REPO" | jq .empty)" = false ]; }

serve() {
    gitea --work-path "$T/forge" --config "$T/forge/app.ini" web >>"$T/forge/log" 2>&1 &
    echo $! >"$T/forge/pid"
    eventually api owner GET user >/dev/null 2>&1
}

# url USER OWNER: where USER pushes to OWNER's repository.
url() { public "$2" | sed "s|//|//$1:$(token "$1")@|"; }

public() { sed "s|api/v1|$1/app.git|" "$T/forge/api"; }

# Only reviewed work with a green `ci` reaches main.
protect() {
    api owner POST "$REPO/branch_protections" '{"rule_name": "main", "required_approvals": 1,
        "enable_status_check": true, "status_check_contexts": ["ci"], "block_on_rejected_reviews": true}' >/dev/null
}

has_head() { [ "$(pull "$1" .head.sha)" = "$(git ls-remote "$(public owner)" "refs/pull/$1/head" | cut -f1)" ]; }

# review USER NUMBER approve|reject|comment TEXT [PATH LINE TEXT]
review() {
    eventually has_head "$2"
    api "$1" POST "$REPO/pulls/$2/reviews" "$(jq -n --arg kind "$3" --arg body "$4" --arg path "${5-}" \
        --argjson line "${6-0}" --arg text "${7-}" '{$body,
            event: {approve: "APPROVED", reject: "REQUEST_CHANGES", comment: "COMMENT"}[$kind],
            comments: [{$path, new_position: $line, body: $text} | select($path != "")]}')" >/dev/null
}

# merge NUMBER merge|squash|rebase. Gitea refuses while it is still checking a push.
merge() {
    eventually has_head "$1"
    eventually api member POST "$REPO/pulls/$1/merge" "{\"Do\": \"$2\"}" >/dev/null 2>&1
}

# issue USER TITLE BODY [LABEL]
issue() {
    local number
    number=$(api "$1" POST "$REPO/issues" "$(jq -n --arg title "$2" --arg body "$3" '{$title, $body}')" | jq .number)
    [ -z "${4-}" ] || api member POST "$REPO/issues/$number/labels" "{\"labels\": [\"$4\"]}" >/dev/null
}

fork() { api "$1" POST "$REPO/forks" '{}' >/dev/null; }

# fail_job BRANCH LOG: plays a runner of Gitea Actions, and fails the one job that waits.
fail_job() {
    local runner task
    rpc() {
        curl -sf --noproxy '*' -H 'Content-Type: application/json' -H "x-runner-uuid: $(jq -r .uuid <<<"${runner-}")" \
            -H "x-runner-token: $(jq -r .token <<<"${runner-}")" -d "$2" \
            "$(sed 's|v1$|actions/runner.v1.RunnerService|' "$T/forge/api")/$1"
    }
    runner=$(rpc Register "$(api owner POST "$REPO/actions/runners/registration-token" |
        jq '{token, name: "runner", labels: ["any"]}')" | jq .runner)
    # shellcheck disable=SC2317  # `eventually` calls it.
    fetch() { task=$(rpc FetchTask '{}' | jq -e .task.id); }
    eventually fetch
    rpc UpdateLog "$(jq -n --argjson taskId "$task" --arg log "$2" \
        '{$taskId, noMore: true, rows: ($log | split("\n") | map({time: (now | todate), content: .}))}')" >/dev/null
    rpc UpdateTask "$(jq -n --argjson id "$task" '{state: {$id, result: "RESULT_FAILURE", stoppedAt: (now | todate)}}')" >/dev/null
}
