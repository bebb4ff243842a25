//! Gives a stage to a row that spells none out: a job at rest, whose status and reason say it all,
//! one of store format 1 or from another scheduler, or one whose status a person has edited.
//!
//! It happens as the row is read, wherever it is read from. So no file is rewritten for it, old
//! backups and history need nothing of their own, and a supervisor of format 1 may go on writing.

use std::path::PathBuf;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::{
    Approval, Approver, BuiltOn, Candidate, Cleared, Commit, Completion, End, Goal, InPlace, Job,
    Landing, Launch, Next, Order, Parked, Phase, Purpose, Range, Reason, ResumePoint, Room, Route,
    Site, Slug, Stage, Stamps, Status, Why,
};

/// What format 1 kept in `work` in place of a stage and a site.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Format1 {
    tree: Option<Tree>,
    launch: Option<Launch>,
    approval: Option<Accepted>,
    no_op: bool,
    green: Option<Commit>,
    landing: Option<FastForward>,
    awaited: Vec<String>,
    parked: Option<Refund>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tree {
    prepared: bool,
    in_place: bool,
    discard: bool,
    subdir: PathBuf,
    seed: Option<Commit>,
    fork: Option<Commit>,
    base_seen: Option<Commit>,
    tip: Option<Commit>,
    foreign: Vec<PathBuf>,
    empty_dirs: Vec<PathBuf>,
    dirty: Vec<PathBuf>,
    setup_digest: Option<String>,
    stale_artifacts: Stamps,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Accepted {
    Accepted,
    Forced,
}

#[derive(Deserialize)]
struct FastForward {
    from: Commit,
    commit: Commit,
    verified: bool,
}

#[derive(Deserialize)]
struct Refund {
    status: Status,
    reason: Option<Reason>,
    error: Option<String>,
    log: Option<PathBuf>,
}

impl<'de> Deserialize<'de> for Job {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Job, D::Error> {
        let mut job = Job::deserialize(input)?;
        if !job.work.older.is_empty() {
            let older = std::mem::take(&mut job.work.older);
            job.upgrade(Format1::deserialize(&older).map_err(D::Error::custom)?);
        } else if !job.shows_its_stage() {
            job.take_stage_from_row();
        }
        Ok(job)
    }
}

impl Job {
    /// A job that has nothing but a name and a status.
    pub fn new(slug: Slug, status: Status) -> Job {
        let mut job = Job { slug, status, ..Job::default() };
        if !job.shows_its_stage() {
            job.take_stage_from_row();
        }
        job
    }

    pub fn take_stage_from_row(&mut self) {
        self.upgrade(Format1::default());
    }

    fn shows_its_stage(&self) -> bool {
        let stage = self.stage();
        self.status == stage.status()
            && (self.status.is_active() || self.reason == stage.why().map(|why| why.reason))
            && (self.status != Status::Pending || self.next == stage.next())
            && self.worktree.as_ref() == self.site().room().and_then(|room| room.path.as_ref())
    }

    fn upgrade(&mut self, mut old: Format1) {
        self.work.stage = self.stage_of(&old);
        if let Some(tree) = old.tree.take() {
            self.work.site = tree.into_site();
        }
        // A worktree that the row names may hold work, whatever else is known of it.
        match (&mut self.work.site, self.worktree.clone()) {
            (Site::Apart(room), path) => room.path = path,
            (site, path @ Some(_)) => *site = Site::Apart(Room { path, ..Room::default() }),
            (_, None) => {}
        }
    }

    /// What a parked or finished row held of a run is dropped: a person may have been at work since.
    fn stage_of(&self, old: &Format1) -> Stage {
        let why = why(self.reason.clone(), self.error.clone());
        let stopping = |order| Stage::Stopping {
            order,
            launch: self.launch_of(old),
            restore: old.tree.as_ref().and_then(|tree| tree.tip.clone()),
        };
        match self.status {
            Status::Quarantined => {
                Stage::Quarantined { resume_point: self.resume_point_of(old), why }
            }
            Status::Pending => Stage::Queued {
                resume_point: self.resume_point_of(old),
                why,
                awaited: old.awaited.clone(),
            },
            Status::Running | Status::Investigating => self.resume_point_of(old).stage(),
            Status::NeedsReview if self.runtime.is_some() => stopping(Order::Take),
            Status::Cancelled if self.runtime.is_some() => stopping(Order::Cancel),
            Status::NeedsReview => Stage::Parked(Parked { has_work: true, why }),
            Status::Failed => Stage::Parked(Parked { has_work: false, why }),
            Status::Completed => Stage::Done { end: End::Completed, why },
            Status::Cancelled => Stage::Done { end: End::Cancelled, why },
            Status::Skipped => Stage::Done { end: End::Skipped, why },
        }
    }

    fn resume_point_of(&self, old: &Format1) -> ResumePoint {
        if let Some(landing) = &old.landing {
            return self.landing_of(old, landing);
        }
        // A launch beside `next: land` is one that a `take` and an `accept` have overtaken.
        if self.next() == Next::Land {
            let tip = old.tree.as_ref().and_then(|tree| tree.tip.clone());
            let commit = tip.filter(|_| old.approval.is_none() || self.status.is_active());
            let is_disturbed = commit.is_some();
            let commit = commit.or_else(|| self.passed_commit(old));
            let approval = Approval { commit, ..self.approval_of(old) };
            return ResumePoint::Prepare(Goal::Land { approval, is_disturbed });
        }
        match self.launch_of(old) {
            Some(launch) => ResumePoint::Watch(launch),
            None => ResumePoint::Prepare(Goal::Launch(self.purpose_of(old))),
        }
    }

    /// Format 1 doesn't say which commit a PASS was for. But work that only its base kept from landing
    /// was left at the commit that had just been gated.
    fn passed_commit(&self, old: &Format1) -> Option<Commit> {
        let was_gated = matches!(self.reason, Some(Reason::LandingBlocked | Reason::BaseBusy));
        old.green.clone().filter(|_| was_gated && old.approval.is_none())
    }

    fn landing_of(&self, old: &Format1, landing: &FastForward) -> ResumePoint {
        let FastForward { from, commit, verified } = landing;
        let own = Range { from: from.clone(), to: commit.clone() };
        if from == commit || self.phase() == Some(Phase::Cleanup) {
            let has_artifacts = !self.work.artifacts.is_empty();
            return ResumePoint::Cleanup(Completion::of(Some(own), has_artifacts, *verified));
        }
        let candidate = Candidate {
            own,
            onto: from.clone(),
            tip: commit.clone(),
            is_empty: false,
            is_remote: false,
            tries: 0,
            built_on: BuiltOn::Base,
        };
        let cleared = Cleared { approval: self.approval_of(old), candidate, verified: *verified };
        let route = Route::Checkout(self.project().to_owned());
        ResumePoint::Land(Box::new(Landing { cleared, route, trace: PathBuf::new() }))
    }

    fn approval_of(&self, old: &Format1) -> Approval {
        let approval = Approval::new(match old.approval {
            Some(Accepted::Forced) => Approver::Force,
            Some(Accepted::Accepted) => Approver::Person,
            None if old.no_op => Approver::IdleAgent,
            None => Approver::Agent,
        });
        match &old.green {
            Some(commit) => approval.with_green(commit, self.gate_commands()),
            None => approval,
        }
    }

    fn launch_of(&self, old: &Format1) -> Option<Launch> {
        Some(Launch { purpose: self.purpose_of(old), ..old.launch.clone()? })
    }

    fn purpose_of(&self, old: &Format1) -> Purpose {
        if self.next() != Next::Investigate && self.status != Status::Investigating {
            return Purpose::Work;
        }
        let Some(Refund { status, reason, error, log }) = &old.parked else {
            let parked = Parked { has_work: self.worktree.is_some(), why: None };
            return Purpose::Investigate { parked, log: self.log.clone() };
        };
        let why = why(reason.clone(), error.clone());
        let parked = Parked { has_work: *status == Status::NeedsReview, why };
        Purpose::Investigate { parked, log: log.clone() }
    }
}

fn why(reason: Option<Reason>, error: Option<String>) -> Option<Why> {
    Some(Why::new(reason?, error.unwrap_or_default()))
}

impl Tree {
    fn into_site(self) -> Site {
        let Tree { subdir, seed, fork, base_seen, foreign, stale_artifacts, .. } = self;
        if self.in_place && self.discard {
            Site::Unchosen
        } else if self.in_place {
            let commits = fork.zip(base_seen).map(|(from, to)| Range { from, to });
            Site::InPlace(InPlace { subdir, commits, foreign, dirty: self.dirty, stale_artifacts })
        } else if self.prepared || self.discard || fork.is_some() {
            Site::Apart(Room {
                discard: self.discard,
                subdir,
                seed,
                fork,
                base_seen,
                foreign,
                empty_dirs: self.empty_dirs,
                setup_digest: self.setup_digest,
                stale_artifacts,
                ..Room::default()
            })
        } else {
            Site::Unchosen
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(status: &str, mut row: Value) -> Job {
        row["slug"] = json!("01-a");
        row["status"] = json!(status);
        let job: Job = serde_json::from_value(row).unwrap();
        let again: Job = serde_json::from_str(&serde_json::to_string(&job).unwrap()).unwrap();
        assert_eq!(again, job, "an upgraded row must read back as it was written");
        job
    }

    fn launch() -> Value {
        json!({"log": "/l", "kind": "claude", "resumed": false, "startedAt": "2026-01-01T00:00:00Z"})
    }

    #[test]
    fn a_parked_row_keeps_nothing_of_its_run() {
        let work = json!({"launch": launch(), "tree": {"prepared": true, "fork": "f", "tip": "t"}});
        let row = json!({"reason": "taken", "next": "land", "worktree": "/w", "work": work});
        let job = read("needs_review", row);
        assert_eq!(job.stage().resume_point(), None);
        assert_eq!(job.stage().restore_point(), None);
        assert_eq!(job.site().room().unwrap().path, Some("/w".into()));
    }

    #[test]
    fn an_accept_beats_a_stale_launch_and_a_stale_tip() {
        let tree = json!({"prepared": true, "tip": "t"});
        let work = json!({"launch": launch(), "approval": "accepted", "tree": tree});
        let job = read("pending", json!({"next": "land", "worktree": "/w", "work": work}));
        assert_eq!(
            job.stage().resume_point(),
            Some(ResumePoint::to_land(Approval::new(Approver::Person)))
        );
    }

    #[test]
    fn a_pass_that_waits_for_its_base_covers_only_the_gated_commit() {
        let work = json!({"green": "g", "tree": {"prepared": true, "fork": "f"}});
        let row = json!({"next": "land", "reason": "landing_blocked", "work": work});
        let gated = Commit::new("g");
        let approval = Approval::new(Approver::Agent).with_green(&gated, &[]);
        let bound = ResumePoint::to_land(Approval { commit: Some(gated), ..approval });
        assert_eq!(read("pending", row).stage().resume_point(), Some(bound));
    }

    #[test]
    fn a_killed_run_carries_on_where_it_was() {
        let stage = |row| read("running", row).stage().clone();
        assert!(matches!(stage(json!({"work": {"launch": launch()}})), Stage::Agent(_)));

        let gating = stage(json!({"next": "land", "work": {"tree": {"fork": "f", "tip": "t"}}}));
        assert_eq!(gating.restore_point(), Some(Commit::new("t")));

        let work = json!({"landing": {"from": "a", "commit": "b", "verified": true}});
        assert!(matches!(stage(json!({"next": "land", "work": work})), Stage::Land(_)));
        let cleaning = json!({"next": "land", "work": work, "runtime": {"phase": "cleanup"}});
        assert!(matches!(stage(cleaning), Stage::Cleanup(Completion { verified: true, .. })));
    }

    #[test]
    fn a_cancel_that_is_under_way_still_counts_its_launch() {
        let row = json!({"reason": "cancelled", "runtime": {}, "work": {"launch": launch()}});
        assert!(read("cancelled", row).stage().launch().is_some());
    }

    #[test]
    fn a_status_that_was_changed_by_hand_wins() {
        let mut row = serde_json::to_value(read("failed", json!({"reason": "idle"}))).unwrap();
        row["reason"] = Value::Null;
        assert_eq!(*read("pending", row).stage(), Stage::default());
    }
}
