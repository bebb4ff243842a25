//! `sm-reap`

use std::io::{Seek, Write};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::shared::Tool;
use crate::exec::child::scratch_file;
use crate::job::Row;
use crate::store::Store;
use crate::tick::reap::Reaper;
use crate::util::error::{or_report, set_failed};
use crate::util::paths::own_directory;
use crate::util::stream::{self, Record};
use crate::util::time::{Time, parse_duration};

/// Find the running jobs that have lost their supervisor
///
/// Reads job rows on stdin, and prints each running or investigating one that nothing supervises,
/// with `reap`: {action, reason, pid, outcome}. The action is `adopt` where the agent still lives,
/// and otherwise `finish`. Given such a row, sm-run starts a supervisor that carries on from where
/// the last one stopped. It changes nothing without --apply.
///
/// A row from another scheduler is printed only once its agent is surely dead. That is judged by its
/// `runtime.pid`, or else by looking for a process in its `worktree` or a claude that names its slug.
#[derive(clap::Parser)]
pub struct Args {
    /// Hand the rows to sm-run, and print what it prints
    #[arg(long)]
    apply: bool,
    /// How long after `startedAt` another scheduler's row may still lack a pid
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = parse_duration)]
    grace: Duration,
    /// The time to judge ages by, such as 2026-01-31T22:00:00Z
    #[arg(long, value_name = "TIME")]
    now: Option<Time>,
}

impl Tool for Args {
    const NAME: &str = "sm-reap";
    const STARTS_KEEPERS: bool = false;
    const EXAMPLES: &str = "\
# Which jobs have lost their supervisor
sm-queue list | sm-reap
# Give each a new one, as every tick does
sm-queue list | sm-reap --apply";

    fn run(self) -> Result<()> {
        let now = self.now.unwrap_or_else(Time::now);
        let reaper = Reaper { store: Store::open()?, grace: self.grace, now };
        let mut rows = read_rows()?;
        rows.retain_mut(|row| reaper.judge(&row.job).map(|reap| row.set("reap", &reap)).is_some());
        if self.apply && !rows.is_empty() { hand_over(&rows) } else { stream::print_all(rows) }
    }
}

/// Reads rows, tolerating an invalid `startedAt`, since the row can still be judged by its pid.
fn read_rows() -> Result<Vec<Row>> {
    let read = |mut record: Record| {
        let started = record.object.get_mut("startedAt");
        let odd = started.filter(|time| Time::deserialize(&**time).is_err()).map(Value::take);
        let mut row = or_report(Row::from_record(record))?;
        if let Some(odd) = odd {
            row.set("startedAt", &odd);
        }
        Some(row)
    };
    let records = stream::read_stdin("job rows", "sm-queue list | sm-reap")?;
    Ok(records.into_iter().filter_map(read).collect())
}

fn hand_over(rows: &[Row]) -> Result<()> {
    let mut input = scratch_file()?;
    input.write_all(&serde_json::to_vec(rows)?)?;
    input.rewind()?;
    let program = own_directory()?.join("sm-run");
    let status = Command::new(&program).stdin(input).status();
    if !status.with_context(|| format!("cannot run {}", program.display()))?.success() {
        set_failed();
    }
    Ok(())
}
