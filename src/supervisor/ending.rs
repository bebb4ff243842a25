//! How a run ends: the one write that moves its job on and gives up its slot.

use std::io::ErrorKind;

use anyhow::{Error, Result};

use super::{Halt, Run};
use crate::advice::remedy::needs_person;
use crate::base::error::{io_kind, or_report, warn};
use crate::base::time::Time;
use crate::exec::env::end_run;
use crate::job::{By, Event, Job, Move, Next, Reason, Status, Stoppage};
use crate::lifecycle::after_run::Why;
use crate::queue::list;
use crate::report;
use crate::schedule::dependencies::Graph;
use crate::schedule::holds::covers;
use crate::schedule::ledger::{self, Cause};
use crate::store::Txn;
use crate::upkeep::settle;
use crate::workspace::Trouble;

pub(super) enum Ending {
    /// `range` is the base before and after, where there were commits.
    Completed {
        reason: Reason,
        range: Option<(String, String)>,
        verified: bool,
    },
    Parked {
        why: Why,
        has_work: bool,
    },
    /// It may start again as soon as nothing holds it.
    Pending(Why),
    /// Something that is no fault of the job's went wrong, and it backs off.
    Waiting(Why),
}

impl Ending {
    pub(super) fn silent_no_op(more: &str) -> Ending {
        let detail = format!("the agent said PASS but changed nothing{more}");
        // There is no work, but there is a claim to judge.
        Ending::Parked { why: Why::new(Reason::SilentNoOp, detail), has_work: true }
    }
}

pub(super) fn reason_of(error: &Error) -> Option<&Reason> {
    error.downcast_ref::<Trouble>().map(|Trouble(why)| &why.reason)
}

impl Run<'_> {
    /// No error fails a job: whatever went wrong around it, it waits and is tried again.
    pub(super) fn ending_for(&self, error: &Error) -> Ending {
        end_run(&self.context.env.run);
        if error.is::<Halt>() {
            return Ending::Pending(Why::new(Reason::Paused, error.to_string()));
        }
        let detail = format!("{error:#}");
        let is_full =
            matches!(io_kind(error), Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
                || detail.contains("No space left on device")
                || self.space.is_disk_full();
        let reason = match reason_of(error) {
            Some(Reason::LandingInterrupted) => Reason::LandingInterrupted,
            _ if is_full => Reason::DiskFull,
            Some(reason) => reason.clone(),
            None if self.space.is_in_git() && !self.job.in_place => Reason::GitFailed,
            None => Reason::SetupFailed,
        };
        Ending::Waiting(Why::new(reason, detail))
    }

    pub(super) fn end(&mut self, ending: Ending) -> Result<()> {
        // A person may go into the worktree now.
        if self.job.work.landing.is_none() && or_report(self.space.restore()).is_some() {
            self.space.state.tip = None;
        }
        self.sync_tree();
        let by = By::Scheduler;
        let mut backs_off = None;
        let mut landed = None;
        let change = match ending {
            Ending::Completed { reason, range, verified } => {
                landed = Some((range, verified));
                Move::new(Status::Completed, by).because(reason)
            }
            Ending::Parked { why, has_work } => self.park(why, has_work)?,
            Ending::Pending(why) => {
                Move::new(Status::Pending, by).because(why.reason).saying(why.detail)
            }
            Ending::Waiting(why) => {
                backs_off = Some(why.clone()).filter(|why| why.reason != Reason::Paused);
                Move::new(Status::Pending, by).because(why.reason).saying(why.detail)
            }
        };

        let txn = self.context.store.lock()?;
        self.catch_up(&txn)?;
        self.job.runtime = None;
        if !self.context.is_ours(&self.job) {
            return txn.save(&self.job);
        }
        let mut is_news = change.to != Status::Pending;
        if let Some(why) = backs_off {
            is_news =
                needs_person(&why.reason) && self.job.work.backoffs == 0 && self.news.is_empty();
            self.back_off(&txn, why)?;
        }
        let event = match landed {
            Some((range, verified)) => {
                settle::complete(&txn, &mut self.job, change, range, verified)?
            }
            None => txn.move_job(&mut self.job, change)?,
        };
        self.news.extend(is_news.then_some(event));
        Ok(())
    }

    /// Writes the report before the move, so that it is there for whoever sees the status.
    fn park(&mut self, why: Why, has_work: bool) -> Result<Move> {
        let status = if has_work { Status::NeedsReview } else { Status::Failed };
        let change = Move::new(status, By::Scheduler).because(why.reason).saying(why.detail);
        let work = &mut self.job.work;
        (self.job.next, work.approval, work.green, work.urgent, work.backoffs) =
            (None, None, None, false, 0);

        let mut parked = self.job.clone();
        parked.runtime = None;
        if parked.make_move(change.clone(), Time::now()).is_err() {
            return Ok(change);
        }
        if let Err(error) = report::write_for(self.context.store, &parked) {
            warn(format_args!("no report was written: {error:#}"));
        }
        if !self.should_investigate(&parked) {
            return Ok(change);
        }
        (self.job.next, self.job.work.parked) = (Some(Next::Investigate), Some(parked.standing()));
        Ok(Move { to: Status::Pending, ..change })
    }

    fn back_off(&mut self, txn: &Txn, why: Why) -> Result<()> {
        let (config, now) = (self.context.config, Time::now());
        let limits = &config.limits;
        if why.reason == Reason::SetupFailed {
            let project = Some(self.job.project().to_owned());
            let cause = Cause {
                reason: why.reason.clone(),
                detail: why.detail,
                until: None,
                model: None,
                project,
            };
            let held = txn.update_machine(|machine| ledger::hold(machine, cause, limits, now))?;
            held.inspect(|held| txn.log(&Event::of_hold(held, now)));
        }
        let holds = txn.machine()?.holds;
        let in_force = || holds.iter().filter(|held| held.reason == why.reason && held.until > now);
        let mine = in_force().filter(|held| covers(held, &self.job, config));
        let repeats = self.job.work.backoffs;
        let own = now.plus(ledger::job_backoff(&why.reason, repeats, limits));
        let is_limit = why.reason == Reason::RateLimited;
        self.job.not_before = match mine.max_by_key(|held| held.until) {
            // The hold is enough, until a job that went first meets the same limit again.
            Some(held) if is_limit && held.repeats == 0 => return Ok(()),
            Some(held) if repeats > 0 => {
                Some(ledger::turn_after(held, own, self.others_waiting(txn, held)?, limits))
            }
            // The limit is on some other model than the one that we asked for.
            None if is_limit => in_force().map(|held| held.until).min().or(Some(own)),
            _ => Some(own),
        };
        self.job.work.backoffs = repeats.saturating_add(1);
        Ok(())
    }

    /// How many other jobs could go first when `held` ends.
    fn others_waiting(&self, txn: &Txn, held: &Stoppage) -> Result<u32> {
        let jobs = list::with_dependencies(txn, txn.jobs()?.jobs)?;
        let rows: Vec<&Job> = jobs.iter().collect();
        let graph = Graph::new(&rows);
        let waiting = jobs.iter().enumerate().filter(|(row, job)| {
            job.status == Status::Pending
                && graph.hold(*row).is_none()
                && covers(held, job, self.context.config)
        });
        Ok(u32::try_from(waiting.count()).unwrap_or(u32::MAX))
    }
}
