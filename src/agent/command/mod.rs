//! Any program as an agent. The program gets the task on stdin, and its exit status is its verdict.

use std::path::Path;

use anyhow::Result;

use super::LaunchRequest;
use super::adapter::{Adapter, FinishedLaunch, Profile, STARTED_MARKER};
use crate::config::Config;
use crate::exec::keeper::{Exit, Record};
use crate::exec::spec::Spec;
use crate::job::{Classification, Outcome, Verdict};
use crate::policy::verdict;
use crate::util::text;

/// A `command` often wraps Claude Code, so it shares those defaults.
pub const PROFILE: Profile = Profile {
    resume_argument: None,
    home: None,
    login_file: None,
    startup_files: "",
    follows_protocol: false,
    log_format: None,
    checks: None,
    starts_silently: true,
    can_limit_tools: false,
    takes_persona_model: false,
    ..super::claude::PROFILE
};

pub struct Command;

impl Adapter for Command {
    fn configure(&self, spec: Spec, _: &Config, _: &LaunchRequest, _: &Path) -> Result<Spec> {
        Ok(spec)
    }

    fn conclude(&self, last: FinishedLaunch) -> Classification {
        by_exit(last.record, last.tail, last.has_begun)
    }
}

fn by_exit(record: &Record, tail: &[u8], began: bool) -> Classification {
    let output = String::from_utf8_lossy(tail).replace(STARTED_MARKER, "");
    let question = verdict::claim(&output).filter(|claim| claim.verdict == Some(Verdict::Question));
    let last = output
        .lines()
        .filter(|line| verdict::note(line).is_none())
        .rfind(|line| !line.trim().is_empty())
        .map(|line| text::clip(line.trim(), 300).into_owned());
    let said = |exit: &Exit| match &last {
        Some(last) => format!("{exit}: {last}"),
        None => exit.to_string(),
    };
    let mut run =
        Classification { replied: began, summary: last.clone(), ..Classification::default() };
    match &record.exit {
        Some(exit @ Exit::Code(_)) if !began => {
            run.outcome = Outcome::LaunchFailed;
            run.error = Some(format!("the launcher {}", said(exit)));
        }
        // A shell, `timeout` or `srun` exits with these when its child gets KILL or TERM.
        Some(Exit::Code(137 | 143)) => run.outcome = Outcome::NoResult,
        // A question can only come from the output, and outranks the exit status.
        Some(Exit::Code(_)) if question.is_some() => {
            run.outcome = Outcome::Success;
            run.verdict = Some(Verdict::Question);
            run.verdict_reason = question.and_then(|claim| claim.reason);
        }
        Some(Exit::Code(0)) => {
            run.outcome = Outcome::Success;
            run.verdict = Some(Verdict::Pass);
        }
        Some(exit @ Exit::Code(_)) => {
            run.outcome = Outcome::Success;
            run.verdict = Some(Verdict::Fail);
            run.verdict_reason = Some(format!("it {}", said(exit)));
        }
        _ => run.outcome = Outcome::NoResult,
    }
    Classification { reply: Some(output), ..run }
}
