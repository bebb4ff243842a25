//! Recognises by content that a person has merged a job's branch, squashed or not.

use anyhow::Result;

use crate::job::{Commit, Range};
use crate::repo::git::{Base, Repo, changed};

/// How many of the base's commits that touch the job's files are tried.
const CANDIDATES: usize = 100;

/// The commits that brought all the changes of `own` into the base.
pub fn merged_by(repo: &Repo, base: &Base, own: &Range) -> Result<Option<Range>> {
    let changed = changed(repo, &own.from, &own.to)?;
    // An empty branch counts as merged to git, and is no evidence of anything.
    if changed.is_empty() || base.tip == own.from {
        return Ok(None);
    }
    let paths =
        changed.iter().map(|path| path.to_string_lossy()).filter(|path| !path.contains('\n'));
    let since = format!("{}..{}", own.from, base.tip);
    let query =
        paths.fold(format!("{since}\n--\n"), |query, path| query + ":(literal)" + &path + "\n");
    let list = ["rev-list", "--first-parent", "--reverse"];
    let touching = repo.with_input(query).run(list.into_iter().chain(["--stdin"]))?;
    // Given paths, git leaves out a merge whose first parent is behind `own.from`, as a stack's is.
    let all = repo.run(list.into_iter().chain([&*since]))?;
    let mut commits: Vec<&str> = all.lines().take(1).chain(touching.lines()).collect();
    commits.dedup();
    // The base may have changed the same lines again since, so its tip alone would not tell.
    for commit in &commits[commits.len().saturating_sub(CANDIDATES)..] {
        let merged = repo.ask(["merge-tree", "--write-tree", "--no-messages", commit, &own.to])?;
        if merged == Some(repo.run(["rev-parse", &format!("{commit}^{{tree}}")])?) {
            let to = Commit::new(*commit);
            if brought_more(repo, &to, own)? {
                return Ok(Some(own.clone()));
            }
            return Ok(Some(Range { from: before_merge(repo, &to, own)?, to }));
        }
    }
    Ok(None)
}

/// Whether `merge` brought in the job's very commits, and others with them.
fn brought_more(repo: &Repo, merge: &Commit, own: &Range) -> Result<bool> {
    if *merge == own.to || !repo.is_ancestor(&own.to, merge)? {
        return Ok(false);
    }
    let count = |ranges: &[&str]| -> Result<usize> {
        Ok(repo.run(["rev-list", "--count", "--no-merges"].iter().chain(ranges))?.parse()?)
    };
    let (range, not_before) = (own.to_string(), format!("^{merge}^"));
    let length = count(&[&range])?;
    // If a person has brought the base into the branch, not all of the range is the job's.
    Ok(count(&[&range, &not_before])? == length && count(&[merge, &not_before])? > length)
}

/// The base just before the job's work, all of which `merge` has.
fn before_merge(repo: &Repo, merge: &Commit, own: &Range) -> Result<Commit> {
    if *merge == own.to {
        return Ok(own.from.clone());
    }
    let subjects = |which: &[&str]| {
        let list = ["rev-list", "--first-parent", "--no-commit-header", "--format=* %s"];
        repo.run(list.iter().chain(which))
    };
    // Either the job's commits were replayed one by one, or a single commit holds them all.
    let own_subjects = subjects(&[&own.to_string()])?;
    let count = own_subjects.lines().count();
    let newest = subjects(&[&format!("-n{count}"), &format!("{}..{merge}", own.from)])?;
    let steps = if own_subjects == newest { count } else { 1 };
    repo.run(["rev-parse", &format!("{merge}~{steps}")]).map(Commit::new)
}
