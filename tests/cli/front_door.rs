//! `sm`, and what its verbs print for people.

use crate::morning::pty::Terminal;
use crate::night::with_claude;
use crate::world::{World, programs};

#[test]
fn a_night_needs_only_the_verbs() {
    let world = with_claude();
    world.config("project.gate = 'true'");
    let asks = "[ $N = 1 ] && printf 'Began.\\nSCHEDULER_VERDICT: QUESTION Cents?' || { work a; pass Done.; }";
    world.write("tasks/asks", asks);
    world.write("tasks/fails", "work b; [ $N = 1 ] && echo 'SCHEDULER_VERDICT: FAIL no' || pass");
    world.write("tasks/follow-up-asks", "work c; pass");
    world.sh("sm add Asks; echo '- [ ] Fails' | sm import - | sm add; sm drain").ok();
    assert_eq!(world.out("sm"), world.out("sm-status"));
    assert!(world.out("sm --cwd .").contains("sm answer 01-asks 'Use your judgement'"));

    world.sh("sm answer fails yes").fails(1, &["has no question", "sm tell 02-fails TEXT"]);
    world.sh("sm answer asks ' '").fails(2, &["the message is empty"]);
    world.sh("sm answer asks '--cents'; sm tell fails 'Try harder'; sm drain").ok();
    assert!(world.read("prompt-01-asks-2").contains("--cents"));
    assert!(world.read("prompt-02-fails-2").contains("Try harder"));
    assert_eq!(world.job("asks")["summary"], "Began.\nThen, when you queued it again: Done.");

    assert_eq!(world.sh("sm tell asks 'Add c too'").ok().slugs(), ["03-follow-up-asks"]);
    world.sh("sm drain; sm revert fails; sm drain").ok();
    assert_eq!(world.out("git ls-files | xargs"), "README a c");
    world.sh("sm tell fails more").fails(1, &["is cancelled", "sm retry 02-fails -m"]);
}

#[test]
fn any_program_is_a_command_with_its_own_arguments_input_and_status() {
    let world = World::new();
    world.program("sm-mine", "#!/bin/sh\nprintf '%s|' \"$@\" \"$(cat)\"; exit 7");
    let ran = world.pipe("in", "sm mine 'a b' --help ''").fails(7, &[]);
    assert_eq!(ran.stdout, "a b|--help||in|");
    // Ours are found beside `sm`, even if others of their names are on PATH, or none.
    world.program("sm-status", "#!/bin/sh\nexit 9");
    let bare = format!("PATH=/usr/bin:/bin {}/sm", programs().display());
    assert_eq!(world.out("sm"), world.out(&bare));
    assert_eq!(world.out("sm help retry"), world.out("sm-queue reset --help"));
}

#[test]
fn a_commands_question_is_no_part_of_its_summary() {
    let world = World::new();
    let asks = "grep -q Cents, $T/prompt-01-a || exec echo 'SCHEDULER_VERDICT: QUESTION Which?'";
    world.task("a", &format!("{asks}; touch a; echo Done."), "--gate true");
    world.sh("sm drain; sm answer a 'Cents, always'; sm drain").ok();
    assert_eq!(world.job("a")["summary"], "Done.");
}

#[test]
fn telling_a_job_does_not_take_it_from_the_person_who_has_it() {
    let world = World::new();
    world.task("a", "touch a", "");
    world.sh("sm drain; sm queue take a; sm tell a more").fails(1, &["sm retry 01-a -m"]);
    assert_eq!(world.state("a"), "needs_review taken");
}

#[test]
fn an_unknown_command_gets_a_guess() {
    let world = World::new();
    world.sh("sm stauts").fails(2, &["there is no `sm stauts`", "did you mean `sm status`?"]);
    world.sh("sm take 1").fails(2, &["did you mean `sm queue take`?"]);
    world.sh("mkdir sm-; sm /../../bin/agent").fails(2, &["there is no"]);
}

#[test]
fn on_a_terminal_the_verbs_print_no_json() {
    let world = World::new();
    world.task("a", "touch a", "");
    world.drain();
    world.write("repo/my plan.md", "- [ ] One\n- [ ] Two\n");
    for (command, lines) in [
        ("sm pause", &["The queue is paused: running jobs go on"][..]),
        ("sm accept a", &["01-a is queued to land"]),
        ("sm tell a more", &["01-a is queued to land, and will read your message"]),
        ("sm cancel a", &["01-a is cancelled"]),
        (
            "sm import 'my plan.md'",
            &["1  One", "2  Two", "after", "sm import 'my plan.md' | sm add"],
        ),
    ] {
        Terminal::run(&world, command).shows(lines).ends();
    }
    assert_eq!(world.sh("sm queue list").slugs(), ["01-a"]);

    world.program("agent", "#!/bin/sh\necho '{\"title\": \"A step\", \"gate\": \"true\"}'");
    world.sh("sm resume").ok();
    world.set_env("TMPDIR", world.root.to_str().unwrap());
    Terminal::run(&world, "sm plan Goal").shows(&["A step", "gate: true", "| sm add"]).ends();
    assert_eq!(world.sh("cat $T/plan-*.json | sm add").ok().slugs(), ["02-a-step"]);
}
