//! What has happened: a line of `events.jsonl`, and an entry of one job's story.
//!
//! A story is part of the row, so it outlives the run directories and any `reset`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::json::unset;
use super::{Job, Reason, RunId, Slug, Status, StoredHold};
use crate::util::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Created,
    Status,
    Paused,
    Resumed,
    /// A limit or an outage holds an agent, a model or a project.
    Held,
    /// The gates of a project's landed jobs were run again on its final tip.
    Checked,
    /// A job's pull request was opened.
    Opened,
    /// A summary of all that happened until the queue drained. It goes only to `notify`.
    Digest,
}

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "unset")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    pub at: Time,
    pub event: EventKind,
    pub project: Option<PathBuf>,
    pub slug: Option<Slug>,
    pub title: Option<String>,
    pub from: Option<Status>,
    pub to: Option<Status>,
    pub reason: Option<Reason>,
    pub detail: Option<String>,
    pub until: Option<Time>,
    pub run_id: Option<RunId>,
    /// The `[agents.NAME]` that is held.
    pub agent: Option<String>,
    /// The link to the job's pull request.
    pub url: Option<String>,
}

impl Event {
    pub fn new(event: EventKind, at: Time) -> Event {
        Event {
            at,
            event,
            project: None,
            slug: None,
            title: None,
            from: None,
            to: None,
            reason: None,
            detail: None,
            until: None,
            run_id: None,
            agent: None,
            url: None,
        }
    }

    pub fn of_hold(hold: &StoredHold, at: Time) -> Event {
        Event {
            project: hold.project.clone(),
            agent: hold.agent_name.clone(),
            reason: Some(hold.reason.clone()),
            detail: Some(hold.detail.clone()),
            until: Some(hold.until),
            ..Event::new(EventKind::Held, at)
        }
    }

    /// An event that says where `job` now stands.
    pub fn of_job(event: EventKind, job: &Job, at: Time) -> Event {
        Event {
            project: Some(job.project().to_owned()),
            slug: Some(job.slug.clone()),
            title: job.title.clone(),
            to: Some(job.status),
            reason: job.reason.clone(),
            detail: job.error.clone(),
            until: job.not_before,
            run_id: job.run_id.clone(),
            url: job.link().map(String::from),
            ..Event::new(event, at)
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StoryEntry {
    pub at: Time,
    #[serde(flatten)]
    pub event: StoryEvent,
}

#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "unset")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum StoryEvent {
    /// An agent was started, for `SM_PURPOSE`.
    Launched {
        purpose: String,
        log: PathBuf,
        /// What the agent was told besides the task.
        told: Option<String>,
        /// The task had been edited since the previous launch.
        #[serde(default, skip_serializing_if = "unset")]
        rewritten: bool,
    },
    /// The work went back to its agent, or up `to` the next one of its ladder.
    SentBack { reason: Reason, detail: String, to: Option<String> },
    /// A run ended, or the scheduler moved the job between runs.
    Became { status: Status, reason: Option<Reason>, detail: Option<String> },
    /// A person's `sm-queue` subcommand.
    Steered { command: String, message: Option<String> },
    /// An event that a later release recorded.
    #[serde(other)]
    Unknown,
}

impl StoryEvent {
    pub const FRESH_RESET: &str = "reset --fresh";
    pub const REVERT: &str = "revert";
    pub const RESET: &str = "reset";

    pub fn is_reset(&self) -> bool {
        self.is_by(StoryEvent::RESET) || self.is_by(StoryEvent::FRESH_RESET)
    }

    /// Whether the event is a person's use of `subcommand`.
    pub fn is_by(&self, subcommand: &str) -> bool {
        matches!(self, StoryEvent::Steered { command, .. } if command == subcommand)
    }
}
