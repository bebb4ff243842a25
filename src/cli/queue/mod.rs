//! `sm-queue`

mod look;
mod steer;
mod tasks;

use std::io::{self, IsTerminal};

use anyhow::Result;
use serde::Serialize;

use super::complete::{JobNames, job_names};
use super::shared::Tool;
use crate::queue::names::Names;
use crate::report::terminal::Screen;
use crate::util::stream;

/// Look at the queue, and steer its jobs
///
/// A job is named by its slug (07-add-csv), its bare name (add-csv) or its number (7); `-` reads job
/// rows from stdin. Each subcommand prints the rows that it found or changed, one a line. On a
/// terminal, those that change jobs say what became of each instead.
#[derive(clap::Parser)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

// Each of these sets `defer`, so that a run builds the arguments of only its own subcommand.
#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Look(look::Command),
    #[command(flatten)]
    Steer(steer::Command),
    #[command(flatten)]
    Tasks(tasks::Command),
}

// For a subcommand that also works with no JOB. A doc comment here would replace its help.
#[derive(clap::Args)]
#[command(mut_arg("jobs", |jobs| jobs.required(false)))]
pub struct OptionalNames {
    #[command(flatten)]
    names: Names,
}

impl Tool for Args {
    const NAME: &str = "sm-queue";
    const STARTS_KEEPERS: bool = false;
    const JOB_NAMES: Option<JobNames> = Some(job_names);
    const EXAMPLES: &str = "\
# What waits for a person
sm-queue list --status needs_review,failed
# Try every failed job again
sm-queue list --status failed | sm-queue reset -";

    const SYNONYMS: &[(&str, &str)] = &[
        ("retry", "reset"),
        ("rerun", "reset"),
        ("redo", "reset"),
        ("requeue", "reset"),
        ("restart", "reset"),
        ("reply", "answer"),
        ("approve", "accept"),
        ("merge", "accept"),
        ("undo", "revert"),
        ("stop", "cancel"),
        ("remove", "archive"),
        ("unpause", "resume"),
    ];

    fn run(self) -> Result<()> {
        match self.command {
            Command::Look(command) => command.run(),
            Command::Steer(command) => command.run(),
            Command::Tasks(command) => command.run(),
        }
    }
}

/// Prints JSON or, on a terminal, what `for_people` writes of each record.
fn print<T: Serialize>(records: &[T], for_people: fn(&T, &mut Screen)) -> Result<()> {
    if !io::stdout().is_terminal() {
        return stream::print_all(records);
    }
    let mut screen = Screen::for_stdout();
    records.iter().for_each(|record| for_people(record, &mut screen));
    stream::print_text(screen.take())
}
