//! `sm-retention`

use std::env;

use anyhow::Result;

use super::shared::Tool;
use crate::config::Config;
use crate::job::Row;
use crate::retention::{Options, sweep};
use crate::store::Store;
use crate::util::stream;
use crate::util::time::Time;

/// Back up the queue, and clear away what finished jobs have left
///
/// Prints one action a line: {action, slug, project, path, bytes, why}. It only says what it would
/// do, unless given --apply. It writes the day's backup, moves old finished jobs to history and
/// completed ones' PRDs to prds-archived/, removes finished jobs' worktrees and old runs, and rotates
/// the logs. The ages are in the config's [retention] table; SM_PRD_AUTOARCHIVE_DISABLE=1 leaves PRDs
/// where they are.
///
/// Uncommitted work is saved under refs/sm/ before a worktree goes, and an unmerged branch is never
/// deleted. Those saves, and damaged worktrees that were set aside, go at the same age as runs if
/// their job landed. If any job file can't be read, nothing is removed.
#[derive(clap::Parser)]
pub struct Args {
    /// Only what belongs to the jobs whose rows are on stdin
    #[arg(value_name = "-", value_parser = ["-"], hide_possible_values = true)]
    rows: Option<String>,
    /// Take the actions
    #[arg(long)]
    apply: bool,
    /// Also remove the old saves and damaged worktrees of finished jobs that never landed, which
    /// may be the only copy of their work
    #[arg(long)]
    unlanded: bool,
    /// The time to judge ages by, such as 2026-01-31T22:00:00Z
    #[arg(long, value_name = "TIME")]
    now: Option<Time>,
}

impl Tool for Args {
    const NAME: &str = "sm-retention";
    const EXAMPLES: &str = "\
# What would go, and how many bytes that is
sm-retention | jq -s 'map(.bytes) | add'
# Only for the completed jobs
sm-queue list --status completed | sm-retention -
# Do it, as cron does each day
sm-retention --apply";

    fn run(self) -> Result<()> {
        let rows =
            self.rows.map(|_| Row::read_stdin("sm-queue list | sm-retention -")).transpose()?;
        let options = Options {
            apply: self.apply,
            archive_prds: env::var_os("SM_PRD_AUTOARCHIVE_DISABLE")
                .is_none_or(|value| value != "1"),
            unlanded: self.unlanded,
            now: self.now.unwrap_or_else(Time::now),
            only: rows.map(|rows| rows.into_iter().map(|row| row.job).collect()),
        };
        let store = Store::open()?;
        if self.apply && store.exists() {
            // This refuses while a migration waits for an earlier release's supervisor.
            store.create()?;
        }
        // Finish the sweep even if stdout is closed.
        let mut printed = Ok(());
        sweep(&store, &Config::load()?, options, &mut |action| {
            if printed.is_ok() {
                printed = stream::print(&action);
            }
        })?;
        printed
    }
}
