//! Follows a running agent through its log, and says when a watchdog is due.
//!
//! It is the same for an agent that we started and for one that a dead supervisor left.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::adapter::Last;
use super::terms::Breach;
use super::{API_KEY, adapter};
use crate::base::time::Time;
use crate::config::{Billing, Config, Limits};
use crate::exec::keeper::{Exit, Keeper, Overrun};
use crate::exec::sys::disk::is_full;
use crate::job::{Launch, Stop};
use crate::lifecycle::Ended;
use crate::store::file;
use crate::transcript::{Classification, Classifier, Outcome};

/// How much of an agent's last output is kept.
const TAIL: usize = 64 << 10;

/// How often we look for an agent's opening. Its first request follows at once.
const OPENING_POLL: Duration = Duration::from_millis(10);

pub(super) fn record_of(launch: &Launch) -> PathBuf {
    launch.log.with_extension("exit")
}

/// Time since an event. It stands still while the machine sleeps, as the agent does.
#[derive(Clone, Copy)]
struct Stopwatch {
    head_start: Duration,
    since: Instant,
}

impl Stopwatch {
    fn from(event: Time) -> Stopwatch {
        Stopwatch { head_start: Time::now().since(event), since: Instant::now() }
    }

    fn elapsed(self) -> Duration {
        self.head_start + self.since.elapsed()
    }
}

pub struct Watch {
    pub launch: Launch,
    keeper: Keeper,
    /// The agent's, once it has started.
    pid: Option<i32>,
    log: File,
    classifier: Classifier,
    tail: Vec<u8>,
    running: Option<Stopwatch>,
    silent: Stopwatch,
}

impl Watch {
    pub(super) fn new(launch: Launch, keeper: Keeper) -> Result<Watch> {
        let log = File::open(&launch.log)
            .with_context(|| format!("cannot read {}", launch.log.display()))?;
        Ok(Watch {
            running: launch.began_at.map(Stopwatch::from),
            silent: Stopwatch::from(log.metadata()?.modified()?.into()),
            classifier: Classifier::new(),
            tail: Vec::new(),
            pid: None,
            launch,
            keeper,
            log,
        })
    }

    /// Picks up a recorded launch, running or ended. `None` if it never started.
    pub fn adopt(launch: &Launch) -> Result<Option<Watch>> {
        let Ok(log) = launch.log.metadata() else { return Ok(None) };
        let keeper = Keeper::find(&record_of(launch));
        // A power cut can lose the keeper's record and spare the log.
        let has_started = keeper.has_started() || log.len() > 0;
        has_started.then(|| Watch::new(launch.clone(), keeper)).transpose()
    }

    /// Whether a recorded launch still runs.
    pub fn is_alive(launch: &Launch) -> bool {
        !Keeper::find(&record_of(launch)).wait(Duration::ZERO)
    }

    /// Waits up to `patience` for the agent to end, and says whether it still runs. One that
    /// breaks its terms is stopped; its log says why to whoever finishes the watch.
    pub fn follow(&mut self, patience: Duration) -> Result<bool> {
        let patience = if self.is_about_to_open() { patience.min(OPENING_POLL) } else { patience };
        let ended = self.keeper.wait(patience);
        self.pid = self.pid.or_else(|| self.keeper.record().child.map(|child| child.pid));
        self.read_log()?;
        if !ended && self.breach().is_some() {
            self.stop();
        }
        Ok(!ended)
    }

    fn is_about_to_open(&self) -> bool {
        self.running.is_some()
            && adapter(self.launch.kind).follows_protocol()
            && self.classifier.opening().is_none()
            && !self.classifier.has_replied()
    }

    fn breach(&self) -> Option<Breach> {
        Breach::of(&self.launch.terms, self.classifier.opening()?)
    }

    fn read_log(&mut self) -> Result<()> {
        let adapter = adapter(self.launch.kind);
        let mut buffer = vec![0; 64 << 10];
        let file = self.log.metadata()?;
        // Only what is there now: an agent that never stops printing must not outrun its watchdogs.
        let mut unread =
            (&self.log).take(file.len().saturating_sub((&self.log).stream_position()?));
        while let count @ 1.. = unread.read(&mut buffer)? {
            let chunk = &buffer[..count];
            if adapter.follows_protocol() {
                self.classifier.feed(chunk);
            }
            self.silent = Stopwatch::from(file.modified()?.into());
            self.tail.extend_from_slice(chunk);
            if self.running.is_none() && adapter.has_begun(&self.tail) {
                // Seen late, it gets the benefit of the doubt.
                let began = file.modified()?.into();
                self.launch.began_at = Some(began);
                self.running = Some(Stopwatch::from(began));
            }
            self.tail.drain(..self.tail.len().saturating_sub(TAIL));
        }
        Ok(())
    }

