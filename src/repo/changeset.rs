//! A range of commits and all that it changes, read once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;

use super::git::{CommitInfo, FileChange, Repo, TreeDiff};
use crate::job::{Commit, Range};

pub struct Changeset {
    pub range: Range,
    /// Oldest first.
    pub commits: Vec<CommitChanges>,
    /// What differs between the two ends of the range.
    pub files: Vec<FileChange>,
}

pub struct CommitChanges {
    pub info: Rc<CommitInfo>,
    /// What the commit changes. A merge changes only what it takes from none of its parents.
    pub files: Vec<FileChange>,
    /// The trees and blobs that its first parent lacks at the same paths.
    new_objects: Vec<String>,
}

impl Repo {
    pub fn changeset(&self, range: &Range) -> Result<Rc<Changeset>> {
        let cache = self.cached::<RefCell<HashMap<String, Rc<Changeset>>>>();
        if let Some(known) = cache.borrow().get(&range.to_string()) {
            return Ok(known.clone());
        }
        let commits = self.commits_with_parents(range)?.into_iter();
        let commits = commits.map(|(id, parents)| self.commit_changes(&id, &parents));
        let commits: Vec<_> = commits.collect::<Result<_>>()?;
        let files = match &commits[..] {
            [only] if only.info.parents == [range.from.clone()] => only.files.clone(),
            _ => self.diff(Some(&range.from), &range.to)?.files,
        };
        let changeset = Rc::new(Changeset { range: range.clone(), commits, files });
        cache.borrow_mut().insert(range.to_string(), changeset.clone());
        Ok(changeset)
    }

    fn commit_changes(&self, id: &Commit, parents: &[Commit]) -> Result<CommitChanges> {
        let TreeDiff { mut files, new_objects } = self.diff(parents.first().map(|it| &**it), id)?;
        for parent in parents.iter().skip(1) {
            let others = self.diff(Some(parent), id)?.files.into_iter();
            let mut others: HashMap<PathBuf, _> = others.map(|it| (it.path, it.before)).collect();
            files.retain_mut(|it| {
                others.remove(&it.path).map(|ids| it.before.extend(ids)).is_some()
            });
        }
        Ok(CommitChanges { info: self.commit_info(id)?, files, new_objects })
    }
}

impl Changeset {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| &*file.path)
    }

    /// Whether the commits are one line, without merges, that starts at `range.from`.
    pub fn is_linear(&self) -> bool {
        let tip = self.commits.iter().try_fold(&self.range.from, |parent, commit| {
            (commit.info.parents == [parent.clone()]).then_some(&commit.info.id)
        });
        tip == Some(&self.range.to)
    }

    /// The id of every commit, tree and blob that the range adds.
    pub fn new_objects(&self) -> impl Iterator<Item = &str> {
        self.commits.iter().flat_map(|commit| {
            commit.new_objects.iter().map(String::as_str).chain([&*commit.info.id])
        })
    }
}
