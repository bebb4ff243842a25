//! Pauses, limits and back-offs: the holds that decide which agent takes a job.
//! Turns are here too, since a job that one of these holds keeps no other waiting.
//!
//! `sm-queue list`, the claim and `sm-status` all use this module, so they cannot disagree.

use std::collections::HashSet;
use std::time::Duration;

use jiff::ZonedDateTime;

use super::choice::{model_of, wanted, with_fallbacks};
use super::turns;
use crate::config::{Agent, Config, TrustChange};
use crate::job::{
    Hold, Job, Machine, Next, Reason, RunId, ScopedPause, Status, StoredHold, Turn, Usage, Window,
};
use crate::policy::machine::base_health;
use crate::policy::machine::usage::OUTAGE;
use crate::util::time::Time;

const FIVE_HOURS: Duration = Duration::from_secs(5 * 3600);
const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);

pub struct Holds<'a> {
    machine: &'a Machine,
    config: &'a Config,
    local: ZonedDateTime,
    now: Time,
    running: HashSet<RunId>,
    with_turns: Vec<Job>,
}

impl<'a> Holds<'a> {
    /// `jobs` must include the running ones, and those that have a turn.
    pub fn new(machine: &'a Machine, config: &'a Config, jobs: &[Job], now: ZonedDateTime) -> Self {
        let active = jobs.iter().filter(|job| job.status.is_active());
        let running = active.filter_map(|job| job.run_id.clone()).collect();
        let with_turns = jobs.iter().filter(|job| job.work.turn.is_some()).cloned().collect();
        Holds { machine, config, now: Time(now.timestamp()), local: now, running, with_turns }
    }

    /// Why a pending job may not start.
    pub fn of(&self, job: &Job) -> Option<Hold> {
        if job.status != Status::Pending {
            return None;
        }
        self.own_hold(job).or_else(|| self.earlier_turn(job, job.work.turn.as_ref()?))
    }

    /// Why a job with this turn must let another land first.
    pub fn earlier_turn(&self, job: &Job, turn: &Turn) -> Option<Hold> {
        turns::hold(job, turn, &self.with_turns, self.config, |it| self.own_hold(it).is_some())
    }

    fn own_hold(&self, job: &Job) -> Option<Hold> {
        // Landing needs no model.
        let needs_model = job.next() != Next::Land;
        self.pause_of(job)
            .or_else(|| self.config_mismatch(job))
            .or_else(|| self.red_base(job))
            .or_else(|| needs_model.then(|| self.agent_for(job).err()).flatten())
            .or_else(|| self.back_off(job))
            .or_else(|| foreign_work(job))
    }

