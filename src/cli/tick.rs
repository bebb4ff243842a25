//! `sm-tick`

use std::process::ExitCode;

use anyhow::Result;

use super::shared::Tool;
use crate::exec::child::is_called;
use crate::run::awake;
use crate::tick::{Ticker, drain};
use crate::util::stream;

/// Start whatever can start
///
/// Runs the tick script once: it syncs jobs with their files, gives a new supervisor to each job that
/// lost one, and starts the jobs that are ready. It prints what the script prints, and returns while
/// the jobs run on. Cron calls it every minute, and each job calls it when it ends. Ticks never
/// overlap: any number that arrive during one return at once, and that one runs the script again.
///
/// Bash runs the script: `tick.sh` beside the config if you have one, and otherwise the one that
/// --print shows. Afterwards, the remote base of any job in review is fetched, to see if it was merged.
#[derive(clap::Parser)]
pub struct Args {
    /// Stay until nothing runs and nothing can start now, with progress on a terminal
    #[arg(long)]
    drain: bool,
    /// With --drain, also sit out usage limits, back-offs and schedule.hours
    #[arg(long, requires = "drain")]
    wait: bool,
    /// Print the script instead of running it
    #[arg(long, conflicts_with = "drain")]
    print: bool,
    /// The caller has asked for the tick, and another may have answered since.
    #[arg(long, hide = true, exclusive = true)]
    if_asked: bool,
}

impl Tool for Args {
    const NAME: &str = "sm-tick";
    const STARTS_KEEPERS: bool = false;
    const EXAMPLES: &str = "\
# Run the queue, and return when there is nothing more to do now
sm-tick --drain
# The same, sitting out any usage limit
sm-tick --drain --wait
# See the whole scheduler
sm-tick --print";
    const EXIT_CODES: [&str; 3] = [
        "The script succeeded, whatever became of the jobs, or another tick will run it",
        "The script failed, or could not be run",
        "Bad usage",
    ];

    fn other_role() -> Option<ExitCode> {
        is_called(awake::NAME).then(awake::main)
    }

    fn run(self) -> Result<()> {
        let ticker = Ticker::new()?;
        if self.print {
            stream::print_text(ticker.script()?)
        } else if self.drain {
            drain(ticker.clone(), self.wait)?;
            while ticker.fetch(true)? {
                drain(ticker.clone(), self.wait)?;
            }
            Ok(())
        } else if self.if_asked {
            ticker.answer().and_then(|_| ticker.fetch(false)).map(drop)
        } else {
            ticker.tick().and_then(|()| ticker.fetch(false)).map(drop)
        }
    }
}
