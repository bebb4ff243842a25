//! The part of `sm-setup init` that offers to land a project's work by pull request.

use std::path::Path;

use anyhow::Result;
use toml_edit::DocumentMut;

use super::change::confirm;
use super::config_file::set_for_project;
use crate::config::{Config, ForgeKind, Land};
use crate::forge::host_of_base;
use crate::repo::{Base, Repo};
use crate::util::error::refusal;

/// Sets the project's keys in `document` where that is wanted, and describes the result. Pushing shows
/// the work to others, so only an answer or `--forge` turns it on, and `--yes` is neither.
pub fn offer(
    config: &Config,
    root: &Path,
    chosen: Option<ForgeKind>,
    asks: bool,
    document: &mut DocumentMut,
) -> Result<Option<String>> {
    let (project, repo) = (config.project(root), Repo::open(root));
    let base = root.join(".git").exists().then(|| Base::for_requests(&repo, &project));
    let base = base.transpose()?.flatten();
    let Some((host, base)) = base.and_then(|base| Some((host_of_base(&repo, &base)?, base))) else {
        let what = format!("{} has no branch of a remote on a forge", root.display());
        let hint = "add the remote with `git remote add origin URL`, and run `git fetch origin`";
        return if chosen.is_some() { Err(refusal(what, hint)) } else { Ok(None) };
    };
    let is_on = format!("a pull request to {base} for each job");
    if project.land == Land::Pr && chosen.is_none_or(|kind| project.forge == Some(kind)) {
        return Ok(Some(is_on));
    }
    let guess = if host.contains("github") { ForgeKind::Github } else { ForgeKind::Gitea };
    let kind = chosen.or(project.forge).unwrap_or(guess);
    let name = if kind == ForgeKind::Github { "GitHub" } else { "Gitea or Forgejo" };
    let question = format!(
        "If {host} is {name}, each finished job can be pushed there as a pull request to {base},\n\
         instead of landing on your own branch. Do that?"
    );
    if chosen.is_none() && !(asks && confirm(&question, false)?) {
        return Ok(Some(format!(
            "no pull requests: if {host} is {name}, `sm init --forge {kind}` opens them"
        )));
    }
    for (key, value) in [("land", "pr"), ("base", &base), ("forge", &kind.to_string())] {
        set_for_project(document, root, key, value)?;
    }
    Ok(Some(is_on))
}
