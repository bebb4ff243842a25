//! The terminal output of `sm-status tonight`: the order of jobs first, and the obstacles last.

use std::time::Duration;

use itertools::Itertools;

use super::Tonight;
use super::landings::MAY_BLOCK;
use super::planned::PlannedJob;
use crate::job::{Gate, Reason, Slug};
use crate::report::phrases::{clock, count, dollars, held, roughly};
use crate::report::terminal::{Screen, Style};
use crate::report::trouble::Trouble;
use crate::util::paths::list;

pub fn write(tonight: &Tonight, screen: &mut Screen) {
    let (starting, stuck): (Vec<_>, Vec<_>) = tonight.jobs.iter().partition(|job| job.will_start);
    screen.paragraph(0, Style::Bold, &headline(tonight, &starting), 3);
    let widest = tonight.jobs.iter().map(|job| Style::Plain.on(&job.name).width() + 2).max();
    for (heading, jobs) in [("IN THIS ORDER", &starting), ("WILL NOT START", &stuck)] {
        section(screen, heading, jobs.is_empty());
        for (number, job) in (1..).zip(jobs) {
            item(screen, tonight, job, number, widest.unwrap_or(0));
        }
    }
    section(screen, "WARNINGS", tonight.warnings.is_empty());
    tonight.warnings.iter().for_each(|warning| trouble(screen, Style::Yellow, warning, &[]));

    section(screen, "WILL STOP A JOB", tonight.obstacle_count() == 0);
    tonight.obstacles.iter().for_each(|obstacle| trouble(screen, Style::Red, obstacle, &[]));
    let mut own: Vec<_> =
        tonight.jobs.iter().flat_map(|job| job.obstacles.iter().map(move |it| (it, job))).collect();
    own.sort_by_key(|(obstacle, _)| &obstacle.detail);
    for alike in own.chunk_by(|a, b| a.0.detail == b.0.detail) {
        let names: Vec<&str> = alike.iter().map(|(_, job)| &*job.name).collect();
        trouble(screen, Style::Red, alike[0].0, &names);
    }
    if !tonight.jobs.is_empty() {
        screen.blank();
        let may_block =
            tonight.warnings.iter().any(|it| it.reason == Reason::Other(MAY_BLOCK.into()));
        match tonight.obstacle_count() {
            0 if may_block => screen.paragraph(
                0,
                Style::Yellow,
                "They will start, but may not land: see the warnings.",
                2,
            ),
            0 => screen.paragraph(0, Style::Green, "Nothing in sight will stop them.", 2),
            _ => screen.paragraph(0, Style::Red, "Not all of it will run as things stand.", 2),
        }
    }
}

fn headline(tonight: &Tonight, starting: &[&PlannedJob]) -> String {
    if tonight.jobs.is_empty() {
        return "No job is waiting.".into();
    }
    let mut parts = vec![format!("{} waiting", count(tonight.jobs.len(), "job"))];
    let start = starting.first().and_then(|job| job.starts_at);
    let later = start.filter(|at| *at > tonight.now);
    parts.extend(later.map(|at| format!("from {}", clock(at, tonight.now))));
    parts.extend(start.zip(tonight.ends_at).map(|(start, end)| {
        format!("about {}, until {}", roughly(end.since(start)), clock(end, tonight.now))
    }));
    parts.extend(tonight.estimate_usd.map(|usd| format!("about {}", dollars(usd))));
    let unknown = starting.iter().filter(|job| job.estimate_seconds.is_none()).count();
    parts.extend((unknown > 0).then(|| format!("no past jobs to estimate {unknown} by")));
    parts.join(" · ")
}

fn section(screen: &mut Screen, heading: &str, is_empty: bool) {
    if !is_empty {
        screen.blank();
        screen.line(0, [Style::Bold.on(heading)]);
    }
}

fn item(screen: &mut Screen, tonight: &Tonight, job: &PlannedJob, number: usize, widest: usize) {
    const INDENT: usize = 6;
    let length = job.estimate_seconds.filter(|it| *it > 0).map(Duration::from_secs);
    let figures = [
        job.starts_at.map(|at| clock(at, tonight.now)),
        length.map(|length| format!("~{}", roughly(length))),
        job.estimate_usd.map(|usd| format!("~{}", dollars(usd))),
    ];
    let figures = figures.iter().flatten().filter(|_| job.will_start).join(" · ");
    let place = if job.will_start { format!("{number:>4}  ") } else { " ".repeat(INDENT) };
    let style = if job.obstacles.is_empty() { Style::Bold } else { Style::Red };
    let name = style.on(&job.name).padded(if figures.is_empty() { 0 } else { widest });
    screen.line(0, [Style::Dim.on(&place), name, Style::Dim.on(&figures)]);

    let gate = match &job.gate {
        _ if job.only_reports => "a report, with no gate".to_owned(),
        Gate::None => "gate: none, so it lands unverified".to_owned(),
        Gate::Commands(commands) if commands.is_empty() => "no gate".to_owned(),
        Gate::Commands(commands) => format!("gate: {}", commands.join("; ")),
    };
    let on_base = job.on_base.as_ref().map(|result| format!(" ({result} on the base)"));
    screen.paragraph(INDENT, Style::Plain, &(gate + &on_base.unwrap_or_default()), 3);
    if !job.waits_for.is_empty() {
        let names: Vec<&str> = job.waits_for.iter().map(Slug::as_str).collect();
        screen.paragraph(INDENT, Style::Plain, &format!("waits for {}", list(&names)), 4);
    }
    // Show a hold only on the first job if the others share it.
    let first = tonight.jobs.first().filter(|_| number > 1 || !job.will_start);
    let is_told = first.is_some_and(|first| first.hold == job.hold);
    if let Some(hold) = job.hold.as_ref().filter(|_| !is_told) {
        screen.paragraph(INDENT, Style::Plain, &format!("held {}", held(hold, tonight.now)), 2);
    }
}

fn trouble(screen: &mut Screen, style: Style, trouble: &Trouble, jobs: &[&str]) {
    let subject = if jobs.is_empty() { trouble.subject.clone() } else { jobs.join(", ") };
    if subject.is_empty() {
        return screen.paragraph(2, style, &trouble.detail, 20);
    }
    screen.paragraph(2, style, &subject, 20);
    screen.paragraph(4, Style::Plain, &trouble.detail, 20);
    screen.commands(4, trouble.commands.iter().take(1));
}
