//! The index of the commits that lead to the project's HEAD. An entry's body is its files.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::files::{Files, Rename};
use super::index::Index;
use super::keys::Keys;
use crate::kg::journal::Journal;
use crate::repo::git::Repo;
use crate::repo::git::common_dir;
use crate::util::error::warn;

const MOST_COMMITS: usize = 5000;
/// A commit of more files, such as a reformatting, says nothing of which belong together.
const MOST_FILES: usize = 100;

#[derive(Default, Serialize, Deserialize)]
pub struct Mark {
    head: Option<String>,
    tracked: Vec<String>,
    renames: Vec<Rename>,
    /// The time of the last commit that was read.
    latest: i64,
}

impl Mark {
    pub fn files(&self) -> Files<'_> {
        Files::new(&self.tracked, &self.renames)
    }
}

/// The project's repository, or `None` outside git. It never fetches, even in a partial clone.
pub fn repository(root: &Path) -> Option<Repo> {
    let repo = Repo::open(root).offline().with_time_limit(Some(Duration::from_secs(20)));
    common_dir(root).join("HEAD").is_file().then_some(repo)
}

/// Brings the index up to date. It is empty outside git, and if git fails.
pub fn refresh(journal: &Journal) -> Index<Mark> {
    let mut index = Index::open(journal.index_file("commits"));
    match repository(&journal.cwd).map(|git| catch_up(&mut index, &git)) {
        Some(Ok(())) => {}
        Some(Err(error)) => {
            warn(format_args!("the project's commits are left out: {error:#}"));
            index.clear();
        }
        None => index.clear(),
    }
    index
}

fn catch_up(index: &mut Index<Mark>, git: &Repo) -> Result<()> {
    let Some(head) = git.commit("HEAD")?.map(|head| head.to_string()) else {
        index.clear();
        return Ok(());
    };
    let range = match &index.mark.head {
        Some(old) if *old == head => return Ok(()),
        Some(old) if git.is_ancestor(old, &head).unwrap_or(false) => format!("{old}..{head}"),
        _ => {
            index.clear();
            head.clone()
        }
    };
    for change in git.log_with_renames(&range, MOST_COMMITS)? {
        let ts = time_of(change.seconds, index.mark.latest);
        index.mark.latest = ts;
        let renames = change.renames.into_iter().map(|(old, new)| Rename { ts, old, new });
        index.mark.renames.extend(renames);
        if (1..=MOST_FILES).contains(&change.files.len()) {
            let mut keys = Keys::default();
            keys.add_text(&change.subject, &git.dir);
            change.files.iter().for_each(|path| keys.add_file(path));
            index.add(ts, &keys, &change.files)?;
        }
    }
    let mut left = index.entries().count();
    index.retain(|_| {
        left -= 1;
        left < MOST_COMMITS
    });
    let tracked = git.diff(None, &head)?.files;
    index.mark.tracked =
        tracked.iter().map(|file| file.path.to_string_lossy().into_owned()).collect();
    index.mark.head = Some(head);
    index.save();
    Ok(())
}

/// Git has only seconds. A commit counts from the end of its own, and after the one before it,
/// since a rebase gives many the same.
fn time_of(seconds: i64, previous: i64) -> i64 {
    let end = seconds.saturating_mul(1000).saturating_add(999);
    if (end..end.saturating_add(1000)).contains(&previous) { previous + 1 } else { end }
}

/// The files that differ between two revisions, or `None` if git no longer has one of them.
pub fn files_between(git: &Repo, from: &str, to: &str) -> Option<Vec<String>> {
    let (from, to) = git.commit(from).ok()?.zip(git.commit(to).ok()?)?;
    let paths = git.changed_paths(&from, &to).ok()?;
    Some(paths.iter().map(|path| path.to_string_lossy().into_owned()).collect())
}
