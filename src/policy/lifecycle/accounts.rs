//! What each launch adds to its job, and the time and money that the job has left.

use std::time::Duration;

use itertools::Itertools;

use super::{LaunchResult, review};
use crate::config::{DEFAULT_AGENT, Limits};
use crate::job::{
    Cause, Classification, Job, Launch, LaunchRecord, Outcome, Purpose, Reason, SessionId, Stop,
    StoryEvent, round_seconds, sent_back_for,
};
use crate::util::money::round_usd;
use crate::util::text::clip;
use crate::util::time::brief;

/// The agent time that a job has left.
pub fn time_left(job: &Job, limits: &Limits) -> Duration {
    let spent = Duration::try_from_secs_f64(job.agent_seconds).unwrap_or_default();
    limits.job_time.saturating_sub(spent)
}

/// The money that a job has left, if there is a limit. A `reset` gives it the whole limit again.
pub fn usd_left(job: &Job, limits: &Limits) -> Option<f64> {
    Some(limits.job_usd? - (charged(job) - job.work.reset_usd))
}

/// What counts against `job_usd`, which binds even a model whose price can only be guessed.
fn charged(job: &Job) -> f64 {
    job.cost_usd.unwrap_or(0.0) + job.work.guessed_usd
}

/// Why the job has run out of time or money, if it has.
pub(super) fn exhausted(job: &Job, limits: &Limits, stop: Option<Stop>) -> Option<Cause> {
    if stop == Some(Stop::JobTime) || time_left(job, limits).is_zero() {
        let detail = format!("it has had its limits.job_time of {}", brief(limits.job_time));
        return Some(Cause::new(Reason::JobTime, detail));
    }
    let spent = stop == Some(Stop::JobUsd) || usd_left(job, limits).is_some_and(|left| left <= 0.0);
    let guess = if job.work.guessed_usd > 0.0 { " at a guessed price" } else { "" };
    let detail = || format!("it has cost ${:.2}{guess}, and reached limits.job_usd", charged(job));
    spent.then(|| Cause::new(Reason::JobUsd, detail()))
}

/// Whether the session that a launch resumed is missing, or was rejected by the model. Such a
/// launch cost nothing, and its failure is not an outage.
pub fn is_unresumable(launch: &Launch, run: &Classification) -> bool {
    launch.resumed && (run.resume_failed || (run.outcome == Outcome::Failed && !run.replied))
}

/// The cost of a launch: the amount that it reported, plus an estimate from the tokens of later
/// replies.
pub fn cost_of(job: &Job, launch: &Launch, run: &Classification) -> f64 {
    cost_so_far(job, launch, run.cost_usd, run.unreported_usd)
}

/// The tokens that a launch used, if its agent counts them.
pub fn tokens_of(job: &Job, launch: &Launch, run: &Classification) -> u64 {
    let total = run.tokens.unwrap_or(0);
    let own = total.checked_sub(job.work.session_tokens);
    own.filter(|_| reports_earlier_launches(launch)).unwrap_or(total)
}

/// The cost of a launch so far. A resumed session's `total` includes its earlier launches, unless
/// its counter has restarted from zero.
pub fn cost_so_far(job: &Job, launch: &Launch, total: Option<f64>, unreported: f64) -> f64 {
    let total = total.unwrap_or(0.0);
    let reported = match reports_earlier_launches(launch) && total >= job.work.session_usd {
        true => (total - job.work.session_usd - job.work.prepaid_usd).max(0.0),
        false => total,
    };
    reported + unreported
}

fn reports_earlier_launches(launch: &Launch) -> bool {
    launch.resumed && launch.kind.profile().reports_session_totals
}

