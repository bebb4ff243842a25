//! Questions about a job's workspace, whether that is a room or the person's own directory.

use std::path::PathBuf;

use super::Worktree;
use super::git::Repo;
use crate::job::{Job, Workspace};
use crate::store::Store;

/// The project's repository, for a tool other than the job's supervisor.
pub fn repository(job: &Job) -> Repo {
    Repo::open(job.project())
}

/// Whether there is somewhere for an agent or a person to work.
pub fn is_ready(store: &Store, job: &Job) -> bool {
    match job.workspace() {
        Workspace::Unchosen => false,
        Workspace::InPlace(_) => true,
        Workspace::Room(room) => {
            let tree = Worktree::new(store, job, room, &repository(job));
            room.path.is_some() && !room.discard && tree.is_whole()
        }
    }
}

/// Where the agent and the gate run.
pub fn cwd(job: &Job) -> PathBuf {
    match &job.worktree {
        Some(top) => top.components().chain(job.workspace().subdir().components()).collect(),
        None => job.cwd().to_owned(),
    }
}
