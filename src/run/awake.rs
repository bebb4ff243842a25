//! Prevents idle sleep while a job runs, or waits for a limit that ends within the night.
//!
//! One detached process does this, through a helper such as `caffeinate` that exits when its stdin
//! closes. So however that process dies, the machine may sleep again. Nothing waits for the
//! process, and no job fails without it.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;
use std::{fs, thread};

use anyhow::Result;

use crate::config::Config;
use crate::exec::child::in_own_session;
use crate::exec::sys::power;
use crate::exec::wait;
use crate::job::{Hold, Job, Reason, Status};
use crate::policy::schedule::holds::Holds;
use crate::queue::list;
use crate::store::tick_request::clean_environment;
use crate::store::{Lock, Store, file};
use crate::util::paths::own_directory;
use crate::util::process::{close_inherited, take_name};
use crate::util::time::Time;

pub const NAME: &str = "sm-awake";

/// A limit that ends later than this is slept through.
const NIGHT: Duration = Duration::from_secs(12 * 3600);

/// From the end of a limit until cron's next tick has started a job.
const UNTIL_A_TICK: Duration = Duration::from_secs(120);

/// How long to wait before trying again after every helper has failed.
const AFTER_REFUSAL: Duration = Duration::from_secs(600);

const LOOK_EVERY: Duration = Duration::from_millis(500);

/// Every supervisor holds a shared lock on this file.
fn at_work_file(store: &Store) -> PathBuf {
    store.lock_file("at-work")
}

fn refusal_file(store: &Store) -> PathBuf {
    store.lock_file("awake.refused")
}

/// Keeps the machine awake for as long as the returned lock is held.
pub fn while_at_work(store: &Store, config: &Config) -> Option<Lock> {
    let lock = config.machine.keep_awake.then(|| Lock::share(&at_work_file(store)).ok())?;
    start_if_wanted(store, config);
    lock
}

pub fn start_if_wanted(store: &Store, config: &Config) {
    let may_help = config.machine.keep_awake
        && !Lock::is_held(&store.lock_file("awake"))
        && refusal(store).is_none()
        && !power::wake_keepers().is_empty();
    if may_help && WakeDemand::default().is_wanted(store, config) {
        let _ = own_directory().and_then(|directory| {
            let mut command = Command::new(directory.join("sm-tick"));
            clean_environment(&mut command, store);
            command.arg0(NAME).current_dir("/");
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
            in_own_session(&mut command).spawn()
        });
    }
}

/// The helper's error, if it failed recently.
pub fn refusal(store: &Store) -> Option<String> {
    let path = refusal_file(store);
    let at = Time::from(path.metadata().ok()?.modified().ok()?);
    (Time::now().since(at) < AFTER_REFUSAL).then(|| fs::read_to_string(path).ok())?
}

