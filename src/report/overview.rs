//! The state of the queue, shared by the summary, `--json` and the page.
//!
//! Holds come from the scheduler's own functions, so they match what the next tick will do.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Error, Result};
use itertools::Itertools;
use jiff::civil::Date;
use serde::Serialize;

use super::entry::{JobRow, Section, entries, modified};
use super::line;
use super::phrases::{self, clock, dollars};
use super::snags;
use super::trouble::{self, Trouble};
use super::waits::{self, Explained, with_context};
use crate::config::{Agent, Billing, Config};
use crate::job::{Hold, Job, Machine, Status, Usage, Window};
use crate::policy::advice::remedy::{self, Remedy};
use crate::policy::schedule::holds::Holds;
use crate::queue::filter::Filter;
use crate::queue::landings;
use crate::store::Store;
use crate::store::tick_failures::Failures;
use crate::util::time::Time;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub now: Time,
    pub since: Time,
    /// The jobs, in display order.
    pub jobs: Vec<JobRow>,
    /// Problems that need a person and belong to no single job.
    pub problems: Vec<Trouble>,
    /// Problems that may need nobody, such as a hold that ends by itself.
    pub warnings: Vec<Trouble>,
    pub usage: Option<Usage>,
    /// Today's spending by all agents.
    pub spent_today_usd: f64,
    /// Each agent's spending, with the default `[agent]` first.
    pub agents: Vec<Spending>,
    /// Whether the dollar figures are only API-price equivalents, because a subscription paid for
    /// everything.
    pub notional: bool,
    pub last_tick_at: Option<Time>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Spending {
    name: String,
    spent_today_usd: f64,
    tokens_today: u64,
    usage: Option<Usage>,
}

impl Spending {
    fn of(agent: &Agent, machine: &Machine, today: Date) -> Spending {
        let unused = Default::default();
        let agent_usage = machine.agent_usage(agent.account()).unwrap_or(&unused);
        Spending {
            name: agent.name.clone(),
            spent_today_usd: agent_usage.spend.get(&today).copied().unwrap_or(0.0),
            tokens_today: agent_usage.tokens.get(&today).copied().unwrap_or(0),
            usage: agent_usage.usage.clone(),
        }
    }

    /// Dollars, or else tokens, which are all that Codex reports.
    fn today(&self) -> Option<String> {
        let tokens = (self.tokens_today > 0).then(|| format!("{} tokens", self.tokens_today));
        let amount =
            (self.spent_today_usd > 0.0).then(|| dollars(self.spent_today_usd)).or(tokens)?;
        Some(format!("{} {amount}", self.name))
    }
}

impl Overview {
    /// Finished jobs are shown for `window`. Whatever needs a person is shown however old it is.
    pub fn gather(
        store: &Store,
        config: &Config,
        now: Time,
        window: Duration,
        filter: &Filter,
    ) -> Result<Overview> {
        let (is_wanted, is_asked_for) = (&filter.test(store)?, filter.test_project(store)?);
        let since = now.minus(window);
        let mut listing = store.jobs()?;
        landings::as_they_stand(store, &mut listing.jobs);
        let mut damaged = listing.damaged;
        let machine = store.machine().map_err(|error| damaged.push(error)).ok();
        let Explained { mut jobs, roots } = match machine {
            Some(_) => waits::explained(store, config, listing.jobs, now)?,
            None => Explained { jobs: listing.jobs, ..Explained::default() },
        };
        let machine = machine.unwrap_or_default();
        let (urgent, passing) = queue_holds(&machine, config, &jobs, now, is_wanted);
        let last_tick_at = modified(&store.last_tick_file());
        let late_tick = trouble::late_tick(last_tick_at, now).filter(|_| !jobs.is_empty());
        if window > config.retention.history_after {
            let mut archived = archived_since(store, since, &mut damaged)?;
            landings::as_they_stand(store, &mut archived);
            jobs.extend(archived);
        }

        let awaited = roots.values().map(|root| &root.slug);
        let slugs = Vec::from_iter(jobs.iter().map(|job| &job.slug).chain(awaited).cloned());
        let (problems, warnings, jobs) = with_context(store, slugs.iter(), |context| {
            let of_hold = |hold: &Hold| trouble::of_hold(hold, &machine, context, now);
            let [still_red, was_red] = trouble::red_tips(store, &jobs, since, now);
            let mut problems = faults(store, &damaged, now);
            problems.extend(urgent.iter().map(of_hold).chain(still_red));
            problems.extend(snags::find(
                store,
                jobs.iter().filter(|job| is_wanted(job)),
                since,
                now,
            ));
            let mut warnings = Vec::from_iter(passing.iter().map(of_hold).chain(was_red));
            let (stuck_forges, away_forges) = trouble::of_forges(store, config, &jobs, now);
            problems.extend(stuck_forges);
            warnings.extend(away_forges.into_iter().chain(late_tick));
            warnings.extend(trouble::of_phone(store, config, now));
            warnings.extend(trouble::new_sources(store, since));
            warnings.extend(trouble::unmatched_tables(store, config, context));
            warnings.extend(line::warnings(&jobs, config, context, since));
            for troubles in [&mut problems, &mut warnings] {
                troubles.retain(|trouble| trouble.project.as_deref().is_none_or(&is_asked_for));
            }
            let explained = Explained { jobs, roots };
            (problems, warnings, entries(store, explained, is_wanted, &urgent, context, since, now))
        })?;
        let has_billed_cost = machine.billed_at.is_some_and(|billed| {
            let mut paid = jobs.iter().filter(|entry| entry.job.cost_usd.is_some());
            billed.local().date() == now.local().date()
                || paid.any(|entry| entry.job.queued_at <= Some(billed))
        });
        let today = now.local().date();
        let accounts = [&machine.agent_usage].into_iter().chain(machine.agents.values());
        let spent = accounts.filter_map(|account| account.spend.get(&today));
        let has_spent = |agent: &&Agent| {
            agent.account().name.is_none()
                || machine.agent_usage(agent.account()).is_some_and(|it| !it.spend.is_empty())
        };
        let mut paying = config.agents().filter(has_spent);
        Ok(Overview {
            now,
            since,
            problems,
            warnings,
            jobs,
            spent_today_usd: spent.fold(0.0, |a, b| a + b),
            agents: config.agents().map(|agent| Spending::of(agent, &machine, today)).collect(),
            usage: machine.agent_usage.usage.clone(),
            notional: paying.all(|agent| agent.billing == Billing::Subscription)
                && !has_billed_cost,
            last_tick_at,
        })
    }

