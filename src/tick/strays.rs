//! Finds PRDs that have no job, live or archived. Each gets a quarantined job, whatever the file
//! claims about its origin, because it would run with all of the person's rights.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Error, Result};

use super::sync::reread_task;
use crate::intake::create::place::Place;
use crate::intake::create::{apply_notice, stamp_of};
use crate::job::{Cause, Job, Reason, Slug, Status};
use crate::policy::lifecycle::Notice;
use crate::store::{ProjectDir, Store, file, names_in};
use crate::util::error::{Hint, or_report};
use crate::util::text;
use crate::util::time::Time;

/// Returns the jobs that it made.
pub fn quarantine(store: &Store, project: &ProjectDir, live: &[Job]) -> Result<Vec<Job>> {
    let live: HashSet<&str> = live.iter().map(|job| job.slug.as_str()).collect();
    let files = names_in(&project.prds_dir())?;
    let stems = files.iter().filter_map(|name| name.strip_suffix(".md"));
    let mut strays: BTreeSet<&str> = stems.filter(|stem| !live.contains(stem)).collect();
    // Archived jobs may leave their PRDs here for good. Remember that set, since scanning the
    // history on each tick is too slow.
    let memo = project.path.join("archived-prds.digest");
    let digest = text::digest(Vec::from_iter(strays.iter().copied()).join("/"));
    if strays.is_empty() || file::read(&memo)?.as_deref() == Some(digest.as_bytes()) {
        return Ok(Vec::new());
    }
    let history = stamp_of(&project.history_file())?;
    project.scan_history(|job| _ = strays.remove(job.slug.as_str()))?;
    if strays.is_empty() {
        return file::write(&memo, digest.as_bytes()).map(|()| Vec::new());
    }
    let add = |stem: &str| {
        let Some(job) = row(project, stem)? else { return Ok(None) };
        let txn = store.lock()?;
        // Check again under the lock. A job that was being created has its row by now, and one that
        // was being archived has changed the history.
        let is_stray = !project.job_file(&job.slug).exists()
            && project.prd_file(&job.slug).exists()
            && stamp_of(&project.history_file())? == history;
        if is_stray { txn.add(&job).map(|()| Some(job)) } else { Ok(None) }
    };
    Ok(strays.into_iter().filter_map(|stem| or_report(add(stem))?).collect())
}

/// Builds the row for a stray PRD, even an unreadable one. Returns `None` if the job has a file,
/// even a damaged one.
fn row(project: &ProjectDir, stem: &str) -> Result<Option<Job>> {
    let in_directory = || project.prds_dir().display().to_string();
    let slug: Slug =
        stem.parse().map_err(Error::msg).with_context(in_directory).hint("rename that file")?;
    let path = project.prd_file(&slug);
    let Some(stamp) = stamp_of(&path)?.filter(|_| !project.job_file(&slug).exists()) else {
        return Ok(None);
    };
    let root = (project.root()?)
        .with_context(|| format!("{} is in no project that we know", path.display()))
        .hint("queue it with `sm add --from`, then remove it")?;
    let mut job = Job {
        cwd: Some(root.clone()),
        project: Some(root.clone()),
        prd: Some(path.clone()),
        queued_at: Some(Time::now()),
        ..Job::new(slug, Status::Pending)
    };
    let detail = "its PRD appeared without a job, and waits for a person to read and adopt it";
    apply_notice(&mut job, Notice::Quarantined(Cause::new(Reason::Unadopted, detail)))?;
    // If git has no answer now, `adopt` will ask again and say why.
    if let Some(place) = Place::find(&root, None).ok().filter(|place| place.project == root) {
        place.apply(&mut job);
    }
    reread_task(&mut job, path, stamp)?;
    Ok(Some(job))
}
