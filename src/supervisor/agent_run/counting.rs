//! Adds a launch that has ended to the machine's totals and to its job's.

use anyhow::Result;

use crate::agent::Ended;
use crate::base::time::Time;
use crate::job::{Event, Launch};
use crate::schedule::holds::covers;
use crate::schedule::ledger::{self, Entry};
use crate::supervisor::Run;
use crate::transcript::Outcome;

impl Run<'_> {
    /// The job's part is stored by the next write. The machine's is stored now, and only once.
    pub(super) fn count(&mut self, launch: &Launch, ended: &Ended) -> Result<()> {
        let usd = self.added_cost(launch, ended);
        self.count_for_machine(launch, ended, usd)?;
        self.count_for_job(launch, ended, usd);
        Ok(())
    }

    /// A resumed session reports what it has cost in all. One that reports less has started from zero.
    pub(in crate::supervisor) fn added_cost(&self, launch: &Launch, ended: &Ended) -> f64 {
        let total = ended.run.cost_usd.unwrap_or(0.0);
        let known = if launch.resumed { self.job.work.session_usd } else { 0.0 };
        if total >= known { total - known } else { total }
    }

    pub(in crate::supervisor) fn count_for_machine(
        &mut self,
        launch: &Launch,
        ended: &Ended,
        usd: f64,
    ) -> Result<()> {
        let (config, now) = (self.context.config, Time::now());
        let key = format!("{}/{}", launch.started_at, self.job.slug);
        let entry = Entry { key, run: &ended.run, usd, is_retry: self.job.work.backoffs > 0 };
        let txn = self.context.store.lock()?;
        let held = txn.update_machine(|machine| {
            if ended.run.replied && !machine.counted.contains(&entry.key) {
                ledger::note_reply(machine, launch.started_at, |held| {
                    covers(held, &self.job, config)
                });
            }
            ledger::count(machine, &entry, &config.limits, &now.local())
        })?;
        self.news
            .extend(held.map(|held| Event::of_hold(&held, now)).inspect(|event| txn.log(event)));
        Ok(())
    }

    fn count_for_job(&mut self, launch: &Launch, ended: &Ended, usd: f64) {
        let (job, run) = (&mut self.job, &ended.run);
        job.work.launch = None;
        job.agent_seconds =
            ((job.agent_seconds + ended.agent_time.as_secs_f64()) * 1000.0).ceil() / 1000.0;
        job.summary = run.summary.clone().or(job.summary.take());
        if let Some(total) = run.cost_usd {
            job.add_cost(usd);
            job.work.session_usd = if total > 0.0 { total } else { job.work.session_usd };
        }
        if run.replied {
            (job.work.briefed, job.work.backoffs) = (true, 0);
        }
        match &run.session_id {
            Some(id) if run.outcome != Outcome::LaunchFailed => job.session_id = Some(id.clone()),
            // Its id may be used up, and there is nothing in it to resume.
            _ if !launch.resumed => job.forget_session(),
            _ => {}
        }
    }
}
