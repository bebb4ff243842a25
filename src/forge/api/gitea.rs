//! Gitea and Forgejo, through their REST API with `GITEA_TOKEN`.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet};
use std::io::Write;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use serde_json::{Value, json};

use super::{Forge, commit, encoded, issue, items, number, text};
use crate::config::GITEA_TOKEN;
use crate::exec::http::{self, Refused, Reply, Unavailable};
use crate::job::{Commit, Reason, RequestState};
use crate::policy::forge::ci::{CiCheck, CiState};
use crate::policy::forge::{Author, Issue, Remark, RemarkKind, Request, Verdict};
use crate::util::time::Time;

/// The most that a page holds, unless the server is set otherwise.
const PAGE: usize = 50;
const LOG_IN: &str = "put GITEA_TOKEN=... in the file `env` beside the config";

pub struct Gitea {
    /// Such as `https://example.org`.
    pub site: String,
    name: String,
    token: String,
    members: OnceCell<HashSet<String>>,
}

impl Gitea {
    pub fn new(site: String, name: String) -> Result<Gitea> {
        let token = std::env::var(GITEA_TOKEN).unwrap_or_default();
        let token = token.trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Unavailable::because(
                Reason::Auth,
                format!("there is no token for {site}; {LOG_IN}"),
            ));
        }
        Ok(Gitea { site, name, token: token.into(), members: OnceCell::new() })
    }

    /// The header by which git logs in. Git LFS is let in only by this form of the token.
    pub fn header_for_git(&self) -> String {
        format!(
            "Authorization: Basic {}",
            BASE64_STANDARD.encode(format!("{}:x-oauth-basic", self.token))
        )
    }

    /// Reads the list at `path`, or under its `key`, until it ends or a page `is_enough`.
    fn list(
        &self,
        path: &str,
        key: Option<&str>,
        mut is_enough: impl FnMut(&[Value]) -> bool,
    ) -> Result<Vec<Value>> {
        let join = if path.contains('?') { '&' } else { '?' };
        let mut all = Vec::new();
        for page in 1.. {
            let reply = self.call(
                "GET",
                &self.path(&format!("{path}{join}limit={PAGE}&page={page}")),
                None,
            )?;
            let json = reply.json()?;
            let found = items(key.map_or(&json, |key| &json[key]));
            all.extend_from_slice(found);
            let total = reply.header("x-total-count").and_then(|total| total.parse().ok());
            let is_last = total.map_or(found.len() < PAGE, |total: usize| all.len() >= total);
            if is_last || found.is_empty() || is_enough(found) {
                break;
            }
        }
        Ok(all)
    }

    /// The members are those who can be assigned work, which any reader may ask for.
    fn author(&self, user: &Value) -> Result<Author> {
        let members = match self.members.get() {
            Some(members) => members,
            None => {
                let listed = self.get(&self.path("assignees"))?;
                self.members
                    .get_or_init(|| items(&listed).iter().map(|it| text(&it["login"])).collect())
            }
        };
        let login = text(&user["login"]);
        Ok(Author {
            is_member: members.contains(&login),
            is_bot: user["id"].as_i64() < Some(0),
            login,
        })
    }

    /// What was imported from another forge is shown under the name of whoever imported it.
    fn writer(&self, of: &Value) -> Result<Author> {
        if text(&of["original_author"]).is_empty() {
            self.author(&of["user"])
        } else {
            Ok(Author::default())
        }
    }

    fn remark(&self, of: &Value, kind: RemarkKind) -> Result<Remark> {
        Ok(Remark {
            id: number(&of["id"])?,
            author: self.writer(of)?,
            body: text(&of["body"]),
            kind,
        })
    }
}

impl Forge for Gitea {
    fn name(&self) -> &str {
        &self.name
    }

