//! The transition for each stage and each outcome of its step.

use super::{
    LaunchResult, Rules, StepOutcome, WorkspaceState, accounts, after_run, journal, landing, moves,
    review,
};
use crate::config::DEFAULT_AGENT;
use crate::job::{
    AgentOutcome, Approver, Cause, CollectCause, Goal, Job, Launch, LaunchSummary, Next, Outcome,
    Parked, Purpose, Reason, ResumePoint, Stage, Stop,
};
use crate::policy::schedule::backoff::job_backoff;
use crate::util::time::Time;

/// Returns `None` if this stage's step cannot have this outcome.
pub fn after(job: &mut Job, outcome: StepOutcome, rules: Rules, now: Time) -> Option<Stage> {
    if !job.status.is_active() {
        return None;
    }
    journal::note_evidence(job, &outcome, now);
    let stage = job.stage().clone();
    match outcome {
        StepOutcome::MessageArrived => after_message(&stage),
        StepOutcome::Trouble { why, is_restored } => {
            after_trouble(job, stage, why, is_restored, rules, now)
        }
        StepOutcome::FilledDisk { why, is_restored } => {
            // A person must not be handed a room that still holds what a gate left.
            let is_tidy = is_restored || !stage.is_landing();
            match moves::note_full_disk(job, &why).filter(|_| is_tidy) {
                Some(why) => Some(moves::park(why, job.work.briefed || job.next() == Next::Land)),
                None => after_trouble(job, stage, why, is_restored, rules, now),
            }
        }
        outcome => after_step(job, stage, outcome, rules),
    }
}

/// The transitions of each stage whose step has finished.
fn after_step(job: &mut Job, stage: Stage, outcome: StepOutcome, rules: Rules) -> Option<Stage> {
    use StepOutcome::*;
    Some(match stage {
        Stage::Prepare(goal) => {
            let Prepared { lost_its_work } = outcome else { return None };
            prepared(job, goal, lost_its_work, rules)
        }
        Stage::Brief(purpose) => match outcome {
            Held(why) => Stage::queued(ResumePoint::to_launch(purpose), Some(why)),
            WorkspaceLost { .. } => Stage::Prepare(Goal::Launch(purpose)),
            Briefed { launch, session } => {
                job.log = Some(launch.log.clone());
                job.session_id = session.or(job.session_id.take());
                Stage::Agent(Launch { purpose, ..launch })
            }
            _ => return None,
        },
        Stage::Agent(launch) => match outcome {
            Watching { launch: watched, pid } => {
                job.runtime.get_or_insert_default().pid = pid;
                Stage::Agent(Launch { purpose: launch.purpose, ..watched })
            }
            NeverStarted => {
                accounts::forget_unused_session(job, &launch);
                Stage::Prepare(Goal::Launch(launch.purpose))
            }
            Ended(ended) => agent_ended(job, launch, &ended, rules),
            _ => return None,
        },
        Stage::Collect(cause) => match outcome {
            Collected(found) => collected(job, cause, *found, rules),
            // This spends an interruption: an agent that removes its worktree may do so every time.
            WorkspaceLost { has_work } => {
                let place = job.worktree.as_deref().unwrap_or(job.cwd()).display();
                let why =
                    Cause::new(Reason::Interrupted, format!("{place} is no longer a worktree"));
                moves::resume_later(job, why, has_work, rules.limits)
            }
            _ => return None,
        },
        Stage::Rebase { .. }
        | Stage::Check { .. }
        | Stage::Examine { .. }
        | Stage::Wait { .. }
        | Stage::CheckInPlace(_)
        | Stage::ExamineInPlace { .. }
        | Stage::CheckBase { .. }
        | Stage::Publish { .. }
        | Stage::Route(_)
        | Stage::Land(_) => landing::after_step(job, stage, outcome, rules)?,
        Stage::Cleanup(completion) => {
            let CleanedUp = outcome else { return None };
            moves::complete(job, completion, "")
        }
        Stage::WriteReport(parked) => {
            let ReportWritten { needs_investigation } = outcome else { return None };
            park_or_investigate(job, parked, needs_investigation && rules.project.investigate)
        }
        Stage::BackOff { resume_point, why } => {
            let BackedOff { until } = outcome else { return None };
            back_off(job, resume_point, why, until)
        }
        Stage::Quarantined { .. }
        | Stage::Queued { .. }
        | Stage::Stopping { .. }
        | Stage::Parked(_)
        | Stage::Done { .. } => return None,
    })
}

