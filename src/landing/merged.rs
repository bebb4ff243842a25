//! Recognises by content that a person has merged a job's branch, squashed or not.

use anyhow::Result;

use crate::git::{Base, Git, changed};
use crate::job::{Commit, Range};

/// How many of the base's commits that touch the job's files are tried.
const CANDIDATES: usize = 100;

/// The commits that brought all the changes of `own` into the base.
pub fn merged_by(repo: &Git, base: &Base, own: &Range) -> Result<Option<Range>> {
    let changed = changed(repo, &own.from, &own.to)?;
    // An empty branch counts as merged to git, and is no evidence of anything.
    if changed.is_empty() || base.tip == own.from {
        return Ok(None);
    }
    let paths =
        changed.iter().map(|path| path.to_string_lossy()).filter(|path| !path.contains('\n'));
    let query = paths.fold(format!("{}..{}\n--\n", own.from, base.tip), |query, path| {
        query + ":(literal)" + &path + "\n"
    });
    let commits =
        repo.with_input(query).run(["rev-list", "--first-parent", "--reverse", "--stdin"])?;
    let commits: Vec<&str> = commits.lines().collect();
    // The base may have changed the same lines again since, so its tip alone would not tell.
    for commit in &commits[commits.len().saturating_sub(CANDIDATES)..] {
        let merged = repo.ask(["merge-tree", "--write-tree", "--no-messages", commit, &own.to])?;
        if merged == Some(repo.run(["rev-parse", &format!("{commit}^{{tree}}")])?) {
            let to = Commit::new(*commit);
            return Ok(Some(Range { from: before_merge(repo, &to, own)?, to }));
        }
    }
    Ok(None)
}

/// The base just before the job's work, all of which `merge` has.
fn before_merge(repo: &Git, merge: &Commit, own: &Range) -> Result<Commit> {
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
