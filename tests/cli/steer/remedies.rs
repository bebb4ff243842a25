//! No state is a dead end. Each test brings about one reason for real, and is named for it. It
//! puts right whatever lies outside the queue, pastes what `sm-status` suggests, and sees job `a` on.

use serde_json::Value;

use crate::sandbox::without_namespaces;
use crate::world::{World, source, wait_until};

/// A `claude` that runs the job's task, or else does some work and passes.
const CLAUDE: &str = r#"#!/bin/bash
[ "$1" = -p ] || exit 0
begin() {
    echo '{"type":"system","subtype":"init","session_id":"s"}'
    echo '{"type":"assistant","message":{"model":"m","content":[]}}'
}
say() { echo '{"type":"result","subtype":"success","is_error":false,"num_turns":1,"total_cost_usd":1,"result":"'"$1"'"}'; }
pass() { say "SCHEDULER_VERDICT: PASS"; }
work() { echo "$RANDOM" >>"$SM_JOB"; git add -A; git commit -qm work; }
block() { touch "$T/blocking"; until [ -e "$T/go" ]; do sleep 0.02; done; }
# The recorded resets are moved to the year 2100.
replay() { sed -E 's/"resetsAt":[0-9]+/"resetsAt":4102444800/g' "$LOGS/$1.log"; }
task=$T/tasks/${SM_JOB#*-}
if [ -s "$task" ]; then . "$task"; else begin; work; pass; fi
"#;

struct Case(World);

fn given(config: &str) -> Case {
    let w = World::new();
    w.use_agent("claude");
    w.config("limits = { attempts = 0, interruptions = 0, backoff = '1h' }");
    // Most of the recorded logs were made with an API key.
    w.config("agent.billing = 'api'");
    w.config(config);
    w.program("claude", CLAUDE);
    w.set_env("LOGS", source("tests/fixtures/claude-cli/logs").to_str().unwrap());
    w.set_env("EDITOR", "editor");
    Case(w)
}

/// Job `a`, with a green gate, whose agent does this.
fn agent(script: &str) -> Case {
    given("").job("a", script, "--gate true")
}

impl Case {
    fn job(self, name: &str, script: &str, flags: &str) -> Case {
        self.0.task(name, script, flags);
        self
    }

    fn a(self) -> Case {
        self.job("a", "", "--gate true")
    }

    fn sh(self, script: &str) -> Case {
        self.0.sh(script).ok();
        self
    }

    fn drained(self) -> Case {
        // Some of these states make the tick itself complain.
        self.0.sh("sm-tick --drain");
        self
    }

    fn unplugged(self) -> Case {
        self.0.set_env("SM_PORTABLE", "1");
        let report = r"Now drawing from 'Battery Power'\n -InternalBattery-0\t10%%; discharging;\n";
        self.0.program("pmset", &format!("#!/bin/sh\nprintf \"{report}\""));
        self
    }

    /// Another job runs, until `$T/go` exists.
    fn beside(self, flags: &str) -> Case {
        let case = self
            .job("other", "begin; block; work; pass", &format!("--gate true {flags}"))
            .sh("sm-tick");
        wait_until("the other job runs", || case.0.root.join("blocking").exists());
        case
    }

    /// Another job has ended with this log.
    fn after(self, log: &str) -> Case {
        self.job("other", &format!("replay {log}"), "--gate true").drained()
    }

    /// What the person does when a command opens their editor.
    fn editing(self, sed: &str) -> Case {
        self.0.program("editor", &format!("#!/bin/sh\nsed -i '{sed}' \"$1\""));
        self
    }

    fn row(&self, name: &str) -> Value {
        let status: Value = serde_json::from_str(&self.0.sh("sm-status --json").stdout).unwrap();
        let mut jobs = status["jobs"].as_array().unwrap().iter();
        jobs.find(|job| job["title"] == name).unwrap().clone()
    }

    /// Asserts that `sm-status` gives the reason that this test is named for.
    #[track_caller]
    fn stuck(self) -> Case {
        let thread = std::thread::current();
        let reason = thread.name().unwrap().rsplit("::").next().unwrap();
        let row = self.row("a");
        assert_eq!(
            row["hold"]["reason"].as_str().or(row["reason"].as_str()),
            Some(reason),
            "{row:#}"
        );
        self
    }

    #[track_caller]
    fn sticks(self) -> Case {
        self.drained().stuck()
    }

    /// Pastes the first `count` commands that are suggested for a job, whose agent behaves from now on.
    #[track_caller]
    fn pasting(self, count: usize, name: &str) -> Case {
        self.0.write(format!("tasks/{name}"), "");
        for suggestion in &self.row(name)["commands"].as_array().unwrap()[..count] {
            let command = suggestion["command"].as_str().unwrap();
            let ran = self.0.sh(command);
            // The doctor's exit status is about this machine.
            assert!(ran.code == 0 || command == "sm doctor", "{command}: {ran:#?}");
        }
        self
    }

    #[track_caller]
    fn completes(self) {
        let case = self.sh("touch $T/go").drained();
        assert_eq!(case.0.job("a")["status"], "completed", "{:#}", case.0.job("a"));
    }

    #[track_caller]
    fn moves_on(self) {
        self.pasting(1, "a").completes();
    }

    /// For a hold that another running job is the cause of: `a` starts while that still runs.
    #[track_caller]
    fn overtakes(self) {
        self.pasting(1, "a").sh("sm-tick; sm-queue wait --timeout 90s a").completes();
    }
}

macro_rules! cases {
    ($($reason:ident: $case:expr;)*) => {
        $(#[test] fn $reason() { $case })*
        const COVERED: &[&str] = &[$(stringify!($reason)),*];
    };
}

const ADD_SUBMODULE: &str = "begin; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub; mkdir sub; git commit -qm sub; pass";
const BLAME: &str =
    r"begin; say 'SCHEDULER_VERDICT: BLOCKED_BY_FOREIGN_WIP\nFOREIGN_WIP_PATHS: README'";

cases! {
    gate_red: given("").job("a", "", "--gate 'test $(cat 01-a | wc -l) = 2'").sticks().moves_on();
    gate_broken: given("").job("a", "", "--gate no-such-program").sticks().editing("s/no-such-program/true/").pasting(2, "a").completes();
    conflict_markers: agent(r"begin; printf '<<<<<<< HEAD\n=======\n>>>>>>> b\n' >01-a; work; pass").sticks().pasting(1, "a")
        .sh("echo 'begin; rm 01-a; work; pass' >$T/tasks/a").completes();
    secret_committed: agent("begin; echo PASSWORD=hunter2hunter2 >.env; work; pass").sticks().pasting(1, "a")
        .sh("echo 'begin; rm .env; work; pass' >$T/tasks/a").completes();
    tests_weakened: given("").sh("echo false >check.sh; git add .; git commit -qm check")
        .job("a", "begin; echo true >check.sh; git commit -qam a; pass", "--gate 'sh check.sh'").sticks().sh("sm-queue accept a").completes();
    review_rejected: given("project.reviewer = 'always'")
        .job("a", "begin; if [ $SM_PURPOSE = work ]; then work; pass; else say 'SCHEDULER_REVIEW: REJECT no'; fi", "--gate true")
        .sticks().sh("sm-queue accept a").completes();
    merge_conflict: agent("begin; work; (cd $T/repo; work); pass").sticks().pasting(1, "a")
        .sh("echo 'begin; git reset -q --hard main; work; pass' >$T/tasks/a").completes();
    uncommitted_changes: agent("begin; touch left; pass").sticks().moves_on();
    no_verdict: agent("begin; work; say done").sticks().moves_on();
    max_turns: agent("replay max_turns").sticks().moves_on();
    shared_path_committed: given("project.copy = ['.env']").sh("touch .env").a().sticks().pasting(1, "a")
        .sh("echo 'begin; git rm -q --cached .env; git commit -qm out; pass' >$T/tasks/a").completes();
    artifact_missing: given("").sh(r#"echo '{"title":"a","gate":["true"],"deliverable":"artifact","artifactPaths":["01-a"]}' | sm-prd-create"#)
        .sh("mkdir -p $T/tasks; echo 'begin; pass' >$T/tasks/a").sticks().moves_on();
    agent_fail: agent("replay verdict_fail").sticks().moves_on();
    question: agent("begin; say 'SCHEDULER_VERDICT: QUESTION Cents or floats?'").sticks().moves_on();
    report_changed: given("").job("a", "", "--report").sticks().moves_on();
    agent_error: agent("replay refusal").sticks().moves_on();
    job_time: given("limits.job_time = '5s'").job("a", "begin; block", "--gate true").sticks().moves_on();
    job_usd: given("limits.job_usd = 0.1").job("a", "replay max_budget", "--gate true").sticks().moves_on();
    interrupted: agent("begin; kill -9 $$").sticks().moves_on();
    idle: given("limits.idle = '5s'").job("a", "begin; block", "--gate true").sticks().moves_on();
    flooded: given("limits.log_mb = 1").job("a", "begin; yes $(seq 99)", "--gate true").sticks().moves_on();
    silent_no_op: agent("begin; pass").sticks().moves_on();
    no_gate: given("").job("a", "", "").sticks().moves_on();
    awaiting_approval: given("project.land = 'review'").a().sticks().moves_on();
    publish_failed: given("project = { land = 'review', publish = ['false'] }").a().sticks().moves_on();
    base_moved: agent("begin; work; git -C $T/repo pull -q $PWD HEAD; pass").sticks().moves_on();
    submodule_changed: agent(ADD_SUBMODULE).sticks().moves_on();
    settings_changed: agent("begin; echo '[project]' >.sm.toml; work; pass").sticks().moves_on();
    blocked_by_foreign_wip: given("project.isolation = 'none'").sh("echo mine >README").job("a", BLAME, "--gate true")
        .sticks().sh("git commit -qam mine").moves_on();
    taken: agent("begin; work; block").sh("sm-tick; until [ -e $T/blocking ]; do sleep 0.02; done; sm-queue take a").sticks().moves_on();

    sandbox_denied: given("project = { sandbox = true, sandbox_write = ['..'] }").job("a", "", "--gate 'touch ~/new'")
        .sticks().editing("s/sandbox = true/sandbox = false/").pasting(2, "a").completes();

    rate_limited: agent("replay limit_five_hour").sticks().moves_on();
    transient: agent("replay api_529").sticks().moves_on();
    auth: agent("replay no_credentials").sticks().pasting(2, "a").completes();
    billing: agent("replay low_credit").sticks().moves_on();
    launch_failed: agent("replay unknown_flag; exit 1").sticks().pasting(2, "a").completes();
    no_sandbox: given("project.sandbox = true").a().sh(&without_namespaces("sm-tick --drain")).stuck().editing("s/sandbox = true/sandbox = false/").pasting(2, "a").completes();
    setup_failed: given("project.setup = ['test -e $T/network']").a().sticks().sh("touch $T/network").moves_on();
    git_failed: given("").a().sh("git config user.name ''").sticks().sh("git config --unset user.name").moves_on();
    disk_full: given("").a().sh(r#"printf '#!/bin/sh\necho No space left on device >&2; exit 1' >.git/hooks/post-checkout; chmod +x .git/hooks/*"#)
        .sticks().sh("rm .git/hooks/*").pasting(2, "a").completes();
    base_missing: given("").a().sh("git branch -m main gone").sticks().sh("git branch -m gone main").moves_on();
    base_busy: given("").job("a", "", "--gate 'test -e $T/calm || git -C $T/repo commit -q --allow-empty -m busy'")
        .sticks().sh("touch $T/calm").moves_on();
    landing_blocked: given("").a().sh("touch 01-a").sticks().sh("rm 01-a").moves_on();
    landing_interrupted: given("project.landing_hooks = true").a()
        .sh(r#"printf '#!/bin/sh\n[ -z "$SM_LANDING" ] || ! grep -q main || { echo mine >README; kill -9 $(cut -d" " -f4 /proc/$PPID/stat); }' >.git/hooks/reference-transaction; chmod +x .git/hooks/*"#)
        .sh("echo 'begin; echo job >README; work; pass' >$T/tasks/a").sticks().sh("rm .git/hooks/*").pasting(2, "a").completes();
    prd_unreadable: given("").a().sh("sed -i '2i depends_on: x' $SM_HOME/projects/*/prds/*").sticks().editing("/depends_on/d").moves_on();
    config_mismatch: given("").a().sh(r#"echo "[projects.'$T/Repo']" >>$SM_HOME/config.toml"#).sticks().editing("s/Repo/repo/").moves_on();

    prd_missing: given("").a().sh("mv $SM_HOME/projects/*/prds/01-a.md $T").sticks().sh("mv $T/01-a.md $SM_HOME/projects/*/prds").moves_on();
    cancelled: given("").a().sh("sm-queue cancel a").sticks().moves_on();
    reverted: given("").a().drained().sh("sm-queue revert a").sticks().moves_on();
    gone: given("").a().drained().sh("git reset -q --hard HEAD~").sticks().moves_on();
    draft: given("").job("a", "", "--gate true --draft").sticks().moves_on();
    unadopted: given("").a().sh("rm $SM_HOME/projects/*/jobs/*").sticks().moves_on();
    imported: given("").sh(r#"mkdir -p $T/old/state $T/old/prds; sm-prd-create a --gate true --dry-run >$T/old/prds/01-a.md
        jq -n '{jobs: [{slug: "01-a", title: "a", status: "pending", cwd: env.PWD}]}' >$T/old/state/queue.json; sm-queue import $T/old"#).sticks().moves_on();

    paused: given("").a().sh("sm-queue pause").sticks().moves_on();
    usage_share: given("").after("success_allowed_warning").a().sticks().moves_on();
    overage: given("limits.overage = false").after("success_on_overage").a().sticks().editing("s/overage = false/overage = true/").moves_on();
    daily_usd: given("limits.daily_usd = 0.0001").after("verdict_pass").a().sticks().editing("/daily_usd/d").moves_on();
    hours: given("schedule.hours = 'HOURS'").sh(r#"sed -i "s/HOURS/$(date -d +2hours +%R)-$(date -d +3hours +%R)/" $SM_HOME/config.toml"#).a().sticks().moves_on();
    probe: given("").after("no_credentials").sh("echo 'block; begin; work; pass' >$T/tasks/other; sm-queue resume; sm-tick").a().stuck().overtakes();
    dependency: given("").job("other", "", "--gate true --draft").job("a", "", "--gate true --after other").sticks().moves_on();
    unresolved_dependency: given("").job("other", "", "--draft").job("a", "", "--gate true --after other")
        .sh("rm $SM_HOME/projects/*/*/01-other.*").sticks().editing("/dependsOn/d").moves_on();
    dependency_cycle: given("").job("other", "", "--gate true").job("a", "", "--gate true --after other")
        .sh("sed -i '2i dependsOn: [02-a]' $SM_HOME/projects/*/prds/01-other.md").sticks().editing("/dependsOn/d").moves_on();
    wave: given("schedule.order = 'groups'").after("verdict_fail").a().sticks().pasting(1, "a").pasting(1, "other").completes();
    slots: given("schedule.slots = 1").beside("").a().stuck().editing("s/slots = 1/slots = 2/").overtakes();
    project_slots: given("schedule.project_slots = 1").beside("").a().stuck().editing("s/slots = 1/slots = 2/").overtakes();
    overlap: given("project.reviewer = 'never'").beside("--file x").job("a", "", "--gate true --file x").stuck().completes();
    line_full: given("project = { gate_slots = 1, slots = 3, gate = 'until [ -e $T/go ]; do sleep 0.02; done' }\nschedule.slots = 3")
        .job("x", "", "").job("y", "", "").job("z", "", "")
        .sh("sm-tick; until [ \"$(cat $SM_HOME/projects/*/line.json | jq '.places | length')\" = 3 ]; do sleep 0.1; done").a().stuck().completes();
    base_red: given("project = { gate = 'test ! -e bad', gate_always = false }").job("first", "", "").drained()
        .job("breaks", "begin; touch bad; work; pass", "--gate true").drained().job("a", "", "").sticks().moves_on();
    in_place: given("project.isolation = 'none'").beside("").a().stuck().completes();
    quiet_machine: given("").beside("--quiet-machine").a().stuck().completes();
    battery: given("machine.min_battery = 20").unplugged().a().sticks().editing("s/battery = 20/battery = 5/").moves_on();
    memory: given("machine.job_mb = 999999999").a().sticks().editing("s/999999999/1/").moves_on();
    load: given("machine.max_load_per_core = 0.000001").beside("").a()
        .sh("until grep -qv '^0.00' /proc/loadavg; do :; done").stuck().editing("s/max_load_per_core = .*/max_load_per_core = 0/").overtakes();
    disk: given("machine.min_disk_mb = 999999999").a().sticks().editing("s/999999999/0/").pasting(2, "a").completes();
}

#[test]
fn every_reason_that_stops_a_job_has_a_case() {
    let text = std::fs::read_to_string(source("src/job/reason.rs")).unwrap();
    let variants = text.split_once("enum Reason {").unwrap().1.split_once('}').unwrap().0;
    let (_completed, stopping) = variants.split_once("MarkedDone,").unwrap();
    let names: Vec<_> = stopping
        .lines()
        .filter_map(|line| line.trim().strip_suffix(','))
        .filter(|name| name.chars().all(char::is_alphanumeric))
        .collect();
    assert!(names.len() > 50);
    // These need a forge, so their cases are in `forge`.
    let of_requests = ["CiRed", "ChangesRequested", "BranchPushed", "Reopened", "Closed"];
    for name in names.into_iter().filter(|name| !of_requests.contains(name)) {
        assert!(COVERED.iter().any(|case| case.replace('_', "") == name.to_lowercase()), "{name}");
    }
}
