//! What `sm-setup shell` installs, in the real programs that read it.

use std::collections::BTreeSet;

use super::nushell::{completions, in_each_nushell};
use super::{actions, has, world};
use crate::docs::{program_names, tools};
use crate::morning::pty::Terminal;
use crate::world::{World, programs, source};

fn installed(needs: &[&str]) -> Option<World> {
    let world = world();
    world.sh("sm-setup shell").ok();
    has(&world, needs).then_some(world)
}

#[test]
fn man_pages_pass_mandocs_lint_and_cover_subcommands_examples_and_exit_statuses() {
    let Some(world) = installed(&["mandoc"]) else { return };
    let lint = world.sh("mandoc -T lint ~/.local/share/man/man?/*");
    assert_eq!((lint.code, &*lint.stdout), (0, ""), "{}", lint.stdout);
    for tool in tools() {
        let page = world
            .out(&format!(r"mandoc -T ascii ~/.local/share/man/man1/{tool}.1 | sed 's/.\x08//g'"));
        let help = world.out(&format!("{tool} -h"));
        let commands =
            help.split("\n\n").filter(|part| part.starts_with("Commands:")).flat_map(str::lines);
        let names = commands.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let usages =
            names.filter(|name| !["", "help"].contains(name)).map(|name| format!(" {name}"));
        for wanted in ["\nEXAMPLES\n".into(), "\nEXIT STATUS\n".into()].into_iter().chain(usages) {
            assert!(page.contains(&wanted), "{tool} lacks {wanted}");
        }
        assert!(world.read(source("man/sm.7")).contains(&tool.replace('-', r"\-")), "{tool}");
    }
}

#[test]
fn man_finds_the_pages_of_a_cargo_install_by_itself() {
    let world = world();
    if !has(&world, &["man"]) {
        return;
    }
    let install = format!(
        "install -Dt ~/.cargo/bin '{}/sm-setup'; PATH=~/.cargo/bin:$PATH",
        programs().display()
    );
    let found = world.out(&format!("{install}; sm-setup shell >&2; man -w 7 sm"));
    assert!(found.ends_with("/home/.cargo/share/man/man7/sm.7"), "{found}");
}

#[test]
fn the_overview_lists_every_config_key() {
    let world = world();
    let page = world.read(source("man/sm.7"));
    let config = page.split("\n.SH ").find(|part| part.starts_with("CONFIGURATION")).unwrap();
    let mut tables = BTreeSet::new();
    // An error lists the keys that the table knows.
    let known = |heading: &str| -> BTreeSet<String> {
        world.write("store/config.toml", format!("{heading}\nzzz = 1"));
        let said = world.sh("sm-queue list").stderr;
        said.split_once("expected")
            .unwrap()
            .1
            .lines()
            .next()
            .unwrap()
            .split('`')
            .skip(1)
            .step_by(2)
            .map(String::from)
            .collect()
    };
    let listed = |section: &str| -> BTreeSet<String> {
        section
            .split(".TP\n")
            .skip(1)
            .map(|item| item.split(' ').nth(1).unwrap().to_owned())
            .collect()
    };
    let mut sections = config.split(".SS ");
    tables.extend(listed(sections.next().unwrap()));
    for section in sections {
        for heading in section.lines().next().unwrap().split(" and ") {
            assert_eq!(listed(section), known(heading), "{heading}");
            tables.insert(heading.trim_matches(['[', ']']).trim_end_matches(".NAME").to_owned());
        }
    }
    tables.insert("projects".into());
    assert_eq!(tables, known(""));
}

#[test]
fn a_second_install_mends_what_is_stale_and_touches_nothing_else() {
    let Some(world) = installed(&[]) else { return };
    assert_eq!(actions(&world, "sm-setup shell"), ["shell keep"; 6]);
    world.write("home/.config/nushell/scripts/sm.nu", "# sm-tools, an older one");
    assert_eq!(actions(&world, "sm-setup shell")[5], "shell install");

    let theirs = world.write("home/.config/nushell/scripts/sm.nu", "# mine");
    world.sh("sm-setup shell; sm-setup uninstall").ok();
    assert_eq!(world.read(theirs), "# mine");
}

