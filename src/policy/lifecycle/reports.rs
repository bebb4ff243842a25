//! What follows each step of a run, as far as the point where its work is approved.

use super::after_run::{self, Decision};
use super::{Ended, Findings, Report, Rules, accounts, evidence, landing, moves, scrutiny};
use crate::config::DEFAULT_AGENT;
use crate::job::Outcome;
use crate::job::{
    Approval, Approver, Completion, Ending, Errand, Goal, Job, Launch, Next, Occasion, Parked,
    Purpose, Reason, Said, Stage, Standing, Stop, Why,
};
use crate::policy::schedule::backoff::job_backoff;
use crate::util::time::Time;

/// `None` where the report is not one that this stage's step can give.
pub fn after(job: &mut Job, report: Report, rules: Rules, now: Time) -> Option<Stage> {
    if !job.status.is_active() {
        return None;
    }
    evidence::note(job, &report, now);
    Some(match (job.stage().clone(), report) {
        // The work that was to be reviewed has gone, so the author begins again.
        (
            Stage::Prepare(Goal::Launch(Purpose::Review(_))),
            Report::Prepared { lost_its_work: true },
        ) => {
            job.forget_session();
            moves::launch(job, Purpose::Work, rules.limits)
        }
        (Stage::Prepare(Goal::Launch(purpose)), Report::Prepared { .. }) => {
            moves::launch(job, purpose, rules.limits)
        }
        (Stage::Prepare(Goal::Land { approval, .. }), Report::Prepared { lost_its_work }) => {
            if lost_its_work && approval.by != Approver::IdleAgent {
                job.forget_session();
                let detail = "its worktree and its branch were both deleted";
                return Some(moves::park(Why::new(Reason::GitFailed, detail), false));
            }
            let is_outdated = job.work.is_rewritten && !approval.is_by_person();
            if is_outdated || job.unread_messages().next().is_some() {
                return Some(moves::launch(job, Purpose::Work, rules.limits));
            }
            Stage::Collect(Occasion::Approved(approval))
        }

        (stage @ Stage::Brief(_), Report::Held(why)) => Stage::queued(stage.errand()?, Some(why)),
        (Stage::Brief(purpose), Report::SiteLost { .. }) => Stage::Prepare(Goal::Launch(purpose)),
        (Stage::Brief(purpose), Report::Briefed { launch, session }) => {
            job.log = Some(launch.log.clone());
            job.session_id = session.or(job.session_id.take());
            Stage::Agent(Launch { purpose, ..launch })
        }

        (Stage::Agent(Launch { purpose, .. }), Report::Watching { launch, pid }) => {
            job.runtime.get_or_insert_default().pid = pid;
            Stage::Agent(Launch { purpose, ..launch })
        }
        (Stage::Agent(launch), Report::NeverStarted) => {
            accounts::forget_unused_session(job, &launch);
            Stage::Prepare(Goal::Launch(launch.purpose))
        }
        (Stage::Agent(launch), Report::Ended(ended)) => agent_ended(job, launch, &ended, rules),

        (Stage::Collect(Occasion::Ended(ending)), Report::Collected(mut found)) => {
            // Outside git there is only the agent's word.
            let is_outside_git = job.site().is_in_place() && job.site().fork().is_none();
            found.has_result |= is_outside_git && ending.said == Said::Pass && !job.only_reports();
            judge(job, &ending, &found, rules)
        }
        (Stage::Collect(Occasion::Approved(approval)), Report::Collected(found)) => {
            landing::after_waiting(job, approval, *found, rules)
        }
        (Stage::Collect(Occasion::Spent(why)), Report::Collected(found)) => {
            moves::park(why, found.holds_work())
        }
        // It spends an interruption: an agent that removes its worktree may do so every time.
        (Stage::Collect(_), Report::SiteLost { has_work }) => {
            let place = job.worktree.as_deref().unwrap_or(job.cwd()).display();
            let why = Why::new(Reason::Interrupted, format!("{place} is no longer a worktree"));
            moves::resume_later(job, why, has_work, rules.limits)
        }

        (Stage::Report(parked), Report::Reported { is_puzzling }) => {
            rest(job, parked, is_puzzling && rules.project.investigate)
        }
        (Stage::BackOff { errand, why }, Report::BackedOff { until }) => {
            back_off(job, errand, why, until)
        }

        (stage, Report::FilledDisk { why, is_restored }) => {
            // A person must not be handed a room that still holds what a gate left.
            let is_tidy = is_restored || !stage.is_landing();
            match moves::note_full_disk(job, &why).filter(|_| is_tidy) {
                Some(why) => moves::park(why, job.work.briefed || job.next() == Next::Land),
                None => return after(job, Report::Trouble { why, is_restored }, rules, now),
            }
        }

        // A room that a rebase or a gate has disturbed is first put back.
        (stage, Report::Told) => match stage.errand() {
            Some(errand @ Errand::Prepare(Goal::Land { .. })) => errand.stage(),
            Some(Errand::Watch(_) | Errand::Land(_) | Errand::Cleanup(_)) => return None,
            _ => Errand::default().stage(),
        },

        // The last two steps of a run only embellish an ending that is already decided.
        (Stage::Report(parked), Report::Trouble { .. }) => rest(job, parked, false),
        (Stage::BackOff { errand, why }, Report::Trouble { .. }) => {
            let until = now.plus(job_backoff(&why.reason, job.work.backoffs, rules.limits));
            back_off(job, errand, why, Some(until))
        }
        (stage, Report::Trouble { why, is_restored }) => {
            let errand = match stage.errand()? {
                Errand::Prepare(Goal::Land { approval, .. }) if is_restored => {
                    Errand::to_land(approval)
                }
                // Git refused, or a pause came before it. After any other trouble it may have landed.
                Errand::Land(landing)
                    if matches!(why.reason, Reason::LandingBlocked | Reason::Paused) =>
                {
                    Errand::Prepare(landing::start_over(&landing.cleared))
                }
                errand => errand,
            };
            moves::wait(errand, why)
        }

        (stage, report) => landing::after(job, stage, report, rules)?,
    })
}