    /// The agent that a running job may launch now.
    pub fn agent_to_launch(&self, job: &Job) -> Result<&'a Agent, Hold> {
        self.pause_of(job).map_or_else(|| self.agent_for(job), Err)
    }

    /// What holds the whole queue, whether or not any job is waiting.
    pub fn on_queue(&self) -> Vec<Hold> {
        let of_projects = self.machine.holds.iter().filter(|held| held.project.is_some());
        let of_projects = of_projects.filter_map(|held| self.in_force(held));
        let of_agent = |agent: &'a Agent| {
            let is_own = |held: &&StoredHold| held.project.is_none() && held.is_on(agent.account());
            let stored = self.machine.holds.iter().filter(is_own).map(|held| self.in_force(held));
            let others = [self.overage(agent), self.daily_usd(agent), self.shares(agent)];
            let holds = stored.chain(others).flatten();
            holds.map(|hold| self.naming(agent, hold)).collect::<Vec<_>>()
        };
        let projects = self.machine.pauses.iter().filter(|paused| paused.scope.slug.is_none());
        let pauses = self.pause().into_iter().chain(projects.map(scoped_pause));
        let of_agents = self.config.agents().flat_map(of_agent);
        pauses.chain(of_agents).chain(of_projects).chain(self.hours()).collect()
    }

    fn pause(&self) -> Option<Hold> {
        self.machine.paused.map(|_| Hold::new(Reason::Paused, "the queue is paused"))
    }

    /// The narrowest pause that covers the job, since ending a wider pause would leave it in force.
    fn pause_of(&self, job: &Job) -> Option<Hold> {
        let own = self.machine.pauses.iter().filter(|paused| paused.scope.covers(job));
        let narrowest = own.max_by_key(|paused| paused.scope.slug.is_some());
        narrowest.map(scoped_pause).or_else(|| self.pause())
    }

    fn config_mismatch(&self, job: &Job) -> Option<Hold> {
        let why = self.config.projects.mismatch(job.project())?;
        let needs_trust =
            self.config.projects.unusable(job.project()).map(|_| TrustChange::Renew.into());
        Some(Hold { needs_trust, ..Hold::new(Reason::ConfigMismatch, why) })
    }

    fn red_base(&self, job: &Job) -> Option<Hold> {
        self.machine.bases.iter().find(|base| base.red.is_some())?;
        base_health::hold(self.machine, job, &self.config.project(job.project()), self.now)
    }

    fn back_off(&self, job: &Job) -> Option<Hold> {
        let until = job.not_before.filter(|until| *until > self.now)?;
        // A back-off that one agent caused does not keep the job from a fallback agent.
        if let Some(troubled) = &job.work.troubled_by
            && self.agent_for(job).is_ok_and(|free| free.name != *troubled)
        {
            return None;
        }
        let reason = job.reason.clone().unwrap_or(Reason::Transient);
        let hold = Hold::new(reason, job.error.as_deref().unwrap_or("it is backing off"));
        let troubled =
            job.work.troubled_by.as_deref().and_then(|it| self.config.agent_named(Some(it)));
        Some(troubled.into_iter().fold(hold.until(until), |hold, agent| self.naming(agent, hold)))
    }

    /// The agent for a job's next launch: the first that is free, of the one that it asks for and
    /// that one's fallbacks. If none is, the hold that ends first.
    pub fn agent_for(&self, job: &Job) -> Result<&'a Agent, Hold> {
        let first = wanted(job, self.config)?;
        let mut in_turn = with_fallbacks(job, first, self.config);
        // An agent that has the job's session is preferred.
        let has_session = |agent: &Agent| {
            job.work.briefed
                && job.session_id.is_some()
                && job.agent.as_ref() == Some(&agent.name)
                && !job.stage().is_for_review()
        };
        // One job's failures to launch put no hold on the agent, so after a few the job tries its
        // next fallback.
        in_turn.sort_by_key(|agent| {
            let failures = job.work.failed_launches.get(&agent.name);
            (failures.map_or(0, |count| count / OUTAGE), !has_session(agent))
        });
        let mut soonest: Option<Hold> = None;
        for agent in in_turn {
            // A probe ends soon, so the job waits for it instead of falling back.
            let Some(hold) = self.on_agent(agent, job) else {
                return self.probe(agent, job).map_or(Ok(agent), Err);
            };
            soonest = soonest.filter(|earlier| earlier.until <= hold.until).or(Some(hold));
        }
        soonest.map_or(Ok(first), Err)
    }

    /// The holds on each of the agents that could take the job.
    pub fn on_its_agents(&self, job: &Job) -> Vec<Hold> {
        let first = wanted(job, self.config).into_iter();
        let all = first.flat_map(|first| with_fallbacks(job, first, self.config));
        all.filter_map(|agent| self.on_agent(agent, job)).collect()
    }

    fn stored_holds(&self, agent: &Agent, job: &Job) -> impl Iterator<Item = &StoredHold> {
        self.machine.holds.iter().filter(move |held| blocks_agent(held, agent, job, self.config))
    }

    fn on_agent(&self, agent: &Agent, job: &Job) -> Option<Hold> {
        let stored = self.stored_holds(agent, job).filter(|held| held.until > self.now);
        let stored = stored.max_by_key(|held| held.until);
        if let Some(held) = stored.filter(|held| held.project.is_some()) {
            return self.in_force(held);
        }
        let own = stored
            .and_then(|held| self.in_force(held))
            .or_else(|| self.overage(agent))
            .or_else(|| self.daily_usd(agent))
            .or_else(|| self.shares(agent).filter(|_| !job.work.urgent));
        own.map(|hold| self.naming(agent, hold))
            .or_else(|| self.hours().filter(|_| !job.work.urgent))
    }

    fn naming(&self, agent: &Agent, hold: Hold) -> Hold {
        let is_one_of_several = self.config.agents().nth(1).is_some();
        let name = is_one_of_several.then(|| agent.name.clone());
        Hold { agent: name, agent_kind: Some(agent.kind), ..hold }
    }

    fn in_force(&self, held: &StoredHold) -> Option<Hold> {
        let hold = || Hold::new(held.reason.clone(), &held.detail).until(held.until);
        (held.until > self.now).then(hold)
    }

    fn probe(&self, agent: &Agent, job: &Job) -> Option<Hold> {
        self.stored_holds(agent, job).find_map(|held| {
            let first = held.probe.as_ref().filter(|run| self.running.contains(run))?;
            let detail = format!("one job goes first after {}", held.reason);
            (job.run_id.as_ref() != Some(first)).then(|| Hold::new(Reason::Probe, detail))
        })
    }

    fn usage(&self, agent: &Agent) -> Option<&Usage> {
        let account = self.machine.agent_usage(agent.account())?;
        account.usage.as_ref().filter(|_| account.usage_of.is_none_or(|kind| kind == agent.kind))
    }

    /// When a window that was read in `usage` is over, if that is still to come.
    fn reset(&self, usage: &Usage, resets_at: Option<Time>, length: Duration) -> Option<Time> {
        let reset = resets_at.or(usage.at.map(|at| at.plus(length)))?;
        Some(reset.plus(self.config.limits.reset_margin)).filter(|until| *until > self.now)
    }

    fn shares(&self, agent: &Agent) -> Option<Hold> {
        let limits = &self.config.limits;
        // Once permitted overage has begun, the window is used up, so there is no share left to
        // protect.
        let usage = self.usage(agent).filter(|u| !(u.is_using_overage && limits.overage))?;
        let over = |window: Option<Window>, share: f64, key: &str, length| {
            let window = window.filter(|window| window.utilization >= share)?;
            let used = window.utilization * 100.0;
            let detail = format!("{used:.0}% of the window is used, and limits.{key} is {share}");
            let until = self.reset(usage, window.resets_at, length)?;
            Some(Hold::new(Reason::UsageShare, detail).until(until))
        };
        over(usage.seven_day, limits.weekly_share, "weekly_share", WEEK).or_else(|| {
            over(usage.five_hour, limits.five_hour_share, "five_hour_share", FIVE_HOURS)
        })
    }

    fn overage(&self, agent: &Agent) -> Option<Hold> {
        let allowed = self.config.limits.overage;
        let usage = self.usage(agent).filter(|u| u.is_using_overage && !allowed)?;
        let detail = "the plan is charging extra, and limits.overage is false";
        let until = self.reset(usage, usage.resets_at, FIVE_HOURS)?;
        Some(Hold::new(Reason::Overage, detail).until(until))
    }

    fn daily_usd(&self, agent: &Agent) -> Option<Hold> {
        let limit = self.config.limits.daily_usd?;
        let usage = self.machine.agent_usage(agent.account());
        let spent = usage.and_then(|it| it.spend.get(&self.local.date()).copied()).unwrap_or(0.0);
        let midnight = self.local.tomorrow().ok()?.start_of_day().ok()?;
        let detail = format!("${spent:.2} was spent today, and limits.daily_usd is {limit}");
        (spent >= limit)
            .then(|| Hold::new(Reason::DailyUsd, detail).until(Time(midnight.timestamp())))
    }

    fn hours(&self) -> Option<Hold> {
        let hours = self.config.schedule.hours?;
        let opening = hours.next_opening(&self.local)?;
        Some(Hold::new(Reason::Hours, format!("schedule.hours is {hours}")).until(opening))
    }
}

