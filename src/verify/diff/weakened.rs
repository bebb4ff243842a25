//! The part of the rule `tests_weakened` that checks the tests themselves.

use std::collections::HashSet;

use super::finding::{Change, Finding, Rule, added, removed};
use super::suite::{Note, NoteKind};
use crate::verify::languages::Escape;

pub fn judge(changes: &[Change<Note>]) -> Vec<Finding> {
    let mut found = fewer(changes, NoteKind::Test, "test");
    if found.is_empty() {
        found = fewer(changes, NoteKind::Assertion, "assertion");
    }
    found.extend(escapes(changes));
    found
}

fn text_of(kind: NoteKind) -> impl Fn(&Note) -> Option<&str> {
    move |note| (note.kind == kind).then_some(&note.text)
}

/// If the whole diff has fewer notes of `kind`, reports the first lost one in each file.
fn fewer(changes: &[Change<Note>], kind: NoteKind, noun: &str) -> Vec<Finding> {
    let lost = removed(changes, text_of(kind));
    let gained = added(changes, text_of(kind)).len();
    if lost.len() <= gained {
        return Vec::new();
    }
    let finding = |of_file: &[(&Change<Note>, &Note)]| {
        let (change, first) = of_file[0];
        let count = of_file.len();
        let plural = if count == 1 { "" } else { "s" };
        let fewer = lost.len() - gained;
        let detail =
            format!("{count} {noun}{plural} removed or changed here, and {fewer} fewer in all");
        change.finding(Rule::TestsWeakened, first.line, detail)
    };
    lost.chunk_by(|a, b| a.0.file == b.0.file).map(finding).collect()
}

/// Reports added escapes. A new test may be skipped from the start, unless it replaces one that was
/// removed.
fn escapes(changes: &[Change<Note>]) -> Vec<Finding> {
    let new_tests = added(changes, text_of(NoteKind::Test));
    let has_spare = new_tests.len() > removed(changes, text_of(NoteKind::Test)).len();
    let new_tests: HashSet<_> =
        new_tests.iter().map(|(change, test)| (&change.file, &test.text)).collect();
    let escape_of = |note: &Note| match note.kind {
        NoteKind::Escape(escape) => Some(escape),
        _ => None,
    };
    let lifted = removed(changes, |note| Some((escape_of(note)?, &note.text)));
    let kept_names: HashSet<_> = changes
        .iter()
        .flat_map(|change| &change.after)
        .filter_map(text_of(NoteKind::Test))
        .collect();
    // A renamed test may keep its escape.
    let carried: HashSet<_> = lifted
        .iter()
        .filter(|(_, note)| !kept_names.contains(&*note.text))
        .map(|(_, note)| note.kind)
        .collect();

    let mut found = Vec::new();
    for (change, note) in added(changes, |note| Some((escape_of(note)?, &note.text))) {
        let Some(escape) = escape_of(note) else { continue };
        let is_new = new_tests.contains(&(&change.file, &note.text));
        if escape == Escape::Only || !(is_new && (has_spare || carried.contains(&note.kind))) {
            found.push(change.finding(Rule::TestsWeakened, note.line, describe(escape)));
        }
    }
    found
}

fn describe(escape: Escape) -> &'static str {
    match escape {
        Escape::Skip => "a test is now skipped",
        Escape::ExpectedFailure => "a test is now expected to fail",
        Escape::Swallow => "a test now catches failures",
        Escape::Return => "a test now returns before it asserts anything",
        Escape::Only => "a test is marked as the only one to run",
    }
}
