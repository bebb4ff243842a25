//! Rebase, gate, land: under the repository's landing lock, so that what was gated is what lands.

use std::time::Duration;

use anyhow::Result;

use super::{Ending, Halt, Run};
use crate::base::error::warn;
use crate::config::Land;
use crate::job::{Approval, Landing, Phase, Reason};
use crate::lifecycle::after_run::{Decision, Why, fault_in, list, unless_spent};
use crate::store::Lock;
use crate::workspace::shell::Red;
use crate::workspace::{Base, Rebased, check, trouble};

/// How often the base may move under a job before the job backs off.
const TRIES: usize = 3;

impl Run<'_> {
    /// Checks work that has waited since an earlier run, as a person may have changed it.
    pub(super) fn look_again(&mut self) -> Result<Option<Ending>> {
        if self.space.has_lost_its_work && !self.job.work.no_op {
            self.job.forget_session();
            let why = Why::new(Reason::GitFailed, "its worktree and its branch were both deleted");
            return Ok(Some(Ending::Parked { why, has_work: false }));
        }
        let complaint =
            if self.job.work.approval.is_some() { self.space.commit_leftovers()? } else { None };
        let mut found = self.space.inspect()?;
        if self.job.work.approval.is_some() {
            found.missing_artifacts.clear();
        }
        match fault_in(&found) {
            Some(why) => self.turn_down(why, &complaint.unwrap_or_default()),
            None => Ok(None),
        }
    }

    /// `None` means that the work was sent back.
    pub(super) fn land(&mut self) -> Result<Option<Ending>> {
        if self.space.state.in_place {
            return self.finish_in_place();
        }
        let (own_tip, own_fork) = (self.space.head()?, self.space.state.fork.clone());
        self.space.state.tip = Some(own_tip.clone());
        self.enter(Phase::Rebase)?;
        let _lock = self.landing_lock()?;
        for attempt in 0..TRIES {
            if attempt > 0 {
                // The last rebase dropped whatever the base had then, which it may have lost since.
                self.space.state.tip = Some(own_tip.clone());
                self.space.state.fork.clone_from(&own_fork);
                self.enter(Phase::Rebase)?;
                self.space.restore()?;
            }
            let base = self.space.base()?;
            let tip = match self.space.rebase(&own_tip, &base.tip)? {
                Rebased::Done(tip) => tip,
                Rebased::Conflict(paths) => return self.turn_down_conflict(&base, &paths),
            };
            let verified = match self.gate(Some(&tip))? {
                Ok(verified) => verified,
                Err(red) => return self.turn_down_red(&red),
            };
            let is_empty = self.space.is_empty(&tip)?;
            if let Some(why) = self.needs_a_person(base.is_remote, is_empty) {
                return self.publish(&base, why).map(Some);
            }
            let commit = if is_empty { base.tip.clone() } else { tip };
            if self.fast_forward(&base, Landing { from: base.tip.clone(), commit, verified })? {
                return self.clean_up().map(Some);
            }
        }
        Err(trouble(
            Reason::BaseBusy,
            format!("its base moved {TRIES} times while it was being gated"),
        ))
    }

    fn landing_lock(&self) -> Result<Lock> {
        let path = self.context.store.project(self.job.project()).landing_lock();
        loop {
            self.context.may_go_on()?;
            if let Some(lock) = Lock::take_within(&path, Duration::from_millis(100))? {
                return Ok(lock);
            }
        }
    }

    /// The commands that must pass: none where there is no gate, or the person has overruled it.
    fn gate_commands(&self) -> Vec<String> {
        let is_forced = self.job.work.approval == Some(Approval::Forced);
        if is_forced { Vec::new() } else { self.job.gate_commands().to_vec() }
    }

    /// Whether a gate passed on `commit`, or the command that failed.
    fn gate(&mut self, commit: Option<&str>) -> Result<Result<bool, Red>> {
        let (context, commands) = (self.context, self.gate_commands());
        if commands.is_empty() || (commit.is_some() && self.job.work.green.as_deref() == commit) {
            return Ok(Ok(!commands.is_empty()));
        }
        self.enter(Phase::Gate)?;
        let red = context.with_shell(|shell| -> Result<Option<Red>> {
            let unready = if commit.is_some() {
                self.space.ready_for_gate(&context.settings, shell)?
            } else {
                None
            };
            unready.map_or_else(|| self.space.gate(&commands, shell), |red| Ok(Some(red)))
        })?;
        self.job.work.green = commit.filter(|_| red.is_none()).map(String::from);
        Ok(red.map_or(Ok(true), Err))
    }

    /// Why green work must wait for a person, if it must.
    fn needs_a_person(&self, is_remote: bool, is_empty: bool) -> Option<Why> {
        let approved = self.job.work.approval.is_some();
        if !approved && self.job.own_gate().is_none() {
            Some(Why::new(Reason::NoGate, "it is finished, but has no gate to check it"))
        } else if is_empty {
            None
        } else if is_remote {
            let base = self.job.base.as_deref().unwrap_or_default();
            Some(Why::new(
                Reason::AwaitingApproval,
                format!("it is finished, and waits to be merged into {base}"),
            ))
        } else {
            let waits = !approved && self.context.settings.land == Land::Review;
            waits.then(|| {
                Why::new(Reason::AwaitingApproval, "it is finished, and waits for your review")
            })
        }
    }

    fn publish(&mut self, base: &Base, mut why: Why) -> Result<Ending> {
        let command = self.context.settings.publish;
        if !command.is_empty() && (why.reason == Reason::AwaitingApproval || base.is_remote) {
            self.save()?;
            let (branch, title) =
                (self.space.branch(), crate::base::text::one_line(self.job.title()));
            let variables =
                [("SM_BRANCH", &*branch), ("SM_BASE", &base.name), ("SM_TITLE", &title)];
            if let Some(red) = self.context.with_shell(|shell| {
                shell.program("publish", command, self.space.top(), &variables)
            })? {
                why = Why::new(
                    Reason::PublishFailed,
                    format!("it is finished, but {}", red.with_last_line()),
                );
            }
        }
        Ok(Ending::Parked { why, has_work: true })
    }

    /// False if the base moved first.
    fn fast_forward(&mut self, base: &Base, landing: Landing) -> Result<bool> {
        let is_empty = landing.from == landing.commit;
        // Artifacts are delivered whatever becomes of the base.
        let needs_base = !is_empty || self.job.work.artifacts.is_empty();
        if needs_base && self.space.known_base()?.tip != base.tip {
            return Ok(false);
        }
        if is_empty {
            return self.commit_to(landing).map(|()| true);
        }
        self.space.sync_objects(&landing.from, &landing.commit)?;
        let route = self.space.route(base, &landing.commit)?;
        let commit = landing.commit.clone();
        self.commit_to(landing)?;
        let moved = self.space.fast_forward(base, &route, &commit);
        // After any other failure it may have landed, which the next run must find out.
        let is_blocked = |error: &anyhow::Error| {
            super::ending::reason_of(error) == Some(&Reason::LandingBlocked)
        };
        if moved.as_ref().map_or_else(is_blocked, |moved| !moved) {
            self.job.work.landing = None;
        }
        moved
    }

    /// Records the commit to land. A cancel takes the same lock, so exactly one of the two is first.
    fn commit_to(&mut self, landing: Landing) -> Result<()> {
        let txn = self.context.store.lock()?;
        self.catch_up(&txn)?;
        if !self.context.is_ours(&self.job) {
            return Err(Halt::Withdrawn.into());
        }
        if txn.machine()?.paused.is_some_and(|pause| pause.now) {
            return Err(Halt::Paused.into());
        }
        self.job.work.landing = Some(landing);
        self.job.runtime.get_or_insert_default().phase = Some(Phase::Land);
        txn.save(&self.job)
    }

    /// Finishes a landing that an earlier supervisor recorded, if it reached the base.
    pub(super) fn recover_landing(&mut self) -> Result<Option<Ending>> {
        let Some(Landing { from, commit, .. }) = self.job.work.landing.clone() else {
            return Ok(None);
        };
        // No other job's fast-forward must be taken for the remains of ours.
        let _lock = Lock::take(&self.context.store.project(self.job.project()).landing_lock())?;
        if from == commit
            || self.job.phase() == Some(Phase::Cleanup)
            || self.space.has_landed(&commit)?
        {
            return self.clean_up().map(Some);
        }
        self.space.check_not_cut_short(&from, &commit)?;
        self.job.work.landing = None;
        Ok(None)
    }

    fn clean_up(&mut self) -> Result<Ending> {
        self.enter(Phase::Cleanup)?;
        let kept = self.space.keep_artifacts(&self.context.dir.path.join("artifacts"));
        match kept.and_then(|()| self.space.retire()) {
            Ok(()) => self.space.state.prepared = false,
            Err(error) => warn(format_args!("the worktree is kept: {error:#}")),
        }
        self.space.state.tip = None;
        let landing = self.job.work.landing.take();
        let verified = landing.as_ref().is_some_and(|landing| landing.verified);
        Ok(self.completed(landing.map(|landing| (landing.from, landing.commit)), verified))
    }

    fn completed(&self, range: Option<(String, String)>, verified: bool) -> Ending {
        let is_empty = range.as_ref().is_some_and(|(from, to)| from == to);
        let reason = match (self.job.work.artifacts.is_empty(), is_empty || range.is_none()) {
            (false, true) => Reason::Delivered,
            _ if is_empty => Reason::AlreadySatisfied,
            _ => Reason::Landed,
        };
        Ending::Completed { reason, range: range.filter(|_| !is_empty), verified }
    }

    /// The work is already where it belongs, so the gate can only say whether it is good.
    fn finish_in_place(&mut self) -> Result<Option<Ending>> {
        let verified = match self.gate(None)? {
            Ok(verified) => verified,
            Err(red) => return self.turn_down_red(&red),
        };
        let range = self.space.state.fork.clone().zip(self.space.state.base_seen.clone());
        Ok(Some(match self.needs_a_person(false, self.job.work.no_op) {
            Some(why) => Ending::Parked { why, has_work: true },
            None => self.completed(range, verified),
        }))
    }

    fn turn_down_conflict(&mut self, base: &Base, paths: &[String]) -> Result<Option<Ending>> {
        let detail = format!("it conflicts with {} in {}", base.name, list(paths));
        let fork = self.space.state.fork.as_deref().unwrap_or_default();
        let command = format!("git rebase --no-update-refs --onto {} {fork}", base.tip);
        self.turn_down(Why::new(Reason::MergeConflict, detail), &command)
    }

    fn turn_down_red(&mut self, red: &Red) -> Result<Option<Ending>> {
        if self.job.work.no_op && self.job.work.approval.is_none() {
            return Ok(Some(Ending::silent_no_op(", and its gate is red")));
        }
        let mut why = Why::new(Reason::GateRed, format!("the gate is red: {}", red.sentence()));
        if matches!(self.fate_of(why.clone()), Decision::Park(_)) && !self.space.state.in_place {
            let (context, commands) = (self.context, self.gate_commands());
            match context.with_shell(|shell| {
                check::on_base(context.store, &self.job, &commands, &context.settings, shell)
            }) {
                Ok(base) if base.passed => {}
                Ok(_) => why.detail += "; it is red on base too",
                Err(error) if error.is::<Halt>() => return Err(error),
                Err(error) => warn(format_args!("cannot run the gate on the base: {error:#}")),
            }
        }
        self.turn_down(why, &red.output)
    }

    /// What a person has accepted is not changed again behind their back.
    fn fate_of(&self, why: Why) -> Decision {
        match self.job.work.approval {
            Some(_) => Decision::Park(why),
            None => unless_spent(&self.job, &self.context.config.limits, Decision::SendBack(why)),
        }
    }

    fn turn_down(&mut self, why: Why, evidence: &str) -> Result<Option<Ending>> {
        self.space.restore()?;
        self.space.state.tip = None;
        let ending = self.act(self.fate_of(why), evidence, true)?;
        // No agent is started in a worktree that the gate has destroyed: the next run makes another.
        let is_gone = ending.is_none() && !self.space.is_ready();
        let again =
            || Ending::Pending(Why::new(Reason::GateRed, "the gate destroyed its worktree"));
        Ok(ending.or(is_gone.then(again)))
    }
}
