//! Recognises that a person has merged a job's branch, squashed or not.

use anyhow::{Context, Result};

use super::edited::{self, Work};
use crate::job::{Commit, Job, Range};
use crate::repo::{Base, Repo};

/// How many of the base's commits that touch the job's files are tried.
const CANDIDATES: usize = 100;

/// The commits that brought `own` into the base, with all the work that it is built on.
pub fn merged_by(repo: &Repo, base: &Base, job: &Job, own: &Range) -> Result<Option<Range>> {
    let changed = repo.changed_paths(&own.from, &own.to)?;
    // An empty branch counts as merged to git, and is no evidence of anything.
    if changed.is_empty() || base.tip == own.from {
        return Ok(None);
    }
    let since = Range { from: own.from.clone(), to: base.tip.clone() };
    // Given paths, git leaves out a merge whose first parent is behind `own.from`, as a stack's is.
    let mut commits = repo.first_parents(&since, &[])?;
    commits.truncate(1);
    let touching = repo.first_parents(&since, &changed)?;
    commits.extend(touching.iter().cloned());
    commits.dedup();
    // The base may have changed the same lines again since, so its tip alone would not tell.
    for commit in latest(&commits) {
        if repo.merge_tree(commit, &own.to)?.as_ref() == Some(&repo.commit_info(commit)?.tree) {
            let to = commit.clone();
            if brought_more(repo, &to, own)? {
                return Ok(Some(own.clone()));
            }
            return Ok(Some(Range { from: before_merge(repo, &to, own)?, to }));
        }
    }
    if touching.is_empty() {
        return Ok(None);
    }
    // A person may have resolved a conflict, or edited the work, before they committed it.
    let Some(from) = repo.merge_base(&base.tip, &own.to)? else { return Ok(None) };
    // A commit that the branch shares with the base says nothing of the rest of the branch.
    let touching =
        repo.first_parents(&Range { from: from.clone(), to: base.tip.clone() }, &changed)?;
    let branch = Range { from, to: own.to.clone() };
    let work = Work::new(repo, job, &branch)?;
    let candidates = edited::read(repo, latest(&touching))?;
    work.by_trailers(&candidates)
        .map_or_else(|| work.by_resemblance(&candidates), |it| Ok(Some(it)))
}

pub fn latest(commits: &[Commit]) -> &[Commit] {
    &commits[commits.len().saturating_sub(CANDIDATES)..]
}

/// The tree that making the changes of `own` on `onto` gives, or `None` if they conflict.
pub fn replay(repo: &Repo, own: &Range, onto: &Commit) -> Result<Option<String>> {
    repo.merge_tree(&repo.copy_on(onto, &own.from)?, &own.to)
}

pub fn has_changes(repo: &Repo, commit: &Commit, own: &Range) -> Result<bool> {
    Ok(replay(repo, own, commit)?.as_ref() == Some(&repo.commit_info(commit)?.tree))
}

/// The commits that made just the changes of `own`, on a base that may lack the commits before it.
pub fn replayed_by(repo: &Repo, base: &Base, own: &Range) -> Result<Option<Range>> {
    let changed = repo.changed_paths(&own.from, &own.to)?;
    if changed.is_empty() {
        return Ok(None);
    }
    let has_it = |commit: &Commit| has_changes(repo, commit, own);
    let since = Range { from: own.from.clone(), to: base.tip.clone() };
    let commits = repo.first_parents(&since, &changed)?;
    for to in latest(&commits) {
        let Some(parent) = repo.commit_info(to)?.parents.first().cloned() else { continue };
        if has_it(to)? && !has_it(&parent)? {
            return Ok(Some(Range { from: before_merge(repo, to, own)?, to: to.clone() }));
        }
    }
    Ok(None)
}

/// Whether `merge` brought in the job's very commits, and others with them.
fn brought_more(repo: &Repo, merge: &Commit, own: &Range) -> Result<bool> {
    if *merge == own.to || !repo.is_ancestor(&own.to, merge)? {
        return Ok(false);
    }
    let before = &format!("{merge}^");
    let length = repo.count_without_merges(&own.to, &[&own.from])?;
    // If a person has brought the base into the branch, not all of the range is the job's.
    Ok(repo.count_without_merges(&own.to, &[&own.from, before])? == length
        && repo.count_without_merges(merge, &[before])? > length)
}

/// The base just before the job's work, all of which `merge` has.
fn before_merge(repo: &Repo, merge: &Commit, own: &Range) -> Result<Commit> {
    if *merge == own.to {
        return Ok(own.from.clone());
    }
    let own_commits = repo.first_parents(own, &[])?;
    let merged = repo.first_parents(&Range { from: own.from.clone(), to: merge.clone() }, &[])?;
    let subjects = |commits: &[Commit]| -> Result<Vec<String>> {
        commits.iter().map(|id| Ok(repo.commit_info(id)?.subject())).collect()
    };
    // Either the job's commits were replayed one by one, or a single commit holds them all.
    let newest = &merged[merged.len().saturating_sub(own_commits.len())..];
    let steps = if subjects(&own_commits)? == subjects(newest)? { own_commits.len() } else { 1 };
    repo.commit(&format!("{merge}~{steps}"))?.context("the base has no commit before the merge")
}
