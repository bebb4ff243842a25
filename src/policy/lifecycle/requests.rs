//! What each command of a person does to a job, and when it is refused.

use anyhow::{Error, Result};

use super::{Request, moves};
use crate::job::{
    Approval, Approver, Cause, Completion, FinalStatus, Goal, Job, Message, Next, Reason,
    RequestState, ResumePoint, Room, Stage, Status, StopRequest, Workspace,
};
use crate::util::error::refusal;
use crate::util::text::shell_word;

const SEE: &str = "see where it stands with `sm show JOB`";

pub fn after(job: &mut Job, request: Request) -> Result<Stage> {
    // The job forgot its session's running totals when it completed, so that session's next report
    // would be counted whole.
    if job.is_gone() {
        job.forget_session();
    }
    match (request, job.stage().clone()) {
        (Request::Cancel, stage) if job.status == Status::Cancelled => Ok(stage),
        (Request::Cancel, _) => stop(job, StopRequest::Cancel),
        (Request::Take { has_workspace }, _) => {
            check_not_landing(job)?;
            if !has_workspace {
                let hint = "let it start first; `sm show JOB` says where it stands";
                return Err(refuse(job, "has no worktree to take over", hint));
            }
            job.work.shown = None;
            job.tested = None;
            stop(job, StopRequest::Take)
        }
        (Request::Reset { message, fresh, force }, _) => reset(job, message, fresh, force),
        (Request::Accept { force, has_work }, _) => accept(job, force, has_work),
        (Request::Investigate, _) => investigate(job),
        (Request::Tell(message), stage) => tell(job, message).map(|()| stage),

        (request @ (Request::Start | Request::Resume), Stage::Queued { resume_point, why, .. }) => {
            job.work.urgent |= matches!(request, Request::Start);
            job.not_before = None;
            Ok(Stage::queued(resume_point, why))
        }
        (Request::Start, stage) if job.status.is_active() => Ok(stage),
        (Request::Start, _) => {
            let what = format!("is {}, not pending", job.status);
            Err(refuse(job, &what, "`sm show JOB` says how to queue it again"))
        }
        (Request::Resume, stage) => Ok(stage),

        (Request::Adopt, Stage::Quarantined { resume_point, .. }) => {
            Ok(Stage::queued(resume_point, None))
        }
        (Request::Adopt, _) => {
            let hint = "only a quarantined job is adopted; see `sm show JOB`";
            Err(refuse(job, &format!("is {}", job.status), hint))
        }
        (Request::MarkDone, stage) if job.status == Status::Completed => Ok(stage),
        (Request::MarkDone, _) => {
            check_stopped(job)?;
            let range = job.landed().filter(|_| !job.is_gone());
            let own = job.own_commits.clone().filter(|_| range.is_some());
            let completion = Completion { reason: Reason::MarkedDone, range, own, verified: false };
            Ok(moves::complete(job, completion, ""))
        }
        (Request::Revert { by }, Stage::Done { end: FinalStatus::Completed, .. }) => {
            let why = Cause::new(Reason::Reverted, format!("{by} takes its commits back"));
            job.reversal = Some(by);
            Ok(Stage::Done { end: FinalStatus::Cancelled, why: Some(why) })
        }
        (Request::Revert { .. }, _) => Err(refuse(job, &format!("has become {}", job.status), SEE)),
    }
}

/// An error that reads "`job` `what`". In `hint`, `JOB` is replaced by the job's name.
pub fn refuse(job: &Job, what: &str, hint: &str) -> Error {
    let name = shell_word(job.slug.as_str());
    refusal(format!("{name} {what}"), hint.replace("JOB", &name))
}

fn cannot_become(job: &Job, to: Status, hint: &str) -> Error {
    refuse(job, &format!("is {}, and cannot become {to}", job.status), hint)
}

/// Refuses a job that a supervisor may still write to.
pub fn check_stopped(job: &Job) -> Result<()> {
    if job.status.is_active() {
        let hint = "stop it first with `sm cancel JOB`";
        return Err(refuse(job, &format!("is {}", job.status), hint));
    }
    if job.is_stopping() {
        return Err(refuse(job, "is still stopping", "run `sm tick`, then try again"));
    }
    Ok(())
}

