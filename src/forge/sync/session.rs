//! One sync of the jobs that share a base, and the order in which each job's news is handled.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::{Action, Done};
use crate::config::{Config, Project};
use crate::forge::Remote;
use crate::forge::api::{Forge, Unavailable, is_transient};
use crate::job::{
    Below, Cause, Commit, Event, EventKind, Job, JobId, Reason, RequestState, Slug, Status,
};
use crate::policy::forge::Request;
use crate::policy::forge::address::issue_number;
use crate::policy::lifecycle::{ForgeNews, Input, advance};
use crate::repo::{Base, Repo};
use crate::run::notify;
use crate::store::Store;
use crate::store::forge::{ForgeRecord, Seen};
use crate::util::error::{report, with_hint};
use crate::util::time::Time;

/// How many jobs one sync asks about singly though nothing is known to have changed. They take turns.
const TURNS: usize = 4;

/// A person or a tick has moved the job since it was read, so it is left for the next sync.
#[derive(Debug, thiserror::Error)]
#[error("it has just changed")]
struct Moved;

pub struct Session<'a> {
    pub store: &'a Store,
    pub config: &'a Config,
    pub project: Project<'a>,
    pub remote: &'a Remote,
    pub forge: &'a dyn Forge,
    pub repo: &'a Repo,
    pub base: Base,
    /// The base's name on the forge, such as `main`.
    pub base_branch: String,
    /// The requests that the jobs' rows call open.
    pub requests: HashMap<u64, Request>,
    /// The jobs' branches on the remote, once something has needed them.
    branches: Option<HashMap<String, Commit>>,
    turns: HashSet<Slug>,
    record: &'a mut ForgeRecord,
    tell: &'a mut dyn FnMut(Done),
}