fn scoped_pause(ScopedPause { scope, .. }: &ScopedPause) -> Hold {
    let detail = if scope.slug.is_some() { "it is paused" } else { "its project is paused" };
    Hold { scope: Some(scope.clone()), ..Hold::new(Reason::Paused, detail) }
}

fn foreign_work(job: &Job) -> Option<Hold> {
    let paths = job.stage().awaited();
    let detail = || format!("it waits until these are committed or stashed: {}", paths.join(", "));
    (!paths.is_empty()).then(|| Hold::new(Reason::BlockedByForeignWip, detail()))
}

/// Whether a stored hold keeps `agent` from this job.
pub fn blocks_agent(held: &StoredHold, agent: &Agent, job: &Job, config: &Config) -> bool {
    held.is_on(agent.account())
        && held.project.as_deref().is_none_or(|project| project == job.project())
        && held.is_on_model(model_of(job, agent, config))
}

/// Whether a stored hold is about this job: about the agent that it has launched or that has just
/// failed it, or else the one that it asks for.
pub fn covers(held: &StoredHold, job: &Job, config: &Config) -> bool {
    let agent = match (job.stage().launch(), job.work.troubled_by.as_deref()) {
        (Some(launch), _) => config.agent_named(launch.agent.as_deref()),
        (None, troubled @ Some(_)) => config.agent_named(troubled),
        (None, None) => wanted(job, config).ok(),
    };
    agent.is_some_and(|agent| blocks_agent(held, agent, job, config))
}

#[cfg(test)]
mod tests;
