//! The two ways to change a job: [`advance`] moves it between stages, and [`observe`] notes a fact.

use std::time::Duration;

use anyhow::{Result, anyhow};

use super::{
    Input, Notice, Request, StepOutcome, forge_news, journal, notices, outcomes, requests, review,
};
use crate::job::{Grants, Job, JobId, Message, Reason, Shown, Stage, TaskVersion, Turn, Workspace};
use crate::util::time::Time;

#[derive(Debug)]
pub struct Transition {
    pub job: Job,
    /// Whether to log a `status` event.
    pub is_move: bool,
    /// A notice for another job, to be delivered before this one is stored.
    pub notice: Option<(JobId, Notice)>,
}

/// Returns the job after `input`. An input that doesn't fit the job's stage is an error.
pub fn advance(before: &Job, input: Input, now: Time) -> Result<Transition> {
    let mut job = before.clone();
    let is_command = matches!(
        input,
        Input::Person(Request::Take { .. } | Request::Reset { .. } | Request::Accept { .. })
    );
    let story_event = journal::of_input(before, &input);
    let wrong_stage = || anyhow!("{} has become {}", before.slug, before.status);
    let stage = match input {
        Input::Step(outcome, rules) => {
            let stage = outcomes::after(&mut job, outcome, rules, now).ok_or_else(wrong_stage)?;
            if must_read_message_first(&job, &stage)
                && let Ok(instead) =
                    advance(before, Input::Step(StepOutcome::MessageArrived, rules), now)
            {
                return Ok(instead);
            }
            stage
        }
        Input::Person(request) => requests::after(&mut job, request)?,
        Input::Queue(notice) => notices::after(&mut job, notice, now).ok_or_else(wrong_stage)?,
        Input::Forge(news) => forge_news::after(&mut job, news, now).ok_or_else(wrong_stage)?,
    };

    let status = stage.status();
    let is_move = is_command || status != before.status;
    if is_move {
        job.finished_at = status.has_stopped().then_some(now);
    }
    if !matches!(stage, Stage::Queued { .. }) {
        job.not_before = None;
    }
    if before.status.is_active() && !status.is_active() && !matches!(stage, Stage::Stopping { .. })
    {
        job.runtime = None;
    }
    // An imported row can hold more than its stage does, such as an `error` with no `reason`. Keep
    // that until the job moves.
    if is_move || stage != *before.stage() {
        job.set_stage(stage);
        journal::note_activity(&mut job, now);
    }
    journal::note_story(&mut job, before, story_event, is_move, now);
    let notice = notice_for_original(&job).filter(|_| is_move);
    Ok(Transition { job, is_move, notice })
}

/// A job neither lands nor parks while it has a message that its agent could still be given.
fn must_read_message_first(job: &Job, next: &Stage) -> bool {
    if let Stage::Parked(parked) = next {
        // With these reasons, no agent may run until a person has looked at the job.
        let reason = parked.why.as_ref().map(|why| &why.reason);
        let is_final = matches!(reason, Some(Reason::JobTime | Reason::JobUsd | Reason::BaseMoved));
        return job.has_new_message() && !is_final;
    }
    matches!(next, Stage::Land(_) | Stage::Cleanup(_) | Stage::Done { .. })
        && job.unread_messages().next().is_some()
}

/// A fix plan that completes by its own work also completes the job that it fixes.
fn notice_for_original(fix: &Job) -> Option<(JobId, Notice)> {
    let slug = fix.fix_for.clone().filter(|_| fix.is_fix_plan)?;
    let completion = fix.completion().filter(|done| done.reason != Reason::MarkedDone)?;
    Some((JobId { slug, ..fix.id() }, Notice::Fixed { by: fix.slug.clone(), completion }))
}

/// The most changed paths of the person's checkout, or blocked hosts, that are stored on a job.
const MOST_NAMES: usize = 100;

/// A fact that a step learns on its way. It is kept even if the step then fails, and never changes
/// the job's stage.
pub enum Observation {
    /// The job's workspace, as the step left it.
    Workspace(Workspace),
    /// What the job may reach in the sandbox, or `None` if it runs unconfined.
    Sandbox(Option<Grants>),
    /// The hosts that the sandbox has refused this run.
    HostsBlocked(Vec<String>),
    /// The task file has changed since the agent last worked on it.
    TaskEdited,
    /// What the job's persona asks for.
    Persona { model: Option<String>, has_few_tools: bool },
    /// This agent is about to be given this version of the task, and all the messages so far.
    Assigned { agent: String, task: TaskVersion },
    /// A reviewer is about to be asked about these criteria.
    Criteria { texts: Vec<String>, is_goal: bool },
    /// All the messages of the stored row, to which `sm-queue tell` appends at any time.
    Messages(Vec<Message>),
    /// What the stored row says was shown, which `sm-status diff` records at any time.
    Shown(Option<Shown>),
    /// The job has waited this much longer for its turn at the gate.
    WaitedInLine(Duration),
    /// How long its gate has just taken, set-up included.
    GateTook(Duration),
    /// The hooks that its landing does not run to their end, and the hook files that the work changes.
    HooksSkipped(Vec<String>),
    /// The files of the person's checkout that changed while the agent ran.
    CheckoutChanged(Vec<String>),
    /// The work conflicts in these files, though both sides only added lines.
    UnionCandidates(Vec<String>),
    /// The job must let another land first, and is next after those that already wait.
    Turn(Turn),
}

pub fn observe(job: &mut Job, observation: Observation) {
    match observation {
        Observation::Workspace(workspace) => job.set_workspace(workspace),
        Observation::Sandbox(grants) => {
            job.sandboxed = Some(grants.is_some());
            job.work.grants = grants.unwrap_or_default();
        }
        Observation::HostsBlocked(hosts) => add_names(&mut job.blocked_hosts, hosts),
        Observation::TaskEdited => job.work.is_rewritten = true,
        Observation::Persona { model, has_few_tools } => {
            job.work.model = model;
            job.work.has_few_tools = has_few_tools;
        }
        Observation::Assigned { agent, task } => {
            if job.agent_name() != agent {
                job.forget_session();
            }
            job.agent = Some(agent);
            job.note_task(task);
            job.work.gate_failure = None;
            job.work.messages_given = job.messages.len();
            job.criteria.clear();
        }
        Observation::Criteria { texts, is_goal } => {
            job.criteria = review::unchecked(&texts, is_goal)
        }
        Observation::Messages(stored) => {
            job.messages.extend(stored.into_iter().skip(job.messages.len()));
        }
        Observation::Shown(Some(mut shown)) => {
            // The stored row may not know of the latest launch yet.
            let is_same = |known: &&Shown| known.commit == shown.commit;
            let known = job.work.shown.as_ref().filter(is_same);
            shown.is_outdated |= known.is_some_and(|known| known.is_outdated);
            job.work.shown = Some(shown);
        }
        Observation::Shown(None) => {}
        Observation::WaitedInLine(time) => job.line_seconds += time.as_secs(),
        Observation::GateTook(time) => job.work.gate_seconds = time.as_secs(),
        Observation::HooksSkipped(hooks) => job.skipped_hooks = hooks,
        Observation::UnionCandidates(paths) => add_names(&mut job.union_candidates, paths),
        Observation::Turn(turn) => job.work.turn = Some(turn),
        Observation::CheckoutChanged(paths) => add_names(&mut job.checkout_changes, paths),
    }
}

pub(super) fn add_names(stored: &mut Vec<String>, new: Vec<String>) {
    stored.extend(new);
    stored.sort();
    stored.dedup();
    stored.truncate(MOST_NAMES);
}