    pub fn section(&self, section: Section) -> Vec<&JobRow> {
        self.jobs.iter().filter(|entry| entry.section == section).collect()
    }

    /// How many things a section lists.
    pub fn size(&self, section: Section) -> usize {
        let problems = if section == Section::NeedsYou { self.problems.len() } else { 0 };
        self.section(section).len() + problems
    }

    pub fn at_work(&self) -> Vec<String> {
        phrases::at_work(self.section(Section::Running).iter().map(|it| &it.job))
    }

    /// How many jobs completed in the window, those that left a note included.
    pub fn landed(&self) -> usize {
        let is_recent =
            |job: &Job| job.status == Status::Completed && job.finished_at >= Some(self.since);
        self.jobs.iter().filter(|entry| is_recent(&entry.job)).count()
    }

    /// The installs that the landed jobs need, without duplicates.
    pub fn installs(&self) -> Vec<&Remedy> {
        let installs = self.jobs.iter().flat_map(|entry| &entry.installs);
        installs.sorted_by_key(|install| &install.command).dedup().collect()
    }

    /// How much of each usage window is used. A reading from before the window's reset is left out.
    pub fn usage_lines(&self) -> Vec<String> {
        self.agents.iter().flat_map(|agent| self.usage_lines_of(agent)).collect()
    }

    fn usage_lines_of(&self, agent: &Spending) -> Vec<String> {
        let Some(usage) = &agent.usage else { return Vec::new() };
        let whose = if self.agents.len() > 1 { format!("{}'s", agent.name) } else { "the".into() };
        let windows = [("five-hour", usage.five_hour), ("weekly", usage.seven_day)];
        let line = |(name, window): (&str, Option<Window>)| {
            let window = window.filter(|window| window.resets_at.is_none_or(|at| at > self.now))?;
            let reset = window.resets_at.map(|at| format!(", resets {}", clock(at, self.now)));
            let used = window.utilization * 100.0;
            Some(format!("{used:.0}% of {whose} {name} window{}", reset.unwrap_or_default()))
        };
        windows.into_iter().filter_map(line).collect()
    }

    /// A sentence on the cost of the listed jobs and of today, unless nothing was spent.
    pub fn spending(&self) -> Option<String> {
        let total: f64 = self.jobs.iter().filter_map(|entry| entry.job.cost_usd).sum();
        let note = if self.notional { " (notional: you are on a subscription)" } else { "" };
        let each: Vec<_> = self.agents.iter().filter_map(Spending::today).collect();
        let says_more = self.agents.len() > 1 || self.spent_today_usd == 0.0;
        let each = (says_more && !each.is_empty()).then(|| format!(": {}", each.join(", ")));
        (total > 0.0 || self.spent_today_usd > 0.0 || each.is_some()).then(|| {
            let (total, today) = (dollars(total), dollars(self.spent_today_usd));
            format!("{total} for these jobs, {today} today{}{note}", each.unwrap_or_default())
        })
    }
}

/// The holds on the queue or on a whole project: those that need a person, then those that end by
/// themselves.
pub fn queue_holds(
    machine: &Machine,
    config: &Config,
    jobs: &[Job],
    now: Time,
    is_wanted: &dyn Fn(&Job) -> bool,
) -> (Vec<Hold>, Vec<Hold>) {
    let mut holds = Holds::new(machine, config, jobs, now.local()).on_queue();
    // Hide a project's pause only if the filter excludes all of that project's jobs.
    holds.retain(|hold| {
        let is_covered = |job: &&Job| hold.scope.as_ref().is_some_and(|it| it.covers(job));
        let mut own = jobs.iter().filter(is_covered).peekable();
        own.peek().is_none() || own.any(is_wanted)
    });
    holds.into_iter().partition(|hold| remedy::needs_person(&hold.reason))
}

/// Problems with the store or, if there are none, a run of failed ticks.
pub fn faults(store: &Store, damaged: &[Error], now: Time) -> Vec<Trouble> {
    let mut faults: Vec<_> = store.unwritable().iter().map(trouble::of_unwritable).collect();
    faults.extend(damaged.iter().map(trouble::of_error));
    if faults.is_empty() {
        faults.extend(Failures::persistent(store).map(|it| trouble::of_failed_ticks(&it, now)));
    }
    faults
}

/// The completed jobs that have left the queue, and that no live job has replaced.
fn archived_since(store: &Store, since: Time, damaged: &mut Vec<Error>) -> Result<Vec<Job>> {
    let mut found = Vec::new();
    for project in store.projects()? {
        let mut rows = HashMap::new();
        let scanned = project.scan_history(|job| {
            if job.status == Status::Completed && job.finished_at >= Some(since) {
                rows.insert(job.slug.clone(), job);
            } else {
                rows.remove(&job.slug);
            }
        });
        damaged.extend(scanned.err());
        found.extend(rows.into_values().filter(|job| !project.job_file(&job.slug).exists()));
    }
    Ok(found)
}
