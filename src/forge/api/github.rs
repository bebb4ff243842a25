//! GitHub, through `gh api` and so with the person's own login. GraphQL reads many requests in one
//! call, and REST does the rest.

use std::cell::OnceCell;
use std::process::Command;

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{Forge, commit, encoded, issue, items, number, text};
use crate::exec::http::{self, Refused, Reply, Unavailable};
use crate::job::{Commit, Reason, RequestState};
use crate::policy::forge::ci::{CiCheck, CiState};
use crate::policy::forge::{Author, Issue, Remark, RemarkKind, Request, Verdict};
use crate::util::text::digest;
use crate::util::time::Time;

/// How many requests one query asks for.
const BATCH: usize = 50;
/// The exit status of a `gh` that has no login.
const NO_LOGIN: i32 = 4;

const REQUEST: &str = "fragment request on PullRequest {
  number url state isDraft closedAt updatedAt body baseRefName headRefName headRefOid
  headRepository { nameWithOwner } mergeCommit { oid } comments { totalCount } reviews { totalCount }
  commits(last: 1) { nodes { commit { statusCheckRollup { contexts {
    checkRunCountsByState { state count } statusContextCountsByState { state count }
  } } } } }
}";

const CHECKS: &str = "object(oid: $commit) { ... on Commit { statusCheckRollup {
  contexts(first: 100, after: $after) { pageInfo { hasNextPage endCursor } nodes {
    ... on StatusContext { context state description }
    ... on CheckRun { databaseId name conclusion title summary text
      checkSuite { workflowRun { event workflow { name } } } }
  } }
} } }";

pub struct GitHub {
    host: String,
    name: String,
    /// Whether this `gh` must be told to print a reply that holds a terminal's escapes, as logs do.
    guards_escapes: OnceCell<bool>,
}

impl GitHub {
    pub fn new(host: String, name: String) -> GitHub {
        GitHub { host, name, guards_escapes: OnceCell::new() }
    }

    fn send(
        &self,
        method: &str,
        path: &str,
        body: Option<&Value>,
        flags: &[&str],
    ) -> Result<Reply> {
        let mut gh = Command::new("gh");
        gh.args(["api", "--include", "--hostname", &self.host, "--method", method, path])
            .args(flags);
        gh.args(body.iter().flat_map(|_| ["--input", "-"]));
        gh.env("NO_COLOR", "1").env("GH_NO_UPDATE_NOTIFIER", "1");
        ["CLICOLOR_FORCE", "GH_FORCE_TTY", "GH_DEBUG", "DEBUG"]
            .iter()
            .fold(&mut gh, Command::env_remove);
        let log_in = format!("run `gh auth login --hostname {}`", self.host);
        let input = body.map(Value::to_string).unwrap_or_default();
        match http::run(gh, &input, &format!("{method} {path}"))? {
            Ok(reply) => reply.checked(&self.host, &log_in, Time::now()),
            Err(none) if none.code == Some(NO_LOGIN) => {
                Err(Unavailable::because(Reason::Auth, format!("gh has no login; {log_in}")))
            }
            Err(none) => Err(none.into_error(&self.host)),
        }
    }

    /// Asks for `fields` of the repository. Each variable is its name, its type and its value.
    fn query(&self, fields: &str, variables: &[(&str, &str, Value)]) -> Result<Value> {
        let (owner, name) = self.name.split_once('/').unwrap_or_default();
        let own = [("owner", "String!", owner.into()), ("name", "String!", name.into())];
        let all = || own.iter().chain(variables);
        let declared = all().map(|(name, kind, _)| format!("${name}: {kind}")).join(", ");
        let fragment = if fields.contains("...request") { REQUEST } else { "" };
        let query = format!(
            "query({declared}) {{ repository(owner: $owner, name: $name) {{ {fields} }} }} {fragment}"
        );
        let values = Value::from_iter(all().map(|(name, _, value)| (*name, value.clone())));
        let reply =
            self.call("POST", "graphql", Some(&json!({"query": query, "variables": values})))?;
        let mut json = reply.json()?;
        // A request that has been deleted is only null, beside the others.
        let is_fatal =
            |error: &&Value| error["type"] != "NOT_FOUND" || items(&error["path"]).len() < 2;
        match items(&json["errors"]).iter().find(is_fatal) {
            Some(error) if text(&error["type"]).starts_with("RATE_LIMIT") => {
                Err(reply.rate_limit(&self.host, Time::now()))
            }
            Some(error) if error["type"].is_null() => {
                let detail = format!("{} is in trouble: {}", self.host, text(&error["message"]));
                Err(Unavailable::because(Reason::Transient, detail))
            }
            Some(error) => {
                Err(Refused { status: reply.status, message: text(&error["message"]) }.into())
            }
            None if json["data"]["repository"].is_object() => Ok(json["data"]["repository"].take()),
            None => Err(Unavailable::garbled("the repository")),
        }
    }

