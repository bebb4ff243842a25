//! The overview as one HTML page. The page has no script and loads nothing, and its content security
//! policy forbids both.

mod diff;
mod graph;
mod syntax;
mod timeline;

use anyhow::Result;
use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use strum::IntoEnumIterator;

use self::diff::Diffs;
use super::entry::{JobRow, Section};
use super::overview::Overview;
use super::phrases::{self, clock, count, dollars};
use super::terminal::Style;
use super::trouble::Trouble;
use super::{checks, review};
use crate::job::Status;
use crate::policy::advice::remedy::Remedy;
use crate::store::Store;
use crate::util::mask;
use crate::util::text::printable;
use crate::util::time::Time;

/// The most jobs that any one part of the page shows.
const MAX_JOBS: usize = 200;

pub fn write(store: &Store, overview: &Overview) -> Result<String> {
    let headline = match overview.size(Section::NeedsYou) {
        0 => "Nothing needs you".to_owned(),
        1 => "1 thing needs you".to_owned(),
        many => format!("{many} things need you"),
    };
    let mut diffs = Diffs::default();
    let mut list =
        |section: Section| part(&section.to_string(), jobs(overview, section, &mut diffs));
    let content = html! {
        (header(&headline, overview))
        @for section in Section::iter() { (list(section)) }
        (part("Warnings", html! { @for it in &overview.warnings { (trouble(it, "yellow")) } }))
        (part("Timeline", timeline::write(store, overview)?))
        (part("Dependencies", graph::write(store, overview)?))
        (part("Costs", costs(overview)))
    };
    Ok(document(&format!("{headline} · sm"), content))
}

/// A whole page, with our style.
pub fn document(title: &str, content: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta http-equiv="Content-Security-Policy"
                content="default-src 'none'; style-src 'unsafe-inline'";
            title { (title) }
            style { (PreEscaped(include_str!("page/style.css"))) }
            main { (content) }
        }
        "\n"
    };
    // Control characters and bidirectional overrides are not markup, so maud leaves them in.
    printable(&page.into_string()).into_owned()
}

/// The sentence that dates a page.
pub fn as_of(now: Time) -> String {
    format!("As of {}.", now.local().strftime("%a %-d %b %Y, %H:%M %Z"))
}

/// A chart's key: each class, and what it means.
pub fn key(keys: &[(&str, &str)]) -> Markup {
    html! {
        @if !keys.is_empty() {
            p.key { @for (class, meaning) in keys { span { i class=(class) {} (meaning) } } }
        }
    }
}

/// A section with a heading, or nothing if it has no content.
pub fn part(heading: &str, content: Markup) -> Markup {
    html! {
        @if !content.0.is_empty() {
            section id=(anchor(heading)) { h2 { (heading) } "\n" (content) }
        }
    }
}

fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-")
}

fn colour(style: Style) -> &'static str {
    match style {
        Style::Red => "red",
        Style::Yellow => "yellow",
        Style::Green => "green",
        Style::Blue | Style::Cyan => "blue",
        Style::Plain | Style::Bold | Style::Dim => "grey",
    }
}

fn colour_of(status: Status) -> &'static str {
    colour(Style::of_status(status))
}

/// Says how many of `total` jobs are over [`MAX_JOBS`].
fn left_out(total: usize) -> Markup {
    html! { @if total > MAX_JOBS { p.note { "and " (total - MAX_JOBS) " more" } } }
}

fn header(headline: &str, overview: &Overview) -> Markup {
    let running = overview.at_work().into_iter().map(|words| ("running", words));
    let warnings = overview.warnings.len();
    let counts = running.chain([
        ("waiting", format!("{} waiting", overview.size(Section::Waiting))),
        ("landed", format!("{} landed", overview.landed())),
    ]);
    let counts = counts.chain((warnings > 0).then(|| ("warnings", count(warnings, "warning"))));
    html! {
        h1 { (headline) }
        nav {
            @for (name, words) in counts { a href={ "#" (name) } { b { (words) } } }
            @for name in ["Timeline", "Dependencies", "Costs"].map(anchor) {
                a href={ "#" (name) } { (name) }
            }
        }
        p.note { (as_of(overview.now)) " Finished jobs since " (clock(overview.since, overview.now)) "." }
    }
}

