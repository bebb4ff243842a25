//! The overview for a terminal: what needs a person first, and the least urgent last.

use std::collections::HashMap;

use itertools::Itertools;
use strum::IntoEnumIterator;

use super::changes::has_work;
use super::entry::{JobRow, Section};
use super::overview::Overview;
use super::phrases::{clock, need_you};
use super::terminal::{Screen, Span, Style};
use super::trouble::Trouble;
use super::{checks, review};
use crate::job::{Check, CheckResult, CriterionResult, Evidence, Reason, Status, Tested};
use crate::policy::lifecycle::accounts::summary_parts;

/// The most items that a section lists. "Needs you" has no limit.
const MAX_ITEMS: usize = 20;
/// The most jobs that are named in a group that waits for the same reason.
const MAX_ALIKE: usize = 5;
/// The most unmet criteria that are shown for one job.
const MAX_UNMET: usize = 3;
const SMALL_SCREEN: usize = 20;

pub fn write(overview: &Overview, screen: &mut Screen) {
    headline(overview, screen);
    let columns = Columns::fitting(overview, screen.columns);
    for section in Section::iter().filter(|section| overview.size(*section) > 0) {
        screen.blank();
        screen.line(0, [Style::Bold.on(&section.to_string().to_uppercase())]);
        let is_urgent = section == Section::NeedsYou;
        let problems = if is_urgent { overview.problems.as_slice() } else { &[] };
        for (number, problem) in problems.iter().enumerate() {
            (number > 0).then(|| screen.blank());
            trouble(screen, 2, Style::Red, problem);
        }
        let groups = alike(overview.section(section));
        let (shown, rest) =
            groups.split_at(if is_urgent { groups.len() } else { groups.len().min(MAX_ITEMS) });
        for (number, group) in shown.iter().enumerate() {
            (is_urgent && number + problems.len() > 0).then(|| screen.blank());
            item(screen, overview, &columns, group);
        }
        more(screen, rest.iter().map(Vec::len).sum());
        let jobs = groups.iter().flatten().map(|entry| &entry.job);
        if let Some(hooks) = super::phrases::skipped_hooks(jobs) {
            screen.paragraph(2, Style::Dim, &hooks, 2);
        }
    }
    footer(overview, screen);
}

/// Writes only the problems that belong to no single job.
pub fn problems(overview: &Overview, screen: &mut Screen) {
    for problem in &overview.problems {
        trouble(screen, 0, Style::Red, problem);
        screen.blank();
    }
}

/// Repeats what needs the user at the end of a long summary, since the top scrolls away.
fn reminder(overview: &Overview, screen: &mut Screen) {
    let problems = overview.problems.iter().map(|problem| problem.subject.as_str());
    let jobs = overview.section(Section::NeedsYou).into_iter().map(|entry| entry.name.as_str());
    let all: Vec<_> = problems.chain(jobs).collect();
    if !all.is_empty() && screen.height() > SMALL_SCREEN {
        let text = format!("{} (above): {}", need_you(all.len()), all.join(", "));
        screen.paragraph(0, Style::Yellow, &text, 2);
    }
}

fn headline(overview: &Overview, screen: &mut Screen) {
    let urgent = overview.size(Section::NeedsYou);
    let style = if urgent == 0 { Style::Green } else { Style::Yellow };
    let first = need_you(urgent);
    let (running, waiting) = (overview.at_work().join(" · "), overview.size(Section::Waiting));
    let landed = overview.landed();
    let since = clock(overview.since, overview.now);
    let rest = format!("{running} · {waiting} waiting · {landed} landed since {since}");
    let spans = [style.on(&first), Style::Plain.on(" · "), Style::Plain.on(&rest)];
    if spans.iter().map(Span::width).sum::<usize>() <= screen.columns {
        screen.line(0, spans);
    } else {
        screen.paragraph(0, style, &first, 1);
        screen.paragraph(0, Style::Plain, &rest, 3);
    }
}