impl<'a> Session<'a> {
    /// Fails only if the forge or the base can't be used.
    pub fn run(
        store: &'a Store,
        config: &'a Config,
        remote: &'a Remote,
        jobs: Vec<Job>,
        record: &'a mut ForgeRecord,
        tell: &'a mut dyn FnMut(Done),
    ) -> Result<()> {
        let (forge, repo) = (&*remote.forge, &remote.repo);
        // Of the closed requests, one is asked about each time, in case it has been reopened.
        let closed = jobs.iter().filter(|job| job.reason == Some(Reason::Closed));
        let closed = closed.min_by_key(|job| record.seen.get(&job.slug).and_then(|it| it.turn));
        closed.inspect(|job| {
            record.seen.entry(job.slug.clone()).or_default().turn = Some(Time::now())
        });
        let open = jobs.iter().filter(|job| job.request_in(RequestState::Open).is_some());
        let numbers = open.chain(closed).filter_map(|job| Some(job.pull_request.as_ref()?.number));
        let numbers = numbers.unique().collect_vec();
        // With nothing to list, this is the call that shows whether the forge can be used.
        let requests = if numbers.is_empty() {
            remote.site().map(|_| Vec::new())
        } else {
            forge.requests(&numbers)
        };
        let requests = HashMap::from_iter(requests?.into_iter().map(|it| (it.number, it)));
        // The base is read second, so that it has every merge that the requests tell of.
        let base = fetch_base(repo, &jobs[0])?;
        let base_branch = repo.config()?.split_remote(&base.name).unwrap_or_default().1.to_owned();
        let turns = turns(&jobs, &requests, record);
        let project = config.project(jobs[0].project());
        let mut session = Session {
            store,
            config,
            project,
            remote,
            forge,
            repo,
            base,
            base_branch,
            requests,
            branches: None,
            turns,
            record,
            tell,
        };
        for listed in lowest_first(&jobs) {
            let Some(mut job) = store.job(&listed.id())? else { continue };
            let is_unchanged = job.pull_request == listed.pull_request;
            if !is_unchanged || !job.is_at_rest() {
                continue;
            }
            match session.follow(&mut job) {
                // A server may fail on one request for good, which must not hold up the rest.
                Err(error)
                    if error.is::<Unavailable>()
                        && (!is_transient(&error) || forge.login().is_err()) =>
                {
                    return Err(error);
                }
                Err(error) if !error.is::<Moved>() => {
                    let _ = session.report(
                        &mut job,
                        format!("its pull request is stuck: {}", with_hint(&error)),
                    );
                    session.seen(&job).judged = Default::default();
                    report(&error.context(job.slug.to_string()));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Each step that queues or ends the job is the last, since a supervisor may then have it.
    fn follow(&mut self, job: &mut Job) -> Result<()> {
        let request = match job.pull_request.clone() {
            Some(known) if known.state == RequestState::Open => {
                match self.requests.get(&known.number) {
                    Some(request) => Some(request.clone()),
                    None => return self.end_closed(job),
                }
            }
            Some(known) if known.state == RequestState::Merged => {
                return self.follow_merge_below(job);
            }
            Some(known) if job.reason == Some(Reason::Closed) => {
                let now = self.requests.get(&known.number).cloned();
                return now.map_or(Ok(()), |request| self.follow_closed(job, &request));
            }
            _ if job.offer().is_some() => self.find_request(job)?,
            _ => return self.ask_on_issue(job),
        };
        let Some(request) = request else {
            let goes_on = !self.rebuild_if_outdated(job)?;
            return if goes_on { self.publish(job, None).map(drop) } else { Ok(()) };
        };
        let is_ours = job.work.forge.branch.as_ref().is_none_or(|branch| *branch == request.branch);
        anyhow::ensure!(is_ours, "{} is for another branch; has the remote changed?", request.url);
        if request.state != RequestState::Open {
            return self.end(job, &request);
        }
        if !job.status.is_parked() {
            return if job.status == Status::Completed {
                self.post_news(job, request.number)
            } else {
                Ok(())
            };
        }
        self.note_others_push(job, &request)?;
        let outdated = self.why_outdated(job)?;
        let is_current = outdated.is_none() && self.publish(job, Some(&request))?;
        if is_current || job.offer().is_none() {
            self.post_news(job, request.number)?;
        }
        if self.hear(job, &request)? {
            return Ok(());
        }
        match outdated {
            Some(why) => self.queue(job, ForgeNews::Outdated(why)),
            // The forge may not have seen the last push yet.
            None if is_current && job.offer() == Some(&request.head) => self.judge(job, &request),
            None => Ok(()),
        }
    }

    fn rebuild_if_outdated(&mut self, job: &mut Job) -> Result<bool> {
        let Some(why) = self.why_outdated(job)? else { return Ok(false) };
        self.queue(job, ForgeNews::Outdated(why)).map(|()| true)
    }

    /// Edits the job's row and gives it `news`, in one write.
    pub fn change(
        &self,
        job: &mut Job,
        edit: impl FnOnce(&mut Job),
        news: Option<ForgeNews>,
    ) -> Result<()> {
        let txn = self.store.lock()?;
        let is_unmoved = |now: &Job| now.stage() == job.stage() && now.ending() == job.ending();
        let mut now = txn.job(&job.id())?.filter(is_unmoved).ok_or(Moved)?;
        let before = now.clone();
        edit(&mut now);
        let mut event = None;
        if let Some(news) = news {
            let transition = advance(&now, Input::Forge(news), Time::now())?;
            event = txn.commit(now.status, &transition)?;
            now = transition.job;
        } else if now != before {
            txn.save(&now)?;
        }
        if before.request_in(RequestState::Open).is_none()
            && now.request_in(RequestState::Open).is_some()
        {
            let opened = Event {
                to: None,
                reason: None,
                detail: None,
                ..Event::of_job(EventKind::Opened, &now, Time::now())
            };
            txn.log(event.insert(opened));
        }
        drop(txn);
        notify::send(self.config, event.filter(|it| it.to != Some(Status::Pending)).as_slice());
        *job = now;
        Ok(())
    }

    pub fn queue(&mut self, job: &mut Job, news: ForgeNews) -> Result<()> {
        self.change(job, |_| (), Some(news))?;
        self.did(Action::Queued, job, job.error.clone());
        Ok(())
    }

    /// Says on the job's row what its request waits for.
    pub fn report(&mut self, job: &mut Job, standing: String) -> Result<()> {
        if job.offer().is_some() && job.error.as_ref() != Some(&standing) {
            self.change(job, |_| (), Some(ForgeNews::Standing(standing)))?;
            self.did(Action::Reported, job, job.error.clone());
        }
        Ok(())
    }

    pub fn did(&mut self, action: Action, job: &Job, detail: Option<String>) {
        (self.tell)(Done {
            action,
            project: job.project().to_owned(),
            slug: Some(job.slug.clone()),
            number: job.pull_request.as_ref().map(|request| request.number),
            url: job.link().map(String::from),
            reason: job.reason.clone().filter(|_| action == Action::Queued),
            detail,
            until: None,
        });
    }

    pub fn seen(&mut self, job: &Job) -> &mut Seen {
        self.record.seen.entry(job.slug.clone()).or_default()
    }

    pub fn has_turn(&self, job: &Job) -> bool {
        self.turns.contains(&job.slug)
    }

    /// The jobs' branches as git finds them on the remote, which a forge's API may lag behind.
    pub fn branches(&mut self) -> Result<&mut HashMap<String, Commit>> {
        let known = self.branches.take();
        let ask = || self.repo.remote_branches(&self.remote.push_url, "sm-job/");
        Ok(self.branches.insert(known.map_or_else(ask, Ok)?))
    }

    /// The jobs that `job` is built on, as they are now, each with the commit that it was built on.
    pub fn below(&self, job: &Job) -> Result<Vec<(Job, Commit)>> {
        let find = |below: &Below| {
            let id = JobId { slug: below.slug.clone(), ..job.id() };
            let lower = self.store.project(&id.project).find(&id.slug)?;
            Ok((
                lower.with_context(|| format!("{} is no job any more", id.slug))?,
                below.commit.clone(),
            ))
        };
        job.workspace().below().iter().map(find).collect()
    }

    /// The issue that the job resolves, if it is one of this repository's.
    pub fn issue_of(&self, job: &Job) -> Result<Option<u64>> {
        let Some(link) = job.issue_link() else { return Ok(None) };
        Ok(issue_number(link, self.remote.site()?))
    }
}

pub fn fetch_base(repo: &Repo, job: &Job) -> Result<Base> {
    Base::fetched(repo, job).map_err(|error| match Cause::reason_of(&error) {
        Reason::GitFailed => Unavailable::because(Reason::GitFailed, format!("{error:#}")),
        _ => error,
    })
}

/// The jobs whose turn it is to be asked about.
fn turns(
    jobs: &[Job],
    requests: &HashMap<u64, Request>,
    record: &mut ForgeRecord,
) -> HashSet<Slug> {
    let seen = |job: &Job| record.seen.get(&job.slug);
    let needs_asking = |job: &&Job| match job.request_in(RequestState::Open) {
        Some(known) => {
            let has_no_stamp =
                requests.get(&known.number).is_some_and(|it| it.checks_stamp.is_none());
            job.offer().is_some() && (has_no_stamp || seen(job).is_some_and(|it| it.is_unsettled))
        }
        None => job.reason == Some(Reason::Question),
    };
    let waiting =
        jobs.iter().filter(needs_asking).sorted_by_key(|job| seen(job).and_then(|it| it.turn));
    let chosen = HashSet::from_iter(waiting.take(TURNS).map(|job| job.slug.clone()));
    // A turn is spent even if its job can't use it, or a few such jobs would keep all the turns.
    for slug in &chosen {
        record.seen.entry(Slug::clone(slug)).or_default().turn = Some(Time::now());
    }
    chosen
}

/// Each job after those that it is built on.
fn lowest_first(jobs: &[Job]) -> Vec<&Job> {
    let mut left = jobs.iter().collect_vec();
    let mut ordered = Vec::new();
    while !left.is_empty() {
        let waiting = HashSet::<&Slug>::from_iter(left.iter().map(|job| &job.slug));
        let is_ready =
            |job: &&Job| job.workspace().below().iter().all(|it| !waiting.contains(&it.slug));
        let (ready, rest): (Vec<_>, _) = left.into_iter().partition(is_ready);
        // Rows that a person has edited may form a ring.
        (ordered, left) = if ready.is_empty() {
            ([ordered, rest].concat(), ready)
        } else {
            ([ordered, ready].concat(), rest)
        };
    }
    ordered
}
