//! The operations that we need of a forge. Each forge has a file that implements [`Forge`].

mod gitea;
mod github;

use anyhow::Result;
use serde_json::{Value, json};

use crate::exec::http::Reply;
use crate::job::{Commit, PullRequest, RequestState};
use crate::policy::forge::ci::CiCheck;
use crate::policy::forge::{Author, Issue, Remark, Request};

pub use crate::exec::http::{Refused, Unavailable, is_transient, passes_by_itself};
pub use gitea::Gitea;
pub use github::GitHub;

/// The repository that requests go to. Paths are relative to the API's root.
pub trait Forge {
    /// `OWNER/NAME`.
    fn name(&self) -> &str;

    /// Makes one call. A reply that is no success is [`Refused`] or [`Unavailable`].
    fn call(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Reply>;

    /// The requests with these numbers, in any state, and in as few calls as the forge allows.
    fn requests(&self, numbers: &[u64]) -> Result<Vec<Request>>;

    /// The latest requests from a branch of this name, in any fork and any state.
    fn requests_from(&self, branch: &str) -> Result<Vec<Request>>;

    /// The comments of an issue or a request.
    fn comments(&self, number: u64) -> Result<Vec<Remark>>;

    /// The submitted reviews of a request, and their comments on lines.
    fn reviews(&self, number: u64) -> Result<Vec<Remark>>;

    fn checks(&self, commit: &Commit) -> Result<Vec<CiCheck>>;

    /// The log that a check's `log_key` names.
    fn log(&self, commit: &Commit, key: &str) -> Result<String>;

    /// Merges a request if `head` is still its head, and never past the base's protections.
    fn merge(&self, number: u64, head: &Commit) -> Result<()>;

    /// The open issues that have this label, and perhaps others.
    fn issues(&self, label: &str) -> Result<Vec<Issue>>;

    // Both forges answer the rest alike.

    fn get(&self, path: &str) -> Result<Value> {
        self.call("GET", path, None)?.json()
    }

    /// The path of something in the repository.
    fn path(&self, rest: &str) -> String {
        format!("repos/{}/{rest}", self.name())
    }

    fn login(&self) -> Result<String> {
        Ok(text(&self.get("user")?["login"]))
    }

    /// The web address of the repository `name`, and whether we may push to it.
    fn repository(&self, name: &str) -> Result<(String, bool)> {
        let found = self.get(&format!("repos/{name}"))?;
        Ok((text(&found["html_url"]), found["permissions"]["push"] == true))
    }

    /// `head` is `BRANCH`, or `OWNER:BRANCH` for a fork's.
    fn open(&self, head: &str, base: &str, title: &str, body: &str) -> Result<PullRequest> {
        let asked = json!({"head": head, "base": base, "title": title, "body": body});
        let made = self.call("POST", &self.path("pulls"), Some(&asked))?.json()?;
        Ok(PullRequest {
            url: text(&made["html_url"]),
            number: number(&made["number"])?,
            state: RequestState::Open,
        })
    }

    /// Changes a request's `base` or its `body`.
    fn edit(&self, number: u64, field: &str, value: &str) -> Result<()> {
        let path = self.path(&format!("pulls/{number}"));
        self.call("PATCH", &path, Some(&json!({field: value}))).map(drop)
    }

    fn comment(&self, number: u64, body: &str) -> Result<()> {
        let path = self.path(&format!("issues/{number}/comments"));
        self.call("POST", &path, Some(&json!({"body": body}))).map(drop)
    }
}

/// A string of a reply. A forge gives `null` for many an empty one.
fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn number(value: &Value) -> Result<u64> {
    value.as_u64().ok_or_else(|| Unavailable::garbled("a number"))
}

/// A commit's id goes on git's command line and in paths, so nothing else may pass for one.
fn commit(value: &Value) -> Option<Commit> {
    let is_id = |id: &&str| id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    value.as_str().filter(is_id).map(Commit::new)
}

fn encoded(word: &str) -> String {
    percent_encoding::utf8_percent_encode(word, percent_encoding::NON_ALPHANUMERIC).to_string()
}

/// An issue as both REST APIs list it.
fn issue(listed: &Value, author: Author) -> Result<Issue> {
    Ok(Issue {
        number: number(&listed["number"])?,
        url: text(&listed["html_url"]),
        title: text(&listed["title"]),
        body: text(&listed["body"]),
        labels: items(&listed["labels"]).iter().map(|label| text(&label["name"])).collect(),
        author,
    })
}
