//! Decides which jobs fit the machine's memory, load, battery and disk. A resource that couldn't be
//! measured holds no job.
//!
//! Every job, running or new, is allowed `job_mb`. Available memory already excludes what running
//! jobs use, so that amount is credited back to avoid counting it twice.

use std::collections::HashSet;
use std::path::Path;

use crate::config::Capacity;
use crate::job::{Hold, Job, LineRole, Reason};

const RESERVE_MB: u64 = 3000;
const JOB_MB: u64 = 2500;

/// The `running` jobs that are allowed memory. A job that waits in line needs none, but each
/// project's line counts as at least one job, because one of its gates is running or about to.
pub fn at_work<'a>(running: &[&'a Job]) -> Vec<&'a Job> {
    let (idle, mut busy): (Vec<&Job>, Vec<&Job>) =
        running.iter().partition(|job| job.stage().line_role() == LineRole::Waiting);
    let gating = busy.iter().filter(|job| job.stage().is_landing());
    let mut has_a_gate: HashSet<&Path> = gating.map(|job| job.project()).collect();
    busy.extend(idle.into_iter().filter(|job| has_a_gate.insert(job.project())));
    busy
}

/// The hold of a job that lacks a `slot`, and that the `machine` would hold even if it had one.
/// Unless `are_slots_in_use`, some are only promised to jobs that the machine holds too.
pub fn true_cause(slot: &Hold, machine: &Hold, are_slots_in_use: bool) -> Hold {
    // A job that ends frees its memory with its slot.
    if machine.reason != Reason::Memory || !are_slots_in_use {
        return machine.clone();
    }
    let detail = format!("{}, and there is no memory for another job", slot.detail);
    Hold { detail, is_machine_full: true, ..slot.clone() }
}

/// The machine as it is now.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub total_mb: Option<u64>,
    pub available_mb: Option<u64>,
    pub load_per_core: Option<f64>,
    /// The charge in percent, if the machine is running on battery.
    pub battery: Option<u8>,
    pub running: u64,
    /// The memory that the running jobs use.
    pub consumed_mb: u64,
}

pub struct Admission<'a> {
    pub facts: Facts,
    pub limits: &'a Capacity,
}

