//! Follows a running agent through its log, and says when a watchdog is due.
//!
//! It is the same for an agent that we started and for one that a dead supervisor left.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::launch::API_KEY;
use crate::base::text;
use crate::base::time::Time;
use crate::config::{AgentKind, Billing, Config, Limits};
use crate::exec::keeper::{Exit, Keeper, Record, is_full};
use crate::job::{Launch, Stop};
use crate::store::file;
use crate::transcript::{Classification, Classifier, Outcome, Verdict};

/// What a `command` agent's log says once its launcher has let it begin.
pub(super) const BEGUN: &str = "sm-run: the agent has begun";

/// How much of a `command` agent's last output is kept.
const TAIL: usize = 64 << 10;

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

/// How a launch went.
pub struct Ended {
    pub run: Classification,
    pub agent_time: Duration,
    pub disk_full: bool,
    /// Its keeper ended all that it started.
    pub swept: bool,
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

    /// Waits up to `patience` for the agent to end, and says whether it still runs.
    pub fn follow(&mut self, patience: Duration) -> Result<bool> {
        let ended = self.keeper.wait(patience);
        self.pid = self.pid.or_else(|| self.keeper.record().child.map(|child| child.pid));
        self.read_log()?;
        Ok(!ended)
    }

    fn read_log(&mut self) -> Result<()> {
        let mut buffer = vec![0; 64 << 10];
        let file = self.log.metadata()?;
        // Only what is there now: an agent that never stops printing must not outrun its watchdogs.
        let mut unread = (&self.log)
            .take(file.len().saturating_sub(std::io::Seek::stream_position(&mut &self.log)?));
        while let count @ 1.. = unread.read(&mut buffer)? {
            let chunk = &buffer[..count];
            if self.launch.kind == AgentKind::Claude {
                self.classifier.feed(chunk);
            }
            self.silent = Stopwatch::from(file.modified()?.into());
            self.tail.extend_from_slice(chunk);
            if self.running.is_none() && has_begun(self.launch.kind, &self.tail) {
                // Seen late, it gets the benefit of the doubt.
                let began = file.modified()?.into();
                (self.launch.began_at, self.running) = (Some(began), Some(Stopwatch::from(began)));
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
        match self.launch.kind {
            AgentKind::Claude => self.classifier.has_replied(),
            AgentKind::Command => self.running.is_some() && self.pid.is_some(),
        }
    }

    /// The watchdog that is due, given what the job has left of its time and of its session's money.
    pub fn due(&self, limits: &Limits, time: Duration, session_usd: Option<f64>) -> Option<Stop> {
        let (running, silent) = (self.running?.elapsed(), self.silent.elapsed());
        // Until the model answers, the time is not the job's; but it must not keep its slot for ever.
        let time = if self.has_replied() { time } else { limits.job_time.max(2 * limits.idle) };
        let cost = self.classifier.cost_usd().zip(session_usd);
        let watchdogs = [
            (Stop::AfterResult, self.classifier.is_after_result() && silent >= limits.after_result),
            (Stop::JobTime, running >= time),
            (Stop::JobUsd, cost.is_some_and(|(cost, most)| cost >= most)),
            (Stop::Idle, silent >= limits.idle),
        ];
        watchdogs.into_iter().find_map(|(stop, is_due)| is_due.then_some(stop))
    }

    pub fn stop(&self) {
        self.keeper.stop();
    }

    /// Classifies a launch that has ended.
    pub fn finish(mut self, config: &Config) -> Result<Ended> {
        self.read_log()?;
        // What we are about to record must not be on disk before its evidence.
        let _ = file::sync(&self.launch.log);
        let record = self.keeper.record();
        let unwatched =
            Time::now().since(record.ended_at.unwrap_or(self.log.metadata()?.modified()?.into()));
        let agent_time = self.running.map(|running| running.elapsed().saturating_sub(unwatched));
        let mut run = match self.launch.kind {
            AgentKind::Claude => claude_run(self.classifier.finish(&Time::now().local()), &record),
            AgentKind::Command => command_run(&record, &self.tail, self.running.is_some()),
        };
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
            swept: record.swept,
            run,
        })
    }
}

fn has_begun(kind: AgentKind, output: &[u8]) -> bool {
    match kind {
        AgentKind::Claude => {
            output.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"{\""))
        }
        AgentKind::Command => memchr::memmem::find(output, BEGUN.as_bytes()).is_some(),
    }
}

/// A log with no event in it can't tell a launch that failed from one that was killed; its exit can.
fn claude_run(mut run: Classification, record: &Record) -> Classification {
    if run.session_id.is_some() || run.replied {
        return run;
    }
    match (&record.exit, run.outcome) {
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

/// A `command` agent has no protocol: its exit status is its verdict.
fn command_run(record: &Record, tail: &[u8], began: bool) -> Classification {
    let output = String::from_utf8_lossy(tail).replace(BEGUN, "");
    let last = output
        .lines()
        .rfind(|line| !line.trim().is_empty())
        .map(|line| text::clip(line.trim(), 300).into_owned());
    let said = |exit: &Exit| match &last {
        Some(last) => format!("{exit}: {last}"),
        None => exit.to_string(),
    };
    let mut run =
        Classification { replied: began, summary: last.clone(), ..Classification::default() };
    match &record.exit {
        Some(exit @ Exit::Code(_)) if !began => {
            (run.outcome, run.error) =
                (Outcome::LaunchFailed, Some(format!("the launcher {}", said(exit))));
        }
        // How a shell, `timeout` or `srun` says that its child was sent KILL or TERM.
        Some(Exit::Code(137 | 143)) => run.outcome = Outcome::NoResult,
        Some(Exit::Code(0)) => (run.outcome, run.verdict) = (Outcome::Success, Some(Verdict::Pass)),
        Some(exit @ Exit::Code(_)) => {
            (run.outcome, run.verdict) = (Outcome::Success, Some(Verdict::Fail));
            run.verdict_reason = Some(format!("it {}", said(exit)));
        }
        _ => run.outcome = Outcome::NoResult,
    }
    Classification { reply: Some(output), ..run }
}
