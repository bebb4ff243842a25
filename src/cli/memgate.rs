//! `sm-memgate`

use anyhow::Result;

use super::shared::Tool;
use crate::config::{Config, Paths};
use crate::exec::sys::capacity::{self, Given};
use crate::job::{Job, Row, Status};
use crate::store::Store;
use crate::util::stream;

/// Pass the jobs that fit this machine
///
/// Reads job rows on stdin, and prints the leading pending ones that there is memory for. Every job,
/// running or new, is given --job-mb, and what running jobs already hold counts towards their share.
/// Low disk space holds new jobs, and so does a high load while any job runs. The running jobs are
/// the running and investigating rows on stdin, or else the store's; they are never printed. A row
/// that has a `hold` is dropped. It changes nothing.
#[derive(clap::Parser)]
pub struct Args {
    /// The memory that is free [default: the lower of MemAvailable and the room in our cgroup]
    #[arg(long, value_name = "MB")]
    available_mb: Option<u64>,
    /// How many jobs are running [default: counted]
    #[arg(long, value_name = "N")]
    running: Option<u64>,
    /// The memory that the running jobs hold together [default: measured]
    #[arg(long, value_name = "MB")]
    consumed_mb: Option<u64>,
    /// The memory to leave to everything else [default: machine.reserve_mb]
    #[arg(long, value_name = "MB")]
    reserve_mb: Option<u64>,
    /// The memory to allow for each job [default: machine.job_mb]
    #[arg(long, value_name = "MB")]
    job_mb: Option<u64>,
    /// The load above which no job joins a running one; 0 turns this off
    /// [default: machine.max_load_per_core]
    #[arg(long, value_name = "LOAD", value_parser = parse_load)]
    max_load_per_core: Option<f64>,
    /// Also print the pending rows that must wait, each with its `hold`
    #[arg(long)]
    explain: bool,
}

fn parse_load(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|load| *load >= 0.0).ok_or("expected a number, 0 or more")
}

impl Tool for Args {
    const NAME: &str = "sm-memgate";
    const STARTS_KEEPERS: bool = false;
    const EXAMPLES: &str = r#"# What would start now, on this machine
sm-queue list | sm-pick | sm-memgate
# Would a third job fit in 8 GB?
echo '{"slug":"01-a","status":"pending"}' | sm-memgate --available-mb 8000 --running 2 --explain"#;

    fn run(self) -> Result<()> {
        let mut limits = Config::load()?.machine;
        limits.reserve_mb = self.reserve_mb.or(limits.reserve_mb);
        limits.job_mb = self.job_mb.or(limits.job_mb);
        limits.max_load_per_core = self.max_load_per_core.unwrap_or(limits.max_load_per_core);
        let given = Given {
            available_mb: self.available_mb,
            running: self.running,
            consumed_mb: self.consumed_mb,
        };

        let rows = Row::read_stdin("sm-queue list | sm-pick | sm-memgate")?;
        let (mut pending, others): (Vec<Row>, Vec<Row>) =
            rows.into_iter().partition(|row| row.job.status == Status::Pending);
        let mut ready: Vec<&mut Row> =
            pending.iter_mut().filter(|row| row.job.hold.is_none()).collect();
        if !ready.is_empty() {
            let store = Paths::from_env()?.store;
            let mut known: Vec<Job> = others.into_iter().map(|row| row.job).collect();
            let needs_rows = given.running.is_none() || given.consumed_mb.is_none();
            if needs_rows && !known.iter().any(|job| job.status.is_active()) {
                known = Store::at(store.clone())?.jobs_in_slots()?;
            }
            let running: Vec<&Job> = known.iter().filter(|job| job.status.is_active()).collect();
            let jobs: Vec<&Job> = ready.iter().map(|row| &row.job).collect();
            let holds = capacity::holds(&jobs, &running, &limits, &store, given);
            for (row, hold) in ready.iter_mut().zip(holds) {
                hold.into_iter().for_each(|hold| row.hold(hold));
            }
        }
        stream::print_all(pending.iter().filter(|row| self.explain || row.job.hold.is_none()))
    }
}
