//! Checks that each project which lands by pull request can open one.

use std::path::Path;

use anyhow::Result;

use super::Finding;
use crate::config::{Config, Isolation, Land, Project};
use crate::forge::{Remote, passes_by_itself};
use crate::tick::Ticker;
use crate::util::error::refusal;

pub fn finding(config: &Config, root: &Path) -> Option<Finding> {
    let project = config.project(root);
    let is_by_request = project.land == Land::Pr && root.join(".git").exists();
    let checked = is_by_request.then(|| check(root, &project))?;
    let finding =
        if checked.as_ref().is_err_and(passes_by_itself) { Finding::mild } else { Finding::of };
    Some(finding("forge", checked.map_err(|error| error.context(root.display().to_string()))))
}

fn check(root: &Path, project: &Project) -> Result<String> {
    if project.isolation == Isolation::None {
        let what = "jobs run in place, so they have no branch to open a pull request for";
        return Err(refusal(what, "remove `isolation = \"none\"`"));
    }
    if !Ticker::new()?.runs("sm-forge") {
        let what = "your own tick.sh never runs sm-forge, so no pull request is opened";
        return Err(refusal(what, "add the line `sm-forge sync --background` to it"));
    }
    Remote::of_project(root, project)?.check()
}