    fn call(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Reply> {
        let mut curl = http::curl();
        // The token goes on stdin. Curl follows a renamed repository, but takes it to no other host.
        curl.args(["--location", "--post301", "--header", "@-"]);
        curl.args(["--request", method, "--url", &format!("{}/api/v1/{path}", self.site)]);
        let mut file = None;
        if let Some(body) = body {
            let file = file.insert(tempfile::NamedTempFile::new()?);
            file.write_all(body.to_string().as_bytes())?;
            curl.arg("--data-binary").arg(format!("@{}", file.path().display()));
        }
        let headers = format!(
            "Authorization: token {}\nContent-Type: application/json\nExpect:\n",
            self.token
        );
        let reply = http::run(curl, &headers, &format!("{method} {path}"))?;
        reply.map_err(|none| none.into_error(&self.site))?.checked(&self.site, LOG_IN, Time::now())
    }

    fn requests(&self, numbers: &[u64]) -> Result<Vec<Request>> {
        let mut missing = BTreeSet::from_iter(numbers.iter().copied());
        // The newest come first.
        let mut found = self.list("pulls?state=open", None, |page| {
            let on_page = page.iter().filter_map(|it| it["number"].as_u64()).collect_vec();
            missing.retain(|number| !on_page.contains(number));
            missing.first().is_none_or(|oldest| on_page.last() < Some(oldest))
        })?;
        found.retain(|it| it["number"].as_u64().is_some_and(|number| numbers.contains(&number)));
        let listed = BTreeSet::from_iter(found.iter().filter_map(|it| it["number"].as_u64()));
        for number in numbers.iter().filter(|number| !listed.contains(number)) {
            match self.get(&self.path(&format!("pulls/{number}"))) {
                Err(error) if error.downcast_ref().is_some_and(|it: &Refused| it.status == 404) => {
                }
                one => found.push(one?),
            }
        }
        found.iter().map(request).collect()
    }

    fn requests_from(&self, branch: &str) -> Result<Vec<Request>> {
        let mut all = self.list("pulls?state=open", None, |_| false)?;
        all.extend(self.list("pulls?state=closed&sort=recentupdate", None, |_| true)?);
        all.iter().filter(|it| it["head"]["label"] == branch).map(request).collect()
    }

    fn comments(&self, number: u64) -> Result<Vec<Remark>> {
        // This list has no pages.
        let all = self.get(&self.path(&format!("issues/{number}/comments")))?;
        items(&all).iter().map(|it| self.remark(it, RemarkKind::Comment)).collect()
    }

    fn reviews(&self, request: u64) -> Result<Vec<Remark>> {
        let mut remarks = Vec::new();
        for listed in self.list(&format!("pulls/{request}/reviews"), None, |_| false)? {
            let verdict = match &*text(&listed["state"]) {
                "APPROVED" if listed["official"] == true || listed["dismissed"] == true => {
                    Verdict::Approved
                }
                "APPROVED" | "COMMENT" => Verdict::Commented,
                "REQUEST_CHANGES" => Verdict::ChangesRequested,
                _ => continue,
            };
            let (commit, is_dismissed) =
                (Commit::new(text(&listed["commit_id"])), listed["dismissed"] == true);
            remarks
                .push(self.remark(&listed, RemarkKind::Review { verdict, commit, is_dismissed })?);
            if listed["comments_count"] == 0 {
                continue;
            }
            let review = number(&listed["id"])?;
            let lines =
                self.get(&self.path(&format!("pulls/{request}/reviews/{review}/comments")))?;
            let unresolved = items(&lines).iter().filter(|it| it["resolver"].is_null());
            for comment in unresolved.sorted_by_key(|it| it["id"].as_u64()) {
                let [new, old] = ["position", "original_position"]
                    .map(|key| comment[key].as_u64().filter(|it| *it > 0));
                let (path, is_removed) = (text(&comment["path"]), new.is_none() && old.is_some());
                remarks.push(self.remark(
                    comment,
                    RemarkKind::Line { review, path, line: new.or(old), is_removed },
                )?);
            }
        }
        Ok(remarks)
    }

    fn checks(&self, commit: &Commit) -> Result<Vec<CiCheck>> {
        let check = |status: &Value| {
            let (description, link) = (text(&status["description"]), text(&status["target_url"]));
            let state = match &*text(&status["status"]) {
                "success" | "skipped" => CiState::Green,
                "failure" | "error" if description != "Has been cancelled" => CiState::Red,
                _ => CiState::Pending,
            };
            let log_key = link.contains("/actions/runs/").then_some(link);
            CiCheck { name: text(&status["context"]), state, description, log_key }
        };
        Ok(self
            .list(&format!("commits/{commit}/status"), Some("statuses"), |_| false)?
            .iter()
            .map(check)
            .collect())
    }

    /// `link` is a job's page, whose numbers are not the ids that the API takes.
    fn log(&self, commit: &Commit, link: &str) -> Result<String> {
        let page = link.find("/actions/runs/").map_or(link, |at| &link[at..]);
        let is_at = |it: &Value, page: &str| text(&it["html_url"]).ends_with(page);
        let runs =
            self.list(&format!("actions/runs?head_sha={commit}"), Some("workflow_runs"), |_| {
                false
            })?;
        let run_page = page.split("/jobs/").next().unwrap_or(page);
        let run = runs.iter().find(|run| is_at(run, run_page)).context("its run is not listed")?;
        let jobs =
            self.list(&format!("actions/runs/{}/jobs", number(&run["id"])?), Some("jobs"), |_| {
                false
            })?;
        let job = jobs.iter().find(|job| is_at(job, page)).context("its job is not listed")?;
        Ok(self
            .call("GET", &self.path(&format!("actions/jobs/{}/logs", number(&job["id"])?)), None)?
            .body)
    }

    fn merge(&self, number: u64, head: &Commit) -> Result<()> {
        let repository = self.get(&format!("repos/{}", self.name))?;
        let style = repository["default_merge_style"].as_str().unwrap_or("merge");
        let asked = json!({"Do": style, "head_commit_id": head});
        self.call("POST", &self.path(&format!("pulls/{number}/merge")), Some(&asked)).map(drop)
    }

    fn issues(&self, label: &str) -> Result<Vec<Issue>> {
        // Gitea ignores a label that it does not know, and splits a name at its commas.
        let filter = if label.contains(',') { String::new() } else { encoded(label) };
        let all =
            self.list(&format!("issues?state=open&type=issues&labels={filter}"), None, |_| false)?;
        all.iter().map(|it| issue(it, self.writer(it)?)).collect()
    }
}

fn request(listed: &Value) -> Result<Request> {
    let state = match (listed["merged"] == true, listed["state"] == "open") {
        (true, _) => RequestState::Merged,
        (false, true) => RequestState::Open,
        (false, false) => RequestState::Closed,
    };
    // The time has only whole seconds, so the counts tell of a second remark within one.
    let counts = ["comments", "review_comments"].map(|key| listed[key].as_u64().unwrap_or(0));
    let stamp = (counts != [0, 0]).then(|| format!("{} {counts:?}", text(&listed["updated_at"])));
    Ok(Request {
        number: number(&listed["number"])?,
        url: text(&listed["html_url"]),
        state,
        is_draft: listed["draft"] == true,
        ended_at: text(&listed["closed_at"]).parse().ok(),
        body: text(&listed["body"]),
        head: commit(&listed["head"]["sha"]).unwrap_or(Commit::new("")),
        // Unlike `ref`, this outlasts the branch.
        branch: text(&listed["head"]["label"]),
        repository: text(&listed["head"]["repo"]["full_name"]),
        base: text(&listed["base"]["ref"]),
        merge_commit: commit(&listed["merge_commit_sha"]),
        remarks_stamp: stamp.unwrap_or_default(),
        checks_stamp: None,
    })
}