impl Admission<'_> {
    pub fn job_mb(&self) -> u64 {
        self.limits.job_mb.unwrap_or_else(|| self.capped(JOB_MB))
    }

    fn reserve_mb(&self) -> u64 {
        self.limits.reserve_mb.unwrap_or_else(|| self.capped(RESERVE_MB))
    }

    /// Caps a default reserve, so that a small machine still has room for one job.
    fn capped(&self, default: u64) -> u64 {
        self.facts.total_mb.map_or(default, |total| default.min(total / 4))
    }

    /// How many more jobs there is memory for.
    pub fn jobs_that_fit(&self) -> u64 {
        let Some(available) = self.facts.available_mb else { return u64::MAX };
        let credit = self.facts.consumed_mb.min(self.job_mb().saturating_mul(self.facts.running));
        let budget = available.saturating_sub(self.reserve_mb()).saturating_add(credit);
        let jobs = budget.checked_div(self.job_mb());
        jobs.map_or(u64::MAX, |jobs| jobs.saturating_sub(self.facts.running))
    }

    /// The hold on each job in turn, given the free space where it would write.
    pub fn holds(&self, free_disk_mb: impl IntoIterator<Item = Option<u64>>) -> Vec<Option<Hold>> {
        let mut admitted = 0;
        let decide = |free| {
            let hold = self.disk(free).or_else(|| self.battery()).or_else(|| self.load());
            let hold = hold.or_else(|| self.memory(admitted));
            admitted += u64::from(hold.is_none());
            hold
        };
        free_disk_mb.into_iter().map(decide).collect()
    }

    fn disk(&self, free_mb: Option<u64>) -> Option<Hold> {
        let least = self.limits.min_disk_mb;
        let free = free_mb.filter(|free| *free < least)?;
        let detail = format!("{free} MB of disk is free, and machine.min_disk_mb is {least}");
        Some(Hold::new(Reason::Disk, detail))
    }

    fn battery(&self) -> Option<Hold> {
        let least = self.limits.min_battery;
        let level = self.facts.battery.filter(|level| *level < least)?;
        let detail =
            format!("the battery is at {level}%, unplugged, and machine.min_battery is {least}");
        Some(Hold::new(Reason::Battery, detail))
    }

    /// Other people's load must not keep the queue from ever running.
    fn load(&self) -> Option<Hold> {
        let most = self.limits.max_load_per_core;
        let applies = most > 0.0 && self.facts.running > 0;
        let load = self.facts.load_per_core.filter(|load| applies && *load > most)?;
        let detail =
            format!("the load is {load:.2} a core, and machine.max_load_per_core is {most}");
        Some(Hold::new(Reason::Load, detail))
    }

    fn memory(&self, admitted: u64) -> Option<Hold> {
        let available = self.facts.available_mb.filter(|_| admitted >= self.jobs_that_fit())?;
        let reserve = self.reserve_mb();
        let job = self.job_mb();
        let ahead = self.facts.running.saturating_add(admitted);
        let detail = format!(
            "{available} MB is available, {reserve} MB is kept in reserve, and each job is given \
             {job} MB, with {ahead} ahead of this one"
        );
        Some(Hold::new(Reason::Memory, detail))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn fit(total: u64, available: u64, running: u64, consumed_mb: u64) -> u64 {
        let total_mb = Some(total);
        let available_mb = Some(available);
        let facts = Facts { total_mb, available_mb, running, consumed_mb, ..Facts::default() };
        Admission { facts, limits: &Capacity::default() }.jobs_that_fit()
    }

    fn reasons(facts: Facts, free_disk_mb: &[Option<u64>]) -> Vec<Option<Reason>> {
        let holds = Admission { facts, limits: &Capacity::default() }.holds(free_disk_mb.to_vec());
        holds.into_iter().map(|hold| hold.map(|hold| hold.reason)).collect()
    }

    #[test]
    fn each_job_is_given_its_memory_once() {
        // Jobs that have yet to grow keep their share.
        assert_eq!(fit(24_000, 9000, 0, 0), 2);
        assert_eq!(fit(24_000, 8800, 2, 200), 0);
        // Running jobs are not counted twice.
        assert_eq!(fit(24_000, 11_000, 0, 0), 3);
        assert_eq!(fit(24_000, 6000, 2, 5000), 1);
        // Memory that running jobs use beyond their allowance is not credited back.
        assert_eq!(fit(24_000, 5000, 2, 20_000), 0);
        // A small machine still runs one job.
        assert_eq!(fit(2000, 1200, 0, 0), 1);
    }

    #[test]
    fn what_is_unknown_holds_nothing() {
        assert_eq!(reasons(Facts { running: 9, ..Facts::default() }, &[None, None]), [None, None]);
    }

    #[test]
    fn load_holds_only_while_a_job_runs() {
        let loaded = |running| Facts { load_per_core: Some(4.0), running, ..Facts::default() };
        assert_eq!(reasons(loaded(0), &[None]), [None]);
        assert_eq!(reasons(loaded(1), &[None]), [Some(Reason::Load)]);
    }

    #[test]
    fn a_job_on_a_full_disk_leaves_its_memory_to_the_next() {
        let facts = Facts { available_mb: Some(6000), ..Facts::default() };
        let expected = [Some(Reason::Disk), None, Some(Reason::Memory)];
        assert_eq!(reasons(facts, &[Some(999), Some(1000), None]), expected);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_result_is_the_largest_count_that_fits(
            available in 0..40_000i64, running in 0..6i64, consumed in 0..20_000i64
        ) {
            let credit = consumed.min(2500 * running);
            let fits = |n: &i64| (available - 3000).max(0) >= 2500 * (running + n) - credit;
            let largest = (1..100).rfind(fits).unwrap_or(0);
            prop_assert_eq!(fit(64_000, available as u64, running as u64, consumed as u64), largest as u64);
        }
    }
}
