//! The part of a job's row that the figures need. It parses several times as fast as a whole row.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::job::{Check, CheckResult, LaunchRecord, Reason, Status, StoryEvent, TimeSpent};
use crate::util::money::in_millionths;
use crate::util::time::Time;

#[serde_with::apply(Vec => #[serde(default)])]
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub slug: String,
    status: Status,
    reason: Option<Reason>,
    project: Option<PathBuf>,
    cwd: Option<PathBuf>,
    pub tag: Option<String>,
    reverts: Option<String>,
    finished_at: Option<Time>,
    pub launches: Vec<LaunchRecord>,
    #[serde(default)]
    time_spent: TimeSpent,
    story: Vec<Entry>,
    evidence: Vec<Evidence>,
    pub conflicts: Vec<String>,
    pub union_candidates: Vec<String>,

    // What a row with no `launches` says of its agent.
    agent: Option<String>,
    model: Option<String>,
    started_at: Option<Time>,
    cost_usd: Option<f64>,
    agent_seconds: Option<f64>,
}

/// An entry of the story.
#[derive(Deserialize)]
struct Entry {
    status: Option<Status>,
    reason: Option<Reason>,
    command: Option<String>,
}

#[derive(Deserialize)]
struct Evidence {
    check: Check,
    result: CheckResult,
    #[serde(default)]
    detail: String,
}

impl Row {
    /// Gives whatever the job cost beyond its launches to a launch, so that every dollar is counted.
    /// Only an imported row, or one whose logs were gone when it was migrated, has such a cost.
    pub fn with_whole_cost(mut self) -> Row {
        let listed: f64 = self.launches.iter().filter_map(|launch| launch.cost_usd).sum();
        let rest = self.cost_usd.map(|all| in_millionths(all - listed)).filter(|it| *it > 1e-5);
        if self.launches.is_empty() && (rest.is_some() || self.agent_seconds > Some(0.0)) {
            let (agent, model) = (self.agent.clone(), self.model.clone());
            let (at, seconds) = (self.started_at, self.agent_seconds);
            self.launches.push(LaunchRecord { at, agent, model, seconds, ..Default::default() });
        }
        let launch =
            self.launches.iter_mut().min_by_key(|it| (it.cost_usd.is_some(), !it.has_run()));
        if let Some((launch, rest)) = launch.zip(rest) {
            launch.cost_usd = Some(launch.cost_usd.unwrap_or(0.0) + rest);
        }
        self
    }

    pub fn project(&self) -> &Path {
        self.project.as_deref().or(self.cwd.as_deref()).unwrap_or(Path::new(""))
    }

    /// Of two rows of one job, the later has at least as much of both.
    pub fn progress(&self) -> (usize, usize) {
        (self.launches.len(), self.story.len())
    }

    /// When the job stopped, or `now` if it goes on.
    pub fn last_active(&self, now: Time) -> Option<Time> {
        let has_stopped = self.status.is_finished() || self.status.is_parked();
        let last_launch = || self.launches.last()?.at;
        if has_stopped {
            self.finished_at.or_else(last_launch).or(self.started_at)
        } else {
            Some(now)
        }
    }

    /// Whether an agent has worked on the job, or it has come to a result without one.
    pub fn has_begun(&self) -> bool {
        self.launches.iter().any(LaunchRecord::has_run)
            || self.has_landed()
            || self.status.is_parked()
    }

    /// False for a job that only takes another's work back.
    pub fn is_own_work(&self) -> bool {
        self.reverts.is_none()
    }

    pub fn authors(&self) -> impl DoubleEndedIterator<Item = &LaunchRecord> {
        self.launches.iter().filter(|launch| launch.is_by_author())
    }

    /// Whether the job's own work has landed, and is still there.
    pub fn is_kept(&self) -> bool {
        use Reason::{AlreadySatisfied, Fixed, MarkedDone};
        self.status == Status::Completed
            && !matches!(self.reason, Some(AlreadySatisfied | Fixed | MarkedDone))
    }

    /// Whether work that the job landed has been taken back, even if it has run again since.
    pub fn was_reverted(&self) -> bool {
        let is_by =
            |entry: &Entry, start| entry.command.as_ref().is_some_and(|it| it.starts_with(start));
        let mut since = self.story.iter().skip_while(|entry| {
            !is_by(entry, StoryEvent::REVERT) && entry.reason != Some(Reason::Gone)
        });
        matches!(self.reason, Some(Reason::Reverted | Reason::Gone))
            || since.any(|entry| is_by(entry, StoryEvent::RESET))
    }

    pub fn has_landed(&self) -> bool {
        self.is_kept() || self.was_reverted()
    }

    pub fn has_landed_at_first_try(&self) -> bool {
        self.has_landed() && self.launches.iter().all(|it| it.after.is_none() && !it.escalated)
    }

    /// Whether the job was ever parked, other than for the review that its project asks of all work.
    pub fn needed_person(&self) -> bool {
        let is_stuck = |status: Status, reason: &Option<Reason>| {
            status.is_parked() && *reason != Some(Reason::AwaitingApproval)
        };
        is_stuck(self.status, &self.reason)
            || self
                .story
                .iter()
                .any(|it| it.status.is_some_and(|status| is_stuck(status, &it.reason)))
    }

    /// Whether it is known how the job's agents did. Work that waits for a review or an answer may yet
    /// go either way.
    pub fn has_result(&self) -> bool {
        use Reason::{AwaitingApproval, NoGate, Question, SettingsChanged, Taken};
        (self.status.is_finished() || self.status.is_parked())
            && !matches!(
                self.reason,
                Some(AwaitingApproval | NoGate | Question | SettingsChanged | Taken)
            )
    }

    /// Includes the wait of a job that is still parked.
    pub fn time_spent(&self, now: Time) -> TimeSpent {
        let parked = self.finished_at.filter(|_| self.status.is_parked());
        let waiting = parked.map_or(0.0, |at| now.since(at).as_secs_f64());
        TimeSpent { person: self.time_spent.person + waiting, ..self.time_spent }
    }

    /// The result of the job's latest gate, and what was red.
    pub fn gate(&self) -> Option<(CheckResult, &str)> {
        let gate = self.evidence.iter().find(|evidence| evidence.check == Check::Gate)?;
        Some((gate.result, &gate.detail))
    }
}
