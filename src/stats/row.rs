//! The part of a job's row that the figures need. It parses several times as fast as a whole row.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::config::DEFAULT_AGENT;
use crate::job::{Check, CheckResult, LaunchRecord, Reason, Status, StoryEvent, TimeSpent};
use crate::util::money::round_usd;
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
    asked_agent: Option<String>,
    #[serde(default)]
    pub archived: bool,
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
    at: Option<Time>,
    status: Option<Status>,
    reason: Option<Reason>,
    command: Option<String>,
}

impl Entry {
    /// Whether the entry is a person's use of `subcommand`, with any flag.
    fn is_by(&self, subcommand: &str) -> bool {
        self.command.as_ref().is_some_and(|command| command.starts_with(subcommand))
    }
}

#[derive(Deserialize)]
struct Evidence {
    check: Check,
    result: CheckResult,
    #[serde(default)]
    detail: String,
}

impl Row {
    /// Makes the launches hold the job's whole cost, and no figure that can't be true.
    pub fn tidied(mut self) -> Row {
        let sane = |figure: Option<f64>| figure.filter(|it| (0.0..1e9).contains(it));
        for launch in &mut self.launches {
            (launch.cost_usd, launch.seconds) = (sane(launch.cost_usd), sane(launch.seconds));
        }
        let listed: f64 = self.launches.iter().filter_map(|launch| launch.cost_usd).sum();
        let cost_usd =
            sane(self.cost_usd).map(|all| round_usd(all - listed)).filter(|it| *it > 1e-5);
        let (agent, model) = (self.agent.clone(), self.model.clone());
        let rest =
            LaunchRecord { at: self.started_at, agent, model, cost_usd, ..Default::default() };
        let seconds = sane(self.agent_seconds);
        if self.launches.is_empty() {
            // The row comes from another program.
            self.launches.extend(
                (cost_usd.is_some() || seconds > Some(0.0))
                    .then_some(LaunchRecord { seconds, ..rest }),
            );
        } else if cost_usd.is_some() {
            // Some logs were gone when the row was migrated, so only the sum of their costs is known.
            for launch in self.launches.iter_mut().filter(|launch| launch.outcome.is_none()) {
                launch.cost_usd.get_or_insert(0.0);
            }
            let model = self.authors().next_back().and_then(|last| last.model.clone());
            self.launches.push(LaunchRecord { purpose: "unknown".into(), model, ..rest });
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
        let last_launch = || self.launches.last()?.at;
        if self.status.has_stopped() {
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
        matches!(self.reason, Some(Reason::Reverted | Reason::Gone))
            || self.reset_after_revert().is_some()
    }

    /// When the job was first reset after its work had been taken back.
    fn reset_after_revert(&self) -> Option<&Entry> {
        let is_revert =
            |entry: &Entry| entry.is_by(StoryEvent::REVERT) || entry.reason == Some(Reason::Gone);
        self.story
            .iter()
            .skip_while(|entry| !is_revert(entry))
            .find(|entry| entry.is_by(StoryEvent::RESET))
    }

    /// The author of the work that was taken back, if the job has run again since.
    pub fn reverted_author(&self) -> Option<&LaunchRecord> {
        let reset = self.reset_after_revert()?.at;
        self.authors().rfind(|launch| launch.at < reset)
    }

    /// Whether a person has taken the job over since its last author began.
    pub fn was_finished_by_person(&self) -> bool {
        let began = self.authors().next_back().and_then(|launch| launch.at);
        self.story.iter().any(|entry| entry.is_by("take") && entry.at >= began)
    }

    pub fn has_landed(&self) -> bool {
        self.is_kept() || self.was_reverted()
    }

    pub fn has_landed_at_first_try(&self) -> bool {
        self.has_landed()
            && !self.was_finished_by_person()
            && self.launches.iter().all(|it| it.after.is_none() && !it.escalated)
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
    /// go either way, and a job that was dropped before it got stuck tells nothing.
    pub fn has_result(&self) -> bool {
        use Reason::{AwaitingApproval, NoGate, Question, SettingsChanged, Taken};
        match self.reason {
            Some(AwaitingApproval | NoGate | Question | SettingsChanged | Taken) => false,
            _ => self.status.has_stopped() && (self.has_landed() || self.needed_person()),
        }
    }

    /// Whether the task names its own agent or model.
    pub fn chooses_author(&self) -> bool {
        self.model.is_some() || self.asked_agent.as_ref().is_some_and(|name| name != DEFAULT_AGENT)
    }

    /// Includes the wait of a job that is still parked in the queue.
    pub fn time_spent(&self, now: Time) -> TimeSpent {
        let parked = self.finished_at.filter(|_| self.status.is_parked() && !self.archived);
        let waiting = parked.map_or(0.0, |at| now.since(at).as_secs_f64());
        TimeSpent { person: self.time_spent.person + waiting, ..self.time_spent }
    }

    /// The result of the job's latest gate, and what was red.
    pub fn gate(&self) -> Option<(CheckResult, &str)> {
        let gate = self.evidence.iter().find(|evidence| evidence.check == Check::Gate)?;
        Some((gate.result, &gate.detail))
    }
}
