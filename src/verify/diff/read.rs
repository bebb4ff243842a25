//! Reads a range from git, and puts it to the rules.

use std::collections::HashMap;
use std::io::Read;

use anyhow::Result;

use super::finding::{Change, Finding, Rule};
use super::paths::TestPaths;
use super::{markers, runner, secrets, suite, weakened};
use crate::job::Range;
use crate::repo::git::Repo;
use crate::repo::git::history::{self, Edit};
use crate::util::text;

/// What these rules find in `range`.
pub fn findings(
    git: &Repo,
    range: &Range,
    rules: &[Rule],
    tests: &TestPaths,
) -> Result<Vec<Finding>> {
    let needs_the_sum = rules.iter().any(|rule| *rule != Rule::SecretCommitted);
    let net = if needs_the_sum { history::net_edits(git, range)? } else { Vec::new() };
    let mut found = Vec::new();
    if rules.contains(&Rule::TestsWeakened) {
        found.extend(weakened_by(git, &net, tests)?);
    }
    if rules.contains(&Rule::ConflictMarkers) {
        found.extend(markers::judge(&scan(git, &net, markers::scan)?));
    }
    if rules.contains(&Rule::SecretCommitted) {
        found.extend(secrets::judge(&scan(git, &history::every_edit(git, range)?, secrets::scan)?));
    }
    Ok(found)
}

pub(super) fn weakened_by(git: &Repo, edits: &[Edit], tests: &TestPaths) -> Result<Vec<Finding>> {
    let may_hold_tests = edits.iter().filter(|edit| tests.role(&edit.file).is_some());
    let suites = scan(git, may_hold_tests, |file, text| suite::scan(file, text, tests))?;
    let runners = scan(git, edits.iter().filter(|edit| runner::reads(&edit.file)), runner::scan)?;
    Ok(weakened::judge(&suites).into_iter().chain(runner::judge(&runners)).collect())
}

/// Keeps only what `note` makes of each version of a file, so a large diff is never held whole.
fn scan<'a, T: Clone>(
    git: &Repo,
    edits: impl IntoIterator<Item = &'a Edit>,
    note: impl Fn(&str, &str) -> Vec<T>,
) -> Result<Vec<Change<T>>> {
    let edits: Vec<&Edit> = edits.into_iter().collect();
    let mut notes: HashMap<&str, HashMap<&str, Vec<T>>> = HashMap::new();
    for edit in &edits {
        for blob in edit.before.iter().chain(&edit.after) {
            notes.entry(blob).or_default().insert(&edit.file, Vec::new());
        }
    }
    let blobs: Vec<&str> = notes.keys().copied().collect();
    history::read_blobs(git, blobs, |blob, bytes| {
        let mut utf8 = Vec::with_capacity(bytes.len());
        text::as_utf8(bytes).read_to_end(&mut utf8).expect("a slice can be read");
        let text = String::from_utf8_lossy(&utf8);
        for (file, notes) in notes.get_mut(blob).into_iter().flatten() {
            *notes = note(file, &text);
        }
    })?;
    let change = |edit: &Edit| {
        let noted = |blob: &String| notes[blob.as_str()][edit.file.as_str()].clone();
        Change {
            commit: edit.commit.clone(),
            file: edit.file.clone(),
            is_new: edit.before.is_empty(),
            before: edit.before.iter().flat_map(noted).collect(),
            after: edit.after.iter().flat_map(noted).collect(),
        }
    };
    Ok(edits.into_iter().map(change).collect())
}
