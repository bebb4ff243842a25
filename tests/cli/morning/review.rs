//! `sm-review`, through a pseudo-terminal.

use super::pty::Terminal;
use crate::night::with_claude;
use crate::world::World;

#[test]
fn one_key_a_job_accepts_answers_reverts_follows_up_and_marks_as_read() {
    let world = with_claude();
    world.config("schedule.slots = 1");
    world.set_env("PAGER", "sed 's/^/paged:/'");
    let asks = "[ $N = 1 ] && echo 'SCHEDULER_VERDICT: QUESTION Cents or floats?' || { work price; pass; }";
    world.task("waits", "work waits; pass 'Wrote it.'", "--goal 'Write the file'");
    world.task("asks", asks, "--gate true");
    world.task("noted", "work noted; echo 'SCHEDULER_NOTE: migrate first'; pass", "--gate true");
    world.task("wrong", "work wrong; pass", "--gate true");
    world.task("nearly", "work nearly; pass", "--gate true");
    world.write("tasks/follow-up-nearly", "work rest; pass");
    world.drain();

    Terminal::run(&world, "sm-review")
        .shows(&["01-waits", "Wrote it.", "Write the file", "[space]", "[1/5]"])
        .presses("?r ")
        .shows(&["+1", "[1/5]"])
        .presses("d")
        .shows(&["paged:01-waits", "paged:+1"])
        .presses("a")
        .shows(&["Cents or floats?", "[f] answer"])
        .presses("f")
        .shows(&["Tell the agent"])
        .types("\n")
        .presses("f")
        .shows(&["Tell the agent"])
        .types("\x1b[200~--cents é\nrather\x1b[201~\n")
        .shows(&["migrate first", "the gate passed"])
        .presses("m")
        .shows(&["[4/5] 05-nearly"])
        .presses("f")
        .shows(&["Tell the agent"])
        .types("Do the rest\n")
        .shows(&["[5/5] 04-wrong"])
        .presses("r")
        .shows(&["5 dealt with, 0 left."])
        .ends();
    world.drain();
    assert!(world.read("prompt-02-asks-2").contains("--cents é\nrather\n"));
    assert_eq!(world.out("git ls-files | xargs"), "README nearly noted price rest waits");
    let unread = world.out("sm-review | grep -o '^0[0-9]-[a-z-]*' | sort | xargs");
    assert_eq!(unread, "02-asks 06-follow-up-nearly 07-revert-wrong");
}

#[test]
fn a_job_is_taken_over_and_then_accepted_and_a_refusal_asks_again() {
    let world = World::new();
    world.set_env("PAGER", "no-such-pager");
    world.set_env("SHELL", "/bin/sh");
    world.task("a", "exit 1", "--gate 'test -e by-hand'");
    world.task("b", "touch b", "");
    world.drain();
    let mut terminal = Terminal::run(&world, "sm-review");
    terminal
        .shows(&["01-a: a", "[1/2]"])
        .presses("t")
        .shows(&["you are in"])
        .types("touch by-hand; exit\n")
        .shows(&["needs_review (taken)"])
        .presses("a")
        .shows(&["[2/2]"]);
    world.sh("sm-queue archive b --done").ok();
    terminal
        .presses("a")
        .shows(&["has no work that waits to land"])
        .presses("\x03")
        .shows(&["1 left"])
        .ends();
    world.drain();
    assert_eq!(world.state("a"), "completed landed");
}

#[test]
fn a_refused_accept_leaves_a_job_unread() {
    let world = World::new();
    world.set_env("PAGER", "");
    world.config("project = { gate = 'true', land = 'review', stack = true }");
    world.task("a", "touch a", "");
    world.task("b", "touch b", "--after a");
    world.drain();
    let mut terminal = Terminal::run(&world, "sm-review");
    terminal.shows(&["[1/2]"]).presses("n").shows(&["[2/2]"]);
    world.sh("sm-queue cancel a").ok();
    terminal
        .presses("a")
        .shows(&["is built on 01-a", "is built on 01-a", "\n[f] feedback"])
        .presses("q")
        .shows(&["2 left"])
        .ends();
    assert!(world.job("b")["readAt"].is_null());
}

