//! Where a job's money and time have gone. Nothing resets these records.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::json::unset;
use super::{
    Classification, Job, LineRole, Phase, Purpose, Reason, Status, StoryEntry, StoryEvent, word,
};
use crate::util::text::{clip, one_line};
use crate::util::time::Time;

/// The most characters of a model's name.
const LONGEST_MODEL: usize = 200;
/// The most changes of activity that a row keeps. Its totals cover the earlier ones too.
const MOST_CHANGES: usize = 100;

/// One launch of an agent that has ended.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "unset")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct LaunchRecord {
    pub at: Option<Time>,
    /// `work`, `review` or `investigate`.
    pub purpose: String,
    pub agent: Option<String>,
    /// The model that ran.
    pub model: Option<String>,
    /// The job had moved up its ladder.
    pub escalated: bool,
    /// Why the work had come back to an author: a reason, or `reset`. Absent on the first try.
    pub after: Option<Reason>,
    pub tokens: Option<u64>,
    /// Absent if it is not known.
    pub cost_usd: Option<f64>,
    pub seconds: Option<f64>,
    /// The verdict, a reviewer's `approved` or `rejected`, or else how the run ended.
    pub outcome: Option<String>,
}

impl LaunchRecord {
    /// The parts of a record that come from the launch's log, other than its cost.
    pub fn with_ending(self, run: &Classification) -> LaunchRecord {
        let verdict = run.verdict.filter(|_| self.is_work());
        let model =
            run.model.as_deref().map(|name| clip(&one_line(name), LONGEST_MODEL).into_owned());
        LaunchRecord {
            model: model.filter(|name| !name.is_empty()),
            outcome: Some(verdict.map_or_else(|| word(&run.outcome), |it| word(&it))),
            ..self
        }
    }

    /// The `outcome` of a review that gave an answer.
    pub fn answer(approves: bool) -> &'static str {
        if approves { "approved" } else { "rejected" }
    }

    pub fn is_work(&self) -> bool {
        self.purpose.is_empty() || self.purpose == Purpose::Work.name()
    }

    pub fn is_review(&self) -> bool {
        self.purpose == "review"
    }

    /// Whether the model got to work. A limit or an outage may have kept it from beginning.
    pub fn has_run(&self) -> bool {
        const OUTAGES: [&str; 6] =
            ["rate_limited", "transient", "auth", "billing", "launch_failed", "no_result"];
        self.seconds > Some(0.0)
            || self.cost_usd > Some(0.0)
            || self.outcome.as_deref().is_none_or(|it| !OUTAGES.contains(&it))
    }

    pub fn is_by_author(&self) -> bool {
        self.is_work() && self.has_run()
    }
}

/// Why an author is launched after `story`, unless that is still its first try.
pub fn sent_back_for(story: &[StoryEntry]) -> Option<Reason> {
    story.iter().rev().find_map(|entry| match &entry.event {
        StoryEvent::SentBack { reason, .. } => Some(reason.clone()),
        StoryEvent::Became { status: Status::Pending, reason, .. } => {
            reason.clone().filter(|it| matches!(it, Reason::CiRed | Reason::ChangesRequested))
        }
        event => event.is_reset().then(|| Reason::Other(StoryEvent::RESET.into())),
    })
}

/// What a job is doing, or waiting for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Agent,
    Review,
    Gate,
    /// It waits for its turn at the gate, or for the jobs ahead to land.
    Line,
    /// A usage limit has stopped it.
    Limit,
    /// It waits for a person.
    Person,
    /// It is queued, being set up, landing or done.
    #[default]
    #[serde(other)]
    Other,
}

/// The moment at which a job began an activity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ActivityChange {
    pub at: Time,
    pub to: Activity,
}

/// The seconds of each activity that has ended. An agent's are in its launch's record.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "unset")])]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct TimeSpent {
    pub gate: f64,
    pub line: f64,
    pub limit: f64,
    pub person: f64,
}

impl TimeSpent {
    fn add(&mut self, activity: Activity, time: Duration) {
        let total = match activity {
            Activity::Gate => &mut self.gate,
            Activity::Line => &mut self.line,
            Activity::Limit => &mut self.limit,
            Activity::Person => &mut self.person,
            Activity::Agent | Activity::Review | Activity::Other => return,
        };
        *total = round_seconds(*total + time.as_secs_f64());
    }
}

/// Keeps milliseconds, so that they print briefly.
pub fn round_seconds(seconds: f64) -> f64 {
    (seconds * 1000.0).round() / 1000.0
}

impl Job {
    /// What the job is doing, if it is running.
    pub fn activity(&self) -> Activity {
        let stage = self.stage();
        match (stage.line_role(), stage.phase()) {
            (LineRole::Gating, _) | (_, Some(Phase::Gate)) => Activity::Gate,
            (LineRole::Waiting, _) => Activity::Line,
            (_, Some(Phase::Review)) => Activity::Review,
            _ if stage.launch().is_some() => Activity::Agent,
            _ => Activity::Other,
        }
    }

    /// When a running job began what it is doing.
    pub fn activity_began_at(&self) -> Option<Time> {
        let changed = self.timeline.last().map(|change| change.at);
        changed.max(self.started_at).filter(|_| self.status.is_active())
    }

    /// Ends the job's activity and begins another, if it differs.
    pub fn begin_activity(&mut self, to: Activity, at: Time) {
        let last = self.timeline.last().cloned();
        if last.as_ref().map(|it| it.to).unwrap_or_default() == to {
            return;
        }
        if let Some(last) = last {
            self.time_spent.add(last.to, at.since(last.at));
        }
        if self.timeline.len() >= MOST_CHANGES {
            self.timeline.remove(0);
        }
        self.timeline.push(ActivityChange { at, to });
    }
}
