//! Keeps a job's row in line with its PRD.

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

/// The gate of a task that follows from `job`. There is none where `job` only had the project's, which
/// the new task must take as that stands, and with its holds.
pub fn gate_to_pass_on(store: &Store, job: &Job) -> Option<Gate> {
    // A row that an earlier release stored does not say.
    let names_one = || !read_prd_of(store, job).is_ok_and(|prd| prd.spec.gate.is_none());
    job.own_gate().filter(|_| job.has_own_gate || names_one())
}

/// Brings a row in line with a PRD that was changed directly. It runs git only if the place has.
pub fn update(job: &mut Job, spec: &Spec) -> Result<()> {
    // A file that an editor has half written has no dependencies either.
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

/// Where a job's PRD puts it. `base` is for a PRD that names none.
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

/// Records which version of its file a row agrees with, and ends any wait for that file's repair.
pub fn mark_as_read(job: &mut Job, path: PathBuf, stamp: Option<String>) -> Result<()> {
    job.prd = Some(path);
    job.prd_stamp = stamp;
    tell(job, Notice::TaskRead)
}