/// Goes back to `Prepare`, which restores the room and then has the agent read the message.
fn after_message(stage: &Stage) -> Option<Stage> {
    match stage.resume_point() {
        Some(to_land @ ResumePoint::Prepare(Goal::Land { .. })) => Some(to_land.stage()),
        Some(ResumePoint::Watch(_) | ResumePoint::Land(_) | ResumePoint::Cleanup(_)) => None,
        Some(ResumePoint::Prepare(Goal::Launch(_)) | ResumePoint::Judge(_)) | None => {
            Some(ResumePoint::default().stage())
        }
    }
}

fn after_trouble(
    job: &mut Job,
    stage: Stage,
    why: Cause,
    is_restored: bool,
    rules: Rules,
    now: Time,
) -> Option<Stage> {
    // These two steps only add detail to an ending that is already decided.
    if let Stage::WriteReport(parked) = stage {
        return Some(park_or_investigate(job, parked, false));
    }
    if let Stage::BackOff { resume_point, why } = stage {
        let until = now.plus(job_backoff(&why.reason, job.work.backoffs, rules.limits));
        return Some(back_off(job, resume_point, why, Some(until)));
    }
    let resume_point = match stage.resume_point()? {
        ResumePoint::Prepare(Goal::Land { approval, .. }) if is_restored => {
            ResumePoint::to_land(approval)
        }
        // Git refused, or a pause came first. After any other trouble the work may have landed.
        ResumePoint::Land(landing)
            if matches!(why.reason, Reason::LandingBlocked | Reason::Paused) =>
        {
            ResumePoint::Prepare(landing::start_over(&landing.cleared))
        }
        resume_point => resume_point,
    };
    Some(moves::wait(resume_point, why))
}

fn prepared(job: &mut Job, goal: Goal, lost_its_work: bool, rules: Rules) -> Stage {
    match goal {
        // The work that was to be reviewed has gone, so the author begins again.
        Goal::Launch(Purpose::Review(_)) if lost_its_work => {
            job.forget_session();
            moves::launch(job, Purpose::Work, rules.limits)
        }
        Goal::Launch(purpose) => moves::launch(job, purpose, rules.limits),
        Goal::Land { approval, .. } if lost_its_work && approval.by != Approver::IdleAgent => {
            job.forget_session();
            let detail = "its worktree and its branch were both deleted";
            moves::park(Cause::new(Reason::GitFailed, detail), false)
        }
        Goal::Land { approval, .. } => {
            let is_outdated = job.work.is_rewritten && !approval.is_by_person();
            if is_outdated || job.unread_messages().next().is_some() {
                return moves::launch(job, Purpose::Work, rules.limits);
            }
            Stage::Collect(CollectCause::Approved(approval))
        }
    }
}

fn collected(job: &mut Job, cause: CollectCause, mut found: WorkspaceState, rules: Rules) -> Stage {
    match cause {
        CollectCause::Ended(ending) => {
            // Outside git there is only the agent's word.
            let is_outside_git = job.workspace().is_in_place() && job.workspace().fork().is_none();
            found.has_result |=
                is_outside_git && ending.outcome == AgentOutcome::Pass && !job.only_reports();
            after_run::judge(job, &ending, &found, rules)
        }
        CollectCause::Approved(approval) => {
            if approval.is_by_person() && approval.commit.is_none() {
                review::note_accepted(job, found.head.as_ref());
            }
            landing::resume_landing(job, approval, found, rules)
        }
        CollectCause::LimitReached(why) => moves::park(why, found.holds_work()),
    }
}