/// Refuses to stop a job whose fast-forward has begun. The exception is a landing that is stuck
/// until a person acts, because it was cut short or its base has gone.
fn check_not_landing(job: &Job) -> Result<()> {
    if job.status == Status::Completed {
        let hint = "`sm revert JOB` takes back what it landed";
        return Err(refuse(job, "is completed: it is too late to stop it", hint));
    }
    let is_stuck = job.status == Status::Quarantined
        || matches!(job.reason, Some(Reason::LandingInterrupted | Reason::BaseMissing));
    if job.stage().may_have_landed() && !is_stuck {
        let hint = "once it has landed, `sm revert JOB` takes it back";
        return Err(refuse(job, "is landing: it is too late to stop it", hint));
    }
    Ok(())
}

fn stop(job: &mut Job, order: StopRequest) -> Result<Stage> {
    check_not_landing(job)?;
    if job.status == Status::Skipped
        || (job.status == Status::Quarantined && order == StopRequest::Take)
    {
        return Err(cannot_become(job, order.stage().status(), SEE));
    }
    let launch = job.stage().launch().cloned();
    // If no run has the room, a person may have been working in it, so it is not restored.
    let has_run = job.status.is_active() || job.is_stopping();
    let restore = job.stage().restore_point().filter(|_| has_run);
    moves::restore_log(job);
    if has_run || launch.is_some() {
        return Ok(Stage::Stopping { order, launch, restore });
    }
    Ok(order.stage())
}

fn reset(job: &mut Job, message: Option<String>, fresh: bool, force: bool) -> Result<Stage> {
    check_stopped(job)?;
    if job.status == Status::Quarantined {
        return Err(refuse(job, "is quarantined", "read its PRD, then `sm queue adopt JOB`"));
    }
    if matches!(job.status, Status::Completed | Status::Skipped) && !force {
        return Err(cannot_become(job, Status::Pending, "add --force if you mean it"));
    }
    // Work that has already been on the base can't be built on again, so such a job starts over.
    let fresh = fresh
        || job.status == Status::Completed
        || matches!(job.reason, Some(Reason::Reverted | Reason::Gone));
    match job.request_in(RequestState::Open) {
        None if fresh => job.work.forge.start_over(),
        Some(request) if fresh && job.work.forge.theirs.is_some() => {
            let hint = format!("close {}, run `sm forge sync`, then try again", request.url);
            return Err(refuse(
                job,
                "has others' commits on its branch, which a fresh start would lose",
                &hint,
            ));
        }
        _ => {}
    }
    let resume_point = match job.stage().resume_point() {
        Some(ResumePoint::Land(_) | ResumePoint::Cleanup(_)) if fresh || message.is_some() => {
            check_not_landing(job)?;
            ResumePoint::default()
        }
        // The work may be on the base already, which the next run must find out.
        Some(resume_point @ (ResumePoint::Land(_) | ResumePoint::Cleanup(_))) => resume_point,
        // The job was on its way to landing, and needs no agent to continue.
        Some(ResumePoint::Prepare(Goal::Land { approval, .. })) if !fresh && message.is_none() => {
            ResumePoint::to_land(Approval { evidence: None, ..approval })
        }
        _ => ResumePoint::default(),
    };
    moves::restore_log(job);
    renew(job, message, fresh);
    Ok(Stage::queued(resume_point, None))
}

/// Gives a job new counters, and has its next claim copy its gate again.
fn renew(job: &mut Job, message: Option<String>, fresh: bool) {
    let old = job.work.clone();
    job.work.forget();
    let earlier = old.feedback.clone().filter(|_| !fresh);
    let advice = message.as_deref().map(moves::from_person);
    job.work.feedback = earlier.into_iter().chain(advice).reduce(|a, b| format!("{a}\n\n{b}"));
    job.work.reset_usd = job.cost_usd.unwrap_or(0.0);
    job.work.briefed = old.briefed;
    job.work.had_work = old.had_work && !fresh;
    job.work.session_tokens = old.session_tokens;
    job.work.task.clone_from(&old.task);
    job.work.is_rewritten = old.is_rewritten && !fresh;
    job.work.session_usd = old.session_usd;
    job.work.prepaid_usd = old.prepaid_usd;
    job.work.shown.clone_from(&old.shown);
    let rejection = old.rejections.last().filter(|_| !fresh).cloned();
    job.work.rejections.extend(rejection);
    job.work.has_just_moved_up = old.has_just_moved_up && !fresh;
    if fresh {
        job.escalated_to = None;
        job.forget_session();
        job.summary = None;
        job.work.forge.summary = None;
        job.notes.clear();
        job.findings = None;
        job.evidence.clear();
        job.criteria.clear();
        job.tested = None;
    }
    if fresh && job.run_id.is_some() {
        job.set_workspace(match job.workspace().clone() {
            Workspace::Room(room) => Workspace::Room(Room { discard: true, ..room }),
            _ => Workspace::Unchosen,
        });
    }
    job.renew_attempts();
    job.work.unknown_errors = 0;
    job.agent_seconds = 0.0;
    job.review_seconds = 0;
    job.landed_from = None;
    job.landed_commit = None;
    job.own_commits = None;
    job.verified = None;
    job.blocked_hosts.clear();
    job.skipped_hooks.clear();
    job.gate = None;
    job.not_before = None;
}

