//! `accept`, `investigate` and `revert`: each queues a run that does the rest.

use anyhow::Result;

use super::{change, check_stopped, refuse};
use crate::base::error::say;
use crate::base::text::one_line;
use crate::config::Config;
use crate::intake::create;
use crate::job::{Approval, By, Job, Move, Next, Reason, Status};
use crate::prd::Spec;
use crate::queue::list;
use crate::schedule::dependencies::resolve;
use crate::store::Store;
use crate::workspace::Workspace;

pub fn accept(store: &Store, job: &Job, force: bool) -> Result<Job> {
    // Git is asked before the lock is taken.
    let mut space = Workspace::of(store, job);
    let has_work = match job.status {
        Status::NeedsReview => space.state.prepared || space.state.fork.is_some(),
        Status::Pending => job.next() == Next::Land,
        // A person may have finished by hand what the agent could not.
        Status::Failed | Status::Cancelled => {
            job.runtime.is_none() && space.is_ready() && space.inspect()?.holds_work()
        }
        _ => false,
    };
    let is_remote = !space.state.in_place
        && !job.in_place
        && space.known_base().is_ok_and(|base| base.is_remote);
    change(store, job, |txn, now| {
        check_stopped(now)?;
        if !has_work || now.status != job.status {
            return Err(refuse(
                now,
                &format!("is {}, and has no work that waits to land", now.status),
                "`sm-status show JOB` says what can be done",
            ));
        }
        if is_remote && now.reason == Some(Reason::AwaitingApproval) {
            let what = format!(
                "is for {}, which only you may change",
                now.base.as_deref().unwrap_or_default()
            );
            return Err(refuse(
                now,
                &what,
                &format!("merge {} there; the next tick then completes the job", space.branch()),
            ));
        }
        (now.next, now.not_before) = (Some(Next::Land), None);
        now.work.approval = Some(if force { Approval::Forced } else { Approval::Accepted });
        txn.move_job(now, Move::new(Status::Pending, By::Person)).map(drop)
    })
}

pub fn investigate(store: &Store, job: &Job) -> Result<Job> {
    change(store, job, |txn, job| {
        check_stopped(job)?;
        if job.is_fix_plan {
            return Err(refuse(
                job,
                "is a fix plan, which is never investigated",
                "correct it with `sm-queue reset JOB -m TEXT`, or `sm-queue take JOB`",
            ));
        }
        if !job.status.is_parked() {
            return Err(refuse(
                job,
                &format!("is {}: there is no failure to investigate", job.status),
                "`sm-status` shows the jobs that need you",
            ));
        }
        (job.next, job.work.parked) = (Some(Next::Investigate), Some(job.standing()));
        txn.move_job(job, Move::new(Status::Pending, By::Person)).map(drop)
    })
}

/// Queues a job that lands the reverse of `job`, which from now on satisfies no dependency.
/// Returns the row of each.
pub fn revert(store: &Store, config: &Config, job: &Job) -> Result<[Job; 2]> {
    let (Status::Completed, Some(from), Some(to)) =
        (job.status, &job.landed_from, &job.landed_commit)
    else {
        return Err(refuse(
            job,
            &format!("is {}, and has no landed commits to take back", job.status),
            "`sm-status show JOB` says where it stands",
        ));
    };
    let title = format!("Revert \"{}\"", one_line(job.title()));
    let goal = format!("Take back the commits {from}..{to}, which {} landed.", job.slug);
    let reversal = Workspace::of(store, job).reversal(from, to, &format!("{title}\n\n{goal}\n"))?;
    // The job's own gate may well test for the very thing that is being taken out.
    let has_project_gate = !config.project(job.project()).gate.is_empty();
    let gate = job.own_gate().filter(|_| !has_project_gate);
    let (slug, key) =
        (Some(format!("revert-{}", job.slug.bare())), Some(format!("revert:{reversal}")));
    let spec = Spec {
        title,
        slug,
        key,
        goal: Some(goal),
        gate,
        base: job.base.clone(),
        ..Spec::default()
    };

    let mut undo = Job::default();
    let reverted = change(store, job, |txn, now| {
        if now.status != Status::Completed {
            return Err(refuse(
                now,
                &format!("has become {}", now.status),
                "`sm-status show JOB` says where it stands",
            ));
        }
        undo = create::add(txn, spec, now, |undo| {
            (undo.reverts, undo.next) = (Some(job.slug.clone()), Some(Next::Land));
            undo.work.approval = Some(Approval::Accepted);
            (undo.work.tree.seed, undo.work.tree.fork) = (Some(reversal), Some(to.clone()));
        })?;
        let change = Move::new(Status::Cancelled, By::Force).because(Reason::Reverted);
        let change = change.saying(format!("{} takes its commits back", undo.slug));
        // A fix plan and the job that it fixed landed the same commits.
        let mut others = txn.project(now.project()).jobs()?.jobs;
        others.retain(|other| {
            other.slug != now.slug
                && other.status == Status::Completed
                && other.landed_commit == now.landed_commit
        });
        for other in others.iter_mut().chain([now]) {
            txn.move_job(other, change.clone())?;
        }
        Ok(())
    })?;
    name_dependents(store, &reverted)?;
    Ok([reverted, undo])
}

fn name_dependents(store: &Store, reverted: &Job) -> Result<()> {
    let project = store.project(reverted.project());
    let mut jobs = project.jobs()?.jobs;
    let mut archived = std::collections::BTreeMap::new();
    project.scan_history(|job| {
        if !job.depends_on.is_empty() && !project.job_file(&job.slug).exists() {
            archived.insert(job.slug.clone(), job);
        }
    })?;
    jobs.extend(archived.into_values());
    let jobs = list::with_dependencies(store, jobs)?;
    for job in &jobs {
        let names = job
            .depends_on
            .iter()
            .filter(|name| *name == reverted.slug.as_str() || *name == reverted.slug.bare());
        let depends = names
            .flat_map(|name| resolve(name, job, &jobs))
            .any(|dependency| dependency.slug == reverted.slug);
        match job.status {
            Status::Pending if depends => {
                say(format_args!("{} depends on it, and is now held", job.slug))
            }
            Status::Completed if depends => {
                say(format_args!("{} depends on it, and has already landed", job.slug))
            }
            status if depends && !status.is_finished() => {
                say(format_args!("{} depends on it, and is {status}", job.slug))
            }
            _ => {}
        }
    }
    Ok(())
}
