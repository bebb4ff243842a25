//! The figures on a terminal.

use itertools::Itertools;

use super::tally::{Share, Tally};
use super::{Advice, Stats};
use crate::job::word;
use crate::report::phrases::{count, dollars, seconds};
use crate::report::terminal::{Screen, Style};

pub(super) const HEADINGS: [&str; 7] =
    ["jobs", "landed", "1st try", "reverted", "person", "cost", "per kept"];
/// The least room that a name gets beside its figures. A longer name that doesn't fit gets a line.
const NARROWEST_NAME: usize = 12;
const LONGEST_BAR: usize = 30;

/// The group's figures, in the order of [`HEADINGS`].
pub(super) fn cells(tally: &Tally) -> Vec<String> {
    let more = if tally.unpriced_launches > 0 { "+" } else { "" };
    let money = |usd: Option<f64>, or: &str| usd.map_or(or.into(), |usd| dollars(usd) + more);
    let cost = money(tally.cost_usd, if more.is_empty() { "-" } else { "?" });
    let each = money(tally.cost_per_kept(), if tally.kept > 0 { &cost } else { "-" });
    let counts = [tally.jobs, tally.landed, tally.first_try, tally.reverted, tally.needed_person];
    counts.iter().map(usize::to_string).chain([cost, each]).collect()
}

pub(super) fn headline(total: &Tally) -> String {
    let kept = format!("{} landed and stayed", total.kept);
    let cost = total.cost_usd.map(|usd| format!("{} at API prices", dollars(usd)));
    [count(total.jobs, "job"), kept].into_iter().chain(cost).join(" · ")
}

/// What the table's less obvious parts mean.
pub(super) fn legend(total: &Tally) -> String {
    let unknown = match total.unpriced_launches {
        0 => String::new(),
        1 => " The cost of 1 launch is not known (? or +).".into(),
        many => format!(" The cost of {many} launches is not known (? or +)."),
    };
    format!(
        "Person: the jobs that needed one. Per kept: the cost of each job that landed and stayed.{unknown}"
    )
}

pub(super) const NO_ADVICE: &str = "Nothing stands out from chance.";

pub fn write(stats: &Stats, advice: &[Advice], screen: &mut Screen) {
    if stats.groups.is_empty() {
        return screen.paragraph(
            0,
            Style::Plain,
            "No job has run, so it can't tell anything yet.",
            2,
        );
    }
    screen.paragraph(0, Style::Bold, &headline(&stats.total), 2);
    screen.blank();
    table(stats, screen);
    screen.paragraph(0, Style::Dim, &legend(&stats.total), usize::MAX);
    breakdown("WHERE THE MONEY WENT", &stats.total.money.shares(), dollars, screen);
    breakdown("WHERE THE TIME WENT", &stats.total.seconds.shares(), seconds, screen);
    screen.blank();
    write_advice(advice, screen);
}

fn table(stats: &Stats, screen: &mut Screen) {
    let heading = word(&stats.by).to_uppercase();
    let mut rows = vec![(Style::Bold, &*heading, HEADINGS.map(str::to_uppercase).to_vec())];
    let groups = stats.groups();
    rows.extend(groups.iter().map(|(name, tally)| (Style::Plain, stats.label(name), cells(tally))));
    rows.extend((groups.len() > 1).then(|| (Style::Bold, "all", cells(&stats.total))));
    let widest = |column: usize| rows.iter().map(|row| row.2[column].len() + 2).max().unwrap_or(0);
    let widths = Vec::from_iter((0..HEADINGS.len()).map(widest));
    let room = screen.columns.saturating_sub(widths.iter().sum()).max(NARROWEST_NAME);
    let names = rows.iter().map(|(style, name, _)| style.on(name).width());
    let name_width = names.filter(|width| *width <= room).max().unwrap_or(0);
    for (style, mut name, cells) in rows {
        if style.on(name).width() > name_width {
            screen.line(0, [style.on(std::mem::take(&mut name))]);
        }
        let figures =
            cells.iter().zip(&widths).map(|(cell, width)| format!("{cell:>width$}")).join("");
        screen.line(0, [style.on(name).padded(name_width), style.on(&figures)]);
    }
}

fn breakdown(heading: &str, shares: &[Share], amount: fn(f64) -> String, screen: &mut Screen) {
    let Some(label_width) = shares.iter().map(|it| Style::Plain.on(&it.label).width()).max() else {
        return;
    };
    screen.blank();
    screen.line(0, [Style::Bold.on(heading)]);
    let all: f64 = shares.iter().map(|share| share.amount).sum();
    for share in shares {
        let part = share.amount / all;
        let figures = format!("{:>11}{:>5.0}%", amount(share.amount), part * 100.0);
        let room = screen.columns.saturating_sub(label_width + figures.len() + 4).min(LONGEST_BAR);
        let bar = format!("  {}", "█".repeat((part * room as f64).round() as usize));
        let label = Style::Plain.on(&share.label).padded(label_width);
        screen.line(2, [label, Style::Plain.on(&figures), Style::Blue.on(bar.trim_end())]);
    }
}

pub fn write_advice(advice: &[Advice], screen: &mut Screen) {
    screen.line(0, [Style::Bold.on("ADVICE")]);
    if advice.is_empty() {
        screen.paragraph(2, Style::Plain, NO_ADVICE, usize::MAX);
    }
    for (number, Advice { subject, evidence, config, .. }) in advice.iter().enumerate() {
        (number > 0).then(|| screen.blank());
        screen.paragraph(
            2,
            if config.is_empty() { Style::Plain } else { Style::Yellow },
            subject,
            usize::MAX,
        );
        screen.paragraph(4, Style::Plain, evidence, usize::MAX);
        screen.verbatim(6, Style::Cyan, config);
    }
}
