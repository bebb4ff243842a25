//! The index of the commits that lead to the project's HEAD, and from it the repository's files and
//! their former names. An entry's body is the commit's files.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::index::{Index, Keys};
use crate::kg::journal::Journal;
use crate::repo::{Repo, common_dir};
use crate::util::error::warn;
use crate::util::paths;

const MAX_COMMITS: usize = 5000;
/// A larger commit, such as a reformatting, says nothing about which files belong together.
const MAX_FILES: usize = 100;

#[derive(Default, Serialize, Deserialize)]
pub struct CommitsCursor {
    head: Option<String>,
    tracked: Vec<String>,
    renames: Vec<Rename>,
    /// The time of the last commit that was read.
    latest: i64,
}

impl CommitsCursor {
    pub fn files(&self) -> Files<'_> {
        Files::new(&self.tracked, &self.renames)
    }
}

/// The project's repository, or `None` outside git. It never fetches, even in a partial clone.
pub fn repository(root: &Path) -> Option<Repo> {
    let repo = Repo::open(root).offline().with_time_limit(Some(Duration::from_secs(20)));
    common_dir(root).join("HEAD").is_file().then_some(repo)
}

/// Brings the index up to date. The index is empty outside git, or if git fails.
pub fn refresh(journal: &Journal) -> Index<CommitsCursor> {
    let mut index = Index::open(journal.index_file("commits"));
    if let Err(error) = catch_up(&mut index, &journal.cwd) {
        warn(format_args!("the project's commits are left out: {error:#}"));
        index.clear();
    }
    index
}

fn catch_up(index: &mut Index<CommitsCursor>, root: &Path) -> Result<()> {
    let git = repository(root);
    let head = git.as_ref().map_or(Ok(None), |git| git.commit("HEAD"))?;
    let Some((git, head)) = git.zip(head.map(|head| head.to_string())) else {
        index.clear();
        return Ok(());
    };
    let range = match &index.cursor.head {
        Some(old) if *old == head => return Ok(()),
        Some(old) if git.is_ancestor(old, &head).unwrap_or(false) => format!("{old}..{head}"),
        _ => {
            index.clear();
            head.clone()
        }
    };
    for change in git.log_with_renames(&range, MAX_COMMITS)? {
        let ts = time_of(change.seconds, index.cursor.latest);
        index.cursor.latest = ts;
        let renames = change.renames.into_iter().map(|(old, new)| Rename { ts, old, new });
        index.cursor.renames.extend(renames);
        if (1..=MAX_FILES).contains(&change.files.len()) {
            let mut keys = Keys::default();
            keys.add_text(&change.subject, &git.dir);
            change.files.iter().for_each(|path| keys.add_file(path));
            index.add(ts, &keys, &change.files)?;
        }
    }
    let mut ages = (0..index.entries().count()).rev();
    index.retain(|_| ages.next().is_some_and(|age| age < MAX_COMMITS));
    index.cursor.tracked = paths::names(git.diff(None, &head)?.files.iter().map(|it| &it.path));
    index.cursor.head = Some(head);
    index.save();
    Ok(())
}

/// A commit's time in milliseconds. Git stores seconds, so use the end of that second. A rebase
/// gives many commits the same second, so each is placed after the previous one.
fn time_of(seconds: i64, previous: i64) -> i64 {
    let end = seconds.saturating_mul(1000).saturating_add(999);
    if (end..end.saturating_add(1000)).contains(&previous) { previous + 1 } else { end }
}

/// The files that differ between two revisions, or `None` if git no longer has one of them.
pub fn files_between(git: &Repo, from: &str, to: &str) -> Option<Vec<String>> {
    let (from, to) = git.commit(from).ok()?.zip(git.commit(to).ok()?)?;
    git.changed_paths(&from, &to).ok().map(paths::names)
}

/// A time after all others. Times are in milliseconds since 1970.
pub const NOW: i64 = i64::MAX;
pub const ALWAYS: Span = i64::MIN..=NOW;

pub type Span = RangeInclusive<i64>;

#[derive(Serialize, Deserialize)]
struct Rename {
    ts: i64,
    old: String,
    new: String,
}

