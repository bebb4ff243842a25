//! What is stored about a job's pull request.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::json::unset;
use super::{Commit, Range};

/// The row's `pullRequest`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PullRequest {
    pub url: String,
    pub number: u64,
    pub state: RequestState,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum RequestState {
    Open,
    Merged,
    Closed,
}

/// What has passed between a job and its forge. It is part of the row, so that it changes in the same
/// write as the job's stage, and a kill repeats nothing.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "unset")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ForgeState {
    /// The job's branch on the remote.
    pub branch: Option<String>,
    /// The commit that a push was begun for, and may have reached the remote.
    pub pushing: Option<Commit>,
    /// The job's last gated work that the remote's branch had.
    pub pushed: Option<Range>,
    /// The earlier heads that make the same change as `pushed`, so that their approvals still count.
    pub same_change: Vec<Commit>,
    /// The last head that someone else pushed. All later work must descend from it.
    pub theirs: Option<Commit>,
    /// `theirs` came after `pushed`.
    pub is_ahead: bool,
    /// The heads that others pushed between `pushed` and `theirs`, oldest first.
    pub between: Vec<Commit>,
    /// The number of the job's last request that has ended.
    pub ended: u64,
    /// The head that the request's description was written for.
    pub described: Option<Commit>,
    /// What the agent said of the whole work. Its later summaries only answer what it was sent.
    pub summary: Option<String>,
    /// The last head whose red checks were acted on.
    pub red_head: Option<Commit>,
    /// The comments and reviews that have gone to the agent.
    pub heard: BTreeSet<String>,
    /// What the agent has said since it was given comments, until that is posted.
    pub answer: Option<String>,
    /// The mark of the last comment that we posted.
    pub posted: Option<String>,
}

impl ForgeState {
    /// Where the remote's branch was last known to be.
    pub fn head(&self) -> Option<&Commit> {
        self.theirs.as_ref().filter(|_| self.is_ahead).or(self.pushed.as_ref().map(|it| &it.to))
    }

    /// The heads that `theirs` has replaced since our last push, oldest first.
    pub fn replaced(&self) -> impl DoubleEndedIterator<Item = &Commit> {
        let pushed = self.pushed.iter().map(|pushed| &pushed.to);
        pushed.chain(&self.between).filter(|it| self.is_ahead && Some(*it) != self.theirs.as_ref())
    }

    /// The head that someone else pushed, if `tip` is exactly one that they pushed over.
    pub fn successor_of(&self, tip: &Commit) -> Option<&Commit> {
        self.theirs.as_ref().filter(|_| self.replaced().any(|head| head == tip))
    }

    pub fn note_their_push(&mut self, head: Commit) {
        self.between.extend(self.theirs.replace(head).filter(|_| self.is_ahead));
        self.is_ahead = true;
    }

    pub fn note_our_push(&mut self, work: Range) {
        (self.pushed, self.pushing, self.is_ahead) = (Some(work), None, false);
        self.between.clear();
    }

    /// Forgets the branch and its request, so that new work gets new ones.
    pub fn start_over(&mut self) {
        *self = ForgeState { ended: self.ended, ..ForgeState::default() };
    }
}
