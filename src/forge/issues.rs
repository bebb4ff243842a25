//! `sm-forge issues`: a task for each open issue that has some labels.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::Remote;
use crate::config::Config;
use crate::policy::forge::Issue;
use crate::prd::Spec;
use crate::repo::project_root;

/// The tasks, oldest first. Each has its issue's link as its key, so it is queued only once.
pub fn tasks(config: &Config, cwd: &Path, labels: &[String]) -> Result<Vec<Spec>> {
    let root = project_root(cwd)?;
    let remote = Remote::of_project(&root, &config.project(&root))?;
    let mut issues = remote.forge.issues(labels.first().map_or("", String::as_str))?;
    let has = |issue: &Issue, label: &str| {
        issue.labels.iter().any(|it| it.to_lowercase() == label.to_lowercase())
    };
    issues.retain(|issue| labels.iter().all(|label| has(issue, label)));
    let me = remote.login()?;
    let task = |Issue { number, url, title, body, author, .. }| Spec {
        cwd: Some(cwd.to_owned()),
        draft: !author.is_trusted(me),
        ..Spec::of_issue(number, &title, &url, &body)
    };
    // A new issue pushes the others down, so one can be on two pages.
    Ok(issues
        .into_iter()
        .sorted_by_key(|it| it.number)
        .unique_by(|it| it.number)
        .map(task)
        .collect())
}
