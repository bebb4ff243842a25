//! A job's row: making it from a spec, storing it with its PRD, and keeping it in sync with that
//! PRD.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::check::{check_branch, known_agent};
use super::ledger::Ledger;
use super::place::Place;
use super::{check_gate, check_title, read_prd, stamp_of};
use crate::config;
use crate::job::{Job, Slug, Status};
use crate::policy::lifecycle::{Input, Notice, advance};
use crate::prd::{self, Prd, Spec};
use crate::store::{ProjectDir, Store, Txn, file};
use crate::util::error::refusal;
use crate::util::text::shell_word;
use crate::util::time::Time;

/// Queues a follow-up job with the same directory and base as `like`. Runs no git.
pub fn add(
    txn: &Txn,
    spec: Spec,
    like: &Job,
    adjust: impl FnOnce(&mut Job) -> Result<()>,
) -> Result<Job> {
    let mut spec = Spec { cwd: Some(like.cwd().to_owned()), ..spec }.tidied()?;
    let mut ledger = Ledger::read(txn.project(like.project()))?;
    if let Some(job) = ledger.job_with_key(spec.key.as_deref())? {
        return Ok(job);
    }
    // A derived name may be too long, or invalid if it was imported, so fall back to normalising
    // it.
    let name = prd::name::of(&spec).unwrap_or_else(|_| {
        prd::name::from_words(&spec.slug.take().unwrap_or_default(), spec.is_fix_plan)
    });
    let text = prd::write::render(&spec)?;
    let mut job = new_row(ledger.issue(&name)?, &spec, &Place::of_job(like));
    adjust(&mut job)?;
    write(txn, &mut ledger, &mut job, &text)?;
    Ok(job)
}

/// Applies a notice to a job in memory. The caller stores the job.
pub fn apply_notice(job: &mut Job, notice: Notice) -> Result<()> {
    *job = advance(job, Input::Queue(notice), Time::now())?.job;
    Ok(())
}

/// Reserves the numbers and keys of imported jobs, so that they are not issued again.
pub fn reserve<'a>(txn: &Txn, root: &Path, mut jobs: impl Iterator<Item = &'a Job>) -> Result<()> {
    let mut ledger = Ledger::read(txn.register(root)?)?;
    jobs.try_for_each(|job| ledger.enter(job))?;
    ledger.close()
}

pub fn new_row(slug: Slug, spec: &Spec, place: &Place) -> Job {
    let mut job = Job::new(slug, Status::Pending);
    job.key.clone_from(&spec.key);
    job.queued_at = Some(Time::now());
    place.apply(&mut job);
    apply(spec, &mut job);
    job
}

/// Copies the fields that a row mirrors from its PRD, except for the [`Place`].
pub fn apply(spec: &Spec, job: &mut Job) {
    job.title = Some(spec.title.clone()).filter(|title| !title.is_empty());
    job.depends_on.clone_from(&spec.depends_on);
    job.parallel_group = spec.parallel_group;
    job.quiet_machine = spec.quiet_machine;
    job.tag.clone_from(&spec.tag);
    job.estimate_minutes.clone_from(&spec.estimate_minutes);
    if job.asked_agent != spec.agent {
        let asked = known_agent(spec, job);
        job.escalated_to.take_if(|_| asked != job.asked_agent);
        job.asked_agent = asked;
    }
    if job.log.is_none() {
        job.agent.clone_from(&job.asked_agent);
    }
    job.agent_type.clone_from(&spec.agent_type);
    job.model.clone_from(&spec.model);
    job.is_fix_plan = spec.is_fix_plan;
    if job.gate.is_none() {
        job.has_own_gate = spec.gate.is_some();
        if job.work.is_report != spec.report {
            job.work.is_report = spec.report;
        }
        if job.work.files != spec.files {
            job.work.files.clone_from(&spec.files);
        }
    }
}

pub fn write(txn: &Txn, ledger: &mut Ledger, job: &mut Job, text: &str) -> Result<()> {
    let path = txn.register(job.project())?.prd_file(&job.slug);
    ledger.enter(job)?;
    file::write(&path, text.as_bytes())?;
    job.prd_stamp = stamp_of(&path)?;
    job.prd = Some(path);
    txn.add(job)?;
    // The job is already stored. A failure here only costs a rescan next time.
    ledger.close().or(Ok(()))
}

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
    let named = spec.cwd.as_deref().map(config::expand_home);
    named.map_or(job.cwd().to_owned(), |cwd| job.project().join(cwd))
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
    let (there, own) = (place.project.display(), job.project().display());
    Err(refusal(
        format!("that cwd is in {there}, but the job belongs to {own}"),
        format!(
            "a job cannot change project: queue its file there with `sm add --from`, and run `sm cancel {slug}`"
        ),
    ))
}

/// Records which version of the PRD a row matches, and lifts any hold for an unreadable PRD.
pub fn mark_as_read(job: &mut Job, path: PathBuf, stamp: Option<String>) -> Result<()> {
    job.prd = Some(path);
    job.prd_stamp = stamp;
    apply_notice(job, Notice::TaskRead)
}
