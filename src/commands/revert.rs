//! `revert`

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::Result;

use super::ask::{change, change_within};
use super::reversal::{self, Reversal, landed};
use crate::config::Config;
use crate::intake::create;
use crate::job::{Job, Status};
use crate::policy::lifecycle::{Input, Notice, Request, refuse};
use crate::prd::Spec;
use crate::queue::kin::Kin;
use crate::queue::list::with_history;
use crate::repo;
use crate::store::{Store, Txn};
use crate::util::error::{or_report, say};
use crate::util::text::shell_word;

/// Takes jobs back. The row of each reversal follows those of the jobs that it takes back.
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
        for reversal in Reversal::of_chain(last_landed_first(chain.collect()))? {
            // A job must stay for as long as one that needs it does.
            let before = rows.iter().rfind(|undo| undo.project() == reversal.root.project());
            let Some(taken) = or_report(take_back(store, config, reversal, before)) else { break };
            rows.extend(taken);
        }
    } else {
        let alone = |job| take_back(store, config, Reversal::of(job)?, None);
        rows.extend(named.into_iter().filter_map(|job| or_report(alone(job))).flatten());
    }
    or_report(name_dependents(store, &rows));
    Ok(rows)
}

/// By their places in the base's history. A fix plan and the job that it fixed are one.
fn last_landed_first(mut jobs: Vec<&Job>) -> Vec<&Job> {
    let mut commits = HashSet::new();
    jobs.retain(|job| commits.insert((job.project(), &job.landed_commit)));
    jobs.sort_by_cached_key(|job| {
        let commit = job.landed_commit.as_deref().unwrap_or_default();
        (job.project(), Reverse(repo::repository(job).depth(commit).ok()))
    });
    jobs
}

/// Queues a job that lands `reversal`. The jobs that it takes back satisfy no dependency from now on.
fn take_back(
    store: &Store,
    config: &Config,
    reversal: Reversal,
    after: Option<&Job>,
) -> Result<Vec<Job>> {
    let Reversal { root: job, above, commits, goal } = reversal;
    let more = if above.is_empty() { "" } else { " and what came after it" };
    // The job's own gate may well test for the very thing that is being taken out.
    let has_project_gate = !config.project(job.project()).gate.is_empty();
    let spec = Spec {
        title: reversal::title(job) + more,
        slug: Some(format!("revert-{}", job.slug.bare())),
        key: Some(format!("revert:{}", commits.to)),
        goal: Some(goal),
        gate: job.own_gate().filter(|_| !has_project_gate),
        base: job.base.clone(),
        depends_on: after.iter().map(|undo| undo.slug.to_string()).collect(),
        ..Spec::default()
    };

    let mut undo = Job::default();
    let mut rows = Vec::new();
    let reverted = change(store, job, |txn, now| {
        if now.status != Status::Completed {
            let what = format!("has become {}", now.status);
            return Err(refuse(now, &what, "`sm-status show JOB` says where it stands"));
        }
        undo = create::add(txn, spec, now, |undo| {
            undo.reverts = Some(job.slug.clone());
            create::tell(undo, Notice::Seeded { commits, is_finished: true })
        })?;
        let request = Input::Person(Request::Revert { by: undo.slug.clone() });
        let cancel = |txn: &Txn, job: &mut Job| txn.advance(job, request.clone());
        for job in &above {
            rows.extend(or_report(change_within(txn, job, cancel)));
        }
        // A fix plan and the job that it fixed landed the same commits, as do jobs that were merged as one.
        for mut other in txn.project(now.project()).jobs()?.jobs {
            let twin =
                above.iter().chain([&job]).find(|it| it.landed_commit == other.landed_commit);
            if let Some(twin) =
                twin.filter(|it| it.slug != other.slug && other.status == Status::Completed)
            {
                cancel(txn, &mut other)?;
                say(format_args!(
                    "{} is taken back too, as it landed with {}",
                    other.slug, twin.slug
                ));
            }
        }
        cancel(txn, now)
    })?;
    rows.extend([reverted, undo]);
    Ok(rows)
}

fn name_dependents(store: &Store, rows: &[Job]) -> Result<()> {
    let reverted = rows.iter().filter(|job| job.status == Status::Cancelled);
    let reverted: Vec<_> = reverted.map(Job::id).collect();
    if reverted.is_empty() {
        return Ok(());
    }
    let jobs = with_history(store)?;
    let kin = Kin::new(&jobs);
    // A completed job in between still meets the dependencies of those after it.
    let held = kin.dependents(&reverted, |job| job.status != Status::Completed);
    let held: HashSet<_> = held.into_iter().map(Job::id).collect();
    for job in kin.dependents(&reverted, |_| true) {
        let is_held = held.contains(&job.id());
        let name = shell_word(job.slug.as_str());
        match job.status {
            Status::Pending if is_held => {
                say(format_args!("{name} depends on it, and is now held"))
            }
            Status::Completed if job.landed().is_some() => say(format_args!(
                "{name} depends on it, and has already landed; `sm-queue revert {name}` takes it back too"
            )),
            status if is_held && status.is_active() && !job.site().is_in_place() => {
                say(format_args!("{name} depends on it, and will be held before it lands"));
            }
            status if !status.is_finished() => {
                say(format_args!("{name} depends on it, and is {status}"));
            }
            _ => {}
        }
    }
    Ok(())
}
