//! Jobs one to a line on a terminal, for `sm-queue list` and `sm-prd-create`.

use itertools::Itertools;

use super::phrases::{self, count, humanize, roughly};
use super::terminal::{Screen, Style};
use crate::job::{Job, Status, word};
use crate::util::time::Time;

pub fn write(jobs: &[Job], now: Time, screen: &mut Screen) {
    if jobs.is_empty() {
        return screen.paragraph(0, Style::Dim, "No jobs.", 1);
    }
    let widest = |cell: fn(&Job) -> String| {
        jobs.iter().map(|job| Style::Plain.on(&cell(job)).width() + 2).max().unwrap_or(0)
    };
    let name = widest(|job| job.slug.to_string()).min(screen.columns / 2);
    let status = widest(|job| job.status.to_string());
    for (number, project) in jobs.chunk_by(|a, b| a.project() == b.project()).enumerate() {
        (number > 0).then(|| screen.blank());
        screen.line(0, [Style::Bold.on(&project[0].project().to_string_lossy())]);
        for job in project {
            // Never truncate a slug, because the user has to type it.
            let slug = Style::Plain.on(&format!("{}  ", job.slug)).padded(name);
            let state = Style::of_status(job.status).on(&job.status.to_string()).padded(status);
            let room = screen.columns.saturating_sub(2 + slug.width() + state.width());
            let more = (room > 3).then(|| Style::Dim.within(&remark(job, now), room));
            screen.line(2, [slug, state].into_iter().chain(more));
            job.link().inspect(|link| screen.line(4, [Style::Cyan.on(link)]));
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

/// Lists the jobs. Each is paired with whether it is new.
pub fn created(jobs: &[(&Job, bool)]) -> String {
    let mut screen = Screen::for_stdout();
    for (job, is_new) in jobs {
        let (style, word) = match job.status {
            _ if !is_new => (Style::Dim, "exists"),
            Status::Quarantined => (Style::Yellow, "draft"),
            _ => (Style::Green, "queued"),
        };
        let remark = match &job.depends_on[..] {
            _ if !is_new => format!("  ({})", job.status),
            [] => String::new(),
            [only] => format!("  after {only}"),
            [first, rest @ ..] => format!("  after {first} and {} more", rest.len()),
        };
        let slug = Style::Bold.on(job.slug.as_str());
        screen.line(0, [style.on(word).padded(8), slug, Style::Dim.on(&remark)]);
    }
    let new = |status| jobs.iter().filter(|(job, is_new)| *is_new && job.status == status).count();
    let sentence = |status, noun, rest| {
        (new(status) > 0).then(|| format!("{} {rest}", count(new(status), noun)))
    };
    let run = "queued. `sm-status` shows the queue; `sm-tick --drain` runs it now.";
    let adopt = "to read with `sm-status show JOB`, then `sm-queue adopt JOB`.";
    let sentences =
        [sentence(Status::Pending, "job", run), sentence(Status::Quarantined, "draft", adopt)];
    let text = sentences.iter().flatten().join(" ");
    let text = if text.is_empty() { "Nothing is new." } else { &text };
    screen.blank();
    screen.paragraph(0, Style::Plain, text, usize::MAX);
    screen.take()
}
