//! Moves a job's refs out of the person's repository, and back.
//!
//! `git push --mirror` publishes every ref. So a ref whose commits hold a secret becomes a git bundle
//! in the store, named after it: `branch.bundle`, `last.bundle` or `<commit id>.bundle`.

use std::path::PathBuf;

use anyhow::Result;

use super::worktree::Worktree;
use super::{branch, saves};
use crate::job::Range;
use crate::repo::git::RefEdits;
use crate::store::file;

fn bundle_of(tree: &Worktree, name: &str) -> PathBuf {
    let last_part = name.rsplit('/').next().filter(|_| name != tree.branch_ref());
    tree.store.withheld(&tree.job.id()).join(format!("{}.bundle", last_part.unwrap_or("branch")))
}

/// Replaces the job's branch or one of its saves, which is at the end of `commits`, with a bundle.
pub fn withhold(tree: &Worktree, name: &str, commits: &Range) -> Result<()> {
    // A tick may be doing the same for a job that has just been parked.
    let _lock = tree.lock()?;
    if tree.repo.commit(name)?.as_ref() != Some(&commits.to) {
        return Ok(());
    }
    // The bundle can be read only with the commit that it starts from, which the base may yet drop.
    saves::keep(&tree.repo, tree.job, &commits.from)?;
    let bundle = bundle_of(tree, name);
    let draft = bundle.with_extension("new");
    file::make_dir(&tree.store.withheld(&tree.job.id()))?;
    file::remove(&bundle.with_extension("new.lock"))?;
    tree.repo.write_bundle(&draft, name, &commits.from)?;
    file::sync(&draft)?;
    file::rename(&draft, &bundle)?;

    let mut edits = RefEdits::default().delete(name, Some(&commits.to));
    if name == tree.branch_ref() {
        // The room borrows the commits that we rewrote, and `git gc` may now remove those.
        if let Some(git_dir) = tree.git_dir().filter(|git_dir| git_dir.has_valid_head()) {
            tree.sandboxed().pack_own_copy(&git_dir.dir, commits)?;
        }
        edits = edits.delete(&branch::pin(tree.job, "tip"), None);
    }
    tree.repo.update_refs(edits)
}

/// Brings back the job's branch, if that was withheld.
pub fn restore_branch(tree: &Worktree) -> Result<()> {
    let name = tree.branch_ref();
    if restore(tree, &name)?
        && let Some(tip) = tree.repo.commit(&name)?
    {
        branch::pin_tip(tree, &tip)?;
    }
    Ok(())
}

/// Brings back the ref `name` if it was withheld and has not been made again since. Returns whether it did.
pub(super) fn restore(tree: &Worktree, name: &str) -> Result<bool> {
    let bundle = bundle_of(tree, name);
    if !bundle.exists() || tree.repo.commit(name)?.is_some() {
        return Ok(false);
    }
    tree.repo.fetch_bundle(&bundle, name)?;
    file::remove(&bundle)?;
    // The folder stays if it has other bundles.
    let _ = std::fs::remove_dir(tree.store.withheld(&tree.job.id()));
    Ok(true)
}