/// The entry of the row's `launches`.
fn record_of(job: &Job, launch: &Launch, ended: &LaunchResult) -> LaunchRecord {
    let run = &ended.run;
    let usd = cost_of(job, launch, run);
    let is_known = (run.cost_usd.is_some() || usd > 0.0) && !run.is_cost_guessed;
    let record = LaunchRecord {
        at: Some(launch.started_at),
        purpose: launch.purpose.name().to_owned(),
        agent: Some(launch.agent.as_deref().unwrap_or(DEFAULT_AGENT).to_owned()),
        escalated: job.escalated_to.is_some(),
        after: sent_back_for(&job.story).filter(|_| launch.purpose == Purpose::Work),
        tokens: run.tokens.map(|_| tokens_of(job, launch, run)),
        cost_usd: is_known.then(|| round_usd(usd)),
        seconds: Some(round_seconds(ended.agent_time.as_secs_f64())),
        ..LaunchRecord::default()
    };
    let record = record.with_ending(run);
    let answer = matches!(launch.purpose, Purpose::Review(_)).then(|| review::outcome(job, ended));
    LaunchRecord { outcome: answer.flatten().map(String::from).or(record.outcome), ..record }
}

/// Lists a launch that could not resume its session. It asked no model, whatever its log repeats of
/// that session's totals.
pub(super) fn record_failed_resume(job: &mut Job, launch: &Launch) {
    let run = Classification { outcome: Outcome::LaunchFailed, ..Classification::default() };
    job.launches.push(record_of(job, launch, &LaunchResult { run, ..LaunchResult::default() }));
}

/// Adds an ended launch's record, time, cost and session to its job.
pub(super) fn record_launch(job: &mut Job, launch: &Launch, ended: &LaunchResult) {
    let run = &ended.run;
    let record = record_of(job, launch, ended);
    match record.cost_usd {
        Some(usd) => job.add_cost(usd),
        None => job.work.guessed_usd += cost_of(job, launch, run),
    }
    job.tokens = job.tokens.saturating_add(record.tokens.unwrap_or(0));
    let mends = record.after.clone().filter(|_| has_worked_before(job));
    job.launches.push(record);
    if matches!(launch.purpose, Purpose::Review(_)) {
        job.review_seconds = job.review_seconds.saturating_add(ended.agent_time.as_secs());
    }
    if let Some(log) = launch.purpose.authors_log() {
        job.log.clone_from(log);
        return;
    }
    let seconds = job.agent_seconds + ended.agent_time.as_secs_f64();
    job.agent_seconds = (seconds * 1000.0).ceil() / 1000.0;
    // The agent's own words must not look like the start of a part.
    let said = run.summary.as_ref().map(|words| words.replace(THEN, &THEN.replace('\n', " ")));
    job.summary = match (job.summary.take(), said, mends) {
        // A limit's or an outage's message has mended nothing.
        (Some(earlier), _, Some(_)) if run.outcome != Outcome::Success => Some(earlier),
        (Some(earlier), Some(new), Some(why)) => Some(with_mending(&earlier, &new, &why)),
        (earlier, new, _) => new.or(earlier),
    };
    keep_notes(job, run);
    keep_answer(job, launch, run);
    review::note_reply(job, run);
    if let Some(total) = run.cost_usd.filter(|total| *total > 0.0) {
        job.work.session_usd = total;
        job.work.prepaid_usd = 0.0;
    }
    job.work.session_tokens = run.tokens.unwrap_or(job.work.session_tokens);
    if ended.saved_its_cost {
        job.work.prepaid_usd += run.unreported_usd;
    }
    if run.replied {
        let given = job.work.messages_given;
        job.messages.iter_mut().take(given).for_each(|message| message.read = true);
        job.work.briefed = true;
        job.work.is_rewritten = false;
        job.work.has_just_moved_up = false;
        job.work.backoffs = 0;
    }
    match &run.session_id {
        Some(id) if run.outcome != Outcome::LaunchFailed => {
            job.session_id = Some(SessionId::new(id));
        }
        _ => forget_unused_session(job, launch),
    }
}

/// Whether an author has already reported on the present work, other than to give it up.
fn has_worked_before(job: &Job) -> bool {
    let start = job.story.iter().rfind(|entry| entry.event.is_by(StoryEvent::FRESH_RESET));
    job.launches.iter().any(|launch| {
        launch.is_work()
            && matches!(launch.outcome.as_deref(), Some("pass" | "question" | "success"))
            && launch.at >= start.map(|entry| entry.at)
    })
}

