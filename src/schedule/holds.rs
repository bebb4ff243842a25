//! Pauses, limits and back-offs: what holds a job whatever else is in the queue.
//!
//! `sm-queue list`, the claim and `sm-status` all ask here, so they cannot disagree.

use std::collections::HashSet;
use std::time::Duration;

use jiff::ZonedDateTime;

use crate::base::time::Time;
use crate::config::{AgentKind, Config};
use crate::job::{Hold, Job, Machine, Next, Reason, RunId, Status, Stoppage, Usage, Window};

const FIVE_HOURS: Duration = Duration::from_secs(5 * 3600);
const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);

pub struct Holds<'a> {
    machine: &'a Machine,
    config: &'a Config,
    local: ZonedDateTime,
    now: Time,
    running: HashSet<RunId>,
}

impl<'a> Holds<'a> {
    /// `jobs` must include the running ones.
    pub fn new(machine: &'a Machine, config: &'a Config, jobs: &[Job], now: ZonedDateTime) -> Self {
        let active = jobs.iter().filter(|job| job.status.is_active());
        let running = active.filter_map(|job| job.run_id.clone()).collect();
        Holds { machine, config, now: Time(now.timestamp()), local: now, running }
    }

    /// Why a pending job may not start.
    pub fn of(&self, job: &Job) -> Option<Hold> {
        if job.status != Status::Pending {
            return None;
        }
        // Landing needs no model.
        let needs_model = job.next() != Next::Land;
        self.pause()
            .or_else(|| self.config_mismatch(job))
            .or_else(|| needs_model.then(|| self.on_model(job)).flatten())
            .or_else(|| self.back_off(job))
            .or_else(|| foreign_work(job))
    }

    /// Why a running job may not launch its agent.
    pub fn on_launch(&self, job: &Job) -> Option<Hold> {
        self.pause().or_else(|| self.on_model(job))
    }

    /// What holds the whole queue, whether or not any job is waiting.
    pub fn on_queue(&self) -> Vec<Hold> {
        let own = self.machine.holds.iter().filter(|held| is_own(held.agent, self.config));
        let stored = own.filter_map(|stoppage| self.in_force(stoppage));
        let others = [self.overage(), self.daily_usd(), self.shares(), self.hours()];
        self.pause().into_iter().chain(stored).chain(others.into_iter().flatten()).collect()
    }

    fn pause(&self) -> Option<Hold> {
        self.machine.paused.map(|_| Hold::new(Reason::Paused, "the queue is paused"))
    }

    fn config_mismatch(&self, job: &Job) -> Option<Hold> {
        let why = self.config.projects.mismatch(job.project())?;
        Some(Hold::new(Reason::ConfigMismatch, why))
    }

    fn back_off(&self, job: &Job) -> Option<Hold> {
        let until = job.not_before.filter(|until| *until > self.now)?;
        let reason = job.reason.clone().unwrap_or(Reason::Transient);
        Some(Hold::new(reason, job.error.as_deref().unwrap_or("it is backing off")).until(until))
    }

    fn on_model(&self, job: &Job) -> Option<Hold> {
        let stoppages = || self.machine.holds.iter().filter(|s| covers(s, job, self.config));
        let stored = stoppages().filter_map(|s| self.in_force(s)).max_by_key(|hold| hold.until);
        let by_choice = || self.shares().or_else(|| self.hours()).filter(|_| !job.work.urgent);
        stored
            .or_else(|| self.overage())
            .or_else(|| self.daily_usd())
            .or_else(by_choice)
            .or_else(|| stoppages().find_map(|stoppage| self.probe(stoppage, job)))
    }

    fn in_force(&self, stoppage: &Stoppage) -> Option<Hold> {
        let hold = || Hold::new(stoppage.reason.clone(), &stoppage.detail).until(stoppage.until);
        (stoppage.until > self.now).then(hold)
    }

    fn probe(&self, stoppage: &Stoppage, job: &Job) -> Option<Hold> {
        let first = stoppage.probe.as_ref().filter(|run| self.running.contains(run))?;
        let detail = format!("one job goes first after {}", stoppage.reason);
        (job.run_id.as_ref() != Some(first)).then(|| Hold::new(Reason::Probe, detail))
    }

    fn usage(&self) -> Option<&Usage> {
        self.machine.usage.as_ref().filter(|_| is_own(self.machine.usage_of, self.config))
    }

    /// When a window that was read in `usage` is over, if that is still to come.
    fn reset(&self, usage: &Usage, resets_at: Option<Time>, length: Duration) -> Option<Time> {
        let reset = resets_at.or(usage.at.map(|at| at.plus(length)))?;
        Some(reset.plus(self.config.limits.reset_margin)).filter(|until| *until > self.now)
    }

    fn shares(&self) -> Option<Hold> {
        let limits = &self.config.limits;
        // Once allowed overage has begun, nothing of the window is left to keep for the person.
        let usage = self.usage().filter(|u| !(u.is_using_overage && limits.overage))?;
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

    fn overage(&self) -> Option<Hold> {
        let allowed = self.config.limits.overage;
        let usage = self.usage().filter(|u| u.is_using_overage && !allowed)?;
        let detail = "the plan is charging extra, and limits.overage is false";
        Some(Hold::new(Reason::Overage, detail).until(self.reset(
            usage,
            usage.resets_at,
            FIVE_HOURS,
        )?))
    }

    fn daily_usd(&self) -> Option<Hold> {
        let limit = self.config.limits.daily_usd?;
        let spent = self.machine.spend.get(&self.local.date()).copied().unwrap_or(0.0);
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

fn foreign_work(job: &Job) -> Option<Hold> {
    let paths = job.stage().awaited();
    let detail = || format!("it waits until these are committed or stashed: {}", paths.join(", "));
    (!paths.is_empty()).then(|| Hold::new(Reason::BlockedByForeignWip, detail()))
}

/// The model that a job's agent runs with: its own, else its persona's, else the config's.
pub fn model_of<'a>(job: &'a Job, config: &'a Config) -> &'a str {
    let reviewers =
        job.stage().is_for_review().then(|| config.project(job.project()).reviewer_model);
    let authors = job.model.as_deref().or(job.work.model.as_deref());
    reviewers.flatten().or(authors).unwrap_or(&config.agent.model)
}

/// Whether what `agent` met bears on the agent that `config` runs.
fn is_own(agent: Option<AgentKind>, config: &Config) -> bool {
    agent.is_none_or(|agent| agent == config.agent.kind)
}

/// Whether a stored hold is about this job.
pub fn covers(stoppage: &Stoppage, job: &Job, config: &Config) -> bool {
    is_own(stoppage.agent, config)
        && stoppage.project.as_deref().is_none_or(|project| project == job.project())
        && stoppage
            .model
            .as_deref()
            .is_none_or(|name| model_of(job, config).to_lowercase().contains(name))
}

#[cfg(test)]
mod tests;
