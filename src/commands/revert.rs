//! `revert`

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::Result;

use super::ask::change;
use super::dependents::with_history;
use crate::base::error::{or_report, say};
use crate::base::text::{self, shell_word};
use crate::config::Config;
use crate::intake::create;
use crate::job::{Commit, Job, Range, Status};
use crate::lifecycle::{Input, Notice, Request, refuse};
use crate::prd::Spec;
use crate::queue::kin::Kin;
use crate::site::{self, saves};
use crate::store::Store;

/// Takes jobs back. Returns the row of each, followed by that of its reversal.
pub fn revert(
    store: &Store,
    config: &Config,
    named: &[Job],
    with_dependents: bool,
) -> Result<Vec<Job>> {
    let named: Vec<&Job> = named.iter().filter(|job| or_report(landed(job)).is_some()).collect();
    let ids: Vec<_> = named.iter().map(|job| job.id()).collect();
    let mut rows: Vec<Job> = Vec::new();
    if with_dependents {
        let jobs = with_history(store)?;
        let above = Kin::new(&jobs).dependents(&ids, |_| true);
        let chain = above.into_iter().filter(|job| landed(job).is_ok()).chain(named);
        for job in last_landed_first(chain.collect()) {
            // A job must stay for as long as one that needs it does.
            let before = rows.iter().rfind(|undo| undo.project() == job.project());
            let Some(pair) = or_report(take_back(store, config, job, before)) else { break };
            rows.extend(pair);
        }
    } else {
        let pairs =
            named.into_iter().filter_map(|job| or_report(take_back(store, config, job, None)));
        rows.extend(pairs.flatten());
    }
    or_report(name_dependents(store, &rows));
    Ok(rows)
}

fn landed(job: &Job) -> Result<Range> {
    job.landed().filter(|_| job.status == Status::Completed).ok_or_else(|| {
        let what = format!("is {}, and has no landed commits to take back", job.status);
        refuse(job, &what, "`sm-status show JOB` says where it stands")
    })
}

/// By their places in the base's history. A fix plan and the job that it fixed are one.
fn last_landed_first(mut jobs: Vec<&Job>) -> Vec<&Job> {
    let mut commits = HashSet::new();
    jobs.retain(|job| commits.insert((job.project(), &job.landed_commit)));
    jobs.sort_by_cached_key(|job| {
        let commit = job.landed_commit.as_deref().unwrap_or_default();
        let depth = site::repository(job).run(["rev-list", "--count", "--end-of-options", commit]);
        (job.project(), Reverse(depth.ok().and_then(|count| count.parse::<u64>().ok())))
    });
    jobs
}

/// Queues a job that lands the reverse of `job`, which from now on satisfies no dependency.
fn take_back(store: &Store, config: &Config, job: &Job, after: Option<&Job>) -> Result<[Job; 2]> {
    let landed = landed(job)?;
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
        depends_on: after.iter().map(|undo| undo.slug.to_string()).collect(),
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

fn name_dependents(store: &Store, rows: &[Job]) -> Result<()> {
    let reverted = rows.iter().filter(|job| job.status == Status::Cancelled);
    let reverted: Vec<_> = reverted.map(Job::id).collect();
    if reverted.is_empty() {
        return Ok(());
    }
    let jobs = with_history(store)?;
    for job in Kin::new(&jobs).dependents(&reverted, |_| true) {
        let name = shell_word(job.slug.as_str());
        match job.status {
            Status::Pending => say(format_args!("{name} depends on it, and is now held")),
            Status::Completed if job.landed().is_some() => say(format_args!(
                "{name} depends on it, and has already landed; `sm-queue revert {name}` takes it back too"
            )),
            status if !status.is_finished() => {
                say(format_args!("{name} depends on it, and is {status}"));
            }
            _ => {}
        }
    }
    Ok(())
}