/// What is typed before a Tab, and the line that it becomes.
const COMPLETED: [(&str, &str); 8] = [
    ("sm-queue list --stat", "sm-queue list --status"),
    ("sm-queue accept 01", "sm-queue accept 01-add-csv"),
    ("sm ret", "sm ret"),
    ("sm toni", "sm tonight"),
    ("sm retry ot", "sm retry other"),
    ("sm queue list --status fai", "sm queue list --status failed"),
    ("sm import READ", "sm import README"),
    ("sm mine x", "sm mine x"),
];

fn with_jobs(needs: &[&str]) -> Option<World> {
    let world = installed(needs)?;
    world.sh("sm add 'Add CSV'; sm add Other").ok();
    world.program("sm-mine", "#!/bin/sh\necho xyz");
    Some(world)
}

/// Types each line and a Tab at a real prompt, and has the shell echo what that became.
fn completes_at_a_prompt(world: &World, shell: &str) {
    let mut terminal = Terminal::run(world, shell);
    for (typed, line) in COMPLETED {
        terminal.shows(&["ready>"]).types(&format!("{typed}\t\x05 end\x01echo got:$((1+1)) \n"));
        terminal.shows(&[&format!("got:2 {line} end")]);
    }
}

#[test]
fn bash_completes() {
    let Some(world) = with_jobs(&[]) else { return };
    let load = "for it in ~/.local/share/bash-completion/completions/*; do . $it; done";
    world.write("home/.bashrc", format!("{load}; PS1='ready>'"));
    completes_at_a_prompt(&world, "bash -i");
}

#[test]
fn zsh_completes() {
    let Some(world) = with_jobs(&["zsh"]) else { return };
    let load = "fpath+=(~/.local/share/zsh/site-functions); autoload compinit; compinit -u";
    world.write("home/.zshrc", format!("{load}; bindkey -e; PS1='ready>'"));
    completes_at_a_prompt(&world, "zsh -di");
}

#[test]
fn fish_completes() {
    let Some(world) = with_jobs(&["fish"]) else { return };
    for (typed, line) in COMPLETED.into_iter().filter(|(typed, line)| typed != line) {
        let ran = world.sh(&format!("fish -c 'complete -C \"{typed}\"'")).ok();
        let offered = ran.stdout.split_whitespace().next();
        assert!(offered == line.split(' ').next_back() && ran.stderr.is_empty(), "{ran:#?}");
    }
}

#[test]
fn nushell_completes() {
    in_each_nushell(|world| {
        let autoload = world.out("nu -c '$nu.vendor-autoload-dirs | last'");
        let sources: String =
            tools().iter().map(|tool| format!("source {autoload}/{tool}.nu\n")).collect();
        assert_eq!(completions(&world, &format!("{sources}sm-queue list --stat")), ["--status"]);
        let piped = format!("{sources}sm-queue list | sm-pick --slots 1 | sm-memgate");
        assert_eq!(world.pipe(piped, r#"nu -c "$(cat)""#).ok().stderr, "");
    });
}

#[test]
fn the_release_archive_is_a_prefix_with_programs_man_pages_and_completions() {
    let world = world();
    // Stand-ins, since debug builds are slow to compress.
    for tool in program_names() {
        world.program(&format!("built/{tool}"), &format!("#!/bin/sh\necho {tool} 1.2.3"));
    }
    let pack = format!("'{}' $T/bin/built $T/dist", source("scripts/release").display());
    let unpack = "cd $T/dist; sha256sum --quiet -c *.sha256; mkdir ~/.local; tar -xf sm-tools-1.2.3-*.gz -C ~/.local --strip-components 1";
    world.sh(&format!("{pack}; {unpack}; ~/.local/bin/sm --version")).ok();
    for tool in tools() {
        let files = [
            "bin/X",
            "share/man/man1/X.1",
            "share/bash-completion/completions/X",
            "share/zsh/site-functions/_X",
            "share/fish/vendor_completions.d/X.fish",
            "share/nushell/vendor/autoload/X.nu",
        ];
        for file in files.map(|file| file.replace('X', &tool)) {
            assert!(world.root.join("home/.local").join(&file).exists(), "{file}");
        }
    }
}
