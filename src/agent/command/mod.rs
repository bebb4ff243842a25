//! Any program as an agent. The program gets the task on stdin, and its exit status is its verdict.

use super::profile::{Profile, STARTED_MARKER};
use crate::exec::keeper::{Exit, Record};
use crate::job::{Classification, Outcome, Verdict};
use crate::policy::verdict;
use crate::util::text;

/// A `command` often wraps Claude Code, so it shares those defaults.
pub const PROFILE: Profile = Profile {
    resume_argument: None,
    home: None,
    folders: "",
    history: "",
    hidden_from_commands: None,
    login: |_, _| Default::default(),
    startup_files: "",
    settings: "",
    follows_protocol: false,
    log_format: None,
    checks: None,
    starts_silently: true,
    can_limit_tools: false,
    takes_persona_model: false,
    takes_session_id: false,
    state: |_, _| Ok(Vec::new()),
    configure: |spec, _, _, _| Ok(spec),
    terms: |_, _| Default::default(),
    conflict: |_, _| None,
    ..super::claude::PROFILE
};

/// Classifies a launch by its exit status. `tail` is the last part of its output.
pub fn classify(record: &Record, tail: &[u8], has_begun: bool) -> Classification {
    let output = String::from_utf8_lossy(tail).replace(STARTED_MARKER, "");
    let question = verdict::claim(&output).filter(|claim| claim.verdict == Some(Verdict::Question));
    let plain = text::plain_output(&output);
    let mut prose = plain.lines().filter(|line| verdict::is_prose(line)).map(str::trim);
    let last = prose.rfind(|line| !line.is_empty()).map(|line| text::clip(line, 300).into_owned());
    let said = |exit: &Exit| match &last {
        Some(last) => format!("{exit}: {last}"),
        None => exit.to_string(),
    };
    let finished = |verdict, verdict_reason| Classification {
        outcome: Outcome::Success,
        verdict: Some(verdict),
        verdict_reason,
        ..Classification::default()
    };
    let run = match (&record.exit, question) {
        (Some(exit @ Exit::Code(_)), _) if !has_begun => {
            let error = Some(format!("the launcher {}", said(exit)));
            Classification { outcome: Outcome::LaunchFailed, error, ..Classification::default() }
        }
        // A shell, `timeout` or `srun` exits with these when its child gets KILL or TERM.
        (Some(Exit::Code(137 | 143)), _) => Classification::default(),
        // A question can only come from the output, and outranks the exit status.
        (Some(Exit::Code(_)), Some(question)) => finished(Verdict::Question, question.reason),
        (Some(Exit::Code(0)), _) => finished(Verdict::Pass, None),
        (Some(exit @ Exit::Code(_)), _) => {
            finished(Verdict::Fail, Some(format!("it {}", said(exit))))
        }
        _ => Classification::default(),
    };
    Classification { replied: has_begun, summary: last, reply: Some(output), ..run }
}
