//! `sm-run`

use std::process::ExitCode;

use anyhow::Result;

use super::shared::Tool;
use crate::exec::child::is_called;
use crate::job::Row;
use crate::queue::names;
use crate::run;
use crate::store::Store;
use crate::util::error::or_report;
use crate::util::stream;

/// Start each job on stdin under a supervisor of its own
///
/// Reads job rows, and prints the rows of those that it started. A supervisor is a detached process
/// that prepares a worktree, runs the agent, rebases, gates and lands the work, and then runs sm-tick.
///
/// A row only names a job: its status, holds, slots and dependencies are checked again in the store,
/// and one that may not start now is passed over. A row from sm-reap gets a new supervisor, which
/// carries on from where the last one stopped.
#[derive(clap::Parser)]
pub struct Args {
    /// Stay until these runs have ended, and print the rows as they then stand
    #[arg(long)]
    wait: bool,
}

impl Tool for Args {
    const NAME: &str = "sm-run";
    const EXAMPLES: &str = "\
# Start whatever is ready and fits
sm-queue list | sm-pick | sm-memgate | sm-run
# Run only the jobs tagged docs, and wait for them
sm-queue list | jq -c 'select(.tag == \"docs\")' | sm-pick | sm-run --wait";

    fn other_role() -> Option<ExitCode> {
        is_called(run::NAME).then(run::main)
    }

    fn run(self) -> Result<()> {
        let rows = Row::read_stdin("sm-queue list | sm-pick | sm-memgate | sm-run")?;
        if rows.is_empty() {
            return Ok(());
        }
        let store = Store::open()?;
        let mut started = Vec::new();
        for job in rows.iter().map(|row| &row.job).filter(|job| job.hold.is_none()) {
            let is_takeover = job.extra.get("reap").is_some_and(|reap| !reap.is_null());
            let job = or_report(names::of_row(&store, job));
            started.extend(job.and_then(|job| run::start_or_report(&store, &job, is_takeover)));
        }
        if self.wait {
            for (job, supervisor) in &mut started {
                supervisor.wait()?;
                *job = store.job(&job.id())?.unwrap_or(job.clone());
            }
        }
        // Print last, so that a closed pipe leaves no job unstarted.
        stream::print_all(started.iter().map(|(job, _)| job))
    }
}
