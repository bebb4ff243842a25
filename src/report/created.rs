//! The terminal output of `sm-prd-create`.

use super::phrases::count;
use super::terminal::{Ink, Screen};
use crate::job::{Job, Status};

/// Lists the jobs. Each is paired with whether it is new.
pub fn write(jobs: &[(&Job, bool)]) -> String {
    let mut screen = Screen::for_stdout();
    for (job, is_new) in jobs {
        let (ink, word) = match job.status {
            _ if !is_new => (Ink::Dim, "exists"),
            Status::Quarantined => (Ink::Yellow, "draft"),
            _ => (Ink::Green, "queued"),
        };
        let remark = match &job.depends_on[..] {
            _ if !is_new => format!("  ({})", job.status),
            [] => String::new(),
            [only] => format!("  after {only}"),
            [first, rest @ ..] => format!("  after {first} and {} more", rest.len()),
        };
        screen.line(
            0,
            [ink.on(word).padded(8), Ink::Bold.on(job.slug.as_str()), Ink::Dim.on(&remark)],
        );
    }
    let new = |status| jobs.iter().filter(|(job, is_new)| *is_new && job.status == status).count();
    let mut sentences = Vec::new();
    if let queued @ 1.. = new(Status::Pending) {
        let queued = count(queued, "job");
        sentences.push(format!(
            "{queued} queued. `sm-status` shows the queue; `sm-tick --drain` runs it now."
        ));
    }
    if let drafts @ 1.. = new(Status::Quarantined) {
        let drafts = count(drafts, "draft");
        sentences.push(format!(
            "{drafts} to read with `sm-status show JOB`, then `sm-queue adopt JOB`."
        ));
    }
    if sentences.is_empty() {
        sentences.push("Nothing is new.".into());
    }
    screen.blank();
    screen.paragraph(0, Ink::Plain, &sentences.join(" "), usize::MAX);
    screen.take()
}
