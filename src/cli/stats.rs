//! `sm-stats`

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::Result;
use jiff::civil::Date;
use rustix::fs::{FileType, fstat};

use super::shared::Tool;
use crate::config::Config;
use crate::queue::filter::Filter;
use crate::report::terminal::Screen;
use crate::stats::{By, Row, Stats, page, source, text};
use crate::store::Store;
use crate::util::error::{misuse, say};
use crate::util::stream;
use crate::util::time::{Time, parse_duration, zone};

/// See what each model is worth, and where the money and the time went
///
/// Reads job rows on stdin or, if there are none, the queue and its history. It prints a table and
/// advice on a terminal, and one JSON row for each group into a pipe. Each launch counts once, in the
/// group of the model that ran it. What came of a job counts for its last author. It changes nothing.
#[derive(clap::Parser)]
#[command(group = clap::ArgGroup::new("format"))]
pub struct Args {
    /// Read only stdin, even if it is empty
    #[arg(value_name = "-", value_parser = ["-"], hide_possible_values = true)]
    stdin: Option<String>,
    /// What to group by
    #[arg(long, value_enum, default_value = "model")]
    by: By,
    /// Only the jobs that ended in this span, such as 7d, or since this date, and those that go on
    #[arg(long, value_name = "WHEN", value_parser = parse_since)]
    since: Option<Since>,
    #[command(flatten)]
    filter: Filter,
    /// Print only the advice
    #[arg(long, conflicts_with = "html")]
    advice: bool,
    /// Print JSON rows, even on a terminal
    #[arg(long, group = "format")]
    json: bool,
    /// Print the table, even into a pipe
    #[arg(long, group = "format")]
    text: bool,
    /// Print one offline page of charts
    #[arg(long, group = "format")]
    html: bool,
    /// Judge ages as of this time
    #[arg(long, value_name = "TIME")]
    now: Option<Time>,
}

#[derive(Clone, Copy)]
enum Since {
    Last(Duration),
    From(Time),
}

fn parse_since(text: &str) -> Result<Since, String> {
    let day = || Date::strptime("%F", text).ok()?.to_zoned_datetime(zone()).ok();
    let from = text.parse().ok().or_else(|| day().map(|day| Time(day.timestamp())));
    let since = from.map(Since::From).or_else(|| parse_duration(text).ok().map(Since::Last));
    since.ok_or_else(|| "expected a span such as 12h or 7d, or a date such as 2026-01-31".into())
}

impl Tool for Args {
    const NAME: &str = "sm-stats";
    const STARTS_KEEPERS: bool = false;
    const EXAMPLES: &str = "\
# Which model earned its money this week?
sm-stats --since 7d --text
# What each day cost
sm-stats --by day | jq -c '{day, landed, costUsd}'
# The figures of chosen jobs
sm-queue history | jq -c 'select(.verified)' | sm-stats --by agent -
# The same as charts
sm-stats --html > stats.html";
    const EXIT_CODES: [&str; 3] = [
        "Shown",
        "A row, the store or the config can't be read; the other rows were still counted",
        "Bad usage, or input that isn't JSON",
    ];

    fn run(self) -> Result<()> {
        let is_for_person = io::stdout().is_terminal();
        if self.html && is_for_person {
            return Err(misuse("--html prints a page", "try `sm-stats --html > stats.html`"));
        }
        let stats = self.gather()?;
        let is_text = self.text || (is_for_person && !self.json);
        if !is_text && !self.html && !self.advice {
            return stream::print_all(stats.rows());
        }
        let advice = stats.advice(&Config::load()?);
        let mut screen = Screen::for_stdout();
        match (is_text, self.advice) {
            (true, true) => text::write_advice(&advice, &mut screen),
            (true, false) => text::write(&stats, &advice, &mut screen),
            (false, true) => return stream::print_all(&advice),
            (false, false) => return stream::print_text(page::write(&stats, &advice)),
        }
        stream::print_text(screen.take())
    }
}

impl Args {
    fn gather(&self) -> Result<Stats> {
        let (store, now) = (Store::open()?, self.now.unwrap_or_else(Time::now));
        let since = self.since.map(|since| match since {
            Since::Last(span) => now.minus(span),
            Since::From(time) => time,
        });
        let is_wanted = self.filter.test_project_and_tag(&store)?;
        let mut stats = Stats::new(self.by, now);
        let visit = &mut |row: Row| {
            if row.last_active(now) >= since && is_wanted(row.project(), row.tag.as_deref()) {
                stats.add(&row.tidied());
            }
        };
        // A terminal and /dev/null are devices.
        let kind = fstat(io::stdin().as_fd()).map(|it| FileType::from_raw_mode(it.st_mode));
        if self.stdin.is_some() || kind.is_ok_and(|kind| kind != FileType::CharacterDevice) {
            if source::from_stream(io::stdin().lock(), visit)? || self.stdin.is_some() {
                return Ok(stats);
            }
            // Cron and ssh give a command an empty pipe.
            say("stdin has no rows, so these figures are of the queue and its history");
        }
        for project in self.filter.projects(&store)? {
            source::from_project(&project, visit)?;
        }
        Ok(stats)
    }
}
