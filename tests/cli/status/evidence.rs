//! What the summary, the report and the page make of a job's evidence and its diff.

use serde_json::{Value, json};

use crate::world::{World, skip};

/// Runs a jq filter over a job's stored row.
fn edit_row(world: &World, slug: &str, filter: &str) {
    world.write("filter", filter);
    let file = format!("$(echo $SM_HOME/projects/*/jobs/{slug}.json)");
    world.sh(&format!("f={file}; jq -f $T/filter $f >$T/row; mv $T/row $f")).ok();
}

fn set_evidence(world: &World, slug: &str, found: &[(&str, &str, &str)]) {
    let entry = |(check, result, detail): &(&str, &str, &str)| {
        let commit = "0123456789".repeat(4);
        let at = "2026-01-02T03:04:00Z";
        json!({"check": check, "result": result, "detail": detail, "commit": commit, "at": at})
    };
    edit_row(world, slug, &format!(".evidence = {}", Value::from_iter(found.iter().map(entry))));
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part} in {text}");
    }
}

#[test]
fn doubtful_work_comes_first_and_clean_work_takes_one_line() {
    let world = World::new();
    let jobs = ["01-flagged", "02-argued", "03-ungated", "04-declared", "05-idle", "06-clean"];
    for (number, slug) in jobs.iter().enumerate() {
        let name = &slug[3..];
        let gate = if name == "ungated" { "none" } else { "true" };
        let after = if number > 0 { format!("--after {number}") } else { String::new() };
        let script = format!("echo x >{name}; git add .; git commit -qm {name}");
        world.task(name, &script, &format!("--gate {gate} {after}"));
    }
    world.drain();
    let gate = ("gate", "passed", "");
    let words = format!("The old value was the bug. {}That is all.", "It reads well. ".repeat(20));
    let review = ("review", "passed", words.as_str());
    set_evidence(&world, jobs[0], &[gate, ("diff", "failed", "a.py: a new skip")]);
    set_evidence(&world, jobs[1], &[gate, ("base_tests", "failed", ""), review]);
    set_evidence(&world, jobs[3], &[gate, ("base_tests", "declared", "")]);
    set_evidence(&world, jobs[4], &[gate, ("new_tests", "inconclusive", "")]);
    set_evidence(&world, jobs[5], &[review, gate, ("diff", "passed", "")]);

    let order = world.out("sm-status --json | jq -r '[.jobs[].slug[:2]] | join(\" \")'");
    assert_eq!(order, "01 03 04 05 06 02");
    let summary = world.out("sm-status");
    let findings = [
        "the diff was flagged: a.py: a new skip",
        "settled: the reviewer approved its changes to the tests",
        "the reviewer approved: The old value was the bug.",
        "the base's tests fail, as the task declared",
        "the added tests pass without the change",
    ];
    assert_holds(&summary, &findings);
    assert!(summary.lines().all(|line| line.chars().count() <= 80), "{summary}");
    let clean = summary.lines().skip_while(|line| !line.contains("06-clean")).skip(1);
    let clean: Vec<_> = clean.take_while(|line| line.starts_with("    ")).collect();
    assert_eq!(clean, ["    passed: diff, gate, review"]);

    let page = world.out("sm-status --html");
    assert_holds(&page, &findings);
    assert_holds(&page, &[&words]);
    assert_eq!(page.matches("<details><summary>Diff: 1 file +1 -0").count(), 6);
    assert_eq!(page.matches("<article class=\"yellow\"").count(), 3);
    let report = world.out("COLUMNS=1000 sm-status show argued");
    assert_holds(&report, &["base tests: settled on 0123456789, Fri 2 Jan 03:04", &words, "+1 -0"]);
}

#[test]
fn a_job_that_a_check_parked_says_so_once() {
    let world = World::new();
    world.task("a", super::COMMITS, "");
    world.drain();
    set_evidence(&world, "01-a", &[("review", "failed", "It ignores the flag.")]);
    for (reason, state, advice) in [
        ("gate_broken", "review: gate broken", "install what it calls"),
        ("conflict_markers", "review: conflict markers", "which side"),
        ("secret_committed", "review: secret committed", "take the secret out"),
        ("tests_weakened", "review: tests weakened", "meant to change"),
        ("review_rejected", "review: rejected", "if you disagree"),
    ] {
        let error = "rejected: It ignores the flag.";
        edit_row(&world, "01-a", &format!(".reason = {reason:?} | .error = {error:?}"));
        let summary = world.out("sm-status");
        assert_holds(&summary, &[state]);
        assert_eq!(summary.matches("It ignores the flag.").count(), 1, "{summary}");
        let report = world.out("sm-status show a");
        assert_holds(&report, &[advice]);
        assert!(!report.contains("names no cause"), "{report}");
    }
}