pub fn main() -> ExitCode {
    close_inherited();
    take_name(NAME);
    Store::open().and_then(|store| stay(&store)).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn stay(store: &Store) -> Result<()> {
    let mut demand = WakeDemand::default();
    let mut is_wanted = || Config::load().is_ok_and(|config| demand.is_wanted(store, &config));
    // A job that starts just as we exit sees our lock and starts no replacement, so check again
    // after unlocking.
    while is_wanted() {
        let Some(_lock) = Lock::take_within(&store.lock_file("awake"), LOOK_EVERY / 10)? else {
            break;
        };
        let helpers = power::wake_keepers();
        anyhow::ensure!(!helpers.is_empty(), "no program here can hold off sleep");
        let mut helpers = helpers.into_iter();
        let mut outcome = Ok(());
        while let Some(helper) = helpers.next().filter(|_| is_wanted()) {
            outcome = hold(helper, &mut is_wanted);
        }
        if let Err(error) = outcome {
            return file::write(&refusal_file(store), format!("{error:#}").as_bytes());
        }
    }
    Ok(())
}

/// Runs the helper for as long as it is wanted. Fails if it exits sooner.
fn hold(mut helper: Command, mut is_wanted: impl FnMut() -> bool) -> Result<()> {
    let mut child = helper.stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
    // Allow one miss, because there is a short gap between one job's end and the next one's start.
    let mut misses = 0;
    while misses < 2 {
        if let Some(status) = wait::until(LOOK_EVERY / 5, || child.try_wait().transpose()) {
            anyhow::bail!("{} ended with {}", helper.get_program().display(), status?);
        }
        thread::sleep(LOOK_EVERY);
        misses = if is_wanted() { 0 } else { misses + 1 };
    }
    drop(child.stdin.take());
    if wait::until(LOOK_EVERY, || child.try_wait().ok()?).is_none() {
        child.kill()?;
    }
    Ok(child.wait().map(drop)?)
}

#[derive(Default)]
struct WakeDemand {
    /// The end of the limit that a job was last seen waiting for.
    limit_ends: Option<Time>,
}

impl WakeDemand {
    fn is_wanted(&mut self, store: &Store, config: &Config) -> bool {
        if !config.machine.keep_awake {
            return false;
        }
        if Lock::has_holders(&at_work_file(store)) {
            self.limit_ends = None;
            return true;
        }
        let now = Time::now();
        self.is_worth_waiting(&with_limits_first(store, config, now).unwrap_or_default(), now)
    }

    fn is_worth_waiting(&mut self, jobs: &[Job], now: Time) -> bool {
        let pending = || jobs.iter().filter(|job| job.status == Status::Pending);
        let limits = pending().filter_map(|job| job.hold.as_ref()).filter(|hold| is_a_limit(hold));
        let first_end = limits.filter_map(|hold| hold.until).min();
        if let Some(end) = first_end.filter(|end| end.since(now) <= NIGHT) {
            self.limit_ends = Some(end);
            return true;
        }
        let has_just_ended = self.limit_ends.is_some_and(|end| now.since(end) < UNTIL_A_TICK);
        has_just_ended && pending().any(|job| job.hold.is_none())
    }
}

fn is_a_limit(hold: &Hold) -> bool {
    use Reason::{Overage, RateLimited, Transient, UsageShare};
    matches!(hold.reason, RateLimited | UsageShare | Overage | Transient)
}

/// The live jobs with their holds. A job that waits for several agents gets the hold of the limit
/// that ends first.
fn with_limits_first(store: &Store, config: &Config, now: Time) -> Result<Vec<Job>> {
    let mut jobs = list::with_holds(store, config, store.jobs()?.jobs, now)?;
    let machine = store.machine()?;
    let holds = Holds::new(&machine, config, &[], now.local());
    for job in jobs.iter_mut().filter(|job| job.hold.as_ref().is_some_and(|it| it.agent.is_some()))
    {
        let limits = holds.on_its_agents(job).into_iter().filter(is_a_limit);
        job.hold = limits.min_by_key(|hold| hold.until).or(job.hold.take());
    }
    Ok(jobs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_limit_that_ends_within_the_night_is_waited_for_and_then_its_tick() {
        let now: Time = "2026-07-13T22:00:00Z".parse().unwrap();
        let at = |minutes: u64| now.plus(Duration::from_secs(minutes * 60));
        let held = |reason, minutes| {
            [Job { hold: Some(Hold::new(reason, "").until(at(minutes))), ..Job::default() }]
        };
        let free = [Job::default()];
        let mut demand = WakeDemand::default();
        assert!(!demand.is_worth_waiting(&held(Reason::RateLimited, 3 * 24 * 60), now));
        assert!(!demand.is_worth_waiting(&held(Reason::Auth, 5), now));
        assert!(!demand.is_worth_waiting(&free, now));
        assert!(demand.is_worth_waiting(&held(Reason::RateLimited, 240), now));
        assert!(!demand.is_worth_waiting(&[], at(10)));
        assert!(demand.is_worth_waiting(&free, at(241)));
        assert!(!demand.is_worth_waiting(&free, at(243)));
    }
}