fn jobs(overview: &Overview, section: Section, diffs: &mut Diffs) -> Markup {
    let entries = overview.section(section);
    html! {
        @if section == Section::NeedsYou {
            @for problem in &overview.problems { (trouble(problem, "red")) }
        }
        @for entry in entries.iter().take(MAX_JOBS) { (card(entry, overview, diffs)) }
        (left_out(entries.len()))
    }
}

fn is_web(link: &str) -> bool {
    link.starts_with("https://") || link.starts_with("http://")
}

fn card(entry: &JobRow, overview: &Overview, diffs: &mut Diffs) -> Markup {
    let job = &entry.job;
    let (state, style) = entry.state();
    let figures = entry.blocking().into_iter().chain(entry.figures(overview.now)).join(" · ");
    let summary = job.summary.as_ref().filter(|_| entry.section != Section::Running);
    let max_commands = match entry.section {
        Section::NeedsYou => usize::MAX,
        Section::Waiting => 1,
        Section::Running | Section::Landed | Section::Dropped => 0,
    };
    html! {
        article class=(colour(style)) {
            div {
                h3 { span.state { (state) } " " (job.title()) " " code { (entry.name) } }
                @if let Some(why) = &entry.why { p.why { (mask::secrets(why)) } }
                @if let Some(link) = job.link() {
                    p { a href=[is_web(link).then_some(link)] rel="noreferrer" { (link) } }
                }
                @for note in job.notes.iter().filter(|_| entry.shows_notes()) {
                    p.why { "note: " (mask::secrets(note)) }
                }
                @for caution in phrases::cautions(job) { p.why { (caution) } }
                @if let Some(hooks) = phrases::skipped_hooks([job]) { p { (hooks) } }
                @for evidence in checks::in_order(job) {
                    p class={ "check " (colour(checks::style(job, evidence))) } {
                        b { (checks::name(evidence.check)) } " " (checks::finding(job, evidence))
                    }
                }
                @for criterion in review::criteria(job) {
                    p class={ "check " (colour(review::style(criterion.result))) } {
                        b { "criterion " (review::label(criterion)) } " " (review::finding(criterion))
                    }
                }
                @if let Some(summary) = summary { p.said { (mask::secrets(summary)) } }
                @if !figures.is_empty() { p.note { (mask::secrets(&figures)) } }
            }
            (commands(entry.commands.iter().take(max_commands).chain(&entry.installs)))
            (diffs.write(entry))
        }
        "\n"
    }
}

fn trouble(trouble: &Trouble, colour: &str) -> Markup {
    html! {
        article class=(colour) {
            div { h3 { (trouble.subject) } p.why { (trouble.detail) } }
            (commands(&trouble.commands))
        }
        "\n"
    }
}

fn commands<'a>(remedies: impl IntoIterator<Item = &'a Remedy>) -> Markup {
    let remedies = Vec::from_iter(remedies);
    html! {
        @if !remedies.is_empty() {
            ul { @for it in remedies { li { kbd { (it.command) } " " span { (it.does) } } } }
        }
    }
}

fn costs(overview: &Overview) -> Markup {
    let costed = overview.jobs.iter().filter_map(|entry| Some((entry, entry.job.cost_usd?)));
    let mut costed: Vec<_> = costed.filter(|(_, cost)| *cost > 0.0).collect();
    costed.sort_by(|a, b| b.1.total_cmp(&a.1));
    let highest = costed.first().map_or(1.0, |(_, cost)| *cost);
    html! {
        div.chart {
            p { (overview.spending().unwrap_or_else(|| "No agent reported a cost.".into())) }
            @for line in overview.usage_lines() { p { "Used: " (line) } }
            @for (entry, cost) in costed.iter().take(MAX_JOBS) {
                @let style = format!("width:{:.2}%", cost / highest * 90.0);
                div.row {
                    code { (entry.name) }
                    div.bar { i class=(colour_of(entry.job.status)) style=(style) {} (dollars(*cost)) }
                }
            }
            (left_out(costed.len()))
        }
    }
}
