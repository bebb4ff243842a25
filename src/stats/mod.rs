//! `sm-stats`: what jobs cost and what came of them, in sums whose size does not grow with the jobs.

mod advice;
pub mod page;
mod row;
pub mod source;
mod starts;
mod tally;
#[cfg(test)]
mod tests;
pub mod text;

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use serde::Serialize;

use crate::config::Config;
use crate::job::{LaunchRecord, word};
use crate::util::stream::Object;
use crate::util::time::{Time, zone};
pub use advice::Advice;
use advice::Observations;
pub use row::Row;
use tally::Tally;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum By {
    Model,
    Agent,
    Project,
    Tag,
    Day,
}

pub struct Stats {
    by: By,
    now: Time,
    zone: TimeZone,
    total: Tally,
    /// The name is empty for the jobs and launches that have none.
    groups: BTreeMap<String, Tally>,
    observations: Observations,
}

impl Stats {
    pub fn new(by: By, now: Time) -> Stats {
        let (total, groups, observations) = Default::default();
        Stats { by, now, zone: zone(), total, groups, observations }
    }

    /// Each launch counts in its own group. What came of the job counts in the group of its last author,
    /// or of the day on which it ended.
    pub fn add(&mut self, row: &Row) {
        if !row.has_begun() {
            return;
        }
        let own = self.name(row, None);
        let mut with_the_job = vec![own.clone()];
        for launch in row.launches.iter().filter(|launch| launch.has_run()) {
            let name = self.name(row, Some(launch));
            if launch.is_by_author() && self.by != By::Day && !with_the_job.contains(&name) {
                with_the_job.push(name.clone());
            }
            self.total.add_launch(launch);
            self.groups.entry(name).or_default().add_launch(launch);
        }
        if row.is_own_work() {
            self.total.jobs += 1;
            with_the_job
                .into_iter()
                .for_each(|name| self.groups.entry(name).or_default().jobs += 1);
            self.total.add_result(row, self.now);
            self.groups.entry(own).or_default().add_result(row, self.now);
            if row.was_reverted() {
                self.total.reverted += 1;
                self.groups.entry(self.name(row, row.reverted_author())).or_default().reverted += 1;
            }
            self.observations.add(row);
        }
    }

    /// The group of one of the row's launches or, with none, of the job itself.
    fn name(&self, row: &Row, launch: Option<&LaunchRecord>) -> String {
        let author = || launch.or_else(|| row.authors().next_back());
        let name = match self.by {
            By::Model => author().and_then(|it| it.model.clone()),
            By::Agent => author().and_then(|it| it.agent.clone()),
            By::Project => Some(row.project().display().to_string()),
            By::Tag => row.tag.as_deref().map(str::to_lowercase),
            By::Day => {
                let at = launch.and_then(|it| it.at).or_else(|| row.last_active(self.now));
                at.map(|at| self.zone.to_datetime(at.0).date().to_string())
            }
        };
        name.unwrap_or_default()
    }

    /// Days are in order. Other groups have the dearest first.
    fn groups(&self) -> Vec<(&str, &Tally)> {
        let mut groups = Vec::from_iter(self.groups.iter().map(|(name, tally)| (&**name, tally)));
        if self.by != By::Day {
            let cost = |tally: &Tally| tally.cost_usd.unwrap_or(-1.0);
            groups.sort_by(|a, b| cost(b.1).total_cmp(&cost(a.1)));
        }
        groups
    }

    /// What people call the group of this name.
    fn label<'a>(&self, name: &'a str) -> &'a str {
        match self.by {
            _ if !name.is_empty() => name,
            By::Tag => "(no tag)",
            By::Model | By::Agent | By::Project | By::Day => "(not known)",
        }
    }

    /// One JSON row for each group.
    pub fn rows(&self) -> impl Iterator<Item = impl Serialize> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Group<'a> {
            #[serde(flatten)]
            name: Object,
            #[serde(flatten)]
            tally: &'a Tally,
            cost_per_kept_usd: Option<f64>,
        }
        self.groups().into_iter().map(|(name, tally)| {
            let name = Some(name).filter(|name| !name.is_empty());
            let name = Object::from_iter([(word(&self.by), name.into())]);
            Group { name, tally, cost_per_kept_usd: tally.cost_per_kept() }
        })
    }

    pub fn advice(&self, config: &Config) -> Vec<Advice> {
        self.observations.advice(config)
    }
}