fn agent_ended(job: &mut Job, launch: Launch, ended: &Ended, rules: Rules) -> Stage {
    job.runtime.get_or_insert_default().pid = None;
    if accounts::is_unresumable(&launch, &ended.run) && !ended.flooded {
        job.forget_session();
        return moves::launch(job, launch.purpose, rules.limits);
    }
    accounts::count(job, &launch, ended);
    let ending = after_run::ending(&launch, ended);
    let again = Errand::Prepare(Goal::Launch(launch.purpose.clone()));
    let agent = launch.agent.as_deref().unwrap_or(DEFAULT_AGENT);
    if matches!(ending.said, Said::Outage(_)) || ended.is_agents_fault {
        job.work.troubled_by = Some(agent.into());
    }
    if ended.run.outcome == Outcome::LaunchFailed {
        *job.work.failed_launches.entry(agent.into()).or_default() += 1;
    } else if ended.run.replied {
        job.work.failed_launches.remove(agent);
    }
    if let Some(words) = ending.failure.as_ref().filter(|_| ended.is_agents_fault) {
        return moves::wait(again, Why::new(Reason::AgentError, words));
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
        Purpose::Work => Stage::Collect(Occasion::Ended(ending)),
        Purpose::Review(review) => scrutiny::after_review(job, *review, ended, rules),
        Purpose::Investigate { parked, .. } => {
            let was_killed =
                (ending.said, ending.stop, ending.disk_full) == (Said::Nothing, None, false);
            if !was_killed || job.interruptions >= rules.limits.interruptions {
                return end_investigation(job, parked);
            }
            job.interruptions += 1;
            Stage::queued(
                again,
                Some(Why::new(Reason::Interrupted, "its investigation was killed")),
            )
        }
    }
}

/// Why a review or an investigation is to be tried again later, at no cost to the job.
fn reason_to_wait(job: &mut Job, ending: &Ending) -> Option<Why> {
    match (&ending.said, ending.stop) {
        (Said::Nothing, None) if ending.disk_full => {
            let why = Why::new(Reason::DiskFull, "the disk filled up while an agent read its work");
            moves::note_full_disk(job, &why).is_none().then_some(why)
        }
        (Said::Outage(why), _) => Some(why.clone()),
        (Said::Nothing, Some(Stop::Person)) => {
            Some(Why::new(Reason::Paused, "a person stopped it"))
        }
        _ => None,
    }
}

fn end_investigation(job: &mut Job, parked: Parked) -> Stage {
    job.work.investigated = true;
    Stage::Report(parked)
}

