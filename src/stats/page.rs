//! The figures as charts, on one page that has no script and loads nothing.

use maud::{Markup, html};

use super::tally::{Share, Tally};
use super::text::{HEADINGS, NO_ADVICE, cells, headline, legend};
use super::{Advice, By, Stats};
use crate::job::word;
use crate::report::page::{as_of, document, key, part};
use crate::report::phrases::{dollars, seconds};
use crate::util::mask;

/// The most groups that a page shows.
const MAX_GROUPS: usize = 200;

/// One bar of a chart: its name, its parts, and the words after it.
type Bar<'a> = (&'a str, Vec<Share>, String);

pub fn write(stats: &Stats, advice: &[Advice]) -> String {
    let all = stats.groups();
    let left_out = all.len().saturating_sub(MAX_GROUPS);
    let shown = if stats.by == By::Day { &all[left_out..] } else { &all[..all.len() - left_out] };
    let groups = Vec::from_iter(shown.iter().map(|(name, tally)| (stats.label(name), *tally)));
    let by = word(&stats.by);
    let each = |bar: fn(&Tally) -> (Vec<Share>, String), keys: &[(&str, &str)]| {
        let bars = groups.iter().map(|(name, tally)| (*name, bar(tally)));
        chart(bars.map(|(name, (parts, words))| (name, parts, words)).collect(), keys)
    };
    let result_keys = [
        ("green", "landed and stayed"),
        ("red", "reverted"),
        ("waiting", "not landed, or moved on"),
    ];
    let cost_keys = [
        ("agent", "authors"),
        ("review", "reviewers"),
        ("again", "sent back"),
        ("grey", "investigations"),
    ];
    let content = html! {
        h1 { (headline(&stats.total)) }
        p.note { (as_of(stats.now)) }
        (part("Advice", advice_cards(advice)))
        (part(&format!("The cost of each kept job, by {by}"), each(per_kept, &[])))
        (part(&format!("What came of the jobs, by {by}"), each(results, &result_keys)))
        (part(&format!("The cost, by {by}"), each(cost, &cost_keys)))
        (part("Where the money went", breakdown(&stats.total.money.shares(), dollars)))
        (part("Where the time went", breakdown(&stats.total.seconds.shares(), seconds)))
        (part("The figures", html! {
            div.chart {
                table {
                    tr { th { (by) } @for heading in HEADINGS { th { (heading) } } }
                    @for (name, tally) in groups.iter().chain([&("all", &stats.total)]) {
                        tr { td { code { (name) } } @for cell in cells(tally) { td { (cell) } } }
                    }
                }
                @if left_out > 0 { p.note { "and " (left_out) " more" } }
                p.note { (legend(&stats.total)) }
            }
        }))
    };
    document("What the jobs cost · sm-stats", content)
}

fn advice_cards(advice: &[Advice]) -> Markup {
    html! {
        @if advice.is_empty() { p { (NO_ADVICE) } }
        @for Advice { subject, evidence, config, .. } in advice {
            article class=(if config.is_empty() { "grey" } else { "yellow" }) {
                div { h3 { (subject) } p { (mask::secrets(evidence)) } }
                @if !config.is_empty() { pre { (mask::configured_values(config)) } }
            }
        }
    }
}

fn per_kept(tally: &Tally) -> (Vec<Share>, String) {
    let share = |amount| Share { label: "for each kept job".into(), class: "agent", amount };
    let words = match tally.cost_per_kept() {
        Some(_) => cells(tally).pop().unwrap_or_default(),
        None if tally.kept > 0 => "not known".into(),
        None => "none kept".into(),
    };
    (tally.cost_per_kept().map(share).into_iter().collect(), words)
}

fn results(tally: &Tally) -> (Vec<Share>, String) {
    let parts = [
        ("landed and stayed", "green", tally.kept),
        ("reverted", "red", tally.landed - tally.kept),
        ("not landed", "waiting", tally.jobs - tally.landed),
    ];
    let share = |(label, class, jobs): (&str, _, usize)| Share {
        label: label.into(),
        class,
        amount: jobs as f64,
    };
    (parts.map(share).into(), format!("{} of {} kept", tally.kept, tally.jobs))
}

fn cost(tally: &Tally) -> (Vec<Share>, String) {
    (tally.money.shares(), tally.cost_usd.map_or("not known".into(), dollars))
}

fn breakdown(shares: &[Share], amount: fn(f64) -> String) -> Markup {
    let all: f64 = shares.iter().map(|share| share.amount).sum();
    let words =
        |share: &Share| format!("{} · {:.0}%", amount(share.amount), share.amount / all * 100.0);
    chart(shares.iter().map(|it| (&*it.label, vec![it.clone()], words(it))).collect(), &[])
}

fn chart(bars: Vec<Bar>, keys: &[(&str, &str)]) -> Markup {
    let length = |(_, parts, _): &Bar| parts.iter().map(|part| part.amount).sum();
    let longest = bars.iter().map(length).fold(0.0, f64::max);
    html! {
        @if longest > 0.0 {
            div.chart.fitted {
                @for (name, parts, words) in &bars {
                    div.row {
                        code title=(name) { (name) }
                        div.bar {
                            @for part in parts.iter().filter(|part| part.amount > 0.0) {
                                @let style = format!("--share:{:.4}", part.amount / longest);
                                i class=(part.class) style=(style) title=(part.label) {}
                            }
                            span { (words) }
                        }
                    }
                }
                (key(keys))
            }
        }
    }
}
