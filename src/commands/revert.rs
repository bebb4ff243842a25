//! `sm-queue revert`, which queues a job that takes landed commits back.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::Result;

use super::change;
use crate::config::Config;
use crate::intake::create;
use crate::job::{Commit, Job, Range, Status};
use crate::policy::lifecycle::{Input, Notice, Request, refuse};
use crate::prd::Spec;
use crate::queue::closure::DependencyClosure;
use crate::queue::landings;
use crate::queue::list::with_history;
use crate::repo;
use crate::repo::land::edited::has_commits;
use crate::repo::room::saves;
use crate::store::{Store, Txn};
use crate::util::error::{or_report, say};
use crate::util::text::{self, shell_word};

/// Takes jobs back. The row of each reversal follows those of the jobs that it takes back.
pub fn revert(
    store: &Store,
    config: &Config,
    named: &[Job],
    with_dependents: bool,
) -> Result<Vec<Job>> {
    // The jobs that depend on these may have moved too.
    let mut live = store.jobs()?.jobs;
    live.retain(|job| named.iter().any(|other| other.project() == job.project()));
    landings::update(store, &mut live)?;
    let current = |job: &Job| live.iter().find(|it| it.id() == job.id()).unwrap_or(job).clone();
    let mut named = Vec::from_iter(named.iter().map(current));
    landings::update(store, &mut named)?;
    let named: Vec<&Job> = named.iter().filter(|job| or_report(landed(job)).is_some()).collect();
    let ids: Vec<_> = named.iter().map(|job| job.id()).collect();
    let mut rows: Vec<Job> = Vec::new();
    if with_dependents {
        let jobs = with_history(store)?;
        let above = DependencyClosure::new(&jobs).dependents(&ids, |_| true);
        let mut above = Vec::from_iter(above.into_iter().cloned());
        landings::update(store, &mut above)?;
        let chain = above.iter().filter(|job| landed(job).is_ok()).chain(named);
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

/// Sorts jobs by their places in the base's history. A fix plan and the job that it fixed count once.
fn last_landed_first(mut jobs: Vec<&Job>) -> Vec<&Job> {
    let mut commits = HashSet::new();
    jobs.retain(|job| commits.insert((job.project(), own_tip(job))));
    jobs.sort_by_cached_key(|job| {
        let repo = repo::repository(job);
        let depth = |commit: Option<&str>| repo.depth(commit?).ok();
        // Jobs that a person has squashed share a place.
        let own = job.own_commits.as_ref().map(|own| &*own.to);
        (job.project(), Reverse((depth(job.landed_commit.as_deref()), depth(own))))
    });
    jobs
}

fn own_tip(job: &Job) -> Option<&str> {
    job.own_commits.as_ref().map(|own| &*own.to).or(job.landed_commit.as_deref())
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
        title: title(job) + more,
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
    let reverted = change(&store.lock()?, job, |txn, now| {
        if now.status != Status::Completed {
            let what = format!("has become {}", now.status);
            return Err(refuse(now, &what, "`sm show JOB` says where it stands"));
        }
        undo = create::add(txn, spec, now, |undo| {
            undo.reverts = Some(job.slug.clone());
            create::apply_notice(undo, Notice::Seeded { commits, is_finished: true })
        })?;
        let request = Input::Person(Request::Revert { by: undo.slug.clone() });
        let cancel = |txn: &Txn, job: &mut Job| txn.advance(job, request.clone());
        for job in &above {
            rows.extend(or_report(change(txn, job, cancel)));
        }
        // A fix plan and the job that it fixed landed the same commits.
        for mut other in txn.project(now.project()).jobs()?.jobs {
            let twin = above.iter().chain([&job]).find(|it| own_tip(it) == own_tip(&other));
            if let Some(twin) =
                twin.filter(|it| it.slug != other.slug && other.status == Status::Completed)
            {
                cancel(txn, &mut other)?;
                let (slug, twin) = (&other.slug, &twin.slug);
                say(format_args!("{slug} is taken back too, as it landed with {twin}"));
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
    let closure = DependencyClosure::new(&jobs);
    // A completed job in between still meets the dependencies of those after it.
    let held = closure.dependents(&reverted, |job| job.status != Status::Completed);
    let held: HashSet<_> = held.into_iter().map(Job::id).collect();
    for job in closure.dependents(&reverted, |_| true) {
        let is_held = held.contains(&job.id());
        let name = shell_word(job.slug.as_str());
        let state = match job.status {
            Status::Pending if is_held => "is now held".into(),
            Status::Completed if job.landed().is_some() => {
                format!("has already landed; `sm revert {name}` takes it back too")
            }
            status if is_held && status.is_active() && !job.workspace().is_in_place() => {
                "will be held before it lands".into()
            }
            status if !status.is_finished() => format!("is {status}"),
            _ => continue,
        };
        say(format_args!("{name} depends on it, and {state}"));
    }
    Ok(())
}

/// The commits that take landed jobs back, for one new job to land.
struct Reversal<'a> {
    /// Of the jobs that it takes back, the one that landed first.
    root: &'a Job,
    above: Vec<&'a Job>,
    /// One commit for each job.
    commits: Range,
    goal: String,
}

fn landed(job: &Job) -> Result<Range> {
    if job.is_gone() {
        let what = "is no longer on its base, so there is nothing to take back";
        return Err(refuse(job, what, "`sm show JOB` says what can be done"));
    }
    job.own_work().filter(|_| job.status == Status::Completed).ok_or_else(|| {
        let what = format!("is {}, and has no landed commits to take back", job.status);
        refuse(job, &what, "`sm show JOB` says where it stands")
    })
}

/// The commits that a revert would take back. Fails if there are none to be found.
pub fn check_revert(job: &Job) -> Result<Range> {
    let landed = landed(job)?;
    if !has_commits(&repo::repository(job), &landed)? {
        let place = job.landed().unwrap_or(landed);
        let what = "can't be told from other work, as git has pruned its own commits";
        let hint = format!("read `git log -p {place}`, and take its part back by hand");
        return Err(refuse(job, what, &hint));
    }
    Ok(landed)
}

fn title(job: &Job) -> String {
    format!("Revert \"{}\"", text::subject(job.title()))
}

impl<'a> Reversal<'a> {
    fn of(job: &'a Job) -> Result<Self> {
        let landed = check_revert(job)?;
        let goal = format!("Take back the commits {landed}, which {} landed.", job.slug);
        let to = commit(job, &goal, &landed.to, &format!("{}^{{tree}}", landed.from))?;
        Ok(Reversal { root: job, above: Vec::new(), commits: Range { from: landed.to, to }, goal })
    }

    /// Makes as few reversals as conflicts allow, since the gate may be red with only part of a chain
    /// taken back. `jobs` has the last landed first.
    fn of_chain(jobs: Vec<&'a Job>) -> Result<Vec<Self>> {
        let mut reversals: Vec<Reversal> = Vec::new();
        for job in jobs {
            let next = Reversal::of(job)?;
            if !reversals.last_mut().map_or(Ok(false), |last| last.add(&next))? {
                reversals.push(next);
            }
        }
        Ok(reversals)
    }

    /// Adds `next` on top of this reversal, or returns false if it can't go there.
    fn add(&mut self, next: &Reversal<'a>) -> Result<bool> {
        let job = next.root;
        let repo = repo::repository(job);
        let is_below = (job.project(), &job.base) == (self.root.project(), &self.root.base)
            && repo.is_ancestor(&next.commits.from, &self.commits.from)?;
        let merge = || repo.merge_tree(&self.commits.to, &next.commits.to);
        let Some(tree) = is_below.then(merge).transpose()?.flatten() else {
            return Ok(false);
        };
        self.commits.to = commit(job, &next.goal, &self.commits.to, &tree)?;
        self.goal.extend(["\n", &next.goal]);
        self.above.push(std::mem::replace(&mut self.root, job));
        Ok(true)
    }
}

fn commit(job: &Job, goal: &str, parent: &Commit, tree: &str) -> Result<Commit> {
    let repo = repo::repository(job);
    let message = format!("{}\n\n{goal}\n", title(job));
    let commit = repo.commit_tree(tree, &[parent], message, repo.config()?.signs_commits())?;
    saves::keep(&repo, job, &commit)?;
    Ok(commit)
}
