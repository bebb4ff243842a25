//! Jobs as a table, one a line, under their projects.

use super::phrases::{self, humanize, roughly};
use super::terminal::{Ink, Screen};
use crate::job::{Job, word};
use crate::util::time::Time;

pub fn write(jobs: &[Job], now: Time, screen: &mut Screen) {
    if jobs.is_empty() {
        return screen.paragraph(0, Ink::Dim, "No jobs.", 1);
    }
    let widest = |cell: fn(&Job) -> String| {
        jobs.iter().map(|job| Ink::Plain.on(&cell(job)).width() + 2).max().unwrap_or(0)
    };
    let name = widest(|job| job.slug.to_string()).min(screen.columns / 2);
    let status = widest(|job| job.status.to_string());
    for (number, project) in jobs.chunk_by(|a, b| a.project() == b.project()).enumerate() {
        (number > 0).then(|| screen.blank());
        screen.line(0, [Ink::Bold.on(&project[0].project().to_string_lossy())]);
        for job in project {
            // Never truncate a slug, because the user has to type it.
            let slug = Ink::Plain.on(&format!("{}  ", job.slug)).padded(name);
            let state = Ink::of_status(job.status).on(&job.status.to_string()).padded(status);
            let room = screen.columns.saturating_sub(2 + slug.width() + state.width());
            let more = (room > 3).then(|| Ink::Dim.within(&remark(job, now), room));
            screen.line(2, [slug, state].into_iter().chain(more));
        }
    }
}

/// A job's tag and the reason for its status.
fn remark(job: &Job, now: Time) -> String {
    let why = match job.phase().zip(job.started_at).filter(|_| job.status.is_active()) {
        Some((phase, at)) => Some(format!("{}, {} in all", word(&phase), roughly(now.since(at)))),
        None => phrases::why(job, now).or_else(|| job.reason.as_ref().map(humanize)),
    };
    let tag = job.tag.as_ref().map(|tag| format!("[{tag}] "));
    tag.into_iter().chain(why).collect()
}
