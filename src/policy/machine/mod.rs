//! `machine.json`, the state that all jobs share: pauses, usage limits, spending and red bases.
//!
//! [`apply`] is the only code that changes it, and `Txn::apply` the only code that stores it.

pub mod base_health;
pub mod failure_streak;
mod pauses;
pub mod usage;

use jiff::ZonedDateTime;

use self::base_health::BaseFailure;
use self::failure_streak::{Blame, LaunchFailure};
use self::usage::{Cause, Entry};
use super::schedule::holds::{blocks_agent, covers};
use crate::config::{Account, Agent, Config, Limits, Project};
use crate::job::{Commit, Event, Health, Job, JobId, Machine, Reason, RunId, Scope, Usage};
use crate::util::time::Time;

/// Everything that can change `machine.json`.
pub enum MachineEvent<'a> {
    /// `pause`, of one scope or else of the whole queue.
    Paused {
        scope: Option<&'a Scope>,
        stops_running_jobs: bool,
    },
    /// `resume`, likewise.
    Resumed(Option<&'a Scope>),
    /// The jobs that these pauses name have completed, or left the queue.
    PausedJobsGone(&'a [Scope]),
    /// A job was claimed for `agent`. It is the first to try after any hold on it that has ended.
    Claimed {
        run: &'a RunId,
        agent: &'a Agent,
        job: &'a Job,
        config: &'a Config,
    },
    /// The model has answered a launch for the first time.
    Replied {
        agent: Account<'a>,
        launched: Time,
        job: &'a Job,
        config: &'a Config,
    },
    /// The agent has done real work, so it is not failing every job.
    Worked {
        agent: Account<'a>,
        launched: Time,
    },
    UsageRead {
        agent: Account<'a>,
        usage: &'a Usage,
    },
    /// `local` is the time in the person's zone, which decides the day that the cost is put on.
    LaunchEnded {
        entry: Entry<'a>,
        launched: Time,
        job: &'a Job,
        config: &'a Config,
        local: ZonedDateTime,
    },
    /// A launch ended with no verdict on its task.
    LaunchFailed(LaunchFailure<'a>, &'a Limits),
    /// These jobs have had their attempts refunded, or no longer need it.
    RefundsSettled(&'a [JobId]),
    SetupFailed {
        job: &'a Job,
        detail: String,
        limits: &'a Limits,
    },
    /// The project's gate has just passed on the job's base.
    BaseGreen {
        job: &'a Job,
        project: &'a Project<'a>,
        commit: Commit,
    },
    /// The gate passed some time ago, so this replaces no other record.
    // FOLLOW-UP: send this from tick/settle.rs, and drop the attribute.
    #[expect(dead_code)]
    BaseWasGreen {
        job: &'a Job,
        project: &'a Project<'a>,
        commit: Commit,
    },
    BaseRed {
        job: &'a Job,
        project: &'a Project<'a>,
        failure: BaseFailure,
        limits: &'a Limits,
    },
    /// These red bases have new commits, so their gates are due again.
    // FOLLOW-UP: send this from tick/bases.rs, and drop the attribute.
    #[expect(dead_code)]
    BasesMoved(&'a [Health]),
}

/// What an event led to, besides the new state.
#[derive(Default)]
pub struct Effects {
    /// Announces a new hold.
    pub new_hold: Option<Event>,
    /// A hold or a pause has ended.
    pub released: bool,
    /// The failed launch is its agent's fault, not its task's.
    pub blames_agent: bool,
}

pub fn apply(machine: &mut Machine, event: MachineEvent, now: Time) -> Effects {
    let mut effects = Effects::default();
    let announce = |hold| Event::of_hold(&hold, now);
    let holds_before = machine.holds.len();
    match event {
        MachineEvent::Paused { scope, stops_running_jobs } => {
            pauses::pause(machine, scope, stops_running_jobs, now);
        }
        MachineEvent::Resumed(scope) => effects.released = pauses::resume(machine, scope, now),
        MachineEvent::PausedJobsGone(gone) => machine.pauses.retain(|it| !gone.contains(&it.scope)),
        MachineEvent::Claimed { run, agent, job, config } => {
            let ended =
                machine.holds.iter_mut().filter(|held| blocks_agent(held, agent, job, config));
            ended.for_each(|held| held.probe = Some(run.clone()));
        }
        MachineEvent::Replied { agent, launched, job, config } => {
            usage::note_reply(machine, agent, launched, |held| covers(held, job, config));
            effects.released = machine.holds.len() < holds_before;
        }
        MachineEvent::Worked { agent, launched } => {
            failure_streak::clear(machine, agent, launched);
            effects.released = machine.holds.len() < holds_before;
        }
        MachineEvent::UsageRead { agent, usage } => usage::note_usage(machine, agent, usage, now),
        MachineEvent::LaunchEnded { entry, launched, job, config, local } => {
            if entry.run.replied && !machine.counted.contains(&entry.key) {
                usage::note_reply(machine, entry.agent, launched, |held| covers(held, job, config));
            }
            effects.new_hold = usage::count(machine, &entry, &config.limits, &local).map(announce);
        }
        MachineEvent::LaunchFailed(failure, limits) => {
            if let Blame::Agent(hold) = failure_streak::blame(machine, &failure, limits, now) {
                effects.blames_agent = true;
                effects.new_hold = hold.map(announce);
            }
        }
        MachineEvent::RefundsSettled(jobs) => machine.refunds_due.retain(|id| !jobs.contains(id)),
        MachineEvent::SetupFailed { job, detail, limits } => {
            let (reason, project) = (Reason::SetupFailed, Some(job.project().to_owned()));
            let cause = Cause { reason, detail, until: None, agent: None, model: None, project };
            effects.new_hold = usage::hold(machine, cause, limits, now).map(announce);
        }
        MachineEvent::BaseWasGreen { job, project, .. }
            if base_health::of(machine, job, project).is_some() => {}
        MachineEvent::BaseGreen { job, project, commit }
        | MachineEvent::BaseWasGreen { job, project, commit } => {
            effects.released =
                base_health::of(machine, job, project).is_some_and(|base| base.red.is_some());
            base_health::note_green(machine, job, project, commit, now);
        }
        MachineEvent::BaseRed { job, project, failure, limits } => {
            effects.new_hold = base_health::note_red(machine, job, project, failure, limits, now);
        }
        MachineEvent::BasesMoved(moved) => {
            let due = machine.bases.iter_mut().filter(|health| moved.contains(health));
            due.filter_map(|health| health.red.as_mut()).for_each(|red| red.until = now);
        }
    }
    effects
}