    /// Every page of a list. Only the query of each `next` link is used, so no call leaves the API.
    fn list(&self, path: &str, filter: &str) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        let mut next = Some(format!("per_page=100{filter}"));
        while let Some(query) = next {
            let reply = self.call("GET", &self.path(&format!("{path}?{query}")), None)?;
            all.extend_from_slice(items(&reply.json()?));
            let mut links = reply.header("link").unwrap_or_default().split('<');
            let link = links.find(|link| link.contains(r#"rel="next""#));
            next =
                link.and_then(|link| Some(link.split_once('>')?.0.split_once('?')?.1.to_owned()));
        }
        Ok(all)
    }

    /// A member of the organisation may have only the right to read.
    fn may_push(&self, author: &Author) -> Result<bool> {
        match self.get(&self.path(&format!("collaborators/{}/permission", encoded(&author.login))))
        {
            Err(error) if error.is::<Refused>() => Ok(false),
            found => Ok(["admin", "write"].contains(&&*text(&found?["permission"]))),
        }
    }
}

impl Forge for GitHub {
    fn name(&self) -> &str {
        &self.name
    }

    fn call(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Reply> {
        self.send(method, path, body, &[])
    }

    fn requests(&self, numbers: &[u64]) -> Result<Vec<Request>> {
        let mut found = Vec::new();
        for batch in numbers.chunks(BATCH) {
            let mut fields =
                batch.iter().map(|it| format!("r{it}: pullRequest(number: {it}) {{ ...request }}"));
            let answer = self.query(&fields.join("\n"), &[])?;
            let listed =
                batch.iter().map(|it| &answer[format!("r{it}")]).filter(|it| !it.is_null());
            found.extend(listed.map(request));
        }
        found.into_iter().collect()
    }

    fn requests_from(&self, branch: &str) -> Result<Vec<Request>> {
        let fields = "pullRequests(headRefName: $branch, last: 50) { nodes { ...request } }";
        let answer = self.query(fields, &[("branch", "String!", branch.into())])?;
        items(&answer["pullRequests"]["nodes"]).iter().map(request).collect()
    }

    fn comments(&self, number: u64) -> Result<Vec<Remark>> {
        let all = self.list(&format!("issues/{number}/comments"), "")?;
        all.iter().map(|it| remark(it, RemarkKind::Comment)).collect()
    }

    fn reviews(&self, request: u64) -> Result<Vec<Remark>> {
        let mut reviews = self.list(&format!("pulls/{request}/reviews"), "")?;
        reviews.retain(|review| review["state"] != "PENDING");
        let lines = if reviews.is_empty() {
            Vec::new()
        } else {
            self.list(&format!("pulls/{request}/comments"), "")?
        };
        let mut remarks = Vec::new();
        for listed in &reviews {
            let who = author(listed);
            let verdict = match &*text(&listed["state"]) {
                "APPROVED" if who.is_member && self.may_push(&who)? => Verdict::Approved,
                "CHANGES_REQUESTED" => Verdict::ChangesRequested,
                _ => Verdict::Commented,
            };
            let (commit, is_dismissed) =
                (Commit::new(text(&listed["commit_id"])), listed["state"] == "DISMISSED");
            remarks.push(remark(listed, RemarkKind::Review { verdict, commit, is_dismissed })?);
            for comment in lines.iter().filter(|it| it["pull_request_review_id"] == listed["id"]) {
                let line = comment["line"].as_u64().or(comment["original_line"].as_u64());
                let line = line.filter(|_| comment["subject_type"] != "file");
                let (review, path) = (number(&listed["id"])?, text(&comment["path"]));
                let is_removed = comment["side"] == "LEFT";
                remarks.push(remark(comment, RemarkKind::Line { review, path, line, is_removed })?);
            }
        }
        Ok(remarks)
    }

    fn checks(&self, commit: &Commit) -> Result<Vec<CiCheck>> {
        let mut all = Vec::new();
        let mut after = Value::Null;
        loop {
            let variables = [("commit", "GitObjectID!", json!(commit)), ("after", "String", after)];
            let answer = self.query(CHECKS, &variables)?;
            let page = &answer["object"]["statusCheckRollup"]["contexts"];
            all.extend_from_slice(items(&page["nodes"]));
            if page["pageInfo"]["hasNextPage"] != true {
                break;
            }
            after = page["pageInfo"]["endCursor"].clone();
        }
        // A check that was run again is listed each time.
        all.sort_by_key(|node| node["databaseId"].as_u64());
        let event = |node: &Value| text(&node["checkSuite"]["workflowRun"]["event"]);
        let latest = all.iter().rev().map(|node| (check(node), event(node)));
        Ok(latest
            .unique_by(|(check, event)| (check.name.clone(), event.clone()))
            .map(|it| it.0)
            .collect())
    }

    fn log(&self, _: &Commit, job: &str) -> Result<String> {
        const FLAG: &str = "--allow-escape-sequences";
        let has_flag = || {
            let help = Command::new("gh").args(["api", "--help"]).output();
            help.is_ok_and(|help| String::from_utf8_lossy(&help.stdout).contains(FLAG))
        };
        let flags = self.guards_escapes.get_or_init(has_flag).then_some(FLAG);
        Ok(self
            .send("GET", &self.path(&format!("actions/jobs/{job}/logs")), None, flags.as_slice())?
            .body)
    }

    fn merge(&self, number: u64, head: &Commit) -> Result<()> {
        let fields = format!(
            "viewerDefaultMergeMethod pullRequest(number: {number}) {{ mergeStateStatus }}"
        );
        let answer = self.query(&fields, &[])?;
        // GitHub would let an administrator's merge through a protection without a word.
        let status = text(&answer["pullRequest"]["mergeStateStatus"]).to_lowercase();
        if !["clean", "has_hooks"].contains(&&*status) {
            return Err(Refused { status: 405, message: format!("its state is `{status}`") }.into());
        }
        let method = text(&answer["viewerDefaultMergeMethod"]).to_lowercase();
        let asked = json!({"sha": head, "merge_method": method});
        self.call("PUT", &self.path(&format!("pulls/{number}/merge")), Some(&asked)).map(drop)
    }

    fn issues(&self, label: &str) -> Result<Vec<Issue>> {
        // The list splits a name at its commas, and holds pull requests too.
        let filter =
            if label.contains(',') { String::new() } else { format!("&labels={}", encoded(label)) };
        let all = self.list("issues", &format!("&state=open{filter}"))?;
        all.iter()
            .filter(|it| it["pull_request"].is_null())
            .map(|it| issue(it, author(it)))
            .collect()
    }
}

fn author(of: &Value) -> Author {
    Author {
        login: text(&of["user"]["login"]),
        is_member: ["OWNER", "MEMBER", "COLLABORATOR"].contains(&&*text(&of["author_association"])),
        is_bot: of["user"]["type"] == "Bot",
    }
}

fn remark(of: &Value, kind: RemarkKind) -> Result<Remark> {
    Ok(Remark { id: number(&of["id"])?, author: author(of), body: text(&of["body"]), kind })
}

/// A check run or a commit's status.
fn check(node: &Value) -> CiCheck {
    let workflow = node["checkSuite"]["workflowRun"]["workflow"]["name"].as_str();
    let said = |keys: &[&str]| {
        keys.iter().map(|key| text(&node[key])).filter(|it| !it.is_empty()).join("\n")
    };
    CiCheck {
        name: workflow.into_iter().chain([&*said(&["name", "context"])]).join(" / "),
        state: match &*said(&["conclusion", "state"]) {
            "SUCCESS" | "NEUTRAL" | "SKIPPED" => CiState::Green,
            "FAILURE" | "ERROR" | "TIMED_OUT" | "STARTUP_FAILURE" => CiState::Red,
            _ => CiState::Pending,
        },
        description: said(&["description", "title", "summary", "text"]),
        // A workflow's check run has the id of its job.
        log_key: workflow.and(node["databaseId"].as_u64()).map(|id| id.to_string()),
    }
}

fn request(node: &Value) -> Result<Request> {
    let counts = ["comments", "reviews"].map(|key| node[key]["totalCount"].as_u64().unwrap_or(0));
    let stamp = (counts != [0, 0]).then(|| format!("{} {counts:?}", text(&node["updatedAt"])));
    let checks = &node["commits"]["nodes"][0]["commit"]["statusCheckRollup"];
    Ok(Request {
        number: number(&node["number"])?,
        url: text(&node["url"]),
        state: match &*text(&node["state"]) {
            "OPEN" => RequestState::Open,
            "MERGED" => RequestState::Merged,
            "CLOSED" => RequestState::Closed,
            _ => return Err(Unavailable::garbled("a request's state")),
        },
        is_draft: node["isDraft"] == true,
        ended_at: text(&node["closedAt"]).parse().ok(),
        body: text(&node["body"]),
        head: commit(&node["headRefOid"]).unwrap_or(Commit::new("")),
        branch: text(&node["headRefName"]),
        repository: text(&node["headRepository"]["nameWithOwner"]),
        base: text(&node["baseRefName"]),
        merge_commit: commit(&node["mergeCommit"]["oid"]),
        remarks_stamp: stamp.unwrap_or_default(),
        checks_stamp: Some(if checks.is_null() {
            String::new()
        } else {
            digest(checks.to_string())
        }),
    })
}
