//! `revert`

use anyhow::Result;

use super::ask::change;
use crate::base::error::say;
use crate::base::text;
use crate::config::Config;
use crate::intake::create;
use crate::job::{Commit, Job, Range, Status};
use crate::lifecycle::{Input, Notice, Request, refuse};
use crate::prd::Spec;
use crate::queue::list;
use crate::schedule::dependencies::resolve;
use crate::site::{self, saves};
use crate::store::Store;

/// Queues a job that lands the reverse of `job`, which from now on satisfies no dependency.
/// Returns the row of each.
pub fn revert(store: &Store, config: &Config, job: &Job) -> Result<[Job; 2]> {
    let Some(landed) = job.landed().filter(|_| job.status == Status::Completed) else {
        let what = format!("is {}, and has no landed commits to take back", job.status);
        return Err(refuse(job, &what, "`sm-status show JOB` says where it stands"));
    };
    let title = format!("Revert \"{}\"", text::subject(job.title()));
    let goal = format!("Take back the commits {landed}, which {} landed.", job.slug);
    let reversal = reversal(job, &landed, &format!("{title}\n\n{goal}\n"))?;
    // The job's own gate may well test for the very thing that is being taken out.
    let has_project_gate = !config.project(job.project()).gate.is_empty();
    let spec = Spec {
        title,
        slug: Some(format!("revert-{}", job.slug.bare())),
        key: Some(format!("revert:{reversal}")),
        goal: Some(goal),
        gate: job.own_gate().filter(|_| !has_project_gate),
        base: job.base.clone(),
        ..Spec::default()
    };

    let mut undo = Job::default();
    let reverted = change(store, job, |txn, now| {
        if now.status != Status::Completed {
            let what = format!("has become {}", now.status);
            return Err(refuse(now, &what, "`sm-status show JOB` says where it stands"));
        }
        undo = create::add(txn, spec, now, |undo| {
            undo.reverts = Some(job.slug.clone());
            let commits = Range { from: landed.to, to: reversal };
            create::tell(undo, Notice::Seeded { commits, is_finished: true })
        })?;
        // A fix plan and the job that it fixed landed the same commits.
        let mut others = txn.project(now.project()).jobs()?.jobs;
        others.retain(|other| {
            other.slug != now.slug
                && other.status == Status::Completed
                && other.landed_commit == now.landed_commit
        });
        let request = Input::Person(Request::Revert { by: undo.slug.clone() });
        others.iter_mut().chain([now]).try_for_each(|job| txn.advance(job, request.clone()))
    })?;
    name_dependents(store, &reverted)?;
    Ok([reverted, undo])
}

/// Makes a commit on top of `landed` that takes all of it back.
fn reversal(job: &Job, landed: &Range, message: &str) -> Result<Commit> {
    let repo = site::repository(job);
    let before = format!("{}^{{tree}}", landed.from);
    let words = ["commit-tree", repo.signing()?, "-p", &landed.to, &before];
    let commit = Commit::new(repo.with_input(message).run(words)?);
    saves::keep(&repo, job, &commit)?;
    Ok(commit)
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
