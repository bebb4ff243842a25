//! The commands to offer for one job, spelt for this machine.

use anyhow::Result;

use super::changes::has_remote_base;
use crate::config::Paths;
use crate::job::{Hold, Job, Slug};
use crate::policy::advice::remedy::{Context, Remedy, remedies};
use crate::queue::names;
use crate::store::Store;

pub fn of_job(store: &Store, job: &Job) -> Result<Vec<Remedy>> {
    for_hold(store, job, job.hold.as_ref())
}

/// As if `hold` were what it waits for.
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
