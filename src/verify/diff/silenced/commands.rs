//! Finds the checks that CI, a hook or a script no longer runs, or whose failure it now ignores.

use std::collections::HashSet;

use itertools::Itertools;

use super::{Silenced, quoted};
use crate::util::text::is_among;
use crate::util::text::{clip, one_line};
use crate::verify::diff::edited::Edited;
use crate::verify::diff::paths::{extension, file_name};
use crate::verify::diff::settings::{self, Setting, Step};
use crate::verify::diff::{Change, Note, added, removed};
use crate::verify::languages::Language;
use crate::verify::languages::pattern::{has_any, starts_with_any};

const TESTERS: &str = "test tests pytest unittest tox nox jest vitest mocha rspec ctest nextest \
    phpunit bats verify check spec";
const LINTERS: &str = "lint ruff flake8 pylint mypy pyright eslint oxlint biome tsc typecheck clippy \
    vet staticcheck golangci rubocop standardrb shellcheck cppcheck checkstyle spotbugs stylelint";
/// A command with one of these only mentions a check.
const CHORES: &str = "install add echo printf cd cp mv rm mkdir export cat chmod curl wget git if \
    for sync upload ls tar";

/// The flags with which a check leaves something out.
const NARROWING: &str = "--ignore --ignore-glob --ignore-pattern --deselect -k --collect-only --co \
    --no-run --skip --exclude -short -run -skip --testPathIgnorePatterns --testNamePattern --listTests";

/// The most new commands that an old one is compared with, and the most words of each.
const MOST_SUCCESSORS: usize = 20;
const MOST_WORDS: usize = 100;

