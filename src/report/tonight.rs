//! Whether the waiting jobs will run, in what order, and for how much.

mod forecast;
mod landings;
mod obstacles;
mod planned;
mod text;

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use forecast::Estimates;
use itertools::Itertools;
use obstacles::GitAnswers;
use planned::{PlannedJob, Planner};
use serde::Serialize;

use super::entry::name;
use super::overview::{faults, queue_holds};
use super::trouble::{self, Trouble};
use super::waits::{RedBases, with_context};
use crate::config::{Config, DEFAULT_AGENT, Land, Reviewer};
use crate::exec::sys::capacity::{self, Given};
use crate::intake::create;
use crate::job::{Hold, Job, JobId, Machine, Reason, Status, StoredHold};
use crate::policy::schedule::choice::can_review;
use crate::policy::schedule::dependencies::Graph;
use crate::policy::schedule::holds::Holds;
use crate::policy::schedule::ladder::Ladder;
use crate::queue::closure::DependencyClosure;
use crate::queue::trust::TrustCheck;
use crate::queue::{self, list};
use crate::repo::Repo;
use crate::repo::land::installed_hooks;
use crate::store::Store;
use crate::util::paths;
use crate::util::time::Time;

pub use landings::check_landings;
pub use obstacles::try_gates;
pub use text::write;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tonight {
    pub now: Time,
    /// The waiting jobs in starting order, followed by those that won't start.
    pub jobs: Vec<PlannedJob>,
    /// Problems that will stop jobs and belong to no single job.
    pub obstacles: Vec<Trouble>,
    pub warnings: Vec<Trouble>,
    /// Absent unless there is an estimate for every job.
    pub ends_at: Option<Time>,
    pub estimate_usd: Option<f64>,
}

