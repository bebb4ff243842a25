//! What a forge tells us, in the same terms for each forge, and what follows from it.

pub mod address;
pub mod ci;
pub mod feedback;
pub mod markdown;

use crate::job::{Commit, PullRequest, RequestState};
use crate::util::time::Time;

/// A pull request as the forge has it now.
#[derive(Clone, Debug)]
pub struct Request {
    pub number: u64,
    pub url: String,
    pub state: RequestState,
    pub is_draft: bool,
    pub ended_at: Option<Time>,
    pub body: String,
    pub head: Commit,
    /// The branch that it comes from, and that branch's repository as `OWNER/NAME`.
    pub branch: String,
    pub repository: String,
    /// The branch that it goes to.
    pub base: String,
    pub merge_commit: Option<Commit>,
    /// Changes with its comments and reviews, and is empty while it has none.
    pub remarks_stamp: String,
    /// Likewise for its checks. `None` if the forge must be asked for those one request at a time.
    pub checks_stamp: Option<String>,
}

impl Request {
    pub fn for_row(&self) -> PullRequest {
        PullRequest { url: self.url.clone(), number: self.number, state: self.state }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Author {
    pub login: String,
    /// The forge counts them as one of the repository's own people.
    pub is_member: bool,
    /// The forge says that it is a program.
    pub is_bot: bool,
}

impl Author {
    /// Whether their words may reach an agent. `me` is the login of the person whose queue this is.
    pub fn is_trusted(&self, me: &str) -> bool {
        let login = self.login.to_lowercase();
        // Many bots have ordinary accounts, and on Gitea all do.
        let is_named_as_bot = login
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| ["bot", "robot", "renovate", "dependabot", "codecov"].contains(&word));
        self.is(me) || (self.is_member && !self.is_bot && !is_named_as_bot)
    }

    pub fn is(&self, login: &str) -> bool {
        self.login.eq_ignore_ascii_case(login)
    }
}

/// A comment, a review, or a comment on a line. Those of one kind are listed oldest first.
#[derive(Clone, Debug)]
pub struct Remark {
    /// Unique among the remarks of its kind.
    pub id: u64,
    pub author: Author,
    pub body: String,
    pub kind: RemarkKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RemarkKind {
    Comment,
    Review {
        verdict: Verdict,
        commit: Commit,
        is_dismissed: bool,
    },
    /// `line` is `None` for a comment on a whole file, and `is_removed` if it counts in the old file.
    Line {
        review: u64,
        path: String,
        line: Option<u64>,
        is_removed: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// By someone whose approval the forge counts.
    Approved,
    ChangesRequested,
    Commented,
}

#[derive(Clone, Debug)]
pub struct Issue {
    pub number: u64,
    pub url: String,
    pub title: String,
    pub body: String,
    pub author: Author,
    pub labels: Vec<String>,
}