fn agent_ended(job: &mut Job, launch: Launch, ended: &LaunchResult, rules: Rules) -> Stage {
    job.runtime.get_or_insert_default().pid = None;
    if accounts::is_unresumable(&launch, &ended.run) && !ended.flooded {
        accounts::record_failed_resume(job, &launch);
        job.forget_session();
        return moves::launch(job, launch.purpose, rules.limits);
    }
    accounts::record_launch(job, &launch, ended);
    let ending = after_run::ending(&launch, ended);
    let again = ResumePoint::to_launch(launch.purpose.clone());
    let agent = launch.agent.as_deref().unwrap_or(DEFAULT_AGENT);
    if matches!(ending.outcome, AgentOutcome::Outage(_)) || ended.is_agents_fault {
        job.work.troubled_by = Some(agent.into());
    }
    if ended.run.outcome == Outcome::LaunchFailed {
        *job.work.failed_launches.entry(agent.into()).or_default() += 1;
    } else if ended.run.replied {
        job.work.failed_launches.remove(agent);
    }
    if let Some(words) = ending.failure.as_ref().filter(|_| ended.is_agents_fault) {
        return moves::wait(again, Cause::new(Reason::AgentError, words));
    }
    if launch.purpose != Purpose::Work
        && let Some(why) = reason_to_wait(job, &ending)
    {
        return moves::wait(again, why);
    }
    match launch.purpose {
        Purpose::Review(_) if job.has_new_message() => {
            moves::launch(job, Purpose::Work, rules.limits)
        }
        Purpose::Work => Stage::Collect(CollectCause::Ended(ending)),
        Purpose::Review(asked) => review::after_review(job, *asked, ended, launch.stop, rules),
        Purpose::Investigate { parked, .. } => {
            let was_killed = (ending.outcome, ending.stop, ending.disk_full)
                == (AgentOutcome::Nothing, None, false);
            if !was_killed || job.interruptions >= rules.limits.interruptions {
                job.work.investigated = true;
                return Stage::WriteReport(parked);
            }
            job.interruptions += 1;
            let why = Cause::new(Reason::Interrupted, "its investigation was killed");
            Stage::queued(again, Some(why))
        }
    }
}

/// Why a review or an investigation is to be tried again later, at no cost to the job.
fn reason_to_wait(job: &mut Job, ending: &LaunchSummary) -> Option<Cause> {
    match (&ending.outcome, ending.stop) {
        (AgentOutcome::Nothing, None) if ending.disk_full => {
            let why =
                Cause::new(Reason::DiskFull, "the disk filled up while an agent read its work");
            moves::note_full_disk(job, &why).is_none().then_some(why)
        }
        (AgentOutcome::Outage(why), _) => Some(why.clone()),
        (AgentOutcome::Nothing, Some(Stop::Person)) => {
            Some(Cause::new(Reason::Paused, "a person stopped it"))
        }
        _ => None,
    }
}

/// Parks the job, or first queues its one automatic investigation.
fn park_or_investigate(job: &mut Job, parked: Parked, wants_investigation: bool) -> Stage {
    job.work.urgent = false;
    job.work.backoffs = 0;
    job.work.full_disks = 0;
    job.work.turn = None;
    // An investigation costs agent time, so a job at its limit gets no automatic one.
    let reason = parked.why.as_ref().map(|why| &why.reason);
    let is_spent = matches!(reason, Some(Reason::JobTime | Reason::JobUsd));
    if !wants_investigation || is_spent || job.is_fix_plan || job.work.investigated {
        if matches!(reason, Some(Reason::SecretCommitted | Reason::ConflictMarkers)) {
            let shown = std::mem::take(&mut job.work.leaks_to_show);
            job.work.leaks_shown.extend(shown);
        }
        return Stage::Parked(parked);
    }
    moves::investigate(job, parked.clone(), parked.why)
}

fn back_off(job: &mut Job, resume_point: ResumePoint, why: Cause, until: Option<Time>) -> Stage {
    job.not_before = until;
    job.work.backoffs = job.work.backoffs.saturating_add(until.is_some().into());
    Stage::queued(resume_point, Some(why))
}
