//! Reads a job's PRD into its row, or holds the job if that can't be done.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::intake::create;
use crate::job::{Job, Reason, Status, Why};
use crate::policy::lifecycle::Notice;
use crate::util::error::report;
use crate::util::time::Time;

/// How long a job whose PRD can't be followed is held. Each tick renews it, and a repair ends it.
const HOLD: Duration = Duration::from_secs(3600);

pub fn read_into(job: &mut Job, path: PathBuf, stamp: String) -> Result<()> {
    let mut update = || {
        ensure!(path.is_file(), "{} is not a file", path.display());
        let spec = create::read_prd(&path)?.spec;
        create::update(job, &spec).with_context(|| path.display().to_string())
    };
    let Err(error) = update() else { return create::mark_as_read(job, path, Some(stamp)) };
    report(&error);
    job.prd_stamp = Some(faulty(&stamp));
    if job.status != Status::Pending {
        return Ok(());
    }
    // The row may lack a dependency that the file has gained, so the job must not start on the row.
    let now = Time::now();
    let until = job.not_before.filter(|until| until.since(now) >= HOLD / 2);
    let until = until.unwrap_or(now.plus(HOLD));
    let why = Why::new(Reason::PrdUnreadable, format!("{error:#}"));
    create::tell(job, Notice::TaskUnreadable { why, until })
}

/// The stamp of a row whose file was read, and could not be followed.
pub fn faulty(stamp: &str) -> String {
    format!("{stamp}-faulty")
}