/// Pending jobs that wait for the same reason share one item.
fn alike(entries: Vec<&JobRow>) -> Vec<Vec<&JobRow>> {
    let mut groups: Vec<Vec<&JobRow>> = Vec::new();
    let mut places = HashMap::new();
    for entry in entries {
        let place = match entry.job.status {
            Status::Pending => *places.entry(&entry.why).or_insert(groups.len()),
            _ => groups.len(),
        };
        match groups.get_mut(place) {
            Some(group) => group.push(entry),
            None => groups.push(vec![entry]),
        }
    }
    groups
}

/// The column widths for each job's first line. On a narrow screen, titles shrink first.
struct Columns {
    name: usize,
    title: usize,
}

impl Columns {
    fn fitting(overview: &Overview, screen: usize) -> Columns {
        let widest =
            |width: &dyn Fn(&JobRow) -> usize| overview.jobs.iter().map(width).max().unwrap_or(0);
        let name = widest(&|entry| Style::Plain.on(&entry.name).width()).min(screen * 2 / 5);
        let standing = widest(&|entry| standing(entry, overview).iter().map(Span::width).sum());
        let title = widest(&|entry| Style::Plain.within(entry.job.title(), 60).width());
        let room = screen.saturating_sub(2 + name + 2 + 2 + standing);
        Columns { name, title: if room >= title.min(20) { title.min(room) } else { 0 } }
    }
}

fn standing(entry: &JobRow, overview: &Overview) -> [Span; 2] {
    let (state, style) = entry.state();
    let figures =
        entry.figures(overview.now).iter().map(|figure| format!(" · {figure}")).collect::<String>();
    [style.on(&state), Style::Dim.on(&figures)]
}

fn first_line(screen: &mut Screen, overview: &Overview, columns: &Columns, entry: &JobRow) {
    let name = Style::Bold.within(&entry.name, screen.columns - 2);
    let lead = columns.name + 2 + if columns.title > 0 { columns.title + 2 } else { 0 };
    let mut spans = vec![name.clone().padded(columns.name.max(name.width()) + 2)];
    let room = lead.saturating_sub(spans[0].width());
    let title = if room > 8 { entry.job.title() } else { "" };
    spans.push(Style::Plain.within(title, room.saturating_sub(2)).padded(room));
    let [state, figures] = standing(entry, overview);
    let used = 2 + spans.iter().map(Span::width).sum::<usize>() + state.width();
    if used + figures.width() <= screen.columns {
        screen.line(2, spans.into_iter().chain([state, figures]));
    } else {
        screen.line(2, [name]);
        let (state, style) = entry.state();
        let parts = [vec![state], entry.figures(overview.now)].concat();
        screen.paragraph(4, style, &parts.join(" · "), 2);
    }
}

fn item(screen: &mut Screen, overview: &Overview, columns: &Columns, group: &[&JobRow]) {
    let Some(first) = group.first() else { return };
    let (named, rest) = group.split_at(group.len().min(MAX_ALIKE));
    named.iter().for_each(|entry| first_line(screen, overview, columns, entry));
    more(screen, rest.len());
    let is_titled = columns.title > 0 || group.len() > 1 || first.section != Section::NeedsYou;
    if let Some(title) = first.distinct_title().filter(|_| !is_titled) {
        screen.paragraph(4, Style::Plain, title, 1);
    }
    let (most_lines, most_commands) = match first.section {
        // The reason may list steps to take before a repair, so don't truncate it.
        Section::NeedsYou if first.job.status == Status::Pending => (20, 2),
        Section::NeedsYou if first.job.reason == Some(Reason::Question) => (40, 2),
        Section::NeedsYou if first.job.is_gone() => (3, 3),
        Section::NeedsYou => (3, 2),
        Section::Waiting => (2, 1),
        Section::Landed if first.job.findings.is_some() => (1, 1),
        Section::Running | Section::Landed | Section::Dropped => (1, 0),
    };
    if let Some(why) = &first.why {
        screen.paragraph(4, Style::Plain, why, most_lines);
    }
    // A link is never wrapped, so that it can be opened.
    for link in named.iter().filter_map(|entry| entry.job.link()) {
        screen.line(4, [Style::Cyan.on(link)]);
    }
    if let Some(blocking) = first.blocking() {
        screen.paragraph(4, Style::Plain, &blocking, 10);
    }
    for note in first.job.notes.iter().filter(|_| first.shows_notes()) {
        screen.paragraph(4, Style::Yellow, &format!("note: {note}"), 20);
    }
    for caution in named.iter().flat_map(|entry| super::phrases::cautions(&entry.job)) {
        screen.paragraph(4, Style::Yellow, &caution, 4);
    }
    if has_work(&first.job) {
        evidence(screen, first);
    }
    let has_landed = first.job.status == Status::Completed;
    if let Some(summary) = first.job.summary.as_ref().filter(|_| has_landed) {
        summary_parts(summary).for_each(|part| screen.paragraph(4, Style::Dim, part, 2));
    }
    let commands = named.iter().flat_map(|entry| entry.commands.iter().take(most_commands));
    screen.commands(4, commands.unique_by(|remedy| (&remedy.command, remedy.does)));
}