/// The new approval covers the workspace as the person leaves it, so no pending restore survives.
fn accept(job: &mut Job, force: bool, workspace_holds_work: bool) -> Result<Stage> {
    check_stopped(job)?;
    let has_room = job.workspace().room().is_some_and(|room| room.path.is_some());
    let removed = job.own_work().filter(|_| job.is_gone() && !has_room);
    let has_work = match job.status {
        _ if removed.is_some() => true,
        Status::NeedsReview => job.workspace().is_in_place() || job.workspace().fork().is_some(),
        Status::Pending => job.next() == Next::Land || job.stage().is_for_review(),
        // A person may have finished by hand what the agent could not.
        Status::Failed | Status::Cancelled => workspace_holds_work,
        _ => false,
    };
    if !has_work {
        let what = format!("is {}, and has no work that waits to land", job.status);
        return Err(refuse(job, &what, "`sm show JOB` says what can be done"));
    }
    if job.has_message_to_read_first() {
        let hint =
            "`sm retry JOB` has an agent read it; or `sm queue take JOB`, and see to it yourself";
        return Err(refuse(job, "has a message that no agent has read", hint));
    }
    if let Some(commits) = removed {
        job.set_workspace(Workspace::Room(Room::starting_from(commits)));
    }
    // Whatever an agent had changed is now the person's choice.
    job.work.shown.iter_mut().for_each(|shown| shown.is_outdated = false);
    (job.landed_from, job.landed_commit, job.verified) = (None, None, None);
    job.own_commits = None;
    job.messages.iter_mut().for_each(|message| message.read = true);
    job.not_before = None;
    let by = if force { Approver::Force } else { Approver::Person };
    let approval = Approval { waived: job.work.leaks_shown.clone(), ..Approval::new(by) };
    let resume_point = match job.stage().resume_point() {
        Some(resume_point @ (ResumePoint::Land(_) | ResumePoint::Cleanup(_))) => resume_point,
        Some(ResumePoint::Prepare(Goal::Land { approval: earlier, .. })) => {
            ResumePoint::to_land(Approval { evidence: earlier.evidence, ..approval })
        }
        _ => ResumePoint::to_land(approval),
    };
    Ok(Stage::queued(resume_point, None))
}

fn tell(job: &mut Job, message: Message) -> Result<()> {
    if job.stage().may_have_landed() {
        let hint = "once it has landed, the same command queues a follow-up job";
        return Err(refuse(job, "is landing: it is too late to tell it", hint));
    }
    let hint = match job.status {
        Status::Skipped => "`sm retry JOB --force -m TEXT` runs it with your message",
        Status::Completed | Status::NeedsReview | Status::Failed | Status::Cancelled => {
            "`sm retry JOB -m TEXT` queues it with your message"
        }
        Status::Pending | Status::Running | Status::Investigating | Status::Quarantined => {
            job.messages.push(message);
            return Ok(());
        }
    };
    Err(refuse(job, &format!("is {}, so no agent would read that", job.status), hint))
}

fn investigate(job: &Job) -> Result<Stage> {
    check_stopped(job)?;
    if job.is_fix_plan {
        let hint = "correct it with `sm retry JOB -m TEXT`, or `sm queue take JOB`";
        return Err(refuse(job, "is a fix plan, which is never investigated", hint));
    }
    let Stage::Parked(parked) = job.stage().clone() else {
        let what = format!("is {}: there is no failure to investigate", job.status);
        return Err(refuse(job, &what, "`sm status` shows the jobs that need you"));
    };
    Ok(moves::investigate(job, parked, None))
}
