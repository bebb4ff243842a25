//! The examples in every tool's help and in the manual really run.

use std::fs;

use crate::setup;
use crate::world::{World, source};

fn names_in(directory: &str, extension: &str) -> Vec<String> {
    let names = fs::read_dir(source(directory)).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<String> =
        names.filter_map(|name| Some(name.to_str()?.strip_suffix(extension)?.to_owned())).collect();
    names.sort();
    names
}

pub fn tools() -> Vec<String> {
    names_in("src/bin", ".rs")
}

/// The contents of a page's fences that have this tag. A fence may show shorter ones.
pub fn fences(page: &str, tag: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut lines = page.lines();
    while let Some(line) = lines.next() {
        let opening = line.trim_start();
        let own_tag = opening.trim_start_matches('`');
        let ticks = &opening[..opening.len() - own_tag.len()];
        if ticks.len() >= 3 {
            let indent = &line[..line.len() - opening.len()];
            let body = lines.by_ref().take_while(|line| line.trim() != ticks);
            let body: String =
                body.flat_map(|l| [l.strip_prefix(indent).unwrap_or(l), "\n"]).collect();
            found.extend((own_tag.trim() == tag).then_some(body));
        }
    }
    found
}

/// A world whose agent commits a file, whatever it is asked.
fn obliging() -> World {
    let world = setup::world();
    let agent = "#!/bin/sh\ncat >/dev/null\necho $SM_RUN_ID >>$SM_JOB.txt\ngit add -A\ngit commit -qm $SM_JOB\n";
    world.program("agent", agent);
    world
}

/// What went wrong, if anything. As at a prompt, a pipeline's status is that of its last command.
fn failure(world: &World, name: &str, script: &str) -> Option<String> {
    let ran = world.sh(&format!(
        "set +o pipefail -E; trap 'echo \"failed: $BASH_COMMAND\" >&2' ERR\n{script}"
    ));
    let is_misused = ran.stderr.contains("\nUsage: ") || ran.stderr.contains(": command not found");
    (ran.code != 0 || is_misused).then(|| format!("{name}: exit {}\n{}", ran.code, ran.stderr))
}

#[test]
fn every_tools_help_has_its_exit_codes_and_examples_that_run() {
    let mut failures = Vec::new();
    for tool in tools() {
        let world = obliging();
        let help = world.out(&format!("COLUMNS=40 {tool} --help"));
        let (examples, statuses) =
            help.split_once("\nExamples:\n").unwrap().1.split_once("Exit status:").unwrap();
        assert!(
            ["\n  0  ", "\n  1  ", "\n  2  "].iter().all(|code| statuses.contains(code)),
            "{tool}"
        );
        let lines: Vec<_> =
            examples.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        if !lines.first().is_some_and(|line| line.starts_with("# ")) || !examples.contains(&tool) {
            failures.push(format!("{tool}: no example under a comment"));
        }
        world.sh("sm-prd-create 'Add CSV export' --gate true; sm-tick --drain").ok();
        failures.extend(failure(&world, &tool, &lines.join("\n")));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_sh_fence_of_the_manual_runs() {
    let mut failures = Vec::new();
    for page in names_in("docs", ".md") {
        let script = fences(&fs::read_to_string(source(&format!("docs/{page}.md"))).unwrap(), "sh");
        failures.extend(failure(&obliging(), &format!("docs/{page}.md"), &script.concat()));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_fence_inside_another_is_only_text() {
    let page =
        "````text\n```sh\nno\n```\n````\n1. Step\n   ```sh\n   yes\n   ```\n```shell\nno\n```\n";
    assert_eq!(fences(page, "sh"), ["yes\n"]);
}