/// Writes each check that did not pass, the reviewer's answer, and then one line for those that
/// passed.
fn evidence(screen: &mut Screen, entry: &JobRow) {
    let all = checks::in_order(&entry.job);
    let has_passed = |evidence: &&Evidence| evidence.result == CheckResult::Passed;
    let is_clean = all.iter().all(has_passed);
    let job = &entry.job;
    let why = entry.why.as_deref().unwrap_or_default();
    for evidence in &all {
        // The job's first line says how its gate went, and whether landed work is tested.
        let is_untested = job.tested == Some(Tested::No) && job.reason == Some(Reason::Landed);
        let is_told = evidence.check == Check::Gate
            || evidence.check == Check::Tested && is_untested
            || !evidence.detail.is_empty() && why.contains(&evidence.detail);
        if checks::is_settled(job, evidence) {
            screen.paragraph(4, Style::Dim, &checks::finding(job, evidence), 2);
        } else if !has_passed(evidence) && !is_told {
            screen.paragraph(4, Style::Yellow, &checks::finding(job, evidence), 2);
        } else if has_passed(evidence) && evidence.check == Check::Review && !is_clean {
            screen.paragraph(4, Style::Plain, &checks::finding(job, evidence), 2);
        }
    }
    let criteria = review::criteria(&entry.job).iter();
    for unmet in criteria.filter(|it| it.result == CriterionResult::Unmet).take(MAX_UNMET) {
        screen.paragraph(4, Style::Yellow, &format!("criterion {}", review::line(unmet)), 2);
    }
    if let Some(tally) = review::tally(&entry.job) {
        screen.paragraph(4, Style::Dim, &format!("criteria: {tally}"), 1);
    }
    let passed = all.into_iter().filter(has_passed).map(|it| checks::name(it.check)).join(", ");
    if !passed.is_empty() {
        screen.paragraph(4, Style::Dim, &format!("passed: {passed}"), 1);
    }
}

fn more(screen: &mut Screen, count: usize) {
    if count > 0 {
        screen.line(2, [Style::Dim.on(&format!("and {count} more"))]);
    }
}

fn trouble(screen: &mut Screen, indent: usize, style: Style, trouble: &Trouble) {
    screen.paragraph(indent, style, &trouble.subject, 3);
    screen.paragraph(indent + 2, Style::Plain, &trouble.detail, 20);
    screen.commands(indent + 2, &trouble.commands);
}

fn footer(overview: &Overview, screen: &mut Screen) {
    screen.blank();
    let usage = Some(overview.usage_lines().join("; ")).filter(|line| !line.is_empty());
    for (label, line) in [("Used", usage), ("Cost", overview.spending())] {
        if let Some(line) = line {
            screen.paragraph(0, Style::Plain, &format!("{label}: {line}"), 4);
        }
    }
    let installs = overview.installs();
    if !installs.is_empty() {
        screen.blank();
        screen.paragraph(0, Style::Yellow, "Your checkout needs:", 1);
        screen.commands(2, installs);
    }
    for warning in &overview.warnings {
        screen.blank();
        trouble(screen, 0, Style::Yellow, warning);
    }
    screen.blank();
    reminder(overview, screen);
    let next = if overview.jobs.is_empty() {
        "Queue a job with: sm add TITLE. All the commands: sm help"
    } else {
        "More on a job: sm show JOB, sm diff JOB or sm log JOB. One by one: sm review"
    };
    screen.paragraph(0, Style::Dim, next, 3);
}