/// How each part of a summary begins, other than the first.
const THEN: &str = "\nThen, ";
const MOST_MENDINGS: usize = 3;

/// What a job did, and then what each later launch mended.
pub fn summary_parts(summary: &str) -> impl Iterator<Item = &str> {
    let starts = summary.match_indices(THEN).map(|(at, _)| at);
    let bounds = [0].into_iter().chain(starts).chain([summary.len()]);
    bounds.tuple_windows().map(|(from, to)| summary[from..to].trim_start())
}

/// Adds to a summary what an agent says when it has been sent back, since it then answers only that.
fn with_mending(earlier: &str, new: &str, why: &Reason) -> String {
    if new.contains(earlier) {
        return new.to_owned();
    }
    let when = match why {
        Reason::MergeConflict | Reason::ConflictMarkers => "after a conflict".to_owned(),
        Reason::GateRed => "after a red gate".to_owned(),
        Reason::CiRed => "after red CI".to_owned(),
        Reason::ReviewRejected | Reason::ChangesRequested => "after a review".to_owned(),
        Reason::Other(_) => "when you queued it again".to_owned(),
        other => format!("when it was sent back ({other})"),
    };
    let mending = format!("{}{when}: {new}", THEN.trim_start());
    let mut parts = summary_parts(earlier);
    let first = parts.next();
    let mendings = parts.chain([&*mending]).dedup().tail(MOST_MENDINGS);
    first.into_iter().chain(mendings).join("\n")
}

/// Forgets a session that never began. It holds nothing to resume, and its id may not be reusable.
pub(super) fn forget_unused_session(job: &mut Job, launch: &Launch) {
    if !launch.resumed && launch.purpose == Purpose::Work {
        job.forget_session();
    }
}

const MOST_NOTES: usize = 20;
const ANSWER_LINES: usize = 10;
/// The most characters of findings that are stored. The launch's log has the rest.
const LONGEST_FINDINGS: usize = 50_000;

/// Keeps the agent's notes and findings on the row. A later launch adds to them, because an agent
/// that is sent back answers only the feedback.
fn keep_notes(job: &mut Job, run: &Classification) {
    job.read_at = None;
    if let Some(shown) = &mut job.work.shown {
        shown.is_outdated = true;
    }
    for note in run.notes() {
        if !job.notes.contains(&note) && job.notes.len() < MOST_NOTES {
            job.notes.push(note);
        }
    }
    if job.work.is_report {
        let earlier = job.findings.take().filter(|_| !job.work.is_rewritten);
        job.findings = added(earlier.unwrap_or_default(), run.prose());
    }
}

/// Keeps what the agent says to a pull request's reviewers, until it is posted.
fn keep_answer(job: &mut Job, launch: &Launch, run: &Classification) {
    let Some(earlier) = job.work.forge.answer.clone() else { return };
    // A `command` agent's reply is all its output, most of which is not meant for anyone.
    let most = if launch.kind.profile().follows_protocol { usize::MAX } else { ANSWER_LINES };
    let said = run.prose();
    let said = said.lines().tail(most.min(said.len())).join("\n");
    job.work.forge.answer = Some(added(earlier, said).unwrap_or_default());
}

fn added(earlier: String, new: String) -> Option<String> {
    let both = if new.contains(&earlier) { new } else { format!("{earlier}\n\n{new}") };
    Some(clip(both.trim(), LONGEST_FINDINGS).into_owned()).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_summary_keeps_what_the_job_did_and_its_latest_mendings() {
        let mend = |summary: String, new: &str| with_mending(&summary, new, &Reason::GateRed);
        let summary = ["a", "b", "c", "c", "d"].into_iter().fold("Added\nexport.".into(), mend);
        let then = |words| format!("Then, after a red gate: {words}");
        let parts = Vec::from_iter(summary_parts(&summary));
        assert_eq!(parts, ["Added\nexport.", &then("b"), &then("c"), &then("d")]);
        assert_eq!(
            mend("Added export.".into(), "Added export. Fixed it."),
            "Added export. Fixed it."
        );
    }
}
