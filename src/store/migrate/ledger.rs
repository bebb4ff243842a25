//! Gives a row from before format 5 its `launches` and its waits, as far as its story and logs tell them.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;

use crate::config::{AgentKind, DEFAULT_AGENT};
use crate::exec::keeper::Record;
use crate::job::{
    Activity, Classification, Job, LaunchRecord, Outcome, StoryEvent, round_seconds, sent_back_for,
};
use crate::policy::lifecycle::waits_for;
use crate::policy::review_answer;
use crate::util::money::round_usd;
use crate::util::stream::{self, Object};
use crate::util::time::Time;

const KEYS: [&str; 3] = ["launches", "timeline", "timeSpent"];

pub fn fill(mut row: Object) -> Result<Object> {
    if KEYS.iter().any(|key| row.contains_key(*key)) {
        return Ok(row);
    }
    let mut job: Job = stream::decode(&row)?;
    let mut session = Classification::default();
    job.launches = launches(&job, &mut session);
    // Claude Code's tokens were not counted, and its next launch reports those of the whole session.
    if let Some(tokens) = session
        .tokens
        .filter(|_| job.work.briefed && session.session_id.as_deref() == job.session_id.as_deref())
        && let Some(Value::Object(work)) = row.get_mut("work")
    {
        work.entry("sessionTokens").or_insert(tokens.into());
    }
    add_waits(&mut job);
    let mut filled = serde_json::to_value(&job)?;
    for key in KEYS {
        row.extend(filled.get_mut(key).map(|value| (key.to_owned(), value.take())));
    }
    Ok(row)
}

fn add_waits(job: &mut Job) {
    job.time_spent.line = job.line_seconds as f64;
    for entry in job.story.clone() {
        let activity = match &entry.event {
            StoryEvent::Became { status, reason, .. } => waits_for(*status, reason.as_ref()),
            _ => Activity::Other,
        };
        job.begin_activity(activity, entry.at);
    }
    // Neither a run that only lands nor a `take` says in the story what the job became.
    let since = if job.status.is_active() { job.started_at } else { job.finished_at };
    if let Some(at) = since.filter(|_| !job.story.is_empty()) {
        job.begin_activity(waits_for(job.status, job.reason.as_ref()), at);
    }
}

fn launches(job: &Job, session: &mut Classification) -> Vec<LaunchRecord> {
    // The supervisor that takes a launch over records it.
    let unfinished = job.stage().launch().map(|launch| &launch.log);
    let told = job.story.iter().enumerate().filter_map(|(place, entry)| match &entry.event {
        StoryEvent::Launched { purpose, log, .. } if Some(log) != unfinished => {
            let record =
                LaunchRecord { at: Some(entry.at), purpose: purpose.clone(), ..Default::default() };
            let after = sent_back_for(&job.story[..place]).filter(|_| record.is_work());
            Some((log, LaunchRecord { after, ..record }))
        }
        _ => None,
    });
    // A launch that never started left its log's name to the next.
    let told = Vec::from_iter(told.rev().unique_by(|(log, _)| *log));
    let mut records =
        Vec::from_iter(told.into_iter().rev().map(|(log, it)| with_log(it, log, session)));

    // The row names only its last author, which may be a fallback that took over at any point.
    let agent = job.agent_name();
    let is_the_only_one = agent == job.asked_agent.as_deref().unwrap_or(DEFAULT_AGENT);
    let known = if is_the_only_one { usize::MAX } else { 1 };
    for record in records.iter_mut().rev().filter(|it| it.is_work()).take(known) {
        record.agent = Some(agent.to_owned());
        record.model = record.model.take().or(job.model.clone().filter(|_| is_the_only_one));
    }
    if let [only] = &mut records[..]
        && unfinished.is_none()
    {
        only.cost_usd = only.cost_usd.or(job.cost_usd);
        only.seconds = Some(job.agent_seconds).filter(|it| *it > 0.0).or(only.seconds);
    }
    records
}

/// Adds what the launch's log says. `session` is the last author's log that reported any totals.
fn with_log(record: LaunchRecord, log: &Path, session: &mut Classification) -> LaunchRecord {
    // A `command` agent's log is plain text, and tells nothing.
    let Some(run) = AgentKind::read_log(log).filter(|run| run.session_id.is_some()) else {
        return LaunchRecord { seconds: seconds(log, record.at), ..record };
    };
    let has_totals = run.writer.unwrap_or_default().profile().reports_session_totals;
    let earlier = Some(&*session).filter(|it| has_totals && it.session_id == run.session_id);
    let (usd, tokens) = earlier.map_or((None, None), |it| (it.cost_usd, it.tokens));
    let own =
        |total: f64| Some(total - usd.unwrap_or(0.0)).filter(|own| *own >= 0.0).unwrap_or(total);
    let mut record = LaunchRecord {
        cost_usd: run.cost_usd.filter(|_| !run.is_cost_guessed).map(own).map(round_usd),
        tokens: run.tokens.map(|total| total.checked_sub(tokens.unwrap_or(0)).unwrap_or(total)),
        seconds: if run.replied { seconds(log, record.at) } else { Some(0.0) },
        ..record.with_ending(&run)
    };
    if record.is_review() && run.outcome == Outcome::Success {
        let approves = run.reply.as_deref().and_then(|reply| review_answer::read(reply).approves);
        record.outcome = approves.map(|it| LaunchRecord::answer(it).into()).or(record.outcome);
    }
    if record.is_work() && (run.cost_usd > Some(0.0) || run.tokens > Some(0)) {
        *session = run;
    }
    record
}

fn seconds(log: &Path, began: Option<Time>) -> Option<f64> {
    let ended = Record::read(&log.with_extension("exit")).ended_at?;
    Some(round_seconds(ended.since(began?).as_secs_f64()))
}
