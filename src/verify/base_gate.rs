//! Runs a job's gate on its base alone, in the kind of place where the job ran it.

use std::path::PathBuf;

use crate::config::Project;
use crate::exec::env::RunEnv;
use crate::job::{CommandFailure, Commit, Halt, Health, Job, Room, StepResult};
use crate::policy::lifecycle::{Observation, observe};
use crate::policy::schedule::place::is_in_place;
use crate::repo::StatusScope;
use crate::repo::provision::set_up::provision;
use crate::repo::provision::{environment, warm};
use crate::repo::room::prepare::check_out;
use crate::repo::shell::Shell;
use crate::repo::{Base, Repo, Worktree, confine};
use crate::store::Store;

pub struct BaseGateResult {
    /// What the gate ran on; absent outside git.
    pub commit: Option<Commit>,
    pub red: Option<CommandFailure>,
}

pub fn has_moved_since_red(health: &Health) -> bool {
    let Some(red) = &health.red else { return false };
    let tip = Repo::new(&health.cwd).commit(&health.base);
    tip.ok().flatten().is_some_and(|tip| tip != red.commit)
}

/// Runs on `commit`, or else on the base's tip. The caller holds the project's base lock, since there
/// is one scratch worktree per project.
pub fn run(
    store: &Store,
    job: &Job,
    settings: &Project,
    logins: Vec<PathBuf>,
    shell: &Shell,
    commit: Option<&Commit>,
) -> StepResult<BaseGateResult> {
    let shell = &Shell { prefix: "base-", ..*shell };
    let repo = Repo::of_run(job.project(), shell.env);
    // A task's own gate may well be red until its work is done.
    let gate = if job.work.failed_projects_gate { settings.gate } else { job.gate_commands() };
    let grants = confine::sandbox_grants(job, settings, logins)?;
    let mut job = job.clone();
    observe(&mut job, Observation::Sandbox(grants));
    let job = &job;
    if is_in_place(job, job.workspace(), settings) {
        // Nothing provisions such a job's directory, so its gate may need any file that is there.
        let commit = if job.in_place { None } else { Repo::new(job.cwd()).commit("HEAD")? };
        let needs = confine::in_place(store, job);
        let shell = Shell { needs: needs.as_ref(), ..*shell };
        return Ok(BaseGateResult { commit, red: shell.lines("gate", gate, job.cwd())? });
    }
    let scratch = Job { branch: Some("sm-job/the-base".into()), ..job.clone() };
    let path = store.worktree(&job.id()).with_file_name(".base");
    let mut room = Room { path: Some(path), ..Room::default() };
    let tree = Worktree::new(store, &scratch, &room, &repo);
    let base = Base::fetched(&repo, job)?;
    let base = Base { tip: commit.cloned().unwrap_or(base.tip), ..base };
    let variables = environment::for_room(store, job.own_checkout(), tree.top());
    let env = &RunEnv { room: variables, ..shell.env.clone() };
    let needs = confine::in_room(store, job, tree.top());
    let shell = &Shell { env, needs: needs.as_ref(), ..*shell };
    let red = tree
        .add(&base.tip)
        .and_then(|()| check_out(&tree, &base.tip, &base))
        .map_err(Halt::from)
        .and_then(|()| provision(&tree, &mut room, None, settings, shell))
        .and_then(|()| shell.lines("gate", gate, &tree.top().join(&room.subdir)));
    if red.is_ok()
        && tree.is_whole()
        && let Ok(git) = tree.enter()
        && let Ok(status) = git.status(StatusScope::Ignored)
    {
        warm::leave(&git, &status, &room, settings, shell.bounds.min_disk_mb);
    }
    tree.remove(&tree.lock()?)?;
    Ok(BaseGateResult { commit: Some(base.tip), red: red? })
}
