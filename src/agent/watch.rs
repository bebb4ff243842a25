//! Follows a running agent through its log, and says when a watchdog is due.
//!
//! An agent that we started and one adopted from a dead supervisor are watched alike.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use super::command;
use super::profile::{STARTED_MARKER, SettingsConflict};
use super::transcript::Classifier;
use crate::config::{Config, Limits};
use crate::exec::keeper::{Exit, Keeper, Overrun, Record};
use crate::exec::stopwatch::{SHORTEST_SLEEP, Stopwatch};
use crate::exec::sys::disk::is_full;
use crate::job::{Classification, Launch, Outcome, Reason, RequiredSettings, Stop, Verdict};
use crate::policy::lifecycle::LaunchResult;
use crate::policy::machine::usage::trouble_of;
use crate::store::file;
use crate::util::text::unpunctuated;
use crate::util::time::Time;

/// How much of an agent's last output is kept.
const TAIL: usize = 64 << 10;

/// How often to look for the settings that an agent reports as it starts. Its first request follows
/// at once, so a conflict must be caught quickly.
const OPENING_POLL: Duration = Duration::from_millis(10);

/// How long an agent may wait for a rate limit by itself, in case the limit lasts only seconds.
const STALL: Duration = Duration::from_secs(15);

/// The same for a probe: long enough for the agent to use up its retries and say when the limit
/// resets.
const PROBE_STALL: Duration = Duration::from_secs(100);

pub(super) fn record_of(launch: &Launch) -> PathBuf {
    launch.log.with_extension("exit")
}

/// How long a keeper needs to record a system sleep that has just ended.
const KEEPER_WAKES: Duration = Duration::from_millis(300);

pub struct Watch {
    pub launch: Launch,
    keeper: Keeper,
    /// The agent's pid, once it has started.
    pid: Option<i32>,
    log: File,
    classifier: Classifier,
    tail: Vec<u8>,
    running: Option<Stopwatch>,
    silent: Stopwatch,
    /// The log's length when we began to watch. Those bytes don't count as activity.
    old_bytes: u64,
    /// Time since the agent hit an error that its own retries won't soon cure.
    stalled: Option<Stopwatch>,
}

impl Watch {
    pub(super) fn new(launch: Launch, keeper: Keeper) -> Result<Watch> {
        let log = File::open(&launch.log)
            .with_context(|| format!("cannot read {}", launch.log.display()))?;
        // Only the keeper knows whether the machine has slept while nobody watched.
        let since = |event: Time| Time::now().since(event);
        if since(launch.started_at) > SHORTEST_SLEEP {
            keeper.wait(KEEPER_WAKES);
        }
        let slept = Duration::try_from_secs_f64(keeper.record().slept_seconds).unwrap_or_default();
        let awake_since = |event| Stopwatch::at(since(event).saturating_sub(slept));
        Ok(Watch {
            running: launch.began_at.map(awake_since),
            silent: awake_since(log.metadata()?.modified()?.into()),
            old_bytes: log.metadata()?.len(),
            classifier: Classifier::default(),
            stalled: None,
            tail: Vec::new(),
            pid: None,
            launch,
            keeper,
            log,
        })
    }

    /// Adopts a recorded launch, running or ended. Returns `None` if it never started.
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

    /// Waits up to `patience` for the agent to end, and returns whether it still runs. Stops an
    /// agent whose settings conflict with ours; `finish` finds the reason in the log.
    pub fn follow(&mut self, patience: Duration) -> Result<bool> {
        let patience =
            if self.awaits_startup_report() { patience.min(OPENING_POLL) } else { patience };
        let ended = self.keeper.wait(patience);
        self.pid = self.pid.or_else(|| self.keeper.record().child.map(|child| child.pid));
        self.read_log()?;
        for clock in self.running.iter_mut().chain(&mut self.stalled).chain([&mut self.silent]) {
            clock.awake();
        }
        if !ended && self.conflict().is_some() {
            self.stop();
        }
        Ok(!ended)
    }

