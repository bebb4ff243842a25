//! Runs a gate in a room, on one commit and nothing else, and removes what the gate leaves.

use std::fs;

use anyhow::Result;

use super::shell::Shell;
use super::{Worktree, clean, furnish, installs};
use crate::base::paths::storable;
use crate::config::Project;
use crate::git::{changed, submodules};
use crate::job::{Candidate, Red, Room};

pub fn run(
    tree: &Worktree,
    room: &mut Room,
    candidate: &Candidate,
    settings: &Project,
    shell: &Shell,
) -> Result<Option<Red>> {
    let tip = &candidate.tip;
    clean::restore(tree, room, tip)?;
    // A commit can't hold an empty directory, so the gate must not pass on one.
    for dir in clean::untracked_directories(tree, room)? {
        if !room.empty_dirs.contains(&storable(&dir)) {
            let _ = fs::remove_dir(tree.top().join(dir));
        }
    }
    let cwd = super::cwd(tree.job);
    fs::create_dir_all(&cwd)?;
    if let Some(red) = furnish::set_up(tree, room, settings, shell)? {
        // It is the job's fault only if the job changed what set-up installs.
        let commands = installs::commands(settings, tree.top(), &room.subdir);
        if installs::inputs(&commands, changed(&tree.repo, &candidate.onto, tip)?).is_empty() {
            return Err(furnish::failed(&red));
        }
        return clean::restore(tree, room, tip).map(|()| Some(red));
    }

    let commands = tree.job.gate_commands();
    let red = shell.lines("gate", commands, &cwd)?;
    clean_submodules(tree)?;
    let how = if !tree.is_whole() {
        "destroyed its worktree"
    } else if !clean::return_to(tree, room, tip)? {
        "moved HEAD off the commit under test"
    } else {
        return Ok(red);
    };
    Ok(red.or(Some(Red {
        command: commands.join("; "),
        how: how.into(),
        output: String::new(),
        cannot_run: false,
    })))
}

/// Only for after a gate: they were clean before it, and nothing inside them is ever saved.
pub fn clean_submodules(tree: &Worktree) -> Result<()> {
    if tree.is_whole() && tree.top().join(".gitmodules").exists() {
        tree.reclaim()?;
        for inner in submodules::checked_out(&tree.git()?)? {
            inner.run(["reset", "--quiet", "--hard"])?;
            inner.run(["clean", "--quiet", "-fd"])?;
        }
    }
    Ok(())
}
