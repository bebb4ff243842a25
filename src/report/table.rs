//! Jobs and tasks one to a line, for the tools that print JSON unless they are on a terminal.

use itertools::Itertools;

use super::phrases::{self, count, humanize, roughly};
use super::terminal::{Screen, Style};
use crate::job::{Event, Job, Status, word};
use crate::policy::advice::remedy::Remedy;
use crate::prd::Spec;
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
    let why = match job.activity_began_at() {
        Some(at) => Some(format!("{} · {}", phrases::activity(job), roughly(now.since(at)))),
        None => phrases::why(job, now).or_else(|| job.reason.as_ref().map(humanize)),
    };
    let tag = job.tag.as_ref().map(|tag| format!("[{tag}] "));
    tag.into_iter().chain(why).collect()
}

/// Where a job stands after a person's command.
pub fn changed(job: &Job, screen: &mut Screen) {
    let state = match job.status {
        Status::Pending if job.is_accepted() => "is queued to land".to_owned(),
        Status::Pending => "is queued".to_owned(),
        Status::NeedsReview => "needs review".to_owned(),
        Status::Failed => "has failed".to_owned(),
        status => format!("is {status}"),
    };
    let unread = job.unread_messages().next().map(|_| ", and will read your message");
    let state = Style::of_status(job.status).on(&format!(" {state}{}", unread.unwrap_or_default()));
    screen.line(0, [Style::Bold.on(job.slug.as_str()), state]);
}

/// A pause or a resume.
pub fn event(event: &Event, screen: &mut Screen) {
    let project = event.project.as_ref().map(|project| project.display().to_string());
    let scope = event.slug.as_ref().map(ToString::to_string).or(project);
    let (scope, detail) = (scope.as_deref().unwrap_or("The queue"), event.detail.as_deref());
    let text = format!("{scope} is {}{}", word(&event.event), phrases::because(None, detail));
    screen.paragraph(0, Style::Plain, &text, usize::MAX);
}

/// Lists tasks that have yet to be queued, and then the command that queues them.
pub fn proposed(specs: &[Spec], command: String) -> String {
    let mut screen = Screen::for_stdout();
    for (number, spec) in (1..).zip(specs) {
        let title = Style::Bold.within(&spec.title, screen.columns - 5);
        screen.line(0, [Style::Dim.on(&format!("{number:>3}  ")), title]);
        let gate = spec.gate.as_ref().map(phrases::gate).map(|gate| format!("gate: {gate}"));
        let facts = after(&spec.depends_on).into_iter().chain(gate).join(" · ");
        (!facts.is_empty()).then(|| screen.paragraph(5, Style::Dim, &facts, 3));
    }
    screen.blank();
    screen.paragraph(0, Style::Plain, "Nothing is queued yet.", 1);
    screen.commands(2, [&Remedy { command, does: "queue them" }]);
    screen.take()
}

fn after(dependencies: &[String]) -> Option<String> {
    match dependencies {
        [] => None,
        [only] => Some(format!("after {only}")),
        [first, rest @ ..] => Some(format!("after {first} and {} more", rest.len())),
    }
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
        let remark =
            if *is_new { after(&job.depends_on) } else { Some(format!("({})", job.status)) };
        let remark = remark.map(|remark| format!("  {remark}")).unwrap_or_default();
        let slug = Style::Bold.on(job.slug.as_str());
        screen.line(0, [style.on(word).padded(8), slug, Style::Dim.on(&remark)]);
    }
    let new = |status| jobs.iter().filter(|(job, is_new)| *is_new && job.status == status).count();
    let sentence = |status, noun, rest| {
        (new(status) > 0).then(|| format!("{} {rest}", count(new(status), noun)))
    };
    let run = "queued. `sm status` shows the queue; `sm drain` runs it now.";
    let adopt = "to read with `sm show JOB`, then `sm queue adopt JOB`.";
    let sentences =
        [sentence(Status::Pending, "job", run), sentence(Status::Quarantined, "draft", adopt)];
    let text = sentences.iter().flatten().join(" ");
    let text = if text.is_empty() { "Nothing is new." } else { &text };
    screen.blank();
    screen.paragraph(0, Style::Plain, text, usize::MAX);
    screen.take()
}
