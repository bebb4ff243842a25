//! One waiting job: what it needs, and what will stop it.

use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::forecast::Estimates;
use super::obstacles::{GitAnswers, only_reports};
use crate::config::{Config, Land};
use crate::intake::create::read_prd_of;
use crate::job::{Gate, Hold, Job, Reason, Slug, Status};
use crate::policy::advice::remedy::needs_person;
use crate::policy::lifecycle::waits_for_review;
use crate::policy::schedule::dependencies::{Graph, blocked_by, can_stack, may_build_on};
use crate::policy::schedule::holds::Holds;
use crate::prd::gate;
use crate::report::trouble::Trouble;
use crate::report::waits::{self, RedBases};
use crate::store::Store;
use crate::util::time::Time;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedJob {
    pub project: PathBuf,
    pub slug: Slug,
    pub title: String,
    pub gate: Gate,
    /// The job's dependencies that have not completed.
    pub waits_for: Vec<Slug>,
    /// The job's current hold, apart from waiting for a slot or a dependency.
    pub hold: Option<Hold>,
    pub will_start: bool,
    /// `None` if the start depends on a job with no estimate.
    pub starts_at: Option<Time>,
    pub estimate_seconds: Option<u64>,
    pub estimate_usd: Option<f64>,
    pub obstacles: Vec<Trouble>,
    /// With `--gate`: how the gate went on the base.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_base: Option<&'static str>,
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub only_reports: bool,
    #[serde(skip)]
    pub job: Job,
}

pub struct Planner<'a> {
    pub store: &'a Store,
    pub config: &'a Config,
    pub rows: &'a [&'a Job],
    pub graph: Graph<'a>,
    pub holds: Holds<'a>,
    pub estimates: &'a Estimates,
    pub red_bases: RedBases,
    pub git: GitAnswers,
}

impl<'a> Planner<'a> {
    /// Describes one job. `stuck` is the hold that keeps it from starting in the forecast.
    pub fn plan(&mut self, row: usize, stuck: Option<Hold>) -> Result<PlannedJob> {
        let job = self.rows[row];
        let spec = read_prd_of(self.store, job).map(|prd| prd.spec);
        let own_gate = spec.as_ref().ok().and_then(|spec| spec.gate.clone());
        let settings = self.config.project(job.project());
        let gate = job.gate.clone().unwrap_or_else(|| gate::chosen(own_gate, &settings));
        let awaited = self.awaited(row);
        let hold = self.holds.of(job);

        let will_start = stuck.is_none() && !self.graph.is_stuck(row);
        let mut holds = Vec::from_iter(self.graph.hold(row).filter(|_| self.graph.is_stuck(row)));
        // The pause of a project is named once, and not for each of its jobs.
        let is_shared = |hold: &Hold| hold.reason == Reason::Paused && self.is_on_queue(hold);
        holds.extend(stuck.filter(|hold| holds.is_empty() && !is_shared(hold)));
        holds.extend(self.behind_review(row));
        holds.extend(awaited.iter().filter_map(|other| self.behind(job, other)));
        holds.extend(self.inspect(job, &spec, &gate));
        holds.extend(hold.clone().filter(|it| needs_person(&it.reason) && !self.is_on_queue(it)));
        holds.extend(self.red_bases.hold(job, self.config));
        let holds = holds.into_iter().unique_by(|it| (it.reason.to_string(), it.root_slug.clone()));
        let obstacles = holds.map(|hold| self.trouble(job, hold)).try_collect()?;
        let estimate = self.estimates.of(job);
        Ok(PlannedJob {
            project: job.project().to_owned(),
            slug: job.slug.clone(),
            title: job.title().to_owned(),
            gate,
            waits_for: awaited.iter().map(|other| other.slug.clone()).collect(),
            hold,
            will_start,
            starts_at: None,
            estimate_seconds: estimate.time.map(|time| time.as_secs()),
            estimate_usd: estimate.usd,
            obstacles,
            on_base: None,
            name: String::new(),
            only_reports: spec.as_ref().is_ok_and(only_reports),
            job: job.clone(),
        })
    }

    fn is_on_queue(&self, hold: &Hold) -> bool {
        self.holds.on_queue().contains(hold)
    }

    /// The dependencies of `row` that have not completed.
    fn awaited(&self, row: usize) -> Vec<&'a Job> {
        let named = self.graph.dependencies(row).into_iter().map(|other| self.rows[other]);
        named.filter(|other| other.status != Status::Completed).collect()
    }

    /// The hold on a job whose dependency will wait for review, if the job can't be stacked on that
    /// work.
    pub fn behind_review(&mut self, row: usize) -> Option<Hold> {
        let job = Some(self.rows[row]).filter(|job| job.status == Status::Pending)?;
        let other = self.awaited(row).into_iter().find(|other| {
            if !is_moving(other) || other.is_accepted() {
                return false;
            }
            let is_remote = self.is_remote(other).unwrap_or(false);
            let project = self.config.project(other.project());
            let is_reviewed = waits_for_review(&project, is_remote, false);
            let is_report =
                || read_prd_of(self.store, other).is_ok_and(|it| only_reports(&it.spec));
            let will_offer = (!is_remote || project.land == Land::Pr) && !self.is_in_place(other);
            is_reviewed
                && !(will_offer && can_stack(job, other, self.config))
                && !(other.work.is_report && is_report())
        })?;
        Some(waiting_for(other, Reason::AwaitingApproval, "will wait for your review"))
    }

    /// The hold on `job` if its dependency `other` already needs a person.
    fn behind(&self, job: &Job, other: &Job) -> Option<Hold> {
        (!is_moving(other) && !may_build_on(job, other, self.config))
            .then(|| waiting_for(other, Reason::Dependency, &format!("is {}", other.status)))
    }

    fn trouble(&self, job: &Job, hold: Hold) -> Result<Trouble> {
        // Some remedies apply only once a job has hit the obstacle, so they are not offered in
        // advance.
        let offered = match hold.reason {
            Reason::NoGate | Reason::GateBroken => Some(Hold::new(Reason::PrdUnreadable, "")),
            Reason::BaseMissing | Reason::LandingBlocked | Reason::BlockedByForeignWip => None,
            Reason::AwaitingApproval | Reason::SetupFailed | Reason::GitFailed => None,
            _ => Some(hold.clone()),
        };
        let commands =
            offered.map(|hold| waits::for_hold(self.store, job, Some(&hold))).transpose()?;
        Ok(Trouble::plain(hold.reason, hold.detail).with(commands.unwrap_or_default()))
    }
}

fn is_moving(job: &Job) -> bool {
    job.status == Status::Pending || job.status.is_active()
}

fn waiting_for(other: &Job, reason: Reason, state: &str) -> Hold {
    blocked_by(other, reason, format!("it waits for {}, which {state}", other.slug))
}
