//! `sm-classify`

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::ZonedDateTime;
use serde::Serialize;

use super::shared::Tool;
use crate::agent::transcript::classify_without_estimate;
use crate::job::Classification;
use crate::policy::advice::diagnosis::{Diagnosis, diagnose};
use crate::report;
use crate::util::error::{misuse, or_report};
use crate::util::stream;
use crate::util::time::Time;

/// Say how an agent's run ended, from its log
///
/// Reads logs of `claude -p --output-format stream-json --verbose`, `codex exec --json` and
/// `opencode run --format json --print-logs`, whole or cut short. It knows each by itself, and prints
/// one JSON line for each: the outcome, the agent's verdict, any limit and its reset, the cost, and
/// a diagnosis. Every key is always there, null where the log doesn't say. The exit status is about
/// reading the logs, not about how the runs went.
#[derive(clap::Parser)]
pub struct Args {
    /// The logs to read; `-`, or none, is stdin
    #[arg(value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Print a markdown report for people instead
    #[arg(long)]
    report: bool,
    /// Read words such as "resets 3am" as of this time, in the zone of TZ unless they name one
    #[arg(long, value_name = "TIME")]
    now: Option<Time>,
}

#[derive(Serialize)]
struct Row<'a> {
    log: Option<Cow<'a, str>>,
    #[serde(flatten)]
    found: &'a Classification,
    #[serde(flatten)]
    diagnosis: Diagnosis,
}

impl Tool for Args {
    const NAME: &str = "sm-classify";
    const EXAMPLES: &str = "\
# When does this limit end?
echo 'Usage limit reached, resets 3am (Europe/Oslo)' | sm-classify | jq -r .resetsAt
# A report on a job's latest log
sm-classify --report \"$(sm-queue show add-csv-export | jq -r .log)\"";
    const EXIT_CODES: [&str; 3] = [
        "Every log was read, however its run ended",
        "A log could not be read; the others were still classified",
        "Bad usage",
    ];

    fn run(mut self) -> Result<()> {
        if self.logs.is_empty() {
            if io::stdin().is_terminal() {
                let what = "expects an agent's log, by name or on stdin";
                return Err(misuse(what, "try `sm-classify LOG`; a job's row names its `log`"));
            }
            self.logs.push("-".into());
        }
        let now = self.now.unwrap_or_else(Time::now).local();
        let mut gap = "";
        for path in &self.logs {
            let path = Some(path.as_path()).filter(|path| *path != Path::new("-"));
            let Some(found) = or_report(read(path, &now)) else { continue };
            let log = path.map(Path::to_string_lossy);
            if self.report {
                let report = report::of_log(log.as_deref().unwrap_or("stdin"), &found);
                stream::print_text(format!("{gap}{}", report.markdown()))?;
                gap = "\n";
            } else {
                stream::print(&Row { log, found: &found, diagnosis: diagnose(&found, None) })?;
            }
        }
        Ok(())
    }
}

fn read(path: Option<&Path>, now: &ZonedDateTime) -> Result<Classification> {
    match path {
        Some(path) => File::open(path)
            .and_then(|file| classify_without_estimate(file, now))
            .with_context(|| format!("cannot read {}", path.display())),
        None => classify_without_estimate(io::stdin().lock(), now).context("cannot read stdin"),
    }
}
