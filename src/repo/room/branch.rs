//! Keeps the job's branch in the person's repository in step with the one in its room.
//!
//! Two refs under `refs/sm-room/<slug>/` go with it. `base` keeps `git gc` from removing objects that
//! the room borrows. `tip` is where we last put the branch, which shows whether a person has moved it.

use anyhow::Result;

use super::saves;
use crate::job::{Commit, Job};
use crate::repo::Worktree;
use crate::repo::git::Base;

/// What the branch's reflog says of our own moves.
const MOVED_BY_US: &str = "sm: follow the room";

fn pin(job: &Job, name: &str) -> String {
    format!("{}/{name}", job.slug.pins_ref())
}

/// The branch as the person's repository has it.
#[derive(Default)]
struct AtHome {
    tip: Option<Commit>,
    ours: Option<Commit>,
    is_checked_out: bool,
}

impl AtHome {
    fn read(tree: &Worktree) -> Result<AtHome> {
        let branch = tree.branch_ref();
        let mark = pin(tree.job, "tip");
        let format = "--format=%(refname) %(objectname) %(worktreepath)";
        let mut found = AtHome::default();
        for line in tree.repo.run(["for-each-ref", format, &branch, &mark])?.lines() {
            match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
                [name, id, checkout] if name == branch => {
                    found.tip = Some(Commit::new(id));
                    found.is_checked_out = !checkout.is_empty();
                }
                [name, id, _] if name == mark => found.ours = Some(Commit::new(id)),
                _ => {}
            }
        }
        // Git moves the two refs one after the other, and a reboot can come between.
        if let Some(tip) = found.theirs().cloned() {
            let log = [
                "log",
                "--walk-reflogs",
                "-1",
                "--no-show-signature",
                "--format=%H %gs",
                &branch,
                "--",
            ];
            if tree.repo.try_run(log)?.text() == format!("{tip} {MOVED_BY_US}") {
                update(tree, &[(mark, &tip)])?;
                found.ours = Some(tip);
            }
        }
        Ok(found)
    }

    /// Where the person has moved it to, if they have.
    fn theirs(&self) -> Option<&Commit> {
        self.tip.as_ref().filter(|_| self.ours.is_some() && self.tip != self.ours)
    }
}

/// For a room that has just been made at `start`, which the person's repository has.
pub fn begin(tree: &Worktree, start: &Commit, base: &Base) -> Result<()> {
    let home = AtHome::read(tree)?;
    if let Some(earlier) = home.tip.as_ref().filter(|tip| *tip != start) {
        saves::keep(&tree.repo, tree.job, earlier)?;
    }
    let mut updates = vec![(pin(tree.job, "base"), &base.tip)];
    if !home.is_checked_out {
        updates.extend([(tree.branch_ref(), start), (pin(tree.job, "tip"), start)]);
    }
    update(tree, &updates)
}

/// Shows the room the person's refs as they are now, and pins its base.
pub fn refresh(tree: &Worktree, base: &Base, last_seen: Option<&Commit>) -> Result<()> {
    let Some(private) = tree.private() else { return Ok(()) };
    if last_seen != Some(&base.tip) {
        update(tree, &[(pin(tree.job, "base"), &base.tip)])?;
    }
    private.copy_refs(&base.full_ref())
}

/// Puts the person's copy of the branch at the room's `tip`. Whatever they had put there is saved,
/// and a branch that they have checked out is theirs, and stays.
pub fn publish(tree: &Worktree, tip: &Commit) -> Result<()> {
    publish_after(tree, tip, || send_home(tree, tip))
}

/// The same, for a commit that the person's repository already has.
pub fn publish_sent(tree: &Worktree, tip: &Commit) -> Result<()> {
    publish_after(tree, tip, || Ok(()))
}

pub fn send_home(tree: &Worktree, commit: &Commit) -> Result<()> {
    tree.private().map_or(Ok(()), |private| private.send_home(commit))
}

fn publish_after(tree: &Worktree, tip: &Commit, send: impl FnOnce() -> Result<()>) -> Result<()> {
    if tree.private().is_none() {
        return Ok(());
    }
    let home = AtHome::read(tree)?;
    if home.ours.as_ref() == Some(tip) {
        return Ok(());
    }
    send()?;
    if home.is_checked_out {
        return saves::keep(&tree.repo, tree.job, tip).map(drop);
    }
    if let Some(theirs) = home.theirs().filter(|theirs| *theirs != tip) {
        saves::keep(&tree.repo, tree.job, theirs)?;
    }
    update(tree, &[(tree.branch_ref(), tip), (pin(tree.job, "tip"), tip)])
}

/// Publishes whatever has been committed in the room, and returns the job's latest commit.
pub fn catch_up(tree: &Worktree) -> Result<Option<Commit>> {
    let tip = tree.last_tip()?;
    tip.iter().try_for_each(|tip| publish(tree, tip))?;
    Ok(tip)
}

/// Brings into the room what a person has committed to the branch in their own repository.
pub fn follow_person(tree: &Worktree) -> Result<()> {
    if tree.private().is_none() {
        return Ok(());
    }
    let home = AtHome::read(tree)?;
    let Some(theirs) = home.theirs() else { return Ok(()) };
    let git = tree.git()?;
    if git.commit("HEAD")? == home.ours && git.branch()? == Some(tree.branch()) {
        // It refuses to overwrite what is uncommitted.
        git.run(["reset", "--quiet", "--keep", theirs])?;
        update(tree, &[(pin(tree.job, "tip"), theirs)])?;
    }
    Ok(())
}

/// For a room that is gone.
pub fn unpin(tree: &Worktree) -> Result<()> {
    let deletions = ["base", "tip"].map(|name| format!("delete {}\n", pin(tree.job, name)));
    // A stale `packed-refs.lock` must not keep a job from ending.
    tree.repo.with_input(deletions.concat()).try_run(["update-ref", "--stdin"]).map(drop)
}

fn update(tree: &Worktree, refs: &[(String, &Commit)]) -> Result<()> {
    let lines: String =
        refs.iter().map(|(name, commit)| format!("update {name} {commit}\n")).collect();
    let git = tree.repo.with_input(lines).with_setting("core.logAllRefUpdates=true");
    git.run(["update-ref", "-m", MOVED_BY_US, "--stdin"]).map(drop)
}
