//! What `sm-setup shell` installs, in the real programs that read it.

use std::collections::BTreeSet;

use super::nushell::{completions, in_each_nushell};
use super::{actions, has, world};
use crate::docs::tools;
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

#[test]
fn bash_completes() {
    let Some(world) = installed(&[]) else { return };
    let script = r#"for file in ~/.local/share/bash-completion/completions/*; do . "$file"; done
        COMP_WORDS=(sm-queue list --stat) COMP_CWORD=2
        $(complete -p sm-queue | grep -o '_sm[^ ]*') sm-queue --stat list || true
        echo "${COMPREPLY[@]}"; complete -p | wc -l"#;
    assert_eq!(world.out(script), format!("--status\n{}", tools().len()));
}

#[test]
fn zsh_completes() {
    let Some(world) = installed(&["zsh"]) else { return };
    world.write(
        "home/.zshrc",
        "fpath+=(~/.local/share/zsh/site-functions); autoload compinit; compinit -u\n",
    );
    // Completion needs a terminal. The line that it completes is then echoed.
    let script = r#"for file in ~/.local/share/zsh/site-functions/*; do zsh -n "$file"; done
        zsh -fc 'zmodload zsh/zpty; zpty shell zsh -di
            zpty -w shell $'\''sm-queue list --stat\t\C-aprint got:$((1+1)) '\''
            zpty -r shell seen "*got:2*"$'\''\n'\''; print -r -- ${seen##*got:2 }'"#;
    assert!(world.out(script).starts_with("sm-queue list --status"));
}

#[test]
fn fish_completes() {
    let Some(world) = installed(&["fish"]) else { return };
    let script = r#"fish -c 'for file in ~/.local/share/fish/vendor_completions.d/*; fish -n $file; or exit 1; end
        complete -C "sm-queue list --stat"'"#;
    let ran = world.sh(script).ok();
    assert!(ran.stdout.starts_with("--status\t") && ran.stderr.is_empty(), "{ran:#?}");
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
    for tool in tools() {
        world.program(&format!("built/{tool}"), &format!("#!/bin/sh\necho {tool} 1.2.3"));
    }
    let pack = format!("'{}' $T/bin/built $T/dist", source("scripts/release").display());
    let unpack = "cd $T/dist; sha256sum --quiet -c *.sha256; mkdir ~/.local; tar -xf sm-tools-1.2.3-*.gz -C ~/.local --strip-components 1";
    world.sh(&format!("{pack}; {unpack}; ~/.local/bin/sm-tick --version")).ok();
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