fn judge(job: &mut Job, ending: &Ending, found: &Findings, rules: Rules) -> Stage {
    let decision = after_run::decide(job, ending, found, rules.limits);
    let told = job.work.feedback.clone();
    note_false_start(job, ending, found);
    job.work.had_work = found.holds_work();
    // An agent that was cut off has yet to act on what it was told.
    let was_cut_off = match decision {
        Decision::Wait(_) | Decision::FilledDisk(_) | Decision::Resume(_) | Decision::Excuse(_) => {
            true
        }
        Decision::Tell => ending.said == Said::Nothing,
        _ => false,
    };
    if !was_cut_off {
        let is_blocked = matches!(decision, Decision::AwaitClean(_));
        job.work.feedback = None;
        job.work.blocked_runs = if is_blocked { job.work.blocked_runs + 1 } else { 0 };
    }
    if matches!(decision, Decision::Land | Decision::NothingChanged) {
        evidence::start_afresh(job);
    }
    let has_work = found.holds_work();
    match decision {
        Decision::Land => landing::begin(job, Approval::new(Approver::Agent), found, rules),
        Decision::NothingChanged if found.base_has_its_files && !job.gate_commands().is_empty() => {
            landing::begin(job, Approval::new(Approver::IdleAgent), found, rules)
        }
        Decision::NothingChanged => moves::silent_no_op(""),
        Decision::Reported => {
            let reported = Completion { reason: Reason::Reported, range: None, verified: false };
            Stage::Cleanup(reported)
        }
        Decision::SendBack(why) => {
            moves::send_back(job, why, &found.complaint, has_work, rules.limits)
        }
        Decision::Tell => moves::launch(job, Purpose::Work, rules.limits),
        Decision::Excuse(why) => {
            moves::excuse(job);
            moves::wait(Errand::default(), why)
        }
        Decision::Restart(why) => {
            job.forget_session();
            let stage = moves::send_back(job, why, "", has_work, rules.limits);
            // What the spoilt session was told is still to be seen to.
            let both = told.into_iter().chain(job.work.feedback.take());
            job.work.feedback =
                both.reduce(|a, b| if a.ends_with(&b) { a } else { format!("{a}\n\n{b}") });
            stage
        }
        Decision::Resume(why) => moves::resume_later(job, why, has_work, rules.limits),
        Decision::Wait(why) => moves::wait(Errand::default(), why),
        Decision::FilledDisk(why) => match moves::note_full_disk(job, &why) {
            Some(why) => moves::park(why, has_work),
            None => moves::wait(Errand::default(), why),
        },
        Decision::AwaitClean(awaited) => {
            let detail = "someone else's uncommitted work is in its way";
            let why = Some(Why::new(Reason::BlockedByForeignWip, detail));
            Stage::Queued { errand: Errand::default(), why, awaited }
        }
        Decision::Park(why) => {
            // Even with no work, that is a claim for a person to judge.
            let has_work =
                has_work || matches!(why.reason, Reason::BlockedByForeignWip | Reason::Question);
            moves::turn_down(job, why, &found.complaint, has_work)
        }
    }
}

/// Remembers what to give back, should the fault turn out to be its agent's.
fn note_false_start(job: &mut Job, ending: &Ending, found: &Findings) {
    if after_run::is_false_start(job, ending, found) {
        let standing = Standing { attempts: job.attempts, feedback: job.work.feedback.clone() };
        job.work.before_false_starts.get_or_insert(standing);
    } else if ending.replied || ending.worked {
        job.work.before_false_starts = None;
        job.work.excused_by = None;
    }
}

/// Parks the job, or first queues its one unasked investigation.
fn rest(job: &mut Job, parked: Parked, wants_investigation: bool) -> Stage {
    job.work.urgent = false;
    job.work.backoffs = 0;
    job.work.full_disks = 0;
    // An investigation is more agent time, which a job at its limit must not have unasked.
    let reason = parked.why.as_ref().map(|why| &why.reason);
    let is_spent = matches!(reason, Some(Reason::JobTime | Reason::JobUsd));
    if !wants_investigation || is_spent || job.is_fix_plan || job.work.investigated {
        if matches!(reason, Some(Reason::SecretCommitted | Reason::ConflictMarkers)) {
            let shown = std::mem::take(&mut job.work.leaks_to_show);
            job.work.leaks_shown.extend(shown);
        }
        return Stage::Parked(parked);
    }
    let why = parked.why.clone();
    let purpose = Purpose::Investigate { parked, log: job.log.clone() };
    Stage::queued(Errand::Prepare(Goal::Launch(purpose)), why)
}

fn back_off(job: &mut Job, errand: Errand, why: Why, until: Option<Time>) -> Stage {
    job.not_before = until;
    job.work.backoffs = job.work.backoffs.saturating_add(until.is_some().into());
    Stage::queued(errand, Some(why))
}
