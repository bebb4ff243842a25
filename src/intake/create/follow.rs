//! Keeps a job's row in sync with its PRD.

use std::path::PathBuf;

use anyhow::Result;

use super::check::check_branch;
use super::place::Place;
use super::{apply, check_gate, check_title, read_prd, stamp_of, tell};
use crate::config;
use crate::job::{Gate, Job};
use crate::policy::lifecycle::Notice;
use crate::prd::{Prd, Spec};
use crate::store::{ProjectDir, Store};
use crate::util::error::refusal;
use crate::util::text::shell_word;

/// A job's PRD and its stamp. The usual place comes first, since the store may have been moved.
pub fn locate(project: &ProjectDir, job: &Job) -> Result<Option<(PathBuf, String)>> {
    for path in std::iter::once(&project.prd_file(&job.slug)).chain(&job.prd) {
        if let Some(stamp) = stamp_of(path)? {
            return Ok(Some((path.clone(), stamp)));
        }
    }
    Ok(None)
}

pub fn read_prd_of(store: &Store, job: &Job) -> Result<Prd> {
    let project = store.project(job.project());
    let found = locate(&project, job)?.map(|(path, _)| path);
    let archived = Some(project.archived_prd_file(&job.slug)).filter(|path| path.exists());
    let prd = read_prd(&found.or(archived).unwrap_or(project.prd_file(&job.slug)))?;
    check_branch(&prd.spec, job.base.as_deref())?;
    Ok(prd)
}

/// The gate for a follow-up task of `job`. Returns `None` if `job` only used the project's gate, so
/// that the new task uses the project's current gate and obeys its holds.
pub fn gate_to_pass_on(store: &Store, job: &Job) -> Option<Gate> {
    // Rows from earlier releases have no `has_own_gate`, so read the PRD.
    let names_one = || !read_prd_of(store, job).is_ok_and(|prd| prd.spec.gate.is_none());
    job.own_gate().filter(|_| job.has_own_gate || names_one())
}

/// Updates a row from a PRD that was edited directly. Runs git only if the cwd or the base changed.
pub fn update(job: &mut Job, spec: &Spec) -> Result<()> {
    // Refuse a half-saved file, which would otherwise seem to have lost its dependencies.
    check_title(spec)?;
    check_gate(spec)?;
    check_branch(spec, job.base.as_deref())?;
    let is_same_base = spec.base.is_none() || spec.base == job.base || job.in_place;
    if cwd_of(job, spec) != job.cwd() || !is_same_base {
        place_of(job, spec, job.base.as_deref())?.apply(job);
    }
    apply(spec, job);
    Ok(())
}

fn cwd_of(job: &Job, spec: &Spec) -> PathBuf {
    spec.cwd
        .as_deref()
        .map_or(job.cwd().to_owned(), |cwd| job.project().join(config::expand_home(cwd)))
}

/// The directory and base that a job's PRD specifies. `base` is the default if the PRD names none.
pub fn place_of(job: &Job, spec: &Spec, base: Option<&str>) -> Result<Place> {
    let mut place = Place::find(&cwd_of(job, spec), spec.base.as_deref().or(base))?;
    check_branch(spec, place.base.as_deref())?;
    if place.in_place && place.cwd.starts_with(job.project()) {
        place.project = job.project().to_owned();
    }
    if place.project == job.project() {
        return Ok(place);
    }
    let slug = shell_word(job.slug.as_str());
    Err(refusal(
        format!(
            "that cwd is in {}, but the job belongs to {}",
            place.project.display(),
            job.project().display()
        ),
        format!(
            "a job cannot change project: queue its file there with `sm-prd-create --from`, and run `sm-queue cancel {slug}`"
        ),
    ))
}

/// Records which version of the PRD a row matches, and lifts any hold for an unreadable PRD.
pub fn mark_as_read(job: &mut Job, path: PathBuf, stamp: Option<String>) -> Result<()> {
    job.prd = Some(path);
    job.prd_stamp = stamp;
    tell(job, Notice::TaskRead)
}
