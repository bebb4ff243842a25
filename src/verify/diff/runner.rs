//! The part of the rule `tests_weakened` that checks the test runner's files.
//!
//! These files change for many honest reasons, so only a line that picks tests or decides the
//! result counts.

use super::{Change, Finding, Rule, added, paths};
use crate::verify::languages::pattern::Match::{self, Any, Ends, Has, Is};
use crate::verify::languages::pattern::{first_match, starts_with_any};
use crate::verify::languages::runners::{
    self, Effect, FILTERED_TESTS, IGNORED_TESTS, IGNORES_STATUS, SettingsFile,
};

#[derive(Clone)]
pub struct Setting {
    line: usize,
    text: String,
    effect: Effect,
}

/// Shell commands, which may run the tests of any language.
const SCRIPT: Match = Any(&[
    Is(&["Makefile", "makefile", "GNUmakefile", "justfile", "Justfile"]),
    Is(&["test", "check", "gate", "run-tests", "run_tests"]),
    Ends(&[".sh", ".bash"]),
]);

const SCRIPTS: &[SettingsFile] = &[
    // In a script that is named like a gate, any line may decide the result.
    SettingsFile {
        name: SCRIPT,
        path: Some(|file| Has(&["test", "check", "gate"]).matches(paths::file_name(file))),
        lines: &[
            (Effect::Forces, IGNORED_TESTS),
            (Effect::Excludes, FILTERED_TESTS),
            (Effect::Alters, Match::With(hides_failure)),
        ],
    },
    SettingsFile::named(
        SCRIPT,
        &[(Effect::Forces, IGNORED_TESTS), (Effect::Excludes, FILTERED_TESTS)],
    ),
];

fn hides_failure(line: &str) -> bool {
    line == "exit 0" || (Ends(IGNORES_STATUS).matches(line) && !line.starts_with("rm "))
}

fn settings_file(file: &str) -> Option<&'static SettingsFile> {
    let known = runners::all().flat_map(|runners| runners.settings);
    known.chain(SCRIPTS).find(|settings| settings.covers(file))
}

pub fn reads(file: &str) -> bool {
    settings_file(file).is_some()
}

pub fn scan(file: &str, text: &str) -> Vec<Setting> {
    let Some(settings) = settings_file(file) else { return Vec::new() };
    let mut found = Vec::new();
    // Set while inside a multi-line list, whose items all have this effect.
    let mut list = None;
    for (line, text) in (1..).zip(text.lines().map(str::trim)) {
        if starts_with_any(text, &["#", "//"]) {
            continue;
        }
        list.take_if(|_| text.starts_with(']'));
        let Some(effect) = list.or_else(|| first_match(settings.lines, text)) else { continue };
        if text.ends_with('[') {
            list = Some(effect);
        } else if text.trim_end_matches(',').ends_with(']') {
            list = None;
        }
        let text = text.replace([' ', '\t', ',', '"', '\''], "");
        found.push(Setting { line, text, effect });
    }
    found
}

pub fn judge(changes: &[Change<Setting>]) -> Vec<Finding> {
    let mut settings = added(changes, |setting| Some(&setting.text));
    settings.retain(|(change, setting)| !(change.is_new && setting.effect == Effect::Alters));
    settings.dedup_by_key(|(change, setting)| (&change.file, setting.effect));
    let finding = |(change, setting): (&Change<Setting>, &Setting)| {
        let detail = match setting.effect {
            Effect::Excludes => "the runner may now leave tests out",
            Effect::Alters => "a line that picks the tests or decides their result has changed",
            Effect::Forces => "the runner may now succeed when a test fails",
        };
        change.finding(Rule::TestsWeakened, setting.line, detail)
    };
    settings.into_iter().map(finding).collect()
}
