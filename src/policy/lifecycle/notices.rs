//! What the scheduler does to a job between its runs, and at the start of each.

use super::{Notice, accounts, moves};
use crate::job::{
    Activity, Approval, Approver, Cause, Completion, FinalStatus, Job, Next, Parked, Reason,
    ResumePoint, Room, Runtime, Stage, Status, StoryEvent, Workspace,
};
use crate::util::time::Time;

/// Whether the job is still parked for its false starts, so that a refund can requeue it.
pub fn is_refundable(job: &Job) -> bool {
    let is_its_ending =
        matches!(job.reason, Some(Reason::AgentError | Reason::AgentFail | Reason::NoVerdict));
    let awaits_investigation =
        matches!(job.stage(), Stage::Queued { .. }) && job.next() == Next::Investigate;
    job.work.before_false_starts.is_some()
        && ((job.status.is_parked() && is_its_ending) || awaits_investigation)
}

/// `None` where the job is no longer in a stage that the notice is about.
pub fn after(job: &mut Job, notice: Notice, now: Time) -> Option<Stage> {
    Some(match (notice, job.stage().clone()) {
        (Notice::Claimed { run, supervisor, slot }, Stage::Queued { resume_point, .. }) => {
            job.run_id = Some(run);
            job.started_at = Some(now);
            job.work.troubled_by = None;
            job.reversal = None;
            let supervisor_pid = Some(supervisor);
            job.runtime = Some(Runtime { supervisor_pid, slot: Some(slot), ..Runtime::default() });
            resume_point.stage()
        }
        (Notice::SupervisorDied { run, successor }, stage) if job.status.is_active() => {
            job.run_id = Some(run);
            job.runtime.get_or_insert_default().supervisor_pid = Some(successor);
            // Nothing says when the supervisor died, and a machine may be off for hours.
            if let Some(last) = job.timeline.last_mut().filter(|_| stage.launch().is_none()) {
                last.to = Activity::Other;
            }
            stage.resume_point().map_or(stage, ResumePoint::stage)
        }
        (Notice::Stopped(ended), Stage::Stopping { order, launch, .. }) => {
            match (&launch, ended) {
                (Some(launch), Some(ended)) => accounts::record_launch(job, launch, &ended),
                (Some(launch), None) => accounts::forget_unused_session(job, launch),
                (None, _) => {}
            }
            job.runtime = None;
            order.stage()
        }
        (Notice::Stopped(_), stage) if job.is_stopping() => {
            job.runtime = None;
            stage
        }

        (Notice::Seeded { commits, is_finished }, stage @ Stage::Queued { .. })
            if *job.workspace() == Workspace::Unchosen && job.run_id.is_none() =>
        {
            job.set_workspace(Workspace::Room(Room::starting_from(commits)));
            let to_land =
                Stage::queued(ResumePoint::to_land(Approval::new(Approver::Person)), None);
            if is_finished { to_land } else { stage }
        }
        (Notice::Quarantined(why), stage) => {
            Stage::Quarantined { resume_point: stage.resume_point()?, why: Some(why) }
        }

        (Notice::TaskUnreadable { why, until }, Stage::Queued { resume_point, awaited, .. }) => {
            job.not_before = Some(until);
            Stage::Queued { resume_point, why: Some(why), awaited }
        }
        (Notice::TaskRead, Stage::Queued { resume_point, why: Some(why), awaited })
            if why.reason == Reason::PrdUnreadable =>
        {
            job.not_before = None;
            Stage::Queued { resume_point, why: None, awaited }
        }
        (Notice::TaskRead, stage) => stage,
        (Notice::TaskGone { detail }, Stage::Queued { .. } | Stage::Quarantined { .. }) => {
            let why = Some(Cause::new(Reason::PrdMissing, detail));
            Stage::Done { end: FinalStatus::Skipped, why }
        }
        (Notice::PathsClean, Stage::Queued { resume_point, why, .. }) => {
            Stage::queued(resume_point, why)
        }

        (Notice::StackBaseChanged { by }, Stage::Parked(_)) => {
            let why = Cause::new(Reason::Dependency, format!("it is to be rebuilt on {by}"));
            moves::rebuild(job, job.finished_work()?.clone(), why)
        }
        (Notice::AgentAtFault(why), _) if is_refundable(job) => {
            moves::restore_log(job);
            moves::refund_attempts(job);
            Stage::queued(ResumePoint::default(), Some(why))
        }

        (Notice::Merged { range, own }, Stage::Parked(Parked { has_work: true, .. })) => {
            let merged =
                Completion { reason: Reason::Merged, range: Some(range), own, verified: false };
            moves::complete(job, merged, "")
        }
        (Notice::GoneFromBase, Stage::Done { end: FinalStatus::Completed, .. }) => {
            job.landed()?;
            // To remove a reversal is to call it off, which leaves nothing to decide.
            job.read_at = job.reverts.as_ref().map(|_| now);
            let detail = format!("it landed, but {} no longer has its commits", job.base.as_ref()?);
            Stage::Done { end: FinalStatus::Cancelled, why: Some(Cause::new(Reason::Gone, detail)) }
        }
        (
            Notice::FoundOnBase { range, own },
            stage @ Stage::Done { end: FinalStatus::Completed, .. },
        ) => {
            job.landed()?;
            job.landed_from = Some(range.from.to_string());
            job.landed_commit = Some(range.to.to_string());
            job.own_commits = own;
            stage
        }
        (Notice::FoundOnBase { range, own }, Stage::Done { .. })
            if job.is_gone() || job.reason == Some(Reason::Reverted) =>
        {
            let (reason, verified) = (last_completion(job), job.verified == Some(true));
            moves::complete(job, Completion { reason, range: Some(range), own, verified }, "")
        }
        (Notice::Fixed { by, completion }, Stage::Parked(_) | Stage::Queued { .. }) => {
            let fixed = Completion { reason: Reason::Fixed, ..completion };
            moves::complete(job, fixed, &format!("its fix plan {by} landed"))
        }
        _ => return None,
    })
}

/// The reason that the job last completed with.
fn last_completion(job: &Job) -> Reason {
    let completed = job.story.iter().rev().find_map(|entry| match &entry.event {
        StoryEvent::Became { status: Status::Completed, reason, .. } => reason.clone(),
        _ => None,
    });
    completed.unwrap_or(Reason::Landed)
}
