//! `sm-gate`

use anyhow::{Context, Result};

use super::shared::Tool;
use crate::config::Config;
use crate::job::Row;
use crate::queue::names;
use crate::run::recheck::Checker;
use crate::store::Store;
use crate::util::error::{or_report, say, set_failed};
use crate::util::stream;

/// Run each job's gate on the tip of its base branch
///
/// Reads job rows, and prints {project, slug, base, commit, gate, passed, error, output} for each job
/// that has a gate. The gate runs in a worktree that is then thrown away, so neither your checkout
/// nor the queue changes. Jobs with the same gate share one run.
#[derive(clap::Parser)]
pub struct Args {}

impl Tool for Args {
    const NAME: &str = "sm-gate";
    const EXAMPLES: &str = "\
# Is all that landed still green?
sm-queue list --status completed | sm-gate";
    const EXIT_CODES: [&str; 3] = [
        "Every gate passed, or there was none",
        "A gate is red or could not be run; the others were still run",
        "Bad usage, or input that isn't JSON",
    ];

    fn run(self) -> Result<()> {
        let rows = Row::read_stdin("sm-queue list --status completed | sm-gate")?;
        let store = Store::open()?;
        let config = Config::load()?;
        let mut checker = Checker::new(&store, &config);
        for Row { job, .. } in &rows {
            // Commands come from the store, never from a row that anything upstream could have written.
            let checked = names::of_row(&store, job).and_then(|job| checker.check(&job));
            match or_report(checked.with_context(|| job.slug.to_string())) {
                Some(Some(checked)) => {
                    if !checked.passed {
                        set_failed();
                    }
                    stream::print(&checked)?;
                }
                Some(None) => say(format_args!("{} has no gate", job.slug)),
                None => {}
            }
        }
        Ok(())
    }
}