    fn awaits_startup_report(&self) -> bool {
        self.running.is_some()
            && self.launch.terms != RequiredSettings::default()
            && self.classifier.found().opening.is_none()
            && !self.classifier.found().replied
    }

    fn conflict(&self) -> Option<SettingsConflict> {
        let opening = self.classifier.found().opening.as_ref()?;
        (self.launch.kind.profile().conflict)(&self.launch.terms, opening)
    }

    fn read_log(&mut self) -> Result<()> {
        let profile = self.launch.kind.profile();
        let mut buffer = vec![0; 64 << 10];
        let file = self.log.metadata()?;
        // Read only what is there now, so that an agent that never stops printing can't starve the
        // watchdogs.
        let mut unread =
            (&self.log).take(file.len().saturating_sub((&self.log).stream_position()?));
        while let count @ 1.. = unread.read(&mut buffer)? {
            let chunk = &buffer[..count];
            if profile.follows_protocol {
                self.classifier.feed(chunk);
            }
            if file.len() > self.old_bytes {
                self.silent = Stopwatch::start();
            }
            let trouble = if profile.waits_for_limits { self.classifier.trouble() } else { None };
            let is_stalled = trouble.and_then(trouble_of).is_some_and(|it| it != Reason::Transient);
            self.stalled = is_stalled.then(|| self.stalled.take().unwrap_or(self.silent.clone()));
            self.tail.extend_from_slice(chunk);
            if self.running.is_none() && self.shows_beginning() {
                // If we notice late, the last write is the latest that the agent can have started.
                self.launch.began_at = Some(file.modified()?.into());
                self.running = Some(self.silent.clone());
            }
            self.tail.drain(..self.tail.len().saturating_sub(TAIL));
        }
        Ok(())
    }