    pub fn pid(&self) -> Option<i32> {
        self.pid
    }

    pub fn classifier(&self) -> &Classifier {
        &self.classifier
    }

    pub fn has_replied(&self) -> bool {
        if adapter(self.launch.kind).follows_protocol() {
            return self.classifier.has_replied() && self.breach().is_none();
        }
        self.running.is_some() && self.pid.is_some()
    }

    /// The watchdog that is due, given the time that the launch may take.
    pub fn due(&self, limits: &Limits, time: Duration, is_over_budget: bool) -> Option<Stop> {
        let running = self.running?.elapsed();
        let silent = self.silent.elapsed();
        // Until the model answers, the time is not the job's; but it must not keep its slot for ever.
        let time = if self.has_replied() { time } else { limits.job_time.max(2 * limits.idle) };
        let watchdogs = [
            (Stop::AfterResult, self.classifier.is_after_result() && silent >= limits.after_result),
            (Stop::JobTime, running >= time),
            (Stop::JobUsd, is_over_budget),
            (Stop::Idle, silent >= limits.idle),
        ];
        watchdogs.into_iter().find_map(|(stop, is_due)| is_due.then_some(stop))
    }

    pub fn stop(&self) {
        self.keeper.stop();
    }

    /// Whether its keeper has ended all that it started.
    pub fn is_swept(&self) -> bool {
        self.keeper.record().swept
    }

    /// Classifies a launch that has ended.
    pub fn finish(mut self, config: &Config) -> Result<Ended> {
        let record = self.keeper.record();
        let flooded = record.overrun == Some(Overrun::Log);
        let mut seen_usd = 0.0;
        if flooded {
            // The keeper has shortened the log under us. Only the cost of its middle is worth keeping.
            let seen = std::mem::replace(&mut self.classifier, Classifier::new());
            seen_usd = seen.finish(&Time::now().local()).unreported_usd;
            self.log.rewind()?;
        }
        self.read_log()?;
        // What we are about to record must not be on disk before its evidence.
        let _ = file::sync(&self.launch.log);
        let unwatched =
            Time::now().since(record.ended_at.unwrap_or(self.log.metadata()?.modified()?.into()));
        let agent_time = self.running.map(|running| running.elapsed().saturating_sub(unwatched));
        let adapter = adapter(self.launch.kind);
        let mut run = adapter.conclude(Last {
            events: self.classifier.finish(&Time::now().local()),
            record: &record,
            tail: &self.tail,
            has_begun: self.running.is_some(),
        });
        if run.cost_usd.is_none() {
            run.unreported_usd = run.unreported_usd.max(seen_usd);
        }
        // However little sense its output made, it did start, and other jobs need not be held.
        if record.overrun.is_some() && run.outcome == Outcome::LaunchFailed {
            run.outcome = Outcome::NoResult;
        }
        let not_started = match &record.exit {
            Some(Exit::NotStarted(why)) => {
                Some(format!("cannot run {why}; install it, or put its full path in agent.command"))
            }
            None if !self.keeper.has_started() && self.tail.is_empty() => {
                Some("its keeper ended before it could start the agent".to_owned())
            }
            _ => None,
        };
        if let Some(error) = not_started {
            let outcome = Outcome::LaunchFailed;
            run = Classification { outcome, error: Some(error), ..Classification::default() };
        }
        let opening = run.opening.as_ref();
        if let Some(breach) = opening.and_then(|opening| Breach::of(&self.launch.terms, opening)) {
            run = breach.overrule(run);
        }
        let key_withheld =
            config.agent.billing == Billing::Subscription && std::env::var_os(API_KEY).is_some();
        if run.outcome == Outcome::Auth && key_withheld {
            let advice = format!(
                "{API_KEY} is set, but is kept from the agent: to pay with it, add `billing = \"api\"` under [agent] in the config"
            );
            run.error =
                Some(format!("{}. {advice}", run.error.as_deref().unwrap_or("not logged in")));
        }
        Ok(Ended {
            // Time spent waiting for an answer that never came is not the job's.
            agent_time: agent_time.filter(|_| run.replied).unwrap_or_default(),
            // A keeper that recorded no end may have had no room to.
            disk_full: record.disk_full || (record.exit.is_none() && is_full(&self.launch.log)),
            flooded,
            leaves_commit: !adapter.follows_protocol(),
            saved_its_cost: matches!(
                record.exit,
                Some(Exit::Code(0..=136 | 143) | Exit::Signal(15))
            ),
            run,
        })
    }
}
