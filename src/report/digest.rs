//! The overview as one event, for the person's `notify` command, or as lines for their phone.

use std::path::Path;

use itertools::Itertools;
use serde::Serialize;

use super::entry::{JobRow, Section};
use super::overview::Overview;
use super::phrases::{humanize, need_you};
use super::trouble::Trouble;
use crate::job::{Event, EventKind, PullRequest, Reason, Slug, Status};
use crate::util::paths::list;
use crate::util::text::{clip, one_line};

#[derive(Serialize)]
pub struct Digest<'a> {
    /// The event's `title` is the headline, and its `detail` is the rest as lines of text.
    #[serde(flatten)]
    event: Event,
    jobs: Vec<DigestJob<'a>>,
    problems: &'a [Trouble],
}

#[derive(Serialize)]
struct DigestJob<'a> {
    project: &'a Path,
    slug: &'a Slug,
    title: &'a str,
    section: Section,
    status: Status,
    reason: Option<&'a Reason>,
    detail: Option<&'a str>,
    notes: &'a [String],
    #[serde(rename = "pullRequest", skip_serializing_if = "Option::is_none")]
    pull_request: Option<&'a PullRequest>,
}

impl<'a> Digest<'a> {
    pub fn of(overview: &'a Overview) -> Digest<'a> {
        let (title, detail) = (headline(overview), lines(overview, Wording::Whole).join("\n"));
        let event = Event::new(EventKind::Digest, overview.now);
        let job = |JobRow { job, section, why, .. }: &'a JobRow| DigestJob {
            project: job.project(),
            slug: &job.slug,
            title: job.title(),
            section: *section,
            status: job.status,
            reason: job.hold.as_ref().map(|hold| &hold.reason).or(job.reason.as_ref()),
            detail: why.as_deref(),
            notes: &job.notes,
            pull_request: job.pull_request.as_ref(),
        };
        Digest {
            event: Event { title: Some(title), detail: Some(detail), ..event },
            jobs: overview.jobs.iter().map(job).collect(),
            problems: &overview.problems,
        }
    }

    /// A stable name for each job or problem that needs the user, so that digests can be compared.
    pub fn needs(&self) -> Vec<String> {
        let urgent = self.jobs.iter().filter(|job| job.section == Section::NeedsYou);
        let jobs = urgent.map(|job| format!("{} {}", job.project.display(), job.slug));
        self.problems.iter().map(|problem| problem.reason.to_string()).chain(jobs).collect()
    }
}

pub fn headline(overview: &Overview) -> String {
    let (urgent, waiting) = (overview.size(Section::NeedsYou), overview.size(Section::Waiting));
    format!("{} · {} landed · {waiting} waiting", need_you(urgent), overview.landed())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Wording {
    Whole,
    /// Leaves out details and notes, which may quote a log or a diff.
    ReasonsOnly,
}

/// A line for each thing that needs the person, and one for all that landed.
pub fn lines(overview: &Overview, wording: Wording) -> Vec<String> {
    let problems = overview.problems.iter().map(|problem| match wording {
        Wording::Whole => format!("{}: {}", problem.subject, problem.detail),
        Wording::ReasonsOnly => format!("{}: {}", problem.subject, humanize(&problem.reason)),
    });
    let urgent = overview.section(Section::NeedsYou).into_iter().map(|it| line(it, wording));
    let landed = Vec::from_iter(overview.section(Section::Landed).iter().map(|it| &it.name));
    let landed = (!landed.is_empty()).then(|| format!("Landed: {}", list(&landed)));
    let lines = problems.chain(urgent).map(|line| clip(&one_line(&line), 300).into_owned());
    lines.chain(landed).collect()
}

fn line(entry: &JobRow, wording: Wording) -> String {
    let said = match wording {
        Wording::Whole => entry.why.iter().chain(&entry.job.notes).join("; "),
        Wording::ReasonsOnly if entry.job.has_unread_notes() => "completed, with a note".into(),
        Wording::ReasonsOnly => String::new(),
    };
    let link = entry.job.link().map(|link| format!(" {link}")).unwrap_or_default();
    format!("{}{link}: {}", entry.name, if said.is_empty() { entry.state().0 } else { said })
}
