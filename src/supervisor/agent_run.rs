//! One agent run: launch it, watch it, count it, and act on the decision.
//!
//! A launch is stored before it starts, and leaves the row in the same write that stores its time,
//! its cost and the decision on it. So however often supervisors die, it is judged exactly once.

mod counting;
mod launching;
mod watching;

use anyhow::Result;

use super::{Ending, Run};
use crate::agent::{Ended, Watch, prompt};
use crate::base::error::or_report;
use crate::config::AgentKind;
use crate::job::{Launch, Next, Reason};
use crate::lifecycle::after_run::{
    Decision, Facts, Findings, Why, decide, exhausted, is_unresumable, time_left, unless_spent,
    usd_left,
};
use crate::transcript::{Outcome, Verdict};

impl Run<'_> {
    /// `None` means that the run goes on, with whatever is now `next`.
    pub(super) fn run_agent(&mut self, adopted: Option<Watch>) -> Result<Option<Ending>> {
        let limits = &self.context.config.limits;
        let watch = match adopted {
            Some(watch) => watch,
            None => {
                let persona = self.persona()?;
                if let Some(why) = exhausted(&self.job, limits, None) {
                    let has_work = self.space.inspect()?.holds_work();
                    return Ok(Some(Ending::Parked { why, has_work }));
                }
                if let Some(ending) = self.held()? {
                    return Ok(Some(ending));
                }
                self.launch_task(&persona)?
            }
        };
        let session_limit =
            usd_left(&self.job, limits).map(|left| self.job.work.session_usd + left);
        let (launch, ended) = self.watch(watch, time_left(&self.job, limits), session_limit)?;
        if launch.resumed && is_unresumable(&ended.run) {
            // Nothing was spent, and its failure says nothing of the machine.
            self.job.work.launch = None;
            self.job.forget_session();
            return Ok(None);
        }
        if self.space.is_ready() {
            self.judge(&launch, &ended)
        } else {
            self.count(&launch, &ended)?;
            self.start_again_without_worktree()
        }
    }

    fn judge(&mut self, launch: &Launch, ended: &Ended) -> Result<Option<Ending>> {
        // If this fails, the launch stays in the row for a later run to judge.
        let (found, complaint) = self.look_at_work(launch, ended)?;
        self.count(launch, ended)?;
        let decision = decide(&Facts {
            job: &self.job,
            run: &ended.run,
            stop: launch.stop,
            disk_full: ended.disk_full,
            found: &found,
            limits: &self.context.config.limits,
        });
        if !matches!(decision, Decision::Wait(_) | Decision::Resume(_)) {
            self.job.work.feedback = None;
            let blocked = matches!(decision, Decision::AwaitClean(_));
            self.job.work.blocked_runs = if blocked { self.job.work.blocked_runs + 1 } else { 0 };
        }
        self.act(decision, &complaint.unwrap_or_default(), found.holds_work())
    }

    /// It spends an interruption: an agent that removes its worktree may do so every time.
    fn start_again_without_worktree(&mut self) -> Result<Option<Ending>> {
        let detail = format!("{} is no longer a worktree", self.space.top().display());
        let resume = Decision::Resume(Why::new(Reason::Interrupted, detail));
        let tip = or_report(self.space.branch_tip()).flatten();
        let has_work = tip.is_some() && tip != self.space.state.fork;
        self.act(unless_spent(&self.job, &self.context.config.limits, resume), "", has_work)
    }

    /// What the agent left, and git's complaint if it would not commit that for a `command` agent.
    fn look_at_work(
        &mut self,
        launch: &Launch,
        ended: &Ended,
    ) -> Result<(Findings, Option<String>)> {
        self.space.unlock()?;
        let has_finished =
            launch.kind == AgentKind::Command && ended.run.outcome == Outcome::Success;
        let complaint =
            if has_finished && !ended.disk_full { self.space.commit_leftovers()? } else { None };
        let mut found = self.space.inspect()?;
        // Outside git there is only the agent's word.
        found.has_result |= !self.space.is_in_git() && ended.run.verdict == Some(Verdict::Pass);
        Ok((found, complaint))
    }

    /// `evidence` goes to the agent with whatever was wrong with its work.
    pub(super) fn act(
        &mut self,
        decision: Decision,
        evidence: &str,
        has_work: bool,
    ) -> Result<Option<Ending>> {
        self.job.next = None;
        Ok(match decision {
            Decision::Land => {
                (self.job.next, self.job.work.no_op) = (Some(Next::Land), false);
                None
            }
            Decision::NothingChanged => {
                let has_gate = !self.job.gate_commands().is_empty();
                let maybe_done =
                    has_gate && or_report(self.space.base_touched_its_files()) == Some(true);
                (self.job.next, self.job.work.no_op) = (Some(Next::Land), true);
                (!maybe_done).then(|| Ending::silent_no_op(""))
            }
            Decision::SendBack(why) => {
                self.job.attempts += 1;
                self.job.work.feedback = Some(prompt::sent_back(&why, evidence));
                None
            }
            Decision::Resume(why) => {
                self.job.interruptions += 1;
                Some(Ending::Pending(why))
            }
            Decision::Wait(why) => Some(Ending::Waiting(why)),
            Decision::AwaitClean(paths) => {
                self.job.work.awaited = paths;
                Some(Ending::Pending(Why::new(
                    Reason::BlockedByForeignWip,
                    "someone else's uncommitted work is in its way",
                )))
            }
            Decision::Park(why) => {
                // For the day that a person resets it.
                self.job.work.feedback = Some(prompt::sent_back(&why, evidence));
                // Even with no work, that is a claim for a person to judge.
                let has_work = has_work || why.reason == Reason::BlockedByForeignWip;
                Some(Ending::Parked { why, has_work })
            }
        })
    }
}
