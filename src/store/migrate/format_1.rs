//! Converts a row of format 1, whose `work` had loose keys in place of a stage and a workspace.

use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::job::{
    Approval, Approver, BuiltOn, Candidate, Cause, Commit, Completion, Goal, InPlace, Job, Landing,
    Launch, Next, Parked, Phase, Purpose, Range, Reason, ResumePoint, Room, Route, Stage, Status,
    Workspace,
};
use crate::util::stream::{self, Object};

const KEYS: [&str; 8] =
    ["tree", "launch", "approval", "noOp", "green", "landing", "awaited", "parked"];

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
    parked: Option<ParkedRow>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tree {
    prepared: bool,
    in_place: bool,
    tip: Option<Commit>,
    dirty: Vec<PathBuf>,
    /// The other keys are named as they still are in a room.
    #[serde(flatten)]
    room: Room,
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
struct ParkedRow {
    status: Status,
    reason: Option<Reason>,
    error: Option<String>,
    log: Option<PathBuf>,
}

/// Returns `None` for a row that has no key of format 1.
pub fn convert(row: &Object) -> Result<Option<Object>> {
    let Some(Value::Object(work)) = row.get("work") else { return Ok(None) };
    let is_old = |(key, _): &(String, Value)| KEYS.contains(&key.as_str());
    let (old, mut work): (Object, Object) = work.clone().into_iter().partition(is_old);
    if old.is_empty() {
        return Ok(None);
    }
    let (old, job): (Format1, Job) = (stream::decode(&old)?, stream::decode(row)?);
    work.insert("stage".into(), serde_json::to_value(old.stage(&job)?)?);
    if let Some(tree) = old.tree {
        work.insert("site".into(), serde_json::to_value(tree.into_workspace(&job))?);
    }
    let mut row = row.clone();
    row.insert("work".into(), work.into());
    Ok(Some(row))
}

impl Format1 {
    /// Completes the stage that `job` has taken from its status. A parked or finished row keeps
    /// nothing of its run, because a person may have worked in the room since.
    fn stage(&self, job: &Job) -> Result<Stage> {
        let mut stage = job.stage().clone();
        match &mut stage {
            Stage::Quarantined { resume_point, .. } => *resume_point = self.resume_point(job)?,
            Stage::Queued { resume_point, awaited, .. } => {
                *resume_point = self.resume_point(job)?;
                awaited.clone_from(&self.awaited);
            }
            Stage::Stopping { launch, restore, .. } => {
                *launch = self.launch(job);
                *restore = self.tip();
            }
            running if job.status.is_active() => *running = self.resume_point(job)?.stage(),
            _ => {}
        }
        Ok(stage)
    }

    fn tip(&self) -> Option<Commit> {
        self.tree.as_ref()?.tip.clone()
    }

    fn resume_point(&self, job: &Job) -> Result<ResumePoint> {
        if let Some(landing) = &self.landing {
            return self.landing(job, landing);
        }
        // A launch beside `next: land` is left over from before a `take` and an `accept`.
        if job.next() == Next::Land {
            let commit = self.tip().filter(|_| self.approval.is_none() || job.status.is_active());
            let is_disturbed = commit.is_some();
            let commit = commit.or_else(|| self.passed_commit(job));
            let approval = Approval { commit, ..self.approval(job) };
            return Ok(ResumePoint::Prepare(Goal::Land { approval, is_disturbed }));
        }
        let unlaunched = || ResumePoint::to_launch(self.purpose(job));
        Ok(self.launch(job).map_or_else(unlaunched, ResumePoint::Watch))
    }

    /// Format 1 doesn't say which commit a PASS was for. But work that only its base kept from
    /// landing was left at the commit that had just been gated.
    fn passed_commit(&self, job: &Job) -> Option<Commit> {
        let was_gated = matches!(job.reason, Some(Reason::LandingBlocked | Reason::BaseBusy));
        self.green.clone().filter(|_| was_gated && self.approval.is_none())
    }

    fn landing(&self, job: &Job, landing: &FastForward) -> Result<ResumePoint> {
        let FastForward { from, commit, verified } = landing;
        let own = Range { from: from.clone(), to: commit.clone() };
        if from == commit || job.phase() == Some(Phase::Cleanup) {
            let has_artifacts = !job.work.artifacts.is_empty();
            return Ok(ResumePoint::Cleanup(Completion::of(Some(own), has_artifacts, *verified)));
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
        // This needs no scan. A resumed landing only finds out whether the base has moved, and if
        // it has not, the work is rebased and scanned again.
        let cleared =
            json!({"approval": self.approval(job), "candidate": candidate, "verified": verified});
        let cleared = serde_json::from_value(cleared)?;
        let route = Route::Checkout(job.project().to_owned());
        Ok(ResumePoint::Land(Box::new(Landing { cleared, route, trace: PathBuf::new() })))
    }

    fn approval(&self, job: &Job) -> Approval {
        let approval = Approval::new(match self.approval {
            Some(Accepted::Forced) => Approver::Force,
            Some(Accepted::Accepted) => Approver::Person,
            None if self.no_op => Approver::IdleAgent,
            None => Approver::Agent,
        });
        match &self.green {
            Some(commit) => approval.with_green(commit, job.gate_commands()),
            None => approval,
        }
    }

    fn launch(&self, job: &Job) -> Option<Launch> {
        Some(Launch { purpose: self.purpose(job), ..self.launch.clone()? })
    }

    fn purpose(&self, job: &Job) -> Purpose {
        if job.next() != Next::Investigate && job.status != Status::Investigating {
            return Purpose::Work;
        }
        let Some(ParkedRow { status, reason, error, log }) = &self.parked else {
            let parked = Parked { has_work: job.worktree.is_some(), why: None };
            return Purpose::Investigate { parked, log: job.log.clone() };
        };
        let why = reason.clone().map(|it| Cause::new(it, error.clone().unwrap_or_default()));
        let parked = Parked { has_work: *status == Status::NeedsReview, why };
        Purpose::Investigate { parked, log: log.clone() }
    }
}

impl Tree {
    fn into_workspace(self, job: &Job) -> Workspace {
        let Tree { prepared, in_place, dirty, room, .. } = self;
        if in_place && !room.discard {
            let Room { subdir, fork, base_seen, foreign, stale_artifacts, .. } = room;
            let commits = fork.zip(base_seen).map(|(from, to)| Range { from, to });
            Workspace::InPlace(InPlace { subdir, commits, foreign, dirty, stale_artifacts })
        } else if !in_place && (prepared || room.discard || room.fork.is_some()) {
            Workspace::Room(Room { path: job.worktree.clone(), ..room })
        } else {
            Workspace::Unchosen
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(status: &str, mut row: Value) -> Job {
        row["slug"] = json!("01-a");
        row["status"] = json!(status);
        let job: Job =
            stream::decode(&convert(row.as_object().unwrap()).unwrap().unwrap()).unwrap();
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
        assert_eq!(job.workspace().room().unwrap().path, Some("/w".into()));
    }

    #[test]
    fn an_accept_beats_a_stale_launch_and_a_stale_tip() {
        let tree = json!({"prepared": true, "tip": "t"});
        let work = json!({"launch": launch(), "approval": "accepted", "tree": tree});
        let job = read("pending", json!({"next": "land", "worktree": "/w", "work": work}));
        let accepted = ResumePoint::to_land(Approval::new(Approver::Person));
        assert_eq!(job.stage().resume_point(), Some(accepted));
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
}
