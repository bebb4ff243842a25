//! Completes or cancels a job whose request has ended.

use std::time::Duration;

use anyhow::{Context, Result};

use super::Action;
use super::session::Session;
use crate::job::{Cause, Commit, Job, Range, Reason, RequestState, Status};
use crate::policy::forge::Request;
use crate::policy::lifecycle::{ForgeNews, Input, Notice};
use crate::repo::land::merged::merged_by;
use crate::tick::{complete_those_below, keep_own_commits};

impl Session<'_> {
    pub fn end(&mut self, job: &mut Job, request: &Request) -> Result<()> {
        match request.state {
            RequestState::Merged if request.base == self.base_branch => {
                self.end_merged(job, request)
            }
            RequestState::Merged => {
                self.change(job, |job| note_end(job, RequestState::Merged), None)?;
                self.report(
                    job,
                    format!(
                        "it was merged into {}, and completes once it is on {}",
                        request.base, self.base.name
                    ),
                )?;
                self.follow_merge_below(job)
            }
            // A maintainer may have put the work on the base by hand.
            _ if !job.status.is_finished()
                && self.complete_if_on_base(job, RequestState::Closed)? =>
            {
                Ok(())
            }
            // The job's next work, or its next sync, gets a new request.
            _ if was_reset_since(job, request) || self.has_lost_its_base(job, request)? => {
                self.change(job, |job| note_end(job, RequestState::Closed), None)?;
                self.did(Action::Closed, job, Some("the job goes on, with a new request".into()));
                Ok(())
            }
            _ => self.end_closed(job),
        }
    }

    pub fn end_closed(&mut self, job: &mut Job) -> Result<()> {
        // To close a reversal is to call it off. The job goes last, so that after a kill it leads here again.
        if job.reverts.is_some() && job.status != Status::Completed {
            let txn = self.store.lock()?;
            for mut original in txn.project(job.project()).jobs()?.jobs {
                let is_its = original.reversal.as_ref() == Some(&job.slug)
                    && original.reason == Some(Reason::Reverted);
                if let Some(range) = original.landed().filter(|_| is_its) {
                    let own = original.own_commits.clone();
                    txn.advance(&mut original, Input::Queue(Notice::FoundOnBase { range, own }))?;
                }
            }
        }
        self.change(job, |job| note_end(job, RequestState::Closed), Some(ForgeNews::Closed))?;
        self.did(Action::Closed, job, None);
        Ok(())
    }

    /// For a job that was cancelled when its request was closed.
    pub fn follow_closed(&mut self, job: &mut Job, request: &Request) -> Result<()> {
        match request.state {
            // The job that a reversal was for may have moved on.
            _ if job.reverts.is_some() => Ok(()),
            RequestState::Open => {
                self.change(
                    job,
                    |job| job.pull_request = Some(request.for_row()),
                    Some(ForgeNews::Reopened),
                )?;
                self.did(Action::Queued, job, job.error.clone());
                Ok(())
            }
            RequestState::Merged if request.base == self.base_branch => {
                self.end_merged(job, request)
            }
            RequestState::Merged | RequestState::Closed => Ok(()),
        }
    }

    /// Completes the job if the base has what it pushed, however that came there.
    fn complete_if_on_base(&mut self, job: &mut Job, state: RequestState) -> Result<bool> {
        let Some(work) = job.work.forge.pushed.clone() else { return Ok(false) };
        let Some(range) = merged_by(self.repo, &self.base, job, &work)? else { return Ok(false) };
        let own = keep_own_commits(job, &work.to, &range)?;
        self.change(
            job,
            |job| note_end(job, state),
            Some(ForgeNews::Merged { range: range.clone(), own }),
        )?;
        self.did(Action::Merged, job, Some(range.to.to_string()));
        Ok(true)
    }

    /// A forge closes a request by itself when the branch that it goes to is deleted, as the one below
    /// it is after its merge.
    fn has_lost_its_base(&mut self, job: &Job, request: &Request) -> Result<bool> {
        let lower = self.requests.values().find(|it| it.branch == request.base);
        let was_closed_first = lower
            .is_some_and(|it| it.state != RequestState::Open && it.ended_at > request.ended_at);
        let is_stacked = !job.status.is_finished() && request.base.starts_with("sm-job/");
        Ok(is_stacked && !was_closed_first && !self.branches()?.contains_key(&request.base))
    }

    fn end_merged(&mut self, job: &mut Job, request: &Request) -> Result<()> {
        let pushed = job.work.forge.pushed.clone();
        let by_content = pushed.as_ref().map(|work| merged_by(self.repo, &self.base, job, work));
        let range = match by_content.transpose()?.flatten() {
            Some(range) => range,
            None => self.merge_of(request)?,
        };
        let own = pushed
            .as_ref()
            .map(|work| keep_own_commits(job, &work.to, &range))
            .transpose()?
            .flatten();
        let is_unpushed =
            job.work.forge.answer.is_some() || job.offer() != pushed.as_ref().map(|it| &it.to);
        let is_reworked =
            is_unpushed && !job.status.is_finished() && job.reason != Some(Reason::Dependency);
        complete_those_below(self.store, job, &range)?;
        let note = |job: &mut Job| {
            note_end(job, RequestState::Merged);
            if is_reworked {
                let branch = job.slug.branch();
                job.notes.push(format!("Its pull request was merged while it was being reworked. Any later work is only on your branch {branch}."));
                job.read_at = None;
            }
        };
        self.change(job, note, Some(ForgeNews::Merged { range: range.clone(), own }))?;
        self.did(Action::Merged, job, Some(range.to.to_string()));
        Ok(())
    }

    /// The commit that the forge says it merged a request as, for work that can't be told by its content.
    fn merge_of(&self, request: &Request) -> Result<Range> {
        let is_on_base =
            |commit: &&Commit| self.repo.is_ancestor(commit, &self.base.tip).unwrap_or(false);
        let to = request.merge_commit.as_ref().filter(is_on_base).with_context(|| {
            format!(
                "it was merged, but is not on {}; `sm queue archive --done` closes the job",
                self.base.name
            )
        })?;
        let from = self.repo.commit_info(to)?.parents.first().unwrap_or(to).clone();
        Ok(Range { from, to: to.clone() })
    }

    /// For a request that was merged into the branch below it. Once that is merged in turn, the work
    /// is either on the base, or came too late and needs a new request.
    pub fn follow_merge_below(&mut self, job: &mut Job) -> Result<()> {
        if job.offer().is_none() || self.complete_if_on_base(job, RequestState::Merged)? {
            return Ok(());
        }
        let below = self.below(job)?;
        let has_moved_on = |lower: &Job| {
            lower.status == Status::Completed
                || lower.request_in(RequestState::Merged).is_some() && lower.offer().is_none()
        };
        if below.is_empty() || !below.iter().all(|(lower, _)| has_moved_on(lower)) {
            return Ok(());
        }
        let detail =
            format!("it was merged into a branch that reached {} without it", self.base.name);
        self.queue(job, ForgeNews::Outdated(Cause::new(Reason::Dependency, detail)))
    }
}

/// Whether the person asked for new work after the request was closed. The forge gives whole seconds.
fn was_reset_since(job: &Job, request: &Request) -> bool {
    let reset_at = job.last_reset_at();
    request.ended_at.is_some_and(|closed| reset_at > Some(closed.plus(Duration::from_secs(1))))
}

fn note_end(job: &mut Job, state: RequestState) {
    if let Some(request) = &mut job.pull_request {
        request.state = state;
        job.work.forge.ended = request.number;
    }
}