pub struct Files<'a> {
    tracked: HashSet<&'a str>,
    /// For each path, when a file was renamed away from it, oldest first, and that file's latest
    /// name.
    moves: HashMap<&'a str, Vec<(i64, &'a str)>>,
    /// Present and former paths, by their last part.
    by_name: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Files<'a> {
    /// `renames` are oldest first.
    fn new(tracked: &'a [String], renames: &'a [Rename]) -> Files<'a> {
        let tracked: HashSet<&str> = tracked.iter().map(String::as_str).collect();
        let mut moves = HashMap::<&str, Vec<(i64, &str)>>::new();
        for Rename { ts, old, new } in renames.iter().rev() {
            let next = moves.get(&**new).and_then(|later| later.first());
            let last = next.map_or(&**new, |(_, last)| *last);
            moves.entry(old).or_default().insert(0, (*ts, last));
        }
        let former = moves.keys().filter(|old| !tracked.contains(*old));
        let by_name = tracked.iter().chain(former).copied().into_group_map_by(|it| last_part(it));
        Files { tracked, moves, by_name }
    }

    pub fn is_empty(&self) -> bool {
        self.tracked.is_empty()
    }

    /// The current name of the file that has `path`, or had it last. `None` if it was deleted.
    pub fn now(&self, path: &str) -> Option<&'a str> {
        self.at(path, NOW)
    }

    /// The current name of the file that had `path` at `ts`. `None` if it was deleted.
    pub fn at(&self, path: &str, ts: i64) -> Option<&'a str> {
        let moves = self.moves.get(path).map_or(&[][..], Vec::as_slice);
        let file = match moves.iter().find(|(moved, _)| ts <= *moved) {
            Some((_, last)) => self.tracked.get(last),
            None => self.tracked.get(path).or_else(|| self.tracked.get(moves.last()?.1)),
        };
        file.copied()
    }

    /// The file that `mention` meant at `ts`: a whole path, or a suffix that no other file has.
    pub fn meant_at(&self, mention: &str, ts: i64) -> Option<&'a str> {
        self.at(mention, ts).or_else(|| {
            let fits =
                |path: &&&str| path.strip_suffix(mention).is_some_and(|it| it.ends_with('/'));
            let alike = self.by_name.get(last_part(mention))?;
            let mut meant = alike.iter().filter(fits).filter_map(|path| self.at(path, ts));
            let first = meant.next()?;
            meant.all(|other| other == first).then_some(first)
        })
    }

    /// Every path and suffix that has named `file`, and the period in which it was unambiguous.
    pub fn spellings(&self, file: &'a str) -> Vec<(&'a str, Span)> {
        let ends = |path: &'a str| {
            path.match_indices('/').map(move |(slash, _)| &path[slash + 1..]).chain([path])
        };
        let mut found = Vec::new();
        for path in self.former_paths(|last| last == file).chain([file]) {
            for span in self.spans(path) {
                let meant = ends(path).filter(|it| self.meant_at(it, *span.end()) == Some(file));
                found.extend(meant.map(|spelling| (spelling, span.clone())));
            }
        }
        found
    }

    /// The former paths of the files that have moved into a folder, and when they had them.
    pub fn moved_into(&self, folder: &str) -> Vec<(&'a str, Span)> {
        let is_in = |now: &str| now.strip_prefix(folder).is_some_and(|it| it.starts_with('/'));
        let mut found = Vec::new();
        for path in self.former_paths(is_in) {
            let spans = self.spans(path).filter(|it| self.at(path, *it.end()).is_some_and(is_in));
            found.extend(spans.map(|span| (path, span)));
        }
        found
    }

    fn former_paths(&self, is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = &'a str> {
        let wanted = self.moves.iter().filter(move |(_, it)| it.iter().any(|it| is_wanted(it.1)));
        wanted.map(|(old, _)| *old)
    }

    /// The periods between the renames away from `path`.
    fn spans(&self, path: &str) -> impl Iterator<Item = Span> {
        let ends = self.moves.get(path).into_iter().flatten().map(|(moved, _)| *moved);
        let mut start = i64::MIN;
        ends.chain([NOW]).map(move |end| std::mem::replace(&mut start, end.saturating_add(1))..=end)
    }

    pub fn has_folder(&self, folder: &str) -> bool {
        let is_in = |path: &&str| path.strip_prefix(folder).is_some_and(|it| it.starts_with('/'));
        folder.is_empty() || self.tracked.iter().any(is_in)
    }
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_means_one_file_that_is_there_whatever_it_was_called() {
        let tracked =
            ["src/c.rs", "src/mod.rs", "tests/mod.rs", "back.rs", "reused.rs", "moved.rs"];
        let renames = [
            ("lib/a.rs", "lib/b.rs"),
            ("lib/b.rs", "src/c.rs"),
            ("back.rs", "away.rs"),
            ("away.rs", "back.rs"),
            ("reused.rs", "moved.rs"),
            ("old.rs", "deleted.rs"),
        ];
        let tracked = tracked.map(String::from);
        let renames = renames.map(|(old, new)| Rename { ts: 0, old: old.into(), new: new.into() });
        let files = Files::new(&tracked, &renames);
        for (mention, file) in [
            ("lib/a.rs", Some("src/c.rs")),
            ("b.rs", Some("src/c.rs")),
            ("away.rs", Some("back.rs")),
            ("reused.rs", Some("reused.rs")),
            ("tests/mod.rs", Some("tests/mod.rs")),
            ("mod.rs", None),
            ("rc/c.rs", None),
            ("old.rs", None),
        ] {
            assert_eq!(files.meant_at(mention, NOW), file, "{mention}");
        }
        assert_eq!(files.spellings("src/mod.rs"), [("src/mod.rs", ALWAYS)]);
        let spellings = files.spellings("src/c.rs").into_iter().map(|(spelling, _)| spelling);
        assert_eq!(spellings.collect::<HashSet<_>>().len(), 6);
    }

    #[test]
    fn a_path_that_was_used_again_means_the_file_that_had_it_at_the_time() {
        let tracked = ["pay.py", "lib/billing.py"].map(String::from);
        let renames = [(10, "pay.py", "lib/billing.py"), (20, "pay.py", "deleted.py")]
            .map(|(ts, old, new)| Rename { ts, old: old.into(), new: new.into() });
        let files = Files::new(&tracked, &renames);
        let meant = [10, 11, 21].map(|ts| files.at("pay.py", ts));
        assert_eq!(meant, [Some("lib/billing.py"), None, Some("pay.py")]);
        assert_eq!(files.spellings("pay.py"), [("pay.py", 21..=NOW)]);
        assert_eq!(files.spellings("lib/billing.py")[0], ("pay.py", i64::MIN..=10));
        assert_eq!(files.moved_into("lib"), [("pay.py", i64::MIN..=10)]);
    }
}