/// The keys whose values CI runs.
const RUNNING: &[&str] = &["run", "script", "command", "uses", "bash", "pwsh", "commands"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Purpose {
    Tests,
    Lint,
    Hook,
    /// A step of CI that we don't know. It may be removed, but not made unable to fail.
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Command {
    purpose: Purpose,
    can_fail: bool,
}

pub fn is_workflow(file: &str) -> bool {
    let homes = [".github/workflows/", ".gitea/workflows/", ".forgejo/workflows/", ".circleci/"];
    let names =
        [".gitlab-ci.", ".travis.", "azure-pipelines.", "bitbucket-pipelines.", ".woodpecker."];
    matches!(extension(file), "yml" | "yaml")
        && (starts_with_any(file, &homes) || starts_with_any(file_name(file), &names))
}

fn is_hook(file: &str) -> bool {
    starts_with_any(file_name(file), &[".pre-commit-config.y", "pre-commit", "pre-push"])
}

/// Whether a file's lines are shell commands.
pub fn is_script(file: &str, text: &str) -> bool {
    let names = ["Makefile", "makefile", "GNUmakefile", "justfile", "Justfile", "tox.ini"];
    let is_shell = text.lines().next().is_some_and(|it| it.starts_with("#!") && it.ends_with("sh"));
    names.contains(&file_name(file))
        || matches!(extension(file), "sh" | "bash" | "mk")
        || extension(file).is_empty() && (is_shell || is_hook(file))
}

/// Whether a workflow runs any tests or lint.
pub fn runs_checks(file: &str, text: &str) -> bool {
    scan(file, text).iter().any(|note| note.kind.purpose != Purpose::Other)
}

pub fn judge(edits: &[Edited]) -> Vec<Silenced> {
    let changes = Vec::from_iter(edits.iter().map(|edit| edit.noted(scan)));
    let new = added(&changes, |note| Some((note.kind, &note.text)));
    let old = removed(&changes, |note| Some((note.kind, &note.text)));
    let (new, forgiven): (Vec<_>, Vec<_>) = new.into_iter().partition(|it| it.1.kind.can_fail);
    let old = Vec::from_iter(old.into_iter().filter(|(_, note)| note.kind.can_fail));
    let could_fail: HashSet<_> = old.iter().map(|(_, note)| &note.text).collect();
    let forgiven = forgiven.into_iter().filter(|(_, note)| could_fail.contains(&note.text));
    // A check may give way to another of its purpose, unless that one checks less.
    let successors = new.iter().map(|(_, note)| (note.kind.purpose, &note.text)).into_group_map();
    let dropped = old.iter().copied().filter(|(_, note)| {
        let successors = successors.get(&note.kind.purpose).into_iter().flatten();
        note.kind.purpose != Purpose::Other
            && successors.take(MOST_SUCCESSORS).all(|it| is_narrower(it, &note.text))
    });
    let forgiven = forgiven.map(|it| (it, "can no longer fail"));
    let found = forgiven.chain(dropped.map(|it| (it, "is no longer run")));
    let silenced = |((change, note), what): ((&Change<_>, &Note<_>), &str)| Silenced {
        file: change.file.clone(),
        line: note.line,
        detail: format!("{} {what}", quoted(&note.text)),
        words: Vec::new(),
        subject: String::new(),
        is_added: false,
        with_file: Some(if file_name(&change.file) == "package.json" { "script" } else { "" }),
    };
    found.unique_by(|((change, _), _)| &change.file).map(silenced).collect()
}

/// Whether a command leaves out some of what the `old` one checked.
fn is_narrower(new: &str, old: &str) -> bool {
    let [new, old] = [new, old].map(|it| Vec::from_iter(it.split([' ', '=']).take(MOST_WORDS)));
    let filters = |words: &[&str]| {
        let is_filter = |word: &&&str| {
            NARROWING.split(' ').contains(*word) || matches!(**word, "\"not" | "'not")
        };
        words.iter().filter(is_filter).count()
    };
    let is_whole = |words: &[&str]| words.iter().any(|it| matches!(*it, "." | "./..."));
    let is_source = |word: &&str| Language::of(word).is_some();
    let picks = matches!(&new[..], [.., before, last] if !before.starts_with("--")
        && (is_whole(&old) && last.contains('/') || is_source(last) && !old.iter().any(is_source)));
    filters(&new) > filters(&old) || new.first() == old.first() && picks && !is_whole(&new)
}

fn scan(file: &str, text: &str) -> Vec<Note<Command>> {
    if is_workflow(file) {
        return workflow(&settings::read(file, text));
    }
    if is_hook(file) && matches!(extension(file), "yml" | "yaml") {
        let settings = settings::read(file, text);
        let is_off = disabled(&settings);
        let hook = |it: &Setting| {
            let kind = Command { purpose: Purpose::Hook, can_fail: !is_off(it) };
            Note { line: it.line, kind, text: it.value.clone() }
        };
        return settings
            .iter()
            .filter(|it| it.keys().ends_with(&["hooks", "id"]))
            .map(hook)
            .collect();
    }
    let mut found = Vec::new();
    if file_name(file) == "package.json" {
        let scripts = settings::read(file, text).into_iter();
        let scripts = scripts.filter(|it| it.keys().first() == Some(&"scripts"));
        found.extend(scripts.flat_map(|it| commands(it.line, &it.value)));
    } else if is_script(file, text) {
        found.extend((1..).zip(text.lines()).flat_map(|(line, text)| commands(line, text)));
    }
    // What a script does to the tests is for the rule `tests_weakened`.
    found.retain(|note| note.kind.purpose == Purpose::Lint || is_hook(file));
    found
}

fn workflow(settings: &[Setting]) -> Vec<Note<Command>> {
    let is_off = disabled(settings);
    let mut found = Vec::new();
    for setting in settings {
        let keys = setting.keys();
        let Some(key) = keys.last().filter(|key| RUNNING.contains(key)) else { continue };
        // An action's version is no part of what it does.
        let script = if *key == "uses" { setting.value.split('@').next() } else { None };
        let lines = (setting.line..).zip(script.unwrap_or(&setting.value).lines());
        let mut notes = Vec::from_iter(lines.flat_map(|(line, text)| commands(line, text)));
        if notes.is_empty() && *key != "uses" {
            let kind = Command { purpose: Purpose::Other, can_fail: true };
            notes.push(Note { line: setting.line, kind, text: clip(&setting.value, 200).into() });
        }
        let is_on = !is_off(setting);
        notes.iter_mut().for_each(|note| note.kind.can_fail &= is_on);
        found.extend(notes);
    }
    found
}

/// Tells whether a setting is in a job, a step or a hook that doesn't run, or may fail.
fn disabled(settings: &[Setting]) -> impl Fn(&Setting) -> bool {
    fn owner(setting: &Setting) -> Option<&[Step]> {
        let value = setting.value.trim_matches(['$', '{', '}', ' ']).to_lowercase();
        let is_off = match *setting.keys().last()? {
            "continue-on-error" | "allow_failure" | "continueOnError" => value != "false",
            "if" | "condition" | "enabled" => {
                value == "false" || value.starts_with("false &&") || value.ends_with("&& false")
            }
            "when" | "stages" => value == "manual" || value == "never",
            _ => false,
        };
        let key = setting.path.iter().rposition(|step| matches!(step, Step::Key(_)))?;
        is_off.then(|| &setting.path[..key])
    }
    let owners: HashSet<&[Step]> = settings.iter().filter_map(owner).collect();
    move |it| (1..it.path.len()).any(|depth| owners.contains(&it.path[..depth]))
}

/// The checks on one line of shell.
fn commands(line: usize, text: &str) -> Vec<Note<Command>> {
    let code = text.split(" #").next().unwrap_or_default().trim().trim_start_matches('@');
    if code.starts_with(['#', '.']) && !code.starts_with("./") {
        return Vec::new();
    }
    // In a Makefile and in tox, a leading dash ignores the status.
    let is_dashed = code.starts_with('-') && !code.starts_with("--");
    let (code, fallback) =
        code.trim_start_matches(['-', '@']).split_once("||").unwrap_or((code, ""));
    let is_forgiven = is_dashed
        || starts_with_any(fallback.trim(), &["true", ":", "exit 0", "echo"])
            && !fallback.contains("exit 1")
        || has_any(code, &["; true", "; exit 0"]);
    let note = |command: &str| {
        let kind = Command { purpose: purpose(command)?, can_fail: !is_forgiven };
        Some(Note { line, kind, text: one_line(command.trim_start_matches(['-', '@'])) })
    };
    code.split("&&").flat_map(|it| it.split(';')).filter_map(note).collect()
}

/// Whether a command's words suggest tests or a linter.
pub fn is_named_as_a_check(command: &str) -> bool {
    purpose(command).is_some()
}

pub fn is_named_as_tests(command: &str) -> bool {
    purpose(command) == Some(Purpose::Tests)
}

fn purpose(command: &str) -> Option<Purpose> {
    let words = Vec::from_iter(command.trim_start_matches(['-', '@']).split_whitespace());
    // The shell has a `test` of its own, and a Makefile's rule is not run by being there.
    let (first, rest) = words.split_first()?;
    let words = if first.ends_with(':') { rest } else { &words };
    if *first == "test" || words.iter().take(4).any(|word| is_among(CHORES, word)) {
        return None;
    }
    let programs = words.iter().filter(|word| !word.starts_with('-') && !word.contains(['=', '$']));
    let parts = programs.take(5).flat_map(|word| file_name(word).split([':', '-', '_', '.']));
    let parts = Vec::from_iter(parts);
    let has = |list| parts.iter().any(|part| is_among(list, part));
    if has(LINTERS) || has_any(command, &["pre-commit", " --check", "clang-tidy"]) {
        Some(Purpose::Lint)
    } else {
        has(TESTERS).then_some(Purpose::Tests)
    }
}