impl Tonight {
    /// Simulates the whole queue, because jobs that the filter excludes take slots too. The
    /// dependencies of a wanted job are also shown, since whatever stops them stops it.
    /// `is_asked_for` tells the projects whose holds are shown even if they have no such job.
    pub fn gather(
        store: &Store,
        config: &Config,
        now: Time,
        is_wanted: &dyn Fn(&Job) -> bool,
        is_asked_for: &dyn Fn(&Path) -> bool,
    ) -> Result<Tonight> {
        let listing = store.jobs()?;
        let mut live = listing.jobs;
        let live_count = live.len();
        live.iter_mut().for_each(|job| follow_its_file(store, job));
        queue::landings::as_they_stand(store, &mut live);
        let mut trust = TrustCheck::new(store, config);
        for job in live.iter_mut().filter(|job| job.status == Status::Pending) {
            job.hold = job.hold.take().or_else(|| trust.hold(job));
        }
        let jobs = list::with_dependencies(store, live)?;
        let open =
            jobs.iter().filter(|job| job.status == Status::Pending || job.status.is_active());
        let estimates = Estimates::read(store, open)?;
        // A paused queue is reported once, as an obstacle. Simulate the night as if it were
        // resumed.
        let stored = store.machine()?;
        let machine = Machine { paused: None, ..stored.clone() };

        let rows: Vec<&Job> = jobs.iter().collect();
        let mut planner = Planner {
            store,
            config,
            rows: &rows,
            graph: Graph::with_stacks(&rows, config),
            holds: Holds::new(&machine, config, &[], now.local()),
            estimates: &estimates,
            red_bases: RedBases::of(&machine),
            git: GitAnswers::default(),
        };
        let wanted = with_awaited(&jobs, is_wanted);
        let is_wanted = |job: &Job| wanted.contains(&job.id());
        let mut played = jobs.clone();
        for (row, job) in played.iter_mut().enumerate() {
            if job.hold.is_none() && !planner.graph.is_stuck(row) {
                job.hold = planner.behind_review(row);
            }
        }
        let forecast = forecast::play(&played, &machine, config, now, |job| estimates.of(job));

        let mut planned = Vec::new();
        let mut is_timed =
            jobs.iter().all(|job| !job.status.is_active() || estimates.of(job).time.is_some());
        let first_start = forecast.starts.first().map(|(_, at)| *at);
        for &(row, at) in &forecast.starts {
            let starts_at = (is_timed || Some(at) == first_start).then_some(at);
            is_timed &= estimates.of(rows[row]).time.is_some();
            if is_wanted(rows[row]) {
                planned.push(PlannedJob { starts_at, ..planner.plan(row, None)? });
            }
        }
        let unplayed = forecast.unplayed.into_iter().map(|row| (row, None));
        let stuck = forecast.stuck.into_iter().map(|(row, hold)| (row, Some(hold)));
        for (row, hold) in unplayed.chain(stuck).filter(|(row, _)| is_wanted(rows[*row])) {
            planned.push(planner.plan(row, hold)?);
        }
        let has_several = !planned.iter().map(|it| &it.project).all_equal();
        for it in &mut planned {
            it.name = name(&it.project, &it.slug, has_several);
        }

        let costs = planned.iter().filter(|it| it.will_start).filter_map(|it| it.estimate_usd);
        let mut tonight = Tonight {
            now,
            obstacles: Vec::new(),
            warnings: drafts(jobs.iter().filter(|job| is_wanted(job))).into_iter().collect(),
            ends_at: forecast.end.filter(|_| is_timed && first_start.is_some()),
            estimate_usd: costs.reduce(|a, b| a + b),
            jobs: planned,
        };
        if let Some(first) = tonight.jobs.first() {
            let is_planned = |job: &Job| job.status == Status::Pending && is_wanted(job);
            let (mut urgent, _) =
                queue_holds(&stored, config, &jobs[..live_count], now, &is_planned);
            let is_shown = |project: &Path| is_asked_for(project) || tonight.has_jobs_in(project);
            urgent.retain(|hold| trouble::project_of(hold, &stored).is_none_or(is_shown));
            let mut problems = faults(store, &listing.damaged, now);
            with_context(store, jobs.iter().map(|job| &job.slug), |context| {
                let of_hold = |hold| trouble::of_hold(hold, &stored, context, now);
                problems.extend(urgent.iter().map(of_hold));
            })?;
            let (idle, stopping): (Vec<_>, _) = problems.into_iter().partition(|problem| {
                tonight.escapes(&problem.reason, &machine, &planner.holds, config)
            });
            tonight.obstacles = stopping;
            tonight.obstacles.extend(low_battery(store, config, &first.job));
            tonight.warnings.extend(idle);
            tonight.warnings.extend(over_budget(tonight.estimate_usd, config));
            let tasks = tonight.jobs.iter().filter(|it| !it.only_reports).map(|it| &it.job);
            let tasks = tasks.unique_by(|job| (job.project(), &job.asked_agent));
            tonight.warnings.extend(tasks.filter_map(|job| unreviewed_ladder(job, config)));
            let lands = |it: &&PlannedJob| !it.only_reports && !planner.is_in_place(&it.job);
            let projects = tonight.jobs.iter().filter(lands).map(|it| &it.project).unique();
            tonight.warnings.extend(projects.filter_map(|it| skipped_hooks(it, config)));
        }
        Ok(tonight)
    }

    /// Whether the holds with this reason affect only agents and projects that no waiting job
    /// needs.
    fn escapes(&self, reason: &Reason, machine: &Machine, holds: &Holds, config: &Config) -> bool {
        let held = || machine.holds.iter().filter(|held| held.reason == *reason);
        let is_asked_for = |held: &StoredHold| {
            held.agent.is_some()
                && self.asks_for(held.agent_name.as_deref().unwrap_or(DEFAULT_AGENT), config)
        };
        let mut met = self.jobs.iter().flat_map(|it| holds.on_its_agents(&it.job));
        held().next().is_some()
            && !held().any(is_asked_for)
            && !met.any(|hold| hold.reason == *reason)
    }

    /// Whether a waiting job is to be written or reviewed by this agent.
    pub fn asks_for(&self, agent: &str, config: &Config) -> bool {
        self.jobs.iter().any(|PlannedJob { job, .. }| {
            let reviewer = config.project(job.project()).reviewer_agent;
            [job.asked_agent.as_deref(), reviewer].contains(&Some(agent))
                || Ladder::of(job, config).steps().iter().skip(1).any(|step| step.name == agent)
        })
    }

