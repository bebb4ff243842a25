//! Pushes a job's gated work, and opens, retargets and describes its request.

use anyhow::{Context, Result};

use super::Action;
use super::session::Session;
use crate::forge::description::{self, Links};
use crate::intake::create;
use crate::job::{Cause, Commit, Job, Range, Reason, RequestState, Slug, Status};
use crate::policy::forge::{Request, markdown};
use crate::policy::lifecycle::ForgeNews;
use crate::repo::Repo;
use crate::repo::land::merged::replay;
use crate::repo::room::saves;
use crate::repo::room::shared_branch::common_start;

pub const WAITS_FOR_REVIEW: &str = "its pull request waits for review";
/// Gitea's limit is 255.
const LONGEST_TITLE: usize = 200;

impl Session<'_> {
    /// Finds and records a request that the job's row does not know of, as after a kill.
    pub fn find_request(&mut self, job: &mut Job) -> Result<Option<Request>> {
        let branch = self.branch_of(job)?;
        let state = &job.work.forge;
        let was_pushed = state.pushing.is_some() || state.pushed.is_some();
        if !was_pushed && !self.branches()?.contains_key(&branch) {
            return Ok(None);
        }
        let is_ours = |request: &Request| {
            let is_unseen = request.number > state.ended && state.head() == Some(&request.head);
            request.repository.eq_ignore_ascii_case(&self.remote.push_repository)
                && (request.state == RequestState::Open || is_unseen)
        };
        let found = self.forge.requests_from(&branch)?.into_iter().filter(is_ours);
        let Some(request) = found.max_by_key(|it| (it.state == RequestState::Open, it.number))
        else {
            return Ok(None);
        };
        let adopt = |job: &mut Job| {
            job.work.forge.branch = Some(branch);
            job.pull_request = Some(request.for_row());
        };
        self.change(job, adopt, None)?;
        self.did(Action::Opened, job, None);
        Ok(Some(request))
    }

    /// The job's branch on the remote. A teammate's queue may have used its name first.
    fn branch_of(&mut self, job: &Job) -> Result<String> {
        if let Some(branch) = &job.work.forge.branch {
            return Ok(branch.clone());
        }
        let (name, repo) = (job.slug.branch(), self.repo);
        let is_ours = |tip| was_published_by_hand(repo, job, tip);
        let branches = &*self.branches()?;
        let mut names =
            [name.clone()].into_iter().chain((2..).map(|number| format!("{name}-{number}")));
        names.find(|name| branches.get(name).is_none_or(is_ours)).context("no name is free")
    }

    pub fn note_others_push(&mut self, job: &mut Job, request: &Request) -> Result<()> {
        if job.work.forge.head() == Some(&request.head) {
            return Ok(());
        }
        self.note_branch(job, &request.branch).map(drop)
    }

    /// Records what someone else has pushed to `branch`, and returns the branch's tip.
    fn note_branch(&mut self, job: &mut Job, branch: &str) -> Result<Option<Commit>> {
        let Some(tip) = self.branches()?.get(branch).cloned() else { return Ok(None) };
        let state = &job.work.forge;
        let offer = job.offer().filter(|_| !state.is_ahead);
        if [state.head(), state.pushing.as_ref(), offer].contains(&Some(&tip))
            || was_published_by_hand(self.repo, job, &tip)
        {
            return Ok(Some(tip));
        }
        self.repo.fetch_branch_to(&self.remote.push_url, branch, &saves::ref_for(job, &tip))?;
        self.repo.commit(&tip)?.context("its branch has just been pushed to again")?;
        self.change(job, |job| job.work.forge.note_their_push(tip.clone()), None)?;
        Ok(Some(tip))
    }

    /// Why the job's finished work must be rebased and gated again before it is any use.
    pub fn why_outdated(&mut self, job: &Job) -> Result<Option<Cause>> {
        let Some(offer) = job.offer() else { return Ok(None) };
        let state = &job.work.forge;
        if state.head() != Some(offer) && common_start(self.repo, state, offer)?.is_some() {
            return Ok(Some(Cause::new(Reason::BranchPushed, "someone has pushed to its branch")));
        }
        let below = self.below(job)?;
        if let Some((lower, _)) = below.iter().find(|(lower, _)| lower.status == Status::Completed)
        {
            let detail = format!("it is to be rebuilt, now that {} is merged", lower.slug);
            return Ok(Some(Cause::new(Reason::Dependency, detail)));
        }
        let pair = format!("{} {offer}", self.base.tip);
        if !below.is_empty() || self.seen(job).clean_merge == pair {
            return Ok(None);
        }
        let is_on_tip = job.workspace().fork() == Some(&self.base.tip);
        if !is_on_tip && self.repo.merge_tree(&self.base.tip, offer)?.is_none() {
            let detail =
                format!("it is to be rebuilt, as it now conflicts with {}", self.base.name);
            return Ok(Some(Cause::new(Reason::MergeConflict, detail)));
        }
        self.seen(job).clean_merge = pair;
        Ok(None)
    }

    /// The branch that the job's request goes to, and the requests below it. `None` while the work
    /// below has yet to be pushed.
    fn target(&self, job: &Job) -> Result<Option<(String, Vec<u64>)>> {
        let (mut branch, mut numbers) = (self.base_branch.clone(), Vec::new());
        for (lower, commit) in self.below(job)? {
            let has_no_request =
                lower.request_in(RequestState::Merged).is_some() || is_empty(&lower);
            let state = &lower.work.forge;
            let found = match lower.request_in(RequestState::Open).zip(state.branch.clone()) {
                _ if lower.offer() != Some(&commit) => None,
                Some((open, name)) => {
                    (state.head() == Some(&commit)).then(|| (name, vec![open.number]))
                }
                None if has_no_request => self.target(&lower)?,
                None => None,
            };
            let Some((name, more)) = found else { return Ok(None) };
            // A request can go only to a branch of its own repository.
            if !self.remote.is_fork() {
                branch = name;
            }
            numbers.extend(more);
        }
        Ok(Some((branch, numbers)))
    }

    /// Returns whether the request now has the job's finished work.
    pub fn publish(&mut self, job: &mut Job, request: Option<&Request>) -> Result<bool> {
        let Some((from, to)) = job.workspace().fork().cloned().zip(job.offer().cloned()) else {
            return Ok(false);
        };
        let work = Range { from, to };
        if request.is_none() && is_empty(job) {
            self.report(job, "it changes nothing, and completes with the work below it".into())?;
            return Ok(false);
        }
        let Some((target, below)) = self.target(job)? else { return Ok(false) };
        // This goes before the push, so that the checks run against the new base. A branch that a
        // person has chosen stays.
        let is_astray = |it: &&Request| {
            it.base != target && (it.base.starts_with("sm-job/") || it.base == self.base_branch)
        };
        if let Some(request) = request.filter(is_astray) {
            // Gitea does this by itself when the old base is deleted, and then refuses ours.
            let is_done = || {
                self.forge
                    .requests(&[request.number])
                    .is_ok_and(|now| now.iter().any(|it| it.base == target))
            };
            self.forge
                .edit(request.number, "base", &target)
                .or_else(|error| if is_done() { Ok(()) } else { Err(error) })?;
            self.did(Action::Retargeted, job, Some(target.clone()));
        }
        let branch = request.map_or_else(|| self.branch_of(job), |it| Ok(it.branch.clone()))?;
        let is_pushed = job.work.forge.pushed.as_ref() == Some(&work) && !job.work.forge.is_ahead;
        if (request.is_none() || !is_pushed) && !self.push(job, &branch, &work)? {
            return Ok(false);
        }
        if request.is_some() && job.work.forge.described.as_ref() == Some(&work.to) {
            return Ok(true);
        }

        let task = create::read_prd_of(self.store, job).map(|prd| prd.spec).unwrap_or_default();
        let text = description::of(job, &task, &self.links(job, below)?);
        let opened = match request {
            Some(request) => {
                let body =
                    markdown::rewritten(&request.body, &text).filter(|it| *it != request.body);
                body.iter().try_for_each(|body| self.forge.edit(request.number, "body", body))?;
                None
            }
            None => {
                let owner =
                    self.remote.push_repository.split('/').next().filter(|_| self.remote.is_fork());
                let head = owner.map_or(branch.clone(), |owner| format!("{owner}:{branch}"));
                let body = markdown::in_template(
                    &description::template(self.repo, &self.base.tip)?,
                    &text,
                );
                Some(self.forge.open(
                    &head,
                    &target,
                    &markdown::line(job.title(), LONGEST_TITLE),
                    &body,
                )?)
            }
        };
        let note = |job: &mut Job| {
            job.work.forge.described = Some(work.to.clone());
            job.work.forge.summary = job.work.forge.summary.take().or(job.summary.clone());
            job.pull_request = opened.or(job.pull_request.take());
        };
        self.change(job, note, Some(ForgeNews::Standing(WAITS_FOR_REVIEW.into())))?;
        if request.is_none() {
            *self.seen(job) = Default::default();
            self.seen(job).judged.0.clone_from(&job.run_id);
            self.did(Action::Opened, job, None);
        }
        Ok(true)
    }

    fn links(&self, job: &Job, below: Vec<u64>) -> Result<Links> {
        let project = self.store.project(job.project());
        let find = |slug: &Option<Slug>| slug.as_ref().map_or(Ok(None), |slug| project.find(slug));
        let request_of = |other: &Option<Job>| Some(other.as_ref()?.pull_request.as_ref()?.number);
        let fixed = find(&job.fix_for)?;
        Ok(Links {
            below,
            issue: self.issue_of(fixed.as_ref().unwrap_or(job))?,
            replaces: request_of(&fixed),
            reverts: request_of(&find(&job.reverts)?),
        })
    }

    /// Returns false if someone else has pushed what `work` lacks.
    fn push(&mut self, job: &mut Job, branch: &str, work: &Range) -> Result<bool> {
        let found = self.note_branch(job, branch)?;
        let is_there = found.as_ref() == Some(&work.to);
        if !is_there {
            if self.why_outdated(job)?.is_some() {
                return Ok(false);
            }
            let begin = |job: &mut Job| {
                let state = &mut job.work.forge;
                // The last push may have arrived without being recorded.
                if let Some(to) = state.pushing.take().filter(|it| Some(it) == found.as_ref()) {
                    state.note_our_push(Range { from: to.clone(), to });
                }
                (state.branch, state.pushing) = (Some(branch.into()), Some(work.to.clone()));
            };
            self.change(job, begin, None)?;
            self.repo.push(&self.remote.push_remote, branch, &work.to, found.as_ref())?;
            self.branches()?.insert(branch.into(), work.to.clone());
        }
        let earlier = job.work.forge.pushed.clone();
        let files = self.repo.commit_info(&work.to)?.tree.clone();
        let is_same =
            |it: &Range| replay(self.repo, it, &work.from).is_ok_and(|it| it == Some(files));
        let same = earlier.filter(is_same).map(|it| it.to);
        let end = |job: &mut Job| {
            let state = &mut job.work.forge;
            match same {
                Some(head) => state.same_change.extend((head != work.to).then_some(head)),
                None => state.same_change.clear(),
            }
            state.branch = Some(branch.into());
            state.note_our_push(work.clone());
        };
        self.change(job, end, None)?;
        if !is_there {
            self.did(Action::Pushed, job, Some(format!("{} to {branch}", work.to)));
        }
        Ok(true)
    }
}

/// Whether `tip` is work of the job's that the person or their `publish` command pushed, before we
/// pushed any.
fn was_published_by_hand(repo: &Repo, job: &Job, tip: &Commit) -> bool {
    let former = || repo.former_tips(&format!("refs/heads/{}", job.slug.branch()));
    job.work.forge.head().is_none()
        && job.work.forge.ended == 0
        && former().is_ok_and(|it| it.contains(tip))
}

/// Whether the job's finished work adds no commit to the work below it.
fn is_empty(job: &Job) -> bool {
    job.offer().is_some() && job.offer() == job.workspace().fork()
}
