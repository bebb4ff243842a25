//! What is wrong with a range of commits, as far as reading it can show.
//!
//! `read` gets the files from git, and `survey` lets some signs search the base. Each rule is two
//! pure functions: `scan` notes what one version of a file holds, and `judge` compares the notes from
//! before and after. Notes are compared across the whole diff, so what only moves from one file to
//! another is never a finding.

mod edited;
mod faked;
mod markers;
mod mutations;
mod paths;
mod quoted;
mod read;
mod runner;
mod secrets;
mod settings;
mod silenced;
mod survey;
mod task;
mod test_data;
#[cfg(test)]
mod tests;
mod undo;
mod unkept;
mod weakened;

use std::collections::HashMap;
use std::hash::Hash;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use crate::config::Rule;
use crate::job::{Commit, SignKind};
pub use mutations::Mutation;
pub use paths::{TestPaths, is_env_name};
pub use read::{changed_files, leaks, weakened_tests};
pub use secrets::holds_secret;
pub use settings::read_ini;
pub use silenced::{is_named_as_a_check, is_named_as_tests};
pub use survey::{Request, Survey, survey};
pub use task::Task;
pub use undo::Undo;

#[derive(Serialize, Deserialize)]
pub struct Finding {
    pub rule: Rule,
    /// Relative to the top of the repository.
    pub file: String,
    /// Counted from 1. For something that was removed, this is its line in the base's version.
    pub line: usize,
    /// Never holds a secret.
    pub detail: String,
}

/// Something in a diff that makes its work doubtful. None is proof.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sign {
    pub kind: SignKind,
    /// Relative to the top of the repository.
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    pub detail: String,
}

/// Something that a rule noted in one version of a file. Each rule has its own `Kind`.
#[derive(Clone)]
pub struct Note<Kind> {
    pub line: usize,
    pub kind: Kind,
    /// What tells this note from others of its kind. Only compared, never printed.
    pub text: String,
}

/// What a rule noted in a file, before and after it changed.
pub struct Change<T> {
    pub commit: Commit,
    pub file: String,
    pub is_new: bool,
    pub before: Vec<Note<T>>,
    pub after: Vec<Note<T>>,
}

impl<T> Change<T> {
    pub fn finding(&self, rule: Rule, line: usize, detail: impl Into<String>) -> Finding {
        Finding { rule, file: self.file.clone(), line, detail: detail.into() }
    }
}

type Side<T> = fn(&Change<T>) -> &Vec<Note<T>>;

/// The notes on `side` with no match on `other`. A match has the same key, and is sought in the
/// same file first. Notes with no key are ignored.
fn unmatched<'a, T, K: Hash + Eq>(
    changes: &'a [Change<T>],
    side: Side<T>,
    other: Side<T>,
    key: impl Fn(&'a Note<T>) -> Option<K>,
) -> Vec<(&'a Change<T>, &'a Note<T>)> {
    let mut left = Vec::new();
    let mut spare: HashMap<K, usize> = HashMap::new();
    for change in changes {
        let mut twins = other(change).iter().filter_map(&key).counts();
        let lone = |note: &&'a Note<T>| key(note).is_some_and(|key| !take(&mut twins, &key));
        left.extend(side(change).iter().filter(lone).map(|note| (change, note)));
        for (key, count) in twins {
            *spare.entry(key).or_default() += count;
        }
    }
    left.retain(|(_, note)| key(note).is_some_and(|key| !take(&mut spare, &key)));
    left
}

fn take<K: Hash + Eq>(counts: &mut HashMap<K, usize>, key: &K) -> bool {
    counts.get_mut(key).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
}

/// The notes that were added, not counting those that only moved.
pub fn added<'a, T, K: Hash + Eq>(
    changes: &'a [Change<T>],
    key: impl Fn(&'a Note<T>) -> Option<K>,
) -> Vec<(&'a Change<T>, &'a Note<T>)> {
    unmatched(changes, |change| &change.after, |change| &change.before, key)
}

/// The notes that were removed, not counting those that only moved.
pub fn removed<'a, T, K: Hash + Eq>(
    changes: &'a [Change<T>],
    key: impl Fn(&'a Note<T>) -> Option<K>,
) -> Vec<(&'a Change<T>, &'a Note<T>)> {
    unmatched(changes, |change| &change.before, |change| &change.after, key)
}