    pub fn has_jobs_in(&self, project: &Path) -> bool {
        self.jobs.iter().any(|it| it.project == project)
    }

    pub fn obstacle_count(&self) -> usize {
        self.obstacles.len() + self.jobs.iter().map(|job| job.obstacles.len()).sum::<usize>()
    }
}

/// Applies any edits to the job's PRD, as the next tick will. An unreadable PRD becomes an
/// obstacle.
fn follow_its_file(store: &Store, job: &mut Job) {
    if job.status == Status::Pending
        && let Ok(Some((path, stamp))) = create::locate(&store.project(job.project()), job)
        && job.prd_stamp != Some(stamp)
        && let Ok(prd) = create::read_prd(&path)
        && let Err(error) = create::update(job, &prd.spec)
    {
        job.hold = Some(Hold::new(Reason::PrdUnreadable, format!("{error:#}")));
    }
}

fn low_battery(store: &Store, config: &Config, job: &Job) -> Option<Trouble> {
    let holds = capacity::holds(&[job], &[], &config.machine, store.root(), Given::default());
    let hold = holds.into_iter().flatten().find(|hold| hold.reason == Reason::Battery)?;
    Some(Trouble::plain(hold.reason, format!("{}; plug in", hold.detail)))
}

/// The jobs that are wanted, and those that they wait for, directly or not.
fn with_awaited(jobs: &[Job], is_wanted: &dyn Fn(&Job) -> bool) -> HashSet<JobId> {
    let wanted = || jobs.iter().filter(|job| is_wanted(job));
    let waiting = wanted().filter(|job| job.status == Status::Pending).map(Job::id);
    let awaited = DependencyClosure::new(jobs).awaited(&Vec::from_iter(waiting));
    wanted().chain(awaited).map(Job::id).collect()
}

fn drafts<'a>(jobs: impl Iterator<Item = &'a Job>) -> Option<Trouble> {
    let drafts = jobs.filter(|job| job.status == Status::Quarantined);
    let drafts: Vec<&str> = drafts.map(|job| job.slug.as_str()).collect();
    let detail = format!("these won't run until `sm queue adopt`: {}", paths::list(&drafts));
    (!drafts.is_empty()).then(|| Trouble::plain(Reason::Draft, detail))
}

fn skipped_hooks(project: &Path, config: &Config) -> Option<Trouble> {
    let settings = config.project(project);
    if settings.landing_hooks || settings.land == Land::Pr {
        return None;
    }
    let hooks = installed_hooks(&Repo::open(project)).ok().filter(|hooks| !hooks.is_empty())?;
    let detail = format!(
        "landings in {} skip your git hooks ({}), which could run a job's code outside the sandbox; \
         to run them, put `landing_hooks = true` under [project]",
        project.display(),
        hooks.join(", ")
    );
    Some(Trouble::other("hooks_skipped", "", detail))
}

/// A cheap first step saves money only if its wrong work is caught. Otherwise that work lands.
fn unreviewed_ladder(job: &Job, config: &Config) -> Option<Trouble> {
    let ladder = Ladder::of(job, config);
    let (first, top) = ladder.steps().first().zip(ladder.steps().last())?;
    let project = job.project().display();
    let fault = if config.reviewer(job.project(), Some(&first.name)) == Reviewer::Never {
        format!(
            "jobs in {project} have no reviewer, so wrong work that passes the gate lands and never moves up"
        )
    } else if !can_review(top, &config.project(job.project()))
        && ladder.steps().iter().any(|it| it.name == DEFAULT_AGENT)
    {
        format!("no step may review the work of `{}` in {project}", top.name)
    } else {
        return None;
    };
    let fix = "put `reviewer = \"always\"` under [project]";
    Some(Trouble::other(
        "no_reviewer",
        "",
        format!("[{}] has a ladder, but {fault}; {fix}", first.table()),
    ))
}

fn over_budget(usd: Option<f64>, config: &Config) -> Option<Trouble> {
    let limit = config.limits.daily_usd.filter(|limit| usd > Some(*limit))?;
    let detail = format!(
        "the estimate is over limits.daily_usd ({limit}), so some jobs may wait for the next day"
    );
    Some(Trouble::plain(Reason::DailyUsd, detail))
}
