//! The commands that reports suggest for a job.

use std::path::PathBuf;

use anyhow::Result;

use super::changes::has_remote_base;
use crate::config::Paths;
use crate::job::{Hold, Job, Slug, Status};
use crate::policy::advice::remedy::{Context, Remedy, remedies};
use crate::queue::names;
use crate::repo::install_for;
use crate::store::Store;
use crate::util::text::shell_word;

pub fn of_job(store: &Store, job: &Job) -> Result<Vec<Remedy>> {
    for_hold(store, job, job.hold.as_ref())
}

/// The commands to suggest if `job` were waiting for `hold`.
pub fn for_hold(store: &Store, job: &Job, hold: Option<&Hold>) -> Result<Vec<Remedy>> {
    let slugs = [&job.slug].into_iter().chain(hold.and_then(|hold| hold.root_slug.as_ref()));
    with_context(store, slugs, |context| remedies(job, hold, context))
}

/// Calls `spell` with what it takes to write commands about the jobs named `slugs`.
pub fn with_context<'a, T>(
    store: &Store,
    slugs: impl Iterator<Item = &'a Slug>,
    spell: impl FnOnce(Context) -> T,
) -> Result<T> {
    let ambiguous = names::in_several_projects(&store.projects()?, slugs);
    Ok(spell(Context {
        config_file: &Paths::from_env()?.config,
        is_ambiguous: &|slug| ambiguous.contains(slug),
        has_remote_base: &has_remote_base,
    }))
}

/// The installs that the user's checkout needs after a job landed changes to lock files. `changed`
/// is relative to the top of the repository. A job that ran in place has already installed there.
pub fn installs(job: &Job, changed: &[PathBuf]) -> Vec<Remedy> {
    if job.status != Status::Completed || job.site().is_in_place() {
        return Vec::new();
    }
    let install = |path: &PathBuf| {
        let command = install_for(path.file_name()?.to_str()?)?;
        // A deleted lock file needs no install.
        let lock = Some(job.own_checkout().join(path)).filter(|lock| lock.exists())?;
        Some(Remedy {
            command: format!("cd {} && {command}", shell_word(&lock.parent()?.to_string_lossy())),
            does: "it changed a lock file",
        })
    };
    changed.iter().filter_map(install).collect()
}
