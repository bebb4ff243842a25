//! What the news from a forge does to a job between its runs.

use super::{ForgeNews, escalation, moves};
use crate::job::{
    Cause, Completion, FinalStatus, Job, Message, Parked, Reason, ResumePoint, Stage, Status,
};
use crate::util::time::Time;

/// Whether a member's words may start the job's agent. With the reasons named here, only the person
/// who queued the job may.
pub fn hears_members(job: &Job) -> bool {
    use Reason::*;
    let is_persons =
        matches!(job.reason, Some(Taken | JobTime | JobUsd | BaseMoved | SecretCommitted));
    matches!(job.stage(), Stage::Parked(_)) && !job.is_stopping() && !is_persons
}

/// `None` where the job is not in a stage that the news can move.
pub fn after(job: &mut Job, news: ForgeNews, now: Time) -> Option<Stage> {
    if !job.is_at_rest() {
        return None;
    }
    Some(match news {
        ForgeNews::Outdated(why) => {
            let offer = job.offer()?;
            let commit = job.work.forge.successor_of(offer).unwrap_or(offer).clone();
            moves::rebuild(job, commit, why)
        }
        ForgeNews::Feedback { text, ids } if hears_members(job) => {
            let detail = match job.reason {
                Some(Reason::Question) => "a member has answered its question",
                _ => "a member has asked for changes",
            };
            job.messages.push(Message { at: now, text, read: false });
            job.work.forge.heard.extend(ids);
            job.work.forge.answer.get_or_insert_default();
            // The job's time and money are the person's, so only their own `reset` renews those.
            job.renew_attempts();
            Stage::queued(
                ResumePoint::default(),
                Some(Cause::new(Reason::ChangesRequested, detail)),
            )
        }
        ForgeNews::Feedback { .. } => return None,
        ForgeNews::CiRed { why, evidence, moves_up } => {
            job.work.forge.red_head = Some(job.offer()?.clone());
            match moves_up {
                Some(to) => {
                    escalation::move_up(job, &to);
                    job.work.sent_back = Some(why.clone());
                }
                None => escalation::spend_attempt(job, &why.reason),
            }
            job.work.feedback = Some(moves::feedback_for(job, &why, &evidence));
            Stage::queued(ResumePoint::default(), Some(why))
        }
        ForgeNews::Standing(detail) => {
            job.offer()?;
            let why = Some(Cause::new(Reason::AwaitingApproval, detail));
            Stage::Parked(Parked { has_work: true, why })
        }
        ForgeNews::Merged { .. } if job.status == Status::Completed && job.landed().is_some() => {
            job.work.forge.start_over();
            job.stage().clone()
        }
        ForgeNews::Merged { range, own } => {
            let merged =
                Completion { reason: Reason::Merged, range: Some(range), own, verified: false };
            moves::complete(job, merged, "")
        }
        ForgeNews::Reopened => {
            let head =
                job.work.forge.head().filter(|_| job.reason == Some(Reason::Closed))?.clone();
            moves::rebuild(job, head, Cause::new(Reason::Reopened, "its pull request was reopened"))
        }
        ForgeNews::Closed if matches!(job.stage(), Stage::Done { .. }) => job.stage().clone(),
        ForgeNews::Closed => {
            let why = Cause::new(Reason::Closed, "its pull request was closed; its work is kept");
            Stage::Done { end: FinalStatus::Cancelled, why: Some(why) }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::super::{Input, advance};
    use super::*;
    use crate::job::{Commit, Range, Room, Workspace};

    /// A job that has stopped for `reason` and offers a commit, having spent some of all its limits.
    fn job(status: Status, reason: Option<Reason>) -> Job {
        let mut job = Job { reason, ..Job::new("01-a".parse().unwrap(), status) };
        job.take_stage_from_row();
        job.set_workspace(Workspace::Room(Room {
            offered: Some(Commit::new("c")),
            ..Room::default()
        }));
        Job { attempts: 2, agent_seconds: 60.0, cost_usd: Some(1.0), ..job }
    }

    fn feedback() -> ForgeNews {
        ForgeNews::Feedback { text: "more".into(), ids: vec!["comment 1".into()] }
    }

    fn after(job: &Job, news: ForgeNews) -> Option<Job> {
        advance(job, Input::Forge(news), Time::now()).ok().map(|moved| moved.job)
    }

    #[test]
    fn no_news_moves_a_running_job_or_starts_one_that_its_owner_has_stopped() {
        let why = || Cause::new(Reason::CiRed, "");
        let starts = || {
            [
                ForgeNews::Outdated(why()),
                feedback(),
                ForgeNews::CiRed { why: why(), evidence: String::new(), moves_up: None },
            ]
        };
        let range = Range { from: Commit::new("a"), to: Commit::new("b") };
        for news in
            starts().into_iter().chain([ForgeNews::Closed, ForgeNews::Merged { range, own: None }])
        {
            assert!(
                after(&job(Status::NeedsReview, Some(Reason::AwaitingApproval)), news.clone())
                    .is_some()
            );
            assert!(after(&job(Status::Running, None), news).is_none());
        }
        for (status, reason) in [
            (Status::Cancelled, Reason::Cancelled),
            (Status::NeedsReview, Reason::Taken),
            (Status::NeedsReview, Reason::JobUsd),
            (Status::Quarantined, Reason::Imported),
        ] {
            let stopped = job(status, Some(reason));
            assert!(
                starts()
                    .into_iter()
                    .chain([ForgeNews::Reopened])
                    .all(|news| after(&stopped, news).is_none())
            );
        }
    }

    #[test]
    fn a_member_renews_the_attempts_but_not_the_time_or_the_money() {
        let queued = after(&job(Status::NeedsReview, Some(Reason::GateRed)), feedback()).unwrap();
        assert_eq!(
            (queued.status, queued.attempts, queued.messages.len()),
            (Status::Pending, 0, 1)
        );
        assert_eq!((queued.agent_seconds, queued.work.reset_usd), (60.0, 0.0));
    }
}
