//! Updates a job's branch once someone else has pushed to it. A rebase would replace their commits,
//! so this merges instead, and only where it must.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::rebase::{Rebased, Secrets, remove_newly_tracked, stamp_and_publish, touches_foreign};
use super::resolve::Conflict;
use super::worktree::{Entered, Worktree};
use super::{branch, leftovers, prepare, saves};
use crate::config::Project;
use crate::job::{Commit, ForgeState, Range, Room};
use crate::repo::{Base, Repo, union};
use crate::util::paths::names;

/// Moves the room to what others have pushed, unless it has commits that they lacked.
pub fn follow_others(git: &Entered) -> Result<()> {
    let Worktree { repo, job, .. } = git.tree;
    if !job.work.forge.is_ahead || git.branch()? != Some(git.tree.branch()) {
        return Ok(());
    }
    let Some(theirs) = job.work.forge.successor_of(&git.head()?) else { return Ok(()) };
    repo.fetch_missing_files([theirs])?;
    git.reset_keep(theirs)?;
    git.update_submodules()?;
    branch::publish_fetched(git.tree, theirs)
}

/// The work to bring up to date.
pub struct Shared<'a> {
    /// The room is at its end.
    pub own: &'a Range,
    /// The last commit that someone else pushed.
    pub theirs: &'a Commit,
    /// The base given is other work, which the result must hold.
    pub is_stacked: bool,
}

/// Returns the result, and the base as the commit that the result is built on or conflicts with.
pub fn merge(
    tree: &Worktree,
    room: &mut Room,
    Shared { own, theirs, is_stacked }: Shared,
    base: Base,
    secrets: Secrets,
    project: &Project,
) -> Result<(Base, Rebased)> {
    let (git, repo) = (tree.enter()?, &tree.repo);
    branch::follow_base(tree, &base)?;
    repo.fetch_missing_files([theirs, &base.tip])?;
    let mut tip = own.to.clone();
    if let Some(since) = common_start(repo, &tree.job.work.forge, &tip)? {
        let target = repo.copy_on(theirs, &since)?;
        let ours = repo.copy_on(&tip, &since)?;
        let Some(files) = union::merge_tree(repo, &ours, &target, project)? else {
            let name = "what was pushed to its branch".into();
            return Ok((
                Base { name, tip: theirs.clone(), ..base },
                conflict(repo, &ours, &target)?,
            ));
        };
        tip = join(repo, &files, own, theirs, &since)?;
    }

    // The work that the job was built on may since have been squashed or rebased.
    let is_on_base = repo.is_ancestor(&own.from, &base.tip)?;
    let shared = repo.merge_base(&base.tip, &tip)?.filter(|it| is_on_base || *it == base.tip);
    let mut onto = shared.unwrap_or(own.from.clone());
    if onto != base.tip {
        let target = repo.copy_on(&base.tip, &onto)?;
        let changes_base = |files: String| Ok(files != repo.commit_info(&base.tip)?.tree);
        let merges_as_it_is: Option<Result<bool>> =
            repo.merge_tree(&target, &tip)?.map(changes_base);
        if is_stacked || !is_on_base || merges_as_it_is.transpose()? != Some(true) {
            let Some(files) = union::merge_tree(repo, &target, &tip, project)? else {
                return Ok((base, conflict(repo, &tip, &target)?));
            };
            let message = format!("Merge the latest work for {}\n", base.name);
            tip = repo.commit_tree(&files, &[&tip, &base.tip], message, false)?;
            onto = base.tip.clone();
        }
    }

    let added = Range { from: theirs.clone(), to: tip.clone() };
    if tip != *theirs && (secrets.in_history || touches_foreign(&*repo.changeset(&added)?, room)) {
        saves::keep(repo, tree.job, &own.to)?;
        let lacked = (!repo.is_ancestor(&onto, theirs)?).then_some(&*onto);
        let parents = [&**theirs].into_iter().chain(lacked).collect_vec();
        let files = &repo.commit_info(&tip)?.tree;
        tip = repo.commit_tree(files, &parents, leftovers::subject(tree.job) + "\n", false)?;
    }
    if tip != own.to {
        remove_newly_tracked(tree, room, &repo.changed_paths(&own.to, &tip)?)?;
        git.reset_hard(&tip)?;
        git.update_submodules()?;
        prepare::keep_new_line_endings(&git)?;
    }
    let pushed = tree.job.work.forge.pushed.iter().map(|pushed| &*pushed.to);
    let kept = [&**theirs, &*onto].into_iter().chain(pushed).collect_vec();
    let stamped = stamp_and_publish(&git, room, &tip, &repo.commits_beyond(&tip, &kept)?, secrets)?;
    Ok((Base { tip: onto, ..base }, Rebased::Done(stamped)))
}

/// The commit from which both `tip` and what others have pushed were made. `None` if `tip` has already
/// taken that in.
pub fn common_start(repo: &Repo, state: &ForgeState, tip: &Commit) -> Result<Option<Commit>> {
    let Some(theirs) = state.theirs.as_ref().filter(|theirs| *theirs != tip) else {
        return Ok(None);
    };
    let mut held = None;
    for head in state.replaced().rev() {
        if repo.is_ancestor(head, tip)? {
            held = Some(head);
            break;
        }
    }
    if repo.is_ancestor(theirs, tip)? {
        // They may have moved the branch back, to take commits off it.
        let is_taken_back = held.map(|head| repo.is_ancestor(theirs, head)).transpose()?;
        return Ok(held.filter(|_| is_taken_back == Some(true)).cloned());
    }
    // If `tip` has no head of the remote's, it is our last push, rebased.
    match held.or(state.replaced().next()) {
        Some(head) => Ok(Some(head.clone())),
        None => Ok(Some(
            repo.merge_base(theirs, tip)?
                .context("what was pushed to its branch shares no history with it")?,
        )),
    }
}

/// The commit that puts `files` on top of `theirs`. If either side has rewritten `since`, the job's
/// commits are left out, as they would bring back what was removed, or repeat what is there.
fn join(repo: &Repo, files: &str, own: &Range, theirs: &Commit, since: &Commit) -> Result<Commit> {
    if repo.commit_info(theirs)?.tree == files {
        return Ok(theirs.clone());
    }
    if repo.is_ancestor(since, theirs)? && repo.is_ancestor(since, &own.to)? {
        let message = "Merge what was pushed to the branch\n";
        return repo.commit_tree(files, &[theirs, &own.to], message, false);
    }
    let is_on_newer_base =
        !repo.is_ancestor(&own.from, since)? && !repo.is_ancestor(&own.from, theirs)?;
    let parents =
        [&**theirs].into_iter().chain(is_on_newer_base.then_some(&*own.from)).collect_vec();
    repo.commit_tree(files, &parents, repo.commit_info(&own.to)?.message.clone(), false)
}

fn conflict(repo: &Repo, ours: &Commit, theirs: &Commit) -> Result<Rebased> {
    let (_, conflicts) = repo.merge_with_conflicts(ours, theirs)?;
    let paths = names(conflicts.into_keys());
    Ok(Rebased::Conflict(Conflict { paths, only_added: Vec::new() }))
}
