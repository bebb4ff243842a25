//! The overview as one HTML page. It has no script and loads nothing, and its policy forbids both.

mod common;
mod diffs;
mod graph;
mod timeline;

use anyhow::Result;

use super::checks;
use super::entry::{Entry, Section};
use super::overview::Overview;
use super::phrases::{self, clock, dollars};
use super::terminal::Ink;
use super::trouble::Trouble;
use crate::job::Evidence;
use crate::policy::advice::remedy::Remedy;
use crate::store::Store;
use crate::util::mask;
use crate::util::text::html;
use common::{MOST, colour_of, each, left_out};
use diffs::Diffs;

pub fn write(store: &Store, overview: &Overview) -> Result<String> {
    let headline = match overview.size(Section::NeedsYou) {
        0 => "Nothing needs you".to_owned(),
        1 => "1 thing needs you".to_owned(),
        many => format!("{many} things need you"),
    };
    let mut diffs = Diffs::new();
    let mut list = |section: Section| part(section.heading(), jobs(overview, section, &mut diffs));
    let body = [
        header(&headline, overview),
        each(&overview.warnings, |warning| trouble(warning, "yellow")),
        list(Section::NeedsYou),
        part("Timeline", timeline::write(store, overview)?),
        list(Section::Running),
        list(Section::Waiting),
        list(Section::Landed),
        list(Section::Dropped),
        part("Dependencies", graph::write(store, overview)?),
        part("Costs", costs(overview)),
    ];
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{headline} · sm-status</title>
<style>
{}</style>
<main>
{}</main>
</html>
"#,
        include_str!("page/style.css"),
        body.concat()
    ))
}

/// A headed part of the page, or nothing if it would be empty.
fn part(heading: &str, content: String) -> String {
    if content.is_empty() {
        return content;
    }
    format!("<section id=\"{}\">\n<h2>{heading}</h2>\n{content}</section>\n", anchor(heading))
}

fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-")
}

fn colour(ink: Ink) -> &'static str {
    match ink {
        Ink::Red => "red",
        Ink::Yellow => "yellow",
        Ink::Green => "green",
        Ink::Blue | Ink::Cyan => "blue",
        Ink::Plain | Ink::Bold | Ink::Dim => "grey",
    }
}

fn header(headline: &str, overview: &Overview) -> String {
    let link = |section: Section| {
        let heading = section.heading();
        let size =
            if section == Section::Landed { overview.landed() } else { overview.size(section) };
        format!("<a href=\"#{}\"><b>{size}</b> {}</a>", anchor(heading), heading.to_lowercase())
    };
    let counts = each([Section::Running, Section::Waiting, Section::Landed], link);
    let charts = each(["Timeline", "Dependencies", "Costs"], |heading| {
        format!("<a href=\"#{}\">{}</a>", anchor(heading), anchor(heading))
    });
    let now = overview.now.local().strftime("%a %-d %b %Y, %H:%M %Z").to_string();
    let since = clock(overview.since, overview.now);
    format!(
        "<h1>{headline}</h1>\n<nav>{counts}{charts}</nav>\n\
         <p class=\"note\">As of {}. Finished jobs since {since}.</p>\n",
        html(&now)
    )
}

fn jobs(overview: &Overview, section: Section, diffs: &mut Diffs) -> String {
    let problems = overview.problems.iter().filter(|_| section == Section::NeedsYou);
    let entries = overview.section(section);
    each(problems, |problem| trouble(problem, "red"))
        + &each(entries.iter().take(MOST), |entry| card(entry, overview, diffs))
        + &left_out(entries.len())
}

fn card(entry: &Entry, overview: &Overview, diffs: &mut Diffs) -> String {
    let (state, ink) = entry.state();
    let figures = entry.blocking().into_iter().chain(entry.figures(overview.now));
    let figures = figures.collect::<Vec<_>>().join(" · ");
    let summary = entry.job.summary.as_ref().filter(|_| entry.section != Section::Running);
    let most_commands = match entry.section {
        Section::NeedsYou => usize::MAX,
        Section::Waiting => 1,
        Section::Running | Section::Landed | Section::Dropped => 0,
    };
    format!(
        "<article class=\"{}\"><div><h3><span class=\"state\">{}</span> {} <code>{}</code></h3>\
         {}{}{}{}{}{}</div>{}{}</article>\n",
        colour(ink),
        html(&state),
        html(entry.job.title()),
        html(&entry.name),
        paragraph("why", entry.why.as_ref()),
        each(entry.job.notes.iter().filter(|_| entry.shows_notes()), |note| paragraph(
            "why",
            Some(&format!("note: {note}"))
        )),
        each(phrases::cautions(&entry.job), |caution| format!(
            "<p class=\"why\">{}</p>",
            html(&caution)
        )),
        each(checks::in_order(&entry.job), check),
        paragraph("said", summary),
        paragraph("note", Some(&figures).filter(|figures| !figures.is_empty())),
        commands(entry.commands.iter().take(most_commands).chain(&entry.installs)),
        diffs.write(entry),
    )
}

fn paragraph(class: &str, text: Option<&String>) -> String {
    each(text, |text| format!("<p class=\"{class}\">{}</p>", html(&mask::secrets(text))))
}

fn check(evidence: &Evidence) -> String {
    format!(
        "<p class=\"check {}\"><b>{}</b> {}</p>",
        colour(checks::ink(evidence.result)),
        checks::name(evidence.check),
        html(&checks::finding(evidence))
    )
}

fn trouble(trouble: &Trouble, colour: &str) -> String {
    format!(
        "<article class=\"{colour}\"><div><h3>{}</h3><p class=\"why\">{}</p></div>{}</article>\n",
        html(&trouble.subject),
        html(&trouble.detail),
        commands(&trouble.commands)
    )
}

fn commands<'a>(remedies: impl IntoIterator<Item = &'a Remedy>) -> String {
    let items = each(remedies, |remedy| {
        format!("<li><kbd>{}</kbd> <span>{}</span></li>", html(&remedy.command), html(remedy.does))
    });
    if items.is_empty() { items } else { format!("<ul>{items}</ul>") }
}

fn costs(overview: &Overview) -> String {
    let costed = overview.jobs.iter().filter_map(|entry| Some((entry, entry.job.cost_usd?)));
    let mut costed: Vec<_> = costed.filter(|(_, cost)| *cost > 0.0).collect();
    costed.sort_by(|a, b| b.1.total_cmp(&a.1));
    let most = costed.first().map_or(1.0, |(_, cost)| *cost);
    let bars = each(costed.iter().take(MOST), |(entry, cost)| {
        let width = cost / most * 90.0;
        format!(
            "<div class=\"row\"><code>{}</code><div class=\"bar\"><i class=\"{}\" \
             style=\"width:{width:.2}%\"></i>{}</div></div>\n",
            html(&entry.name),
            colour_of(entry.job.status),
            html(&dollars(*cost))
        )
    });
    let spending = overview.spending().unwrap_or_else(|| "No agent reported a cost.".into());
    let used = overview.usage_lines().into_iter().map(|line| format!("Used: {line}"));
    let lines =
        each([spending].into_iter().chain(used), |line| format!("<p>{}</p>\n", html(&line)));
    format!("<div class=\"chart\">\n{lines}{bars}{}</div>\n", left_out(costed.len()))
}
