//! Stays with the agent until it and all that it started have ended.
//!
//! No write that is made meanwhile may end the watch by failing, or a full disk would leave the
//! agent with no watchdog.

use std::time::Duration;

use anyhow::Result;

use crate::agent::{Ended, Watch};
use crate::base::time::Time;
use crate::exec::env::end_run;
use crate::job::{Launch, Stop, Usage};
use crate::schedule::holds::covers;
use crate::schedule::ledger;
use crate::supervisor::Run;
use crate::tick;

/// What the queue has been told of a running agent.
#[derive(Default, PartialEq)]
struct Noted {
    replied: bool,
    usage: Option<Usage>,
}

impl Run<'_> {
    /// `time` is what the launch may take, and `session_usd` what its session may come to.
    pub(in crate::supervisor) fn watch(
        &mut self,
        mut watch: Watch,
        time: Duration,
        session_usd: Option<f64>,
    ) -> Result<(Launch, Ended)> {
        let context = self.context;
        let (mut patience, mut noted) = (Duration::from_millis(20), Noted::default());
        while watch.follow(patience)? {
            patience = Duration::from_millis(100);
            let asked = context.may_go_on().is_err().then_some(Stop::Person);
            let due = || watch.due(&context.config.limits, time, session_usd);
            watch.launch.stop = watch.launch.stop.or(asked).or_else(due);
            let _ = self.note_launch(&watch);
            if watch.launch.stop.is_some() {
                watch.stop();
            }
            let _ = self.note_progress(&watch, &mut noted);
        }
        let launch = watch.launch.clone();
        let ended = watch.finish(context.config)?;
        if !ended.swept {
            end_run(&context.env.run);
        }
        self.job.runtime.get_or_insert_default().pid = None;
        Ok((launch, ended))
    }

    /// Stores the agent's pid, when it began, and why it is about to be stopped.
    fn note_launch(&mut self, watch: &Watch) -> Result<()> {
        let runtime = self.job.runtime.get_or_insert_default();
        if runtime.pid == watch.pid() && self.job.work.launch.as_ref() == Some(&watch.launch) {
            return Ok(());
        }
        (runtime.pid, self.job.work.launch) = (watch.pid(), Some(watch.launch.clone()));
        self.save()
    }

    /// Tells the queue what it should know before the run ends: that the model answers, and how
    /// much of the plan is used.
    fn note_progress(&self, watch: &Watch, noted: &mut Noted) -> Result<()> {
        let usage = watch.classifier().usage();
        let now = Noted {
            replied: watch.has_replied(),
            usage: usage.map(|usage| Usage { at: None, ..usage.clone() }),
        };
        if now == *noted {
            return Ok(());
        }
        let released = self.context.store.lock()?.update_machine(|machine| {
            let held = machine.holds.len();
            if now.replied && !noted.replied {
                ledger::note_reply(machine, watch.launch.started_at, |held| {
                    covers(held, &self.job, self.context.config)
                });
            }
            usage.inspect(|usage| ledger::note_usage(machine, usage, Time::now()));
            machine.holds.len() < held
        })?;
        if released {
            tick::spawn();
        }
        *noted = now;
        Ok(())
    }
}