    /// Whether the output shows that the launcher has started the agent.
    fn shows_beginning(&self) -> bool {
        match self.launch.kind.profile().starts_silently {
            true => memchr::memmem::find(&self.tail, STARTED_MARKER.as_bytes()).is_some(),
            false => self.tail.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"{\"")),
        }
    }

    pub fn pid(&self) -> Option<i32> {
        self.pid
    }

    pub fn classifier(&self) -> &Classifier {
        &self.classifier
    }

    pub fn has_replied(&self) -> bool {
        if self.launch.kind.profile().follows_protocol {
            return self.classifier.found().replied && self.conflict().is_none();
        }
        self.running.is_some() && self.pid.is_some()
    }

    /// The watchdog that should stop the agent now, if any. `time` is how long the launch may take.
    pub fn due(&self, limits: &Limits, time: Duration, is_over_budget: bool) -> Option<Stop> {
        let running = self.running.as_ref()?.last_read();
        let silent = self.silent.last_read();
        // Waiting for the model's first answer isn't charged to the job, but is still limited so
        // that the slot is freed.
        let time = if self.has_replied() { time } else { limits.job_time.max(2 * limits.idle) };
        let stall = if self.launch.is_probe { PROBE_STALL } else { STALL };
        let watchdogs = [
            (Stop::Stalled, self.stalled.as_ref().is_some_and(|it| it.last_read() >= stall)),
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

    /// Whether the keeper has ended every process that the agent started.
    pub fn has_killed_descendants(&self) -> bool {
        self.keeper.record().swept
    }

    /// Classifies a launch that has ended.
    pub fn finish(mut self, config: &Config) -> Result<LaunchResult> {
        let record = self.keeper.record();
        let flooded = record.overrun == Some(Overrun::Log);
        let mut seen_usd = 0.0;
        if flooded {
            // The keeper has cut out the middle of the log. Keep the cost that we saw, and read the
            // log again.
            let seen = std::mem::take(&mut self.classifier);
            seen_usd = seen.finish(&Time::now().local()).unreported_usd;
            self.log.rewind()?;
        }
        self.read_log()?;
        // Sync the log first, so that its classification never reaches the disk before it does.
        let _ = file::sync(&self.launch.log);
        let ended_at = record.ended_at.unwrap_or(self.log.metadata()?.modified()?.into());
        let agent_time = self.running.as_ref().map(|running| running.read_back_to(ended_at));
        let profile = self.launch.kind.profile();
        let mut run = match profile.follows_protocol {
            true => with_exit(self.classifier.finish(&Time::now().local()), &record),
            false => command::classify(&record, &self.tail, self.running.is_some()),
        };
        if run.cost_usd.is_none() {
            run.unreported_usd = run.unreported_usd.max(seen_usd);
        }
        // An agent that overran a bound did start, so other jobs need not be held.
        if record.overrun.is_some() && run.outcome == Outcome::LaunchFailed {
            run.outcome = Outcome::NoResult;
        }
        if record.slept_seconds > 0.0 && record.overrun.is_none() {
            run = after_sleep(run, &self.launch);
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
        if let Some(conflict) = opening.and_then(|it| (profile.conflict)(&self.launch.terms, it)) {
            run = conflict.override_outcome(run);
        }
        let agent = config.agent_named(self.launch.agent.as_deref()).unwrap_or(&config.agent);
        if let Some(key) = agent.withheld_key().filter(|key| std::env::var_os(key).is_some())
            && run.outcome == Outcome::Auth
        {
            run.error = Some(format!(
                "{}. {key} is set, but is kept from the agent: to pay with it, add `billing = \"api\"` under [{}] in the config",
                unpunctuated(run.error.as_deref().unwrap_or("not logged in")),
                agent.table()
            ));
        }
        let of_session = || (profile.model_of_session)(agent, run.session_id.as_deref()?);
        run.model = run.model.take().or(self.launch.model.clone()).or_else(of_session);
        let saved_its_cost =
            matches!(record.exit, Some(Exit::Code(0..=136 | 143) | Exit::Signal(15)));
        Ok(LaunchResult {
            // Time spent waiting for an answer that never came is not charged to the job.
            agent_time: agent_time.filter(|_| run.replied).unwrap_or_default(),
            // A keeper that recorded no exit may have had no disk space to do so.
            disk_full: record.disk_full || (record.exit.is_none() && is_full(&self.launch.log)),
            flooded,
            is_agents_fault: false,
            leaves_commit: !profile.follows_protocol,
            saved_its_cost,
            run,
        })
    }
}

/// With no events in the log, only the exit status tells a failed launch from a killed one.
fn with_exit(mut run: Classification, record: &Record) -> Classification {
    match (&record.exit, run.outcome) {
        _ if run.session_id.is_some() || run.replied => {}
        (Some(exit @ Exit::Code(_)), Outcome::NoResult) => {
            run.outcome = Outcome::LaunchFailed;
            run.error = Some(format!("the agent {exit} and printed no event"));
        }
        (Some(Exit::Signal(_)) | None, Outcome::LaunchFailed) if !run.resume_failed => {
            run.outcome = Outcome::NoResult
        }
        _ => {}
    }
    run
}

/// Treats a failure after a system sleep as transient: sleep breaks every connection, and each
/// agent then fails in its own way.
fn after_sleep(run: Classification, launch: &Launch) -> Classification {
    let has_failed = match run.verdict {
        None => matches!(run.outcome, Outcome::Failed | Outcome::NoResult | Outcome::Interrupted),
        Some(verdict) => verdict == Verdict::Fail && !launch.kind.profile().follows_protocol,
    };
    if !has_failed || !matches!(launch.stop, None | Some(Stop::Idle)) {
        return run;
    }
    let error = Some("it failed after the machine had slept".into());
    Classification { outcome: Outcome::Transient, verdict: None, error, ..run }
}
