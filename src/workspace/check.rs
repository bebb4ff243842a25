//! Runs a job's gate on the tip of its base, in a worktree that is thrown away.

use anyhow::Result;
use serde::Serialize;

use super::Workspace;
use super::shell::Shell;
use crate::config::Project;
use crate::job::{Job, JobId, Tree};
use crate::store::{Lock, Store};

/// What `sm-gate` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Checked {
    #[serde(flatten)]
    pub job: JobId,
    pub base: Option<String>,
    /// What the gate ran on; null outside git.
    pub commit: Option<String>,
    pub gate: Vec<String>,
    pub passed: bool,
    /// Which command failed, and how.
    pub error: Option<String>,
    pub output: Option<String>,
}

/// The caller holds the project's landing lock, since there is one such worktree a project.
pub fn on_base(
    store: &Store,
    job: &Job,
    gate: &[String],
    settings: &Project,
    shell: &Shell,
) -> Result<Checked> {
    let (commit, red) = if job.in_place {
        (None, shell.lines("base-gate", gate, job.cwd())?)
    } else {
        let mut scratch = job.clone();
        scratch.worktree = Some(store.worktree(&job.id()).with_file_name(".base"));
        scratch.branch = Some("sm-job/.base".into());
        scratch.work.tree = Tree::default();
        let mut space = Workspace::new(store, &scratch, &shell.env.git(job.project()));
        let tip = space.base()?.tip;
        let red = space
            .add_worktree(&["--detach", &tip])
            .and_then(|()| space.furnish(settings, shell))
            .and_then(|()| shell.lines("base-gate", gate, &space.cwd()));
        let _lock = Lock::take(&store.project(job.project()).worktree_lock())?;
        space.remove_worktree()?;
        (Some(tip), red?)
    };
    Ok(Checked {
        job: job.id(),
        base: job.base.clone(),
        commit,
        gate: gate.to_vec(),
        passed: red.is_none(),
        error: red.as_ref().map(|red| red.sentence()),
        output: red.map(|red| red.output),
    })
}
