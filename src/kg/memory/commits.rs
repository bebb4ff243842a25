//! The index of the commits that lead to the project's HEAD. An entry's body is its files.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::changes;
use super::files::{Files, Rename};
use super::index::Index;
use super::keys::Keys;
use crate::kg::journal::Journal;
use crate::repo::git::Repo;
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

/// It is empty outside git, and where git fails.
pub fn refresh(journal: &Journal) -> Index<Mark> {
    let mut index = Index::open(journal.index_file("commits"));
    match changes::repository(&journal.cwd).map(|git| catch_up(&mut index, &git)) {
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
    let is_behind =
        |old: &str| matches!(git.ask(["merge-base", "--is-ancestor", old, &head]), Ok(Some(_)));
    let range = match &index.mark.head {
        Some(old) if *old == head => return Ok(()),
        Some(old) if is_behind(old) => format!("{old}..{head}"),
        _ => {
            index.clear();
            head.clone()
        }
    };
    for change in changes::log(git, &range, MOST_COMMITS)? {
        let (seconds, subject) = change.heading.split_once(' ').unwrap_or_default();
        let ts = time_of(seconds.parse().unwrap_or_default(), index.mark.latest);
        index.mark.latest = ts;
        let renames = change.renames.into_iter().map(|(old, new)| Rename { ts, old, new });
        index.mark.renames.extend(renames);
        if (1..=MOST_FILES).contains(&change.files.len()) {
            let mut keys = Keys::default();
            keys.add_text(subject, &git.dir);
            change.files.iter().for_each(|path| keys.add_file(path));
            index.add(ts, &keys, &change.files)?;
        }
    }
    let mut left = index.entries().count();
    index.retain(|_| {
        left -= 1;
        left < MOST_COMMITS
    });
    let tracked = git.paths(["ls-tree", "-r", "-z", "--name-only", &head])?;
    index.mark.tracked = tracked.iter().map(|path| path.to_string_lossy().into_owned()).collect();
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
