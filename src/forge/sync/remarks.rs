//! Takes members' remarks to a job's agent, and posts its answers and its questions.

use anyhow::Result;
use itertools::Itertools;

use super::Action;
use super::session::Session;
use crate::job::{Job, Reason, Status};
use crate::policy::forge::feedback::{Discussion, Feedback};
use crate::policy::forge::markdown::{line, mark_of, marked, quoted};
use crate::policy::forge::{Remark, Request};
use crate::policy::lifecycle::{ForgeNews, hears_members};
use crate::util::text::digest;

const LONGEST_ANSWER: usize = 10_000;

impl Session<'_> {
    /// Reads the request's remarks, if they have changed. Returns whether that queued the job.
    pub fn hear(&mut self, job: &mut Job, request: &Request) -> Result<bool> {
        if !hears_members(job) || self.seen(job).remarks_stamp == request.remarks_stamp {
            return Ok(false);
        }
        let remarks =
            [self.forge.reviews(request.number)?, self.forge.comments(request.number)?].concat();
        let discussion = Discussion::of(&remarks, self.remote.login()?);
        if self.deliver(job, &discussion)? {
            return Ok(true);
        }
        let seen = self.seen(job);
        seen.remarks_stamp.clone_from(&request.remarks_stamp);
        seen.approved = discussion.approved();
        Ok(false)
    }

    fn deliver(&mut self, job: &mut Job, discussion: &Discussion) -> Result<bool> {
        let Some(Feedback { text, ids }) = discussion.feedback(&job.work.forge.heard) else {
            return Ok(false);
        };
        self.queue(job, ForgeNews::Feedback { text, ids }).map(|()| true)
    }

    /// Posts the question of a job that has no request on its issue, and looks for the answer.
    pub fn ask_on_issue(&mut self, job: &mut Job) -> Result<()> {
        let is_posted = job.work.forge.posted == Some(mark(job));
        if job.question().is_none() || (is_posted && !self.has_turn(job)) {
            return Ok(());
        }
        let Some(issue) = self.issue_of(job)? else { return Ok(()) };
        if !is_posted {
            return self.post_news(job, issue);
        }
        let comments = self.forge.comments(issue)?;
        // What was said before the question is no answer to it.
        let Some(asked) = self.find_own(&comments, &mark(job))? else { return Ok(()) };
        self.deliver(job, &Discussion::of(&comments[asked..], self.remote.login()?)).map(drop)
    }

    /// Posts the agent's answer or its question, if it has one that has not been posted.
    pub fn post_news(&mut self, job: &mut Job, number: u64) -> Result<()> {
        let mark = mark(job);
        let Some(text) = news(job).filter(|_| job.work.forge.posted.as_ref() != Some(&mark)) else {
            return Ok(());
        };
        if self.find_own(&self.forge.comments(number)?, &mark)?.is_none() {
            self.forge.comment(number, &marked(&mark, &text))?;
        }
        let note = |job: &mut Job| {
            job.work.forge.posted = Some(mark);
            job.work.forge.answer = None;
        };
        self.change(job, note, None)?;
        self.did(Action::Commented, job, Some(format!("on #{number}")));
        Ok(())
    }

    /// The position of our comment that has `mark`. Anyone else could copy a mark.
    fn find_own(&self, comments: &[Remark], mark: &str) -> Result<Option<usize>> {
        let me = self.remote.login()?;
        Ok(comments.iter().position(|it| it.author.is(me) && mark_of(&it.body) == Some(mark)))
    }
}

/// Names what the job has to say now. It changes with each launch, and with each message for one.
fn mark(job: &Job) -> String {
    let is_completed = job.status == Status::Completed;
    digest(format!("{} {:?} {} {is_completed}", job.slug, job.log, job.work.forge.heard.len()))
}

fn news(job: &Job) -> Option<String> {
    let answer = job.work.forge.answer.as_deref();
    let said = answer
        .filter(|it| !it.is_empty())
        .map(|it| format!("The agent answers:\n\n{}", quoted(it, LONGEST_ANSWER)));
    let ending = match (job.question(), job.offer()) {
        (Some(asked), _) => format!(
            "The agent asks:\n\n{}\n\nA member can answer in a comment that starts with `/sm`.",
            quoted(asked, LONGEST_ANSWER)
        ),
        (None, _) if matches!(job.reason, Some(Reason::Fixed | Reason::AlreadySatisfied)) => {
            "The base has this work by another way, so this request can be closed.".to_owned()
        }
        (None, _) if answer.is_none() => return None,
        (None, Some(head)) => format!("The branch is at {head}."),
        (None, None) if job.reason == Some(Reason::SilentNoOp) => {
            "That leaves no change at all, so nothing was pushed, and this request can be closed."
                .to_owned()
        }
        (None, None) => {
            let reason = line(&job.reason.iter().join("").replace('_', " "), 100);
            format!(
                "Nothing was pushed: the job has stopped ({reason}), and waits for whoever queued it."
            )
        }
    };
    Some(said.into_iter().chain([ending]).join("\n\n"))
}