#[test]
fn leaving_changes_nothing_and_with_nothing_to_review_it_says_so() {
    let world = World::new();
    world.set_env("PAGER", "");
    Terminal::run(&world, "sm-review").shows(&["Nothing to review."]).ends();
    world.task("a", r"printf '\033[2J' >a", "--gate true");
    world.task("b", "touch b", "--gate true --after a --tag x");
    world.drain();
    let before = world.out("sm-queue list");
    Terminal::run(&world, "sm-review")
        .presses("f")
        .shows(&["Tell the agent"])
        .types("never mind\x03")
        .presses("n")
        .presses("d")
        .shows(&[r"+\u{1b}[2J"])
        .presses("q")
        .shows(&["0 dealt with, 2 left."])
        .ends();
    assert!(!world.out("sm-review --tag x").contains("01-a:"));
    assert_eq!(world.out("sm-queue list"), before);
}

#[test]
fn the_key_accepts_only_what_was_shown_which_includes_the_work_below() {
    let world = World::new();
    world.set_env("PAGER", "");
    world.config("project = { gate = 'true', land = 'review' }");
    world.task("a", "echo run-$(grep -c 01-a $T/launches) >a", "");
    world.task("b", "touch b", "--after a");
    world.drain();
    let mut terminal = Terminal::run(&world, "sm-review");
    terminal.presses("n").presses("d").shows(&["also lands 01-a", "+run-1", "[2/2]"]);
    world.sh("sm-queue reset a -m again; sm-tick --drain; sm-status diff a b").ok();
    terminal
        .presses("a")
        .shows(&["has changed", "d shows it"])
        .presses("a")
        .shows(&["has changed"]);
    assert_eq!(world.state("a"), "needs_review awaiting_approval");
    terminal.presses("d").shows(&["+run-2"]).presses("a").shows(&["1 dealt with"]).ends();
    world.drain();
    assert_eq!(world.out("cat a b"), "run-2");
}

#[test]
fn only_the_keys_that_would_work_are_offered() {
    let world = World::new();
    world.config("project.gate = 'true'");
    world.sh("git clone -q --bare . $T/origin; git remote add origin $T/origin; git fetch -q").ok();
    world.task("theirs", "touch a", "--base origin/main");
    world.task("report", "echo fine", "--report");
    world.task("draft", "", "--draft");
    world.drain();
    world.sh("rm $(sm queue show draft | jq -r .prd)").ok();
    Terminal::run(&world, "sm review")
        .shows(&["[1/3] 01-theirs", "which only you may change", "\n[f] feedback  [t] take over"])
        .presses("an")
        .shows(&["[2/3] 03-draft", "\n[c] cancel"])
        .presses("an")
        .shows(&["[3/3] 02-report", "\n[m] mark read  [f] feedback  \r\n[d] pager"])
        .presses("rq")
        .shows(&["0 dealt with"])
        .ends();
}

#[test]
fn feedback_is_written_beside_the_diff_and_kept_if_it_cannot_be_sent() {
    let world = World::new();
    world.task("a", "printf 'one\\ntwo\\n' >a.txt", "");
    world.drain();
    world.program("editor", "#!/bin/sh\n. $T/edit");
    world.set_env("EDITOR", "editor");
    let mut terminal = Terminal::run(&world, "sm review");
    world.write("edit", "true");
    terminal.presses("f").shows(&["[1/1]"]);
    world.write("edit", "echo 'Half a thought' >>$1; exit 1");
    terminal.presses("f").shows(&["what you wrote is kept in", "the editor `editor` failed"]);
    world.write("edit", "sed -i -e '1i Nearly.' -e '/+two/a Spell it 2.' $1");
    terminal.presses("f").shows(&["1 dealt with"]).ends();
    world.drain();
    assert!(world.read("prompt-01-a").contains("Nearly.\n\nOn a.txt:2 (`two`):\nSpell it 2."));
    assert_eq!(world.out("tail -qn 1 $T/store/*/*/edits/*"), "Half a thought");
}

#[test]
fn one_key_marks_what_landed_as_read_and_leaves_the_decisions() {
    let world = with_claude();
    world.task("waits", "work waits; pass", "");
    world.task("noted", "work noted; echo 'SCHEDULER_NOTE: migrate first'; pass", "--gate true");
    world.task("plain", "work plain; pass", "--gate true");
    world.drain();
    Terminal::run(&world, "sm review")
        .shows(&["[1/3] 01-waits"])
        .presses("M")
        .shows(&["02-noted left a note: migrate first", "Marked 2 jobs as read.", "[1/3]"])
        .presses("Mn")
        .shows(&["2 dealt with, 1 left."])
        .ends();
    assert_eq!(world.out("sm review | grep -o '^0[0-9]-[a-z]*'"), "01-waits");
}
