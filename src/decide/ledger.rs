//! What an agent run means for the whole machine: spend, usage, limits and outages.

use std::path::PathBuf;
use std::time::Duration;

use jiff::ZonedDateTime;

use crate::base::time::Time;
use crate::config::Limits;
use crate::job::{Machine, Reason, Stoppage, Usage};
use crate::transcript::{Classification, Outcome};

const QUEUE_BACKOFF_CAP: Duration = Duration::from_secs(30 * 60);
const JOB_BACKOFF_CAP: Duration = Duration::from_secs(6 * 3600);

/// Failures in a row that make an outage.
const OUTAGE: u32 = 3;

/// An agent run that has ended.
pub struct Entry<'a> {
    /// Names the launch, so that it is counted once.
    pub key: String,
    pub run: &'a Classification,
    /// What it added to its session's cost.
    pub usd: f64,
    /// Its job had already failed to start, so one more such failure says nothing of the machine.
    pub is_retry: bool,
}

/// Counts a run. Returns the hold that it newly puts on the queue, if any.
pub fn count(
    machine: &mut Machine,
    entry: &Entry,
    limits: &Limits,
    now: &ZonedDateTime,
) -> Option<Stoppage> {
    if machine.counted.contains(&entry.key) {
        return None;
    }
    let run = entry.run;
    let trouble = trouble_of(run.outcome);
    if entry.usd > 0.0 {
        *machine.spend.entry(now.date()).or_default() += entry.usd;
        while machine.spend.len() > 400 {
            machine.spend.pop_first();
        }
    }
    if entry.usd > 0.0 || trouble.is_some() {
        machine.counted.insert(0, entry.key.clone());
        machine.counted.truncate(64);
    }
    if let Some(usage) = &run.usage {
        note_usage(machine, usage);
    }

    let reason = trouble?;
    if matches!(reason, Reason::Transient | Reason::LaunchFailed) {
        if reason == Reason::LaunchFailed && entry.is_retry && machine.failures < OUTAGE {
            return None;
        }
        machine.failures = machine.failures.saturating_add(1);
        if machine.failures < OUTAGE {
            return None;
        }
    }
    let cause = Cause {
        detail: run.error.clone().unwrap_or_else(|| reason.to_string()),
        until: run.resets_at.map(|reset| reset.plus(limits.reset_margin)),
        model: run.limit_model.clone(),
        project: None,
        reason,
    };
    hold(machine, cause, limits, Time(now.timestamp()))
}

/// The reason to wait, for an outcome that is no fault of the job's.
pub fn trouble_of(outcome: Outcome) -> Option<Reason> {
    match outcome {
        Outcome::RateLimited => Some(Reason::RateLimited),
        Outcome::Transient => Some(Reason::Transient),
        Outcome::Auth => Some(Reason::Auth),
        Outcome::Billing => Some(Reason::Billing),
        Outcome::LaunchFailed => Some(Reason::LaunchFailed),
        _ => None,
    }
}

pub struct Cause {
    pub reason: Reason,
    pub detail: String,
    /// When it is known to end.
    pub until: Option<Time>,
    pub model: Option<String>,
    pub project: Option<PathBuf>,
}

/// Stores a hold, and returns it unless it only prolongs one.
pub fn hold(machine: &mut Machine, cause: Cause, limits: &Limits, now: Time) -> Option<Stoppage> {
    let Cause { reason, detail, until, model, project } = cause;
    let same =
        |held: &Stoppage| (&held.reason, &held.model, &held.project) == (&reason, &model, &project);
    let earlier = machine.holds.iter().position(same).map(|index| machine.holds.remove(index));
    let known = until.filter(|until| *until > now);
    let after =
        |repeats| known.unwrap_or(now.plus(doubled(limits.backoff, repeats, QUEUE_BACKOFF_CAP)));
    let (until, repeats) = match &earlier {
        // Jobs that were running together met the same trouble once.
        Some(held) if held.until > now => {
            (known.map_or(held.until, |known| known.max(held.until)), held.repeats)
        }
        Some(held) => (after(held.repeats.saturating_add(1)), held.repeats.saturating_add(1)),
        None => (after(0), 0),
    };
    let stoppage = Stoppage { reason, detail, until, model, project, repeats, probe: None };
    machine.holds.push(stoppage.clone());
    earlier.is_none().then_some(stoppage)
}

/// The model answered an agent that was launched at `launched`: the holds that had ended by then,
/// and that `covers` says were about it, are over.
pub fn note_reply(machine: &mut Machine, launched: Time, covers: impl Fn(&Stoppage) -> bool) {
    machine.holds.retain(|held| held.until > launched || !covers(held));
    machine.failures = 0;
}