const MARKUP: &str = "</ins></pre></details><script>document.title='ran'</script>\
                      <img src=x onerror=\"document.title='ran'\"><!-- &lt;";

/// A parked job whose work, and whose reviewer, would break out of a page if they could.
fn hostile() -> World {
    let world = World::new();
    world.write("work/markup", format!("{MARKUP}\n\x1b[2J\u{202e}\n"));
    world.write("work/<svg onload=document.title='ran'>", "named\n");
    world.write("work/latin", b"caf\xe9\n");
    world.write("work/binary", b"\0\x01<script>");
    world.task("a", "cp -r $T/work/. .; git add .; git commit -qm work", "");
    world.drain();
    set_evidence(&world, "01-a", &[("review", "failed", MARKUP)]);
    world
}

#[test]
fn the_page_masks_secrets_and_cuts_a_long_diff() {
    let world = hostile();
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let room = world.job("a")["worktree"].as_str().unwrap().to_owned();
    world.write(format!("{room}/.env"), "DSN=swordfish\n");
    world.write(format!("{room}/client"), format!("connect({token})\n"));
    world.write(format!("{room}/zeros"), "0\n".repeat(200_000));
    set_evidence(&world, "01-a", &[("review", "failed", &token)]);
    edit_row(&world, "01-a", &format!(".summary = {token:?} | .error = {token:?}"));
    let page = world.out("sm-status --html");
    assert_holds(&page, &["+connect([masked])", "b/.env", "200 kB of a job", "sm diff 01-a"]);
    for hidden in [&token, "swordfish", "<script", "<img", "<svg onload", "\x1b"] {
        assert!(!page.contains(hidden), "{hidden}");
    }
    assert!(page.matches("<ins>+0</ins>").count() < 70_000);
}

/// Opens the diff, and leaves in the document only what a reader would see.
const READER: &str = "<script>onload = () => {
    const diff = document.querySelector('details');
    const facts = {folded: !diff.open, title: document.title};
    diff.open = true;
    facts.diff = diff.querySelector('pre').innerText;
    facts.foreign = document.querySelectorAll('main script, img, [onload]').length;
    document.body.textContent = 'FACTS' + encodeURIComponent(JSON.stringify(facts)) + 'END';
}</script>";

#[test]
fn a_real_browser_shows_a_hostile_diff_as_text() {
    if World::plain().sh("command -v chromium").code != 0 {
        return skip("chromium is not installed");
    }
    let world = hostile();
    let browse = |page: &str| {
        world.write("page.html", page);
        // Chromium's own sandbox refuses root. It resolves no name, and is given no bus.
        world.out(
            "DBUS_SYSTEM_BUS_ADDRESS=disabled: DBUS_SESSION_BUS_ADDRESS=disabled: \
             chromium --headless --no-sandbox --disable-gpu --user-data-dir=$T/profile \
             --no-first-run --disable-background-networking --disable-component-update \
             --no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND' \
             --dump-dom file://$T/page.html",
        )
    };
    let page = world.out("sm-status --html");
    let title = "1 thing needs you · sm";
    // The page's policy stops even a script that is really in it.
    let dom = browse(&format!("{page}{READER}"));
    assert_holds(&dom, &[&format!("<title>{title}</title>"), "&lt;/pre&gt;&lt;/details&gt;"]);

    // Without the policy our script runs, as the diff's would if it were markup.
    let unguarded = page.replace("Content-Security-Policy", "nothing");
    let dom = browse(&format!("{unguarded}{READER}"));
    let encoded = dom.split_once("<body>FACTS").expect(&dom).1.rsplit_once("END").unwrap().0;
    let decode = "facts=$(cat); printf %b \"${facts//%/\\\\x}\"";
    let facts = world.pipe(encoded, decode).ok().rows().remove(0);
    assert_eq!(facts["title"], title);
    assert_eq!(facts["folded"], true);
    assert_eq!(facts["foreign"], 0);
    let shown =
        [MARKUP, r"+\u{1b}[2J\u{202e}", "+caf\u{fffd}", "b/binary differ", "b/<svg onload="];
    assert_holds(facts["diff"].as_str().unwrap(), &shown);
}
