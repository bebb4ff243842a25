//! `scripts/sm.nu`, in real Nushell.

use serde_json::Value;

use super::{has, world};
use crate::docs::{fences, tools};
use crate::real_claude::cache;
use crate::world::{Ran, World, skip, source};

/// Runs a test, with the module and the completions installed, in the oldest Nushell that we
/// support and then in the newest. `.ci/install` fetches both.
pub fn in_each_nushell(test: impl Fn(World)) {
    let oldest = installed();
    if has(&oldest, &["nu"]) {
        test(oldest);
    }

    let program = cache().join("nushell-newest/nu");
    if !program.exists() {
        return skip("it also needs the newest Nushell, which .ci/install fetches");
    }
    let newest = installed();
    std::os::unix::fs::symlink(program, newest.root.join("bin/nu")).unwrap();
    test(newest);
}

fn installed() -> World {
    let world = world();
    world.sh("sm-setup shell").ok();
    world
}

fn nu(world: &World, code: &str) -> Ran {
    world.write("script.nu", format!("use sm.nu\n{code}"));
    world.sh("nu $T/script.nu")
}

#[track_caller]
fn says(world: &World, code: &str) -> String {
    nu(world, &format!("{code} | to nuon")).ok().stdout.trim().to_owned()
}

/// What Nushell offers at the end of `code`.
pub fn completions(world: &World, code: &str) -> Vec<String> {
    world.write("typed.nu", code);
    let offered = world
        .out(&format!("nu -I ~/.config/nushell/scripts --ide-complete {} $T/typed.nu", code.len()));
    let offered: Value = offered.parse().unwrap();
    offered["completions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|c| c.as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn every_example_in_the_manual_runs() {
    in_each_nushell(|world| {
        world.task("add-csv-export", "exit 1", "");
        world.drain();
        world.program("agent", "#!/bin/sh\ntouch $SM_JOB");
        let examples = fences(&world.read(source("docs/recipes.md")), "nu");
        assert!(examples.len() >= 3);
        for example in examples {
            let ran = nu(&world, &example);
            assert!(ran.code == 0, "{example}\n{ran:#?}");
        }
    });
}

#[test]
fn dates_and_durations_are_typed_both_ways() {
    in_each_nushell(|world| {
        let create = "[{title: One, estimateMinutes: 90sec} {title: Two}] | sm prd create | get estimateMinutes";
        assert_eq!(says(&world, create), "[90000000000ns, null]");
        assert_eq!(world.job("one")["estimateMinutes"], 1.5);
        let recent = "sm queue list | where queuedAt > (date now) - 1hr | where estimateMinutes < 2min | get slug";
        assert_eq!(says(&world, recent), r#"["01-one"]"#);

        let held =
            "{slug: a, status: pending, hold: {reason: mine, until: 2030-01-01T01:00:00+01:00}}";
        let until =
            format!("{held} | sm pick --explain | get 0.hold.until | $in == 2030-01-01T00:00:00Z");
        assert_eq!(says(&world, &until), "true");
        assert_eq!(
            says(&world, "sm status --since 12hr | describe | str starts-with record"),
            "true"
        );
    });
}

#[test]
fn the_figures_are_the_same_from_the_store_and_from_a_table_of_rows() {
    in_each_nushell(|world| {
        world.task("a", "touch a", "--gate true");
        world.task("b", "exit 1", "--gate true");
        world.drain();
        for source in ["", "sm queue list |"] {
            let code =
                format!("{source} sm stats --by agent --since 1day | select agent jobs landed");
            assert_eq!(says(&world, &code), "[[agent, jobs, landed]; [default, 2, 1]]");
        }
        assert_eq!(says(&world, "[] | sm stats"), "[]");
    });
}

#[test]
fn text_that_looks_like_a_value_stays_text() {
    in_each_nushell(|world| {
        assert_eq!(
            says(&world, "sm prd create '2026-01-01T00:00:00Z' | get 0.title | describe"),
            r#""string""#
        );
        assert_eq!(says(&world, "sm prd create 5min | get 0.title"), r#""5min""#);
        assert_eq!(
            says(&world, "sm prd create 1.10 --tag='a b' | get 0 | [$in.title $in.tag]"),
            r#"["1.10", "a b"]"#
        );
    });
}

#[test]
fn the_tick_pipeline_takes_a_where_between_two_stages() {
    in_each_nushell(|world| {
        for (name, tag) in [("one", "docs"), ("two", "code")] {
            world.task(name, "touch $SM_JOB", &format!("--gate true --tag {tag}"));
        }
        // A job's closing tick would start the other.
        world.write("store/tick.sh", "true\n");
        let started = says(
            &world,
            "sm queue list | sm pick | where tag == code | sm memgate | sm run --wait | get slug",
        );
        assert_eq!(started, r#"["02-two"]"#);
        assert_eq!([world.state("one"), world.state("two")], ["pending", "completed landed"]);

        let plain = "sm-queue list | sm-pick | from json --objects | where tag == docs | to json | sm-memgate | sm-run --wait";
        nu(&world, plain).ok();
        assert_eq!(world.state("one"), "completed landed");
    });
}

#[test]
fn rows_name_the_jobs_to_steer_and_no_rows_name_none() {
    in_each_nushell(|world| {
        world.task("bad", "exit 1", "");
        world.drain();
        world.sh("sm-queue pause").ok();
        let reset = "sm queue list | where status == failed | sm queue reset | get status";
        assert_eq!(says(&world, reset), "[pending]");
        assert_eq!(says(&world, reset), "[]");
    });
}

#[test]
fn every_tool_has_a_command_even_where_its_name_is_a_keyword() {
    in_each_nushell(|world| {
        for tool in tools() {
            let version = nu(&world, &format!("{} --version", tool.replace('-', " "))).ok().stdout;
            assert!(version.starts_with(&format!("{tool} ")), "{tool}: {version}");
        }
        nu(&world, "sm nothing").fails(2, &["there is no `sm nothing`"]);
    });
}

#[test]
fn the_verbs_work_beside_the_modules_commands_and_take_its_tables() {
    in_each_nushell(|world| {
        world.write("repo/plan.md", "- [ ] One\n- [ ] Two\n");
        nu(&world, "sm import plan.md | sm add; sm add 'a b' --tag=x; sm pause").ok();
        assert!(nu(&world, "sm").ok().stdout.contains("The queue is paused"));
        assert!(nu(&world, "sm show 3").ok().stdout.contains("03-a-b: a b"));
        assert_eq!(
            says(&world, "sm queue list | where tag == x | sm cancel | get slug"),
            r#"["03-a-b"]"#
        );
        assert_eq!(says(&world, "sm status | get jobs | length"), "3");
    });
}

#[test]
fn a_refusal_is_an_error_with_the_tools_own_words() {
    in_each_nushell(|world| {
        nu(&world, "sm queue show nothing; print after").fails(1, &["sm-queue:", "nothing"]);
    });
}

#[test]
fn subcommands_flags_and_job_names_complete() {
    in_each_nushell(|world| {
        world.sh("sm-prd-create 'Add CSV'; sm-prd-create Other").ok();
        let offers = |line: &str| completions(&world, &format!("use sm.nu\n{line}"));
        assert_eq!(offers("sm queue hist"), ["history"]);
        assert_eq!(offers("sm queue list --stat"), ["--status"]);
        assert_eq!(offers("sm queue reset "), ["01-add-csv", "02-other"]);
        assert_eq!(offers("ls | sm status log add"), ["add-csv"]);
        assert_eq!(offers("sm toni"), ["tonight"]);
        assert_eq!(offers("sm retry 02"), ["02-other"]);
    });
}