/// Keeps the newer reading, and of the older any window that the newer is silent on.
pub fn note_usage(machine: &mut Machine, reading: &Usage) {
    let known = machine.usage.take().unwrap_or_default();
    let is_stale = reading.at.is_some() && reading.at < known.at;
    let (old, new) = if is_stale { (reading, &known) } else { (&known, reading) };
    machine.usage = Some(Usage {
        five_hour: new.five_hour.or(old.five_hour),
        seven_day: new.seven_day.or(old.seven_day),
        ..new.clone()
    });
}

/// How long a job that has backed off `repeats` times in a row now waits.
pub fn job_backoff(reason: &Reason, repeats: u32, limits: &Limits) -> Duration {
    match reason {
        // A person clears these at any moment, and looking again costs next to nothing.
        Reason::LandingBlocked | Reason::LandingInterrupted | Reason::BaseBusy => {
            doubled(limits.backoff, repeats.min(3), JOB_BACKOFF_CAP)
        }
        _ => doubled(limits.backoff, repeats, JOB_BACKOFF_CAP),
    }
}

fn doubled(first: Duration, repeats: u32, cap: Duration) -> Duration {
    first.saturating_mul(2u32.saturating_pow(repeats)).min(cap.max(first))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(minute: u64) -> Time {
        "2026-07-13T10:00:00Z".parse::<Time>().unwrap().plus(Duration::from_secs(minute * 60))
    }

    fn ended(outcome: Outcome) -> Classification {
        Classification { outcome, ..Classification::default() }
    }

    fn enter(machine: &mut Machine, key: impl ToString, run: &Classification, now: Time) -> bool {
        let entry = Entry { key: key.to_string(), run, usd: 1.0, is_retry: false };
        let now = now.0.to_zoned_datetime(jiff::tz::TimeZone::UTC);
        count(machine, &entry, &Limits::default(), &now).is_some()
    }

    #[test]
    fn a_launch_is_counted_once() {
        let mut machine = Machine::default();
        for _ in 0..3 {
            enter(&mut machine, "a", &ended(Outcome::Transient), at(0));
        }
        assert_eq!((machine.spend.values().sum::<f64>(), machine.failures), (1.0, 1));
    }

    #[test]
    fn auth_holds_at_once_and_an_outage_at_the_third_failure() {
        assert!(enter(&mut Machine::default(), 0, &ended(Outcome::Auth), at(0)));
        let mut machine = Machine::default();
        let held = [1, 2, 3].map(|key| enter(&mut machine, key, &ended(Outcome::Transient), at(0)));
        assert_eq!(held, [false, false, true]);
    }

    #[test]
    fn one_job_that_never_starts_makes_no_outage() {
        let mut machine = Machine::default();
        for key in 0..10 {
            let run = &ended(Outcome::LaunchFailed);
            let entry = Entry { key: key.to_string(), run, usd: 0.0, is_retry: key > 0 };
            count(
                &mut machine,
                &entry,
                &Limits::default(),
                &at(key).0.to_zoned_datetime(jiff::tz::TimeZone::UTC),
            );
        }
        assert_eq!(machine.holds, []);
    }

    #[test]
    fn the_queue_backs_off_by_doubling_to_half_an_hour_and_a_job_to_six() {
        let (mut machine, mut now, mut waits) = (Machine::default(), at(0), Vec::new());
        for key in 0..7 {
            // The second of two that fail together doubles nothing.
            enter(&mut machine, key, &ended(Outcome::Billing), now);
            enter(&mut machine, key + 100, &ended(Outcome::Billing), now);
            waits.push(machine.holds[0].until.since(now).as_secs() / 60);
            now = machine.holds[0].until;
        }
        assert_eq!(waits, [1, 2, 4, 8, 16, 30, 30]);
        assert_eq!(job_backoff(&Reason::GitFailed, 1000, &Limits::default()), JOB_BACKOFF_CAP);
    }

    #[test]
    fn a_limit_ends_at_its_reset_plus_the_margin_or_soon_if_that_has_passed() {
        let until = |reset| {
            let run = Classification { resets_at: Some(at(reset)), ..ended(Outcome::RateLimited) };
            let mut machine = Machine::default();
            enter(&mut machine, 0, &run, at(10));
            machine.holds[0].until
        };
        assert_eq!(until(90), at(90).plus(Duration::from_secs(30)));
        assert_eq!(until(7), at(11));
    }

    #[test]
    fn a_reply_ends_only_the_holds_that_were_over_at_its_launch() {
        let mut machine = Machine::default();
        enter(&mut machine, 0, &ended(Outcome::Auth), at(5));
        note_reply(&mut machine, at(0), |_| true);
        assert_eq!(machine.holds.len(), 1);
        note_reply(&mut machine, at(6), |_| true);
        assert_eq!(machine.holds, []);
    }
}
