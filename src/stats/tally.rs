//! The sums of one group.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Row;
use crate::job::{LaunchRecord, TimeSpent, round_seconds};
use crate::report::phrases::humanize;
use crate::util::money::{add_usd, round_usd};
use crate::util::time::Time;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    pub jobs: usize,
    pub landed: usize,
    pub first_try: usize,
    pub reverted: usize,
    /// The jobs that landed and stayed.
    pub kept: usize,
    pub needed_person: usize,
    /// `None` if no launch has a known cost.
    pub cost_usd: Option<f64>,
    /// The launches whose cost is not known, and so is in no sum.
    pub unpriced_launches: usize,
    pub tokens: u64,
    pub money: Money,
    pub seconds: Seconds,
}

/// The parts of `cost_usd`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Money {
    /// Each job's first try.
    pub authors: f64,
    pub reviewers: f64,
    pub investigations: f64,
    /// What old jobs spent on launches whose logs are gone.
    pub unknown: f64,
    /// By the reason that the work came back for.
    pub send_backs: BTreeMap<String, f64>,
}

#[derive(Default, Serialize)]
pub struct Seconds {
    pub agents: f64,
    pub reviewers: f64,
    pub gates: f64,
    pub line: f64,
    pub limits: f64,
    pub person: f64,
}

/// One part of a sum of money or time.
#[derive(Clone)]
pub struct Share {
    pub label: String,
    /// The part's colour on a page.
    pub class: &'static str,
    pub amount: f64,
}

impl Tally {
    pub fn add_launch(&mut self, launch: &LaunchRecord) {
        let (money, seconds) = (&mut self.money, &mut self.seconds);
        let time = if launch.is_review() { &mut seconds.reviewers } else { &mut seconds.agents };
        *time = round_seconds(*time + launch.seconds.unwrap_or(0.0));
        self.tokens = self.tokens.saturating_add(launch.tokens.unwrap_or(0));
        let Some(usd) = launch.cost_usd else {
            self.unpriced_launches += 1;
            return;
        };
        add_usd(&mut self.cost_usd, usd);
        let part = match &launch.after {
            _ if launch.is_review() => &mut money.reviewers,
            _ if launch.purpose == "investigate" => &mut money.investigations,
            _ if !launch.is_work() => &mut money.unknown,
            Some(reason) => money.send_backs.entry(reason.to_string()).or_default(),
            None => &mut money.authors,
        };
        *part = round_usd(*part + usd);
    }

    /// Adds what came of a job other than a revert, and the time that it took besides its agents'.
    pub fn add_result(&mut self, row: &Row, now: Time) {
        self.landed += usize::from(row.has_landed());
        self.first_try += usize::from(row.has_landed_at_first_try());
        self.kept += usize::from(row.is_kept());
        self.needed_person += usize::from(row.needed_person());
        let TimeSpent { gate, line, limit, person } = row.time_spent(now);
        let all = &mut self.seconds;
        let parts = [
            (&mut all.gates, gate),
            (&mut all.line, line),
            (&mut all.limits, limit),
            (&mut all.person, person),
        ];
        for (sum, more) in parts {
            *sum = round_seconds(*sum + more);
        }
    }

    pub fn cost_per_kept(&self) -> Option<f64> {
        self.cost_usd.filter(|_| self.kept > 0).map(|usd| round_usd(usd / self.kept as f64))
    }
}

impl Money {
    pub fn shares(&self) -> Vec<Share> {
        let mut again = Vec::from_iter(&self.send_backs);
        again.sort_by(|a, b| b.1.total_cmp(a.1));
        let again = again
            .into_iter()
            .map(|(why, usd)| (format!("sent back: {}", humanize(why)), "again", *usd));
        let first = [
            ("authors".into(), "agent", self.authors),
            ("reviewers".into(), "review", self.reviewers),
        ];
        let last = [
            ("investigations".into(), "grey", self.investigations),
            ("not known".into(), "run", self.unknown),
        ];
        shares(first.into_iter().chain(again).chain(last))
    }
}

impl Seconds {
    pub fn shares(&self) -> Vec<Share> {
        shares([
            ("agents", "agent", self.agents),
            ("reviewers", "review", self.reviewers),
            ("gates", "gate", self.gates),
            ("the line", "waiting", self.line),
            ("usage limits", "waiting", self.limits),
            ("waiting for a person", "waiting", self.person),
        ])
    }
}

/// Leaves out the parts that are empty.
fn shares(parts: impl IntoIterator<Item = (impl Into<String>, &'static str, f64)>) -> Vec<Share> {
    let parts = parts.into_iter().filter(|(.., amount)| *amount > 0.0);
    parts.map(|(label, class, amount)| Share { label: label.into(), class, amount }).collect()
}
