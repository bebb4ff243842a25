//! Runs a gate in a room, on one commit and nothing else, and removes what the gate leaves.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::job::{CommandFailure, Range, Room, StepResult};
use crate::repo::Worktree;
use crate::repo::room::{RoomContext, clean};
use crate::util::paths::storable;

const DESTROYED: &str = "destroyed its worktree";

/// Sets the room up for the end of `work`, and runs the job's gate there.
pub fn run(
    context: &RoomContext,
    room: &mut Room,
    work: &Range,
) -> StepResult<Option<CommandFailure>> {
    let RoomContext { tree, shell, .. } = *context;
    let tip = &work.to;
    let commands = tree.job.gate_commands();
    let misbehaved = |how: &str| CommandFailure {
        command: commands.join("; "),
        how: how.into(),
        ..CommandFailure::default()
    };
    // A retry has nowhere to run if the first try destroyed the room.
    if tree.job.work.gate_reruns > 0 && !tree.is_whole() {
        return Ok(Some(misbehaved(DESTROYED)));
    }
    clean::restore(tree, room, tip)?;
    // A commit can't hold an empty directory, so the gate must not pass on one.
    for dir in clean::empty_directories(tree, room)? {
        let is_set_ups = |dir: &Path| room.empty_dirs.contains(&storable(dir));
        let mut upwards =
            dir.ancestors().take_while(|dir| dir.file_name().is_some() && !is_set_ups(dir));
        let _ = upwards.try_for_each(|dir| fs::remove_dir(tree.top().join(dir)));
    }
    let cwd = crate::repo::cwd(tree.job);
    fs::create_dir_all(&cwd)?;
    if let Some(red) = context.set_up_for_gate(room, work)? {
        clean::restore(tree, room, tip)?;
        return Ok(Some(red));
    }

    let red = shell.lines("gate", commands, &cwd)?;
    clean_submodules(tree)?;
    let how = if !tree.is_whole() {
        DESTROYED
    } else if !clean::return_to(&tree.enter()?, room, tip)? {
        "moved HEAD off the commit under test"
    } else {
        return Ok(red);
    };
    Ok(red.or(Some(misbehaved(how))))
}

/// Runs a gate again while it is red, up to `retries` times, unless it can't run at all.
pub fn retrying<T>(
    retries: u32,
    run: impl Fn() -> StepResult<T>,
    red_of: impl Fn(&T) -> Option<&CommandFailure>,
) -> StepResult<T> {
    let mut ran = run()?;
    for _ in 0..retries {
        if red_of(&ran).is_some_and(|red| !red.cannot_run) {
            ran = run()?;
        }
    }
    Ok(ran)
}

/// Discards all changes in submodules. Call it only after a gate, before which they were clean.
pub fn clean_submodules(tree: &Worktree) -> Result<()> {
    if tree.is_whole() && tree.top().join(".gitmodules").exists() {
        for inner in tree.enter()?.submodules()? {
            inner.reset_hard("HEAD")?;
            inner.remove_untracked()?;
        }
    }
    Ok(())
}
