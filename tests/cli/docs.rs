//! The examples in every tool's help and in the manual really run.

use std::fs;

use regex_lite::Regex;

use crate::setup;
use crate::world::{World, source};

fn names_in(directory: &str, extension: &str) -> Vec<String> {
    let names = fs::read_dir(source(directory)).unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<String> =
        names.filter_map(|name| Some(name.to_str()?.strip_suffix(extension)?.to_owned())).collect();
    names.sort();
    names
}

/// Every program: `sm`, and then the tools.
pub fn program_names() -> Vec<String> {
    names_in("src/bin", ".rs")
}

pub fn tools() -> Vec<String> {
    program_names().split_off(1)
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

/// A world whose agent commits a file, whatever task it is given.
fn obliging() -> World {
    let world = setup::world();
    let agent = r#"#!/bin/sh
cat >/dev/null
[ $SM_PURPOSE != plan ] || exec echo '{"title": "A step"}'
echo $SM_RUN_ID >>$SM_JOB.txt
git add -A
git commit -qm $SM_JOB
"#;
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
    for tool in program_names() {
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

fn read(path: &str) -> String {
    fs::read_to_string(source(path)).unwrap()
}

#[test]
fn the_readme_lists_every_page_and_every_link_has_a_target() {
    let link = Regex::new(r"\]\(([\w./-]*)(?:#([\w-]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let kept = heading.replace(|c: char| !c.is_alphanumeric() && !" -".contains(c), "");
        kept.trim().to_lowercase().replace(' ', "-")
    };
    let mut pages = vec!["README.md".to_owned(), "CONTRIBUTING.md".to_owned()];
    for name in names_in("docs", ".md") {
        assert!(read("README.md").contains(&format!("](docs/{name}.md) |")), "{name}");
        pages.push(format!("docs/{name}.md"));
    }
    for page in pages {
        for found in link.captures_iter(&read(&page)) {
            let target = match &found[1] {
                "" => source(&page),
                path => source(&page).with_file_name(path),
            };
            assert!(target.exists(), "{page}: {}", &found[0]);
            if let Some(wanted) = found.get(2) {
                let text = fs::read_to_string(target).unwrap();
                let mut headings = text.lines().filter(|line| line.starts_with('#'));
                assert!(headings.any(|h| anchor(h) == wanted.as_str()), "{page}: {}", &found[0]);
            }
        }
    }
}

#[test]
fn the_tables_of_holds_and_outcomes_name_every_reason() {
    let first_column = |page: &str| -> String {
        let page = read(page);
        let table = page.lines().skip_while(|line| !line.starts_with("| `reason` |"));
        table.map_while(|row| row.split('|').nth(1)).collect()
    };
    let listed = first_column("docs/scheduling.md") + &first_column("docs/outcomes.md");
    let listed = listed.replace('_', "");

    let code = read("src/job/reason.rs");
    let variant = Regex::new(r"(?m)^ +([A-Z][A-Za-z]+),$").unwrap();
    let reasons: Vec<_> = variant.captures_iter(&code).map(|c| c[1].to_lowercase()).collect();
    assert!(reasons.iter().any(|reason| reason == "gatered"), "the reasons have moved");
    let missing: Vec<_> = reasons.iter().filter(|r| !listed.contains(&format!("`{r}`"))).collect();
    assert!(missing.is_empty(), "{missing:?}");
}
