//! `sm-kg-ingest`

use std::path::PathBuf;

use anyhow::Result;

use super::shared::Tool;
use crate::config::{Config, Extractor};
use crate::kg::{self, Log};
use crate::store::Store;
use crate::util::error::warn;
use crate::util::stream;

/// Add new prompts to each project's knowledge graph
///
/// Reads a log of JSON lines, either {ts, cwd, prompt}, as `sm-kg record` writes, or {timestamp,
/// project, display}, as in Claude Code's history. The log is --log, else stdin if something is piped
/// in, else the one that `sm-kg record` keeps, else ~/.claude/history.jsonl. No prompt is counted
/// twice, noise is dropped, and keys and tokens are masked.
///
/// Prints a line for each batch, then {added, noise, malformed, quarantined, calls, projects, stopped,
/// moreRemaining}. A usage limit or an outage stops the run, and the next one goes on from there.
#[derive(clap::Parser)]
pub struct Args {
    /// The log to read
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// What finds the names [default: kg.extractor in the config]
    #[arg(long)]
    extractor: Option<Extractor>,
    /// Go on to the end, past 8 MiB of log and 30 model calls
    #[arg(long)]
    all: bool,
    /// First try again the batches that the model refused or answered badly
    #[arg(long)]
    retry_quarantined: bool,
}

impl Tool for Args {
    const NAME: &str = "sm-kg-ingest";
    const EXAMPLES: &str = r#"# Graph all of your Claude Code history, with no model
sm-kg-ingest --extractor lexical --all
# Add a prompt from elsewhere
jq -nc '{ts: (now | todate), cwd: env.PWD, prompt: "Cache UserCard in Redis"}' | sm-kg-ingest --extractor lexical"#;
    const EXIT_CODES: [&str; 3] = [
        "Done; or stopped by a limit or an outage, or with batches quarantined, as the summary says",
        "A file could not be used, or Claude Code could not start or log in",
        "Bad usage",
    ];

    fn run(self) -> Result<()> {
        let store = Store::open()?;
        let config = Config::load()?;
        let log = match &self.log {
            Some(path) => Some(Log::open(path)?),
            None => match Log::piped()? {
                None => kg::default_log(&store).map(|path| Log::open(&path)).transpose()?,
                piped => piped,
            },
        };
        if log.is_none() && !self.retry_quarantined {
            warn("there is no prompt log or Claude Code history yet; `--log FILE` names another");
        }
        let options = kg::Options {
            extractor: self.extractor.unwrap_or(config.kg.extractor),
            all: self.all,
            retry_quarantined: self.retry_quarantined,
        };
        stream::print(&kg::ingest(&store, &config, log, &options)?)
    }
}
