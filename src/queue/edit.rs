//! Changes a job through its PRD.

use std::path::PathBuf;

use anyhow::Result;

use super::create::{self, place::Place};
use crate::base::error::refusal;
use crate::base::text::shell_word;
use crate::config;
use crate::job::{Job, Reason};
use crate::prd::Spec;

/// Brings a row in line with its PRD. It may run git, but only if the job's place has changed.
pub fn update(job: &mut Job, spec: &Spec) -> Result<()> {
    let cwd = spec.cwd.as_deref().map(|cwd| job.project().join(config::expand_home(cwd)));
    let cwd = cwd.unwrap_or_else(|| job.cwd().to_owned());
    let base = spec.base.clone().or(job.base.clone());
    create::apply(spec, job);
    if cwd == job.cwd() && (base == job.base || job.in_place) {
        return Ok(());
    }
    move_to(job, &Place::find(&cwd, base.as_deref())?)
}

fn move_to(job: &mut Job, place: &Place) -> Result<()> {
    if place.project != job.project() {
        let slug = shell_word(job.slug.as_str());
        return Err(refusal(
            format!(
                "its cwd is in {}, but {slug} belongs to {}",
                place.project.display(),
                job.project().display()
            ),
            format!(
                "a job cannot change project: queue the file there with `sm-prd-create --from`, and `sm-queue cancel {slug}`"
            ),
        ));
    }
    place.apply(job);
    Ok(())
}

/// Records which version of its file a row agrees with, and ends any wait for that file's repair.
pub fn mark_as_read(job: &mut Job, path: PathBuf, stamp: Option<String>) {
    job.prd = Some(path);
    job.prd_stamp = stamp;
    if job.reason == Some(Reason::PrdUnreadable) {
        (job.reason, job.error, job.not_before) = (None, None, None);
    }
}
