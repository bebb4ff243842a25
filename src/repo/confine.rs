//! Whether a job is confined, and what its workspace needs inside the sandbox.
//!
//! `Prepare` chooses, and the row remembers. So whoever runs git in the room later confines it too.
//! Nothing here is read from the room, which the agent may have changed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::git::{Repo, common_dir};
use super::provision::share::link_targets;
use crate::config::{Project, SandboxMode, SandboxPaths, expand_home, is_inside};
use crate::job::{Cause, Grants, Job, Reason};
use crate::sandbox::prepared::real;
use crate::sandbox::{Access, Needs, Policy, backend};
use crate::store::Store;
use crate::util::error::warn;

/// What the job may reach in the sandbox, or `None` if the config does not confine it. Fails if the
/// config demands a sandbox that this system can't provide.
pub fn sandbox_grants(
    job: &Job,
    settings: &Project,
    logins: Vec<PathBuf>,
) -> Result<Option<Grants>> {
    Ok(is_confined(settings, job.slug.as_str())?.then(|| Grants {
        asked: settings.sandbox_paths().map(|path| job.project().join(path)),
        linked: link_targets(settings, [job.own_checkout(), job.project()]),
        logins,
    }))
}

fn is_confined(settings: &Project, who: &str) -> Result<bool> {
    Ok(match settings.sandbox.unwrap_or(SandboxMode::Off) {
        SandboxMode::Off => false,
        SandboxMode::On => backend::check().map(|()| true).map_err(|why| {
            Cause::trouble(Reason::NoSandbox, format!("the config has `sandbox = true`, but {why}"))
        })?,
        SandboxMode::Auto => backend::check()
            .inspect_err(|why| warn(format_args!("{who} runs unconfined: {why}")))
            .is_ok(),
    })
}

/// For a planner, which reads its `copy` of `project`. `None` if that project's jobs are not confined.
pub fn for_planning(
    store: &Store,
    settings: &Project,
    project: &Path,
    copy: &Path,
) -> Result<Option<Needs>> {
    let asked = settings.sandbox_paths().map(|path| project.join(path));
    Ok(is_confined(settings, "the planner")?.then(|| Needs {
        inputs: vec![copy.to_owned(), project.to_owned(), common_dir(project)],
        store: Some(store.root().to_owned()),
        asked: SandboxPaths { write: Vec::new(), ..asked },
        ..Needs::default()
    }))
}

/// For a job's own workspace. `None` if it is not confined.
pub fn needs(store: &Store, job: &Job) -> Option<Needs> {
    if job.workspace().is_in_place() {
        return in_place(store, job);
    }
    in_room(store, job, &job.worktree.clone().unwrap_or_else(|| store.worktree(&job.id())))
}

pub fn in_room(store: &Store, job: &Job, top: &Path) -> Option<Needs> {
    let mut needs = anywhere(store, job)?;
    needs.own = vec![top.to_owned(), store.room_of(top)];
    needs.inputs = vec![job.project().into(), job.own_checkout().into(), common_dir(job.project())];
    needs.shared.extend(job.work.grants.linked.iter().cloned());
    Some(needs)
}

/// `git`, confined as a job in the person's own checkout is.
pub fn git_in_place(store: &Store, job: &Job, git: &Repo) -> Repo {
    git.clone().in_sandbox(in_place(store, job))
}

/// The person's checkout is the job's, with its repository.
pub fn in_place(store: &Store, job: &Job) -> Option<Needs> {
    let mut needs = anywhere(store, job)?;
    needs.own = vec![job.checkout(job.workspace().subdir()).to_owned()];
    needs.shared.push(common_dir(job.project()));
    Some(needs)
}

fn anywhere(store: &Store, job: &Job) -> Option<Needs> {
    (job.sandboxed == Some(true)).then(|| Needs {
        shared: outside_artifacts(job),
        store: Some(store.root().to_owned()),
        logins: job.work.grants.logins.clone(),
        asked: job.work.grants.asked.clone(),
        ..Needs::default()
    })
}

fn outside_artifacts(job: &Job) -> Vec<PathBuf> {
    let names = job.work.artifacts.iter().map(|name| expand_home(Path::new(name)));
    names.filter(|name| !is_inside(name)).map(|name| job.cwd().join(name)).collect()
}

/// Only a file that exists can be granted, so an artifact outside the workspace starts as an empty one.
pub fn reserve_artifacts(job: &Job, policy: &Policy) {
    for path in outside_artifacts(job).iter().map(|path| real(path)) {
        if policy.rules.get(&path) == Some(&Access::Write) {
            let _ = path.parent().map(fs::create_dir_all);
            let _ = File::create_new(path);
        }
    }
}

/// Removes those that are still empty.
pub fn release_artifacts(job: &Job) {
    for path in outside_artifacts(job) {
        if path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() == 0) {
            let _ = fs::remove_file(path);
        }
    }
}
