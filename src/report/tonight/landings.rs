//! Warns of what may block tonight's landings, and of a branch that they would move and that can't
//! then be pushed.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::Tonight;
use crate::config::Config;
use crate::job::{Job, Range, Route};
use crate::policy::lifecycle::waits_for_review;
use crate::policy::schedule::place::is_in_place;
use crate::repo::land::route;
use crate::repo::{self, Base, PushRefusal, Repo, StatusScope};
use crate::report::trouble::Trouble;
use crate::util::paths::names;

/// The code of each warning that a landing may be blocked.
pub const MAY_BLOCK: &str = "landing_at_risk";
const MOST_FILES: usize = 40;

/// Asks a project's forge about a remote's branch: its name here, such as `origin/main`, and there.
type IsProtected<'a> = &'a dyn Fn(&Path, &str, &str) -> bool;

pub fn check_landings(tonight: &mut Tonight, config: &Config, is_protected: IsProtected) {
    let lands = |job: &&Job| {
        let project = config.project(job.project());
        !waits_for_review(&project, false, job.is_accepted())
            && !is_in_place(job, job.workspace(), &project)
    };
    let jobs = tonight.jobs.iter().filter(|it| !it.only_reports).map(|it| &it.job).filter(lands);
    for job in jobs.unique_by(|job| (job.project(), &job.base)) {
        let repo = &repo::repository(job);
        // A base that can't be used is an obstacle already.
        let Some(base) = Base::known(repo, job).ok().filter(|base| !base.is_remote) else {
            continue;
        };
        let blocker = in_checkout(repo, &base).unwrap_or_else(|error| Some(format!("{error:#}")));
        let subject = format!("Landings on {} may be blocked", base.name);
        tonight.warnings.extend(blocker.map(|detail| Trouble::other(MAY_BLOCK, subject, detail)));

        let refusal = unpushable(repo, &base, job.project(), is_protected).ok().flatten();
        let subject = format!("What lands on {} can't be pushed", base.name);
        tonight
            .warnings
            .extend(refusal.map(|detail| Trouble::other("unpushable", subject, detail)));
    }
}

/// Names the dirty files in the checkout of `base`. Fails as a landing would, whatever it changed.
fn in_checkout(repo: &Repo, base: &Base) -> Result<Option<String>> {
    let nothing = Range { from: base.tip.clone(), to: base.tip.clone() };
    let Route::Checkout(top) = route(repo, base, &nothing)? else { return Ok(None) };
    let dirty = names(repo.at(&top).status(StatusScope::Tracked)?.paths(|_, _| true));
    let more = dirty.len().checked_sub(MOST_FILES).filter(|more| *more > 0);
    Ok((!dirty.is_empty()).then(|| {
        format!(
            "a job that changes one of these can't land, and holds up those after it; commit or \
             stash them in {}: {}{}",
            top.display(),
            dirty.iter().take(MOST_FILES).join(", "),
            more.map(|more| format!(" and {more} more")).unwrap_or_default()
        )
    }))
}

/// Why `base` could not be pushed to the remote's branch that it follows, if that is known.
fn unpushable(
    repo: &Repo,
    base: &Base,
    project: &Path,
    is_protected: IsProtected,
) -> Result<Option<String>> {
    let (config, name) = (repo.config()?, &base.name);
    let Some(upstream) = Base::on_remote(repo, name)? else { return Ok(None) };
    let Some((follows, there)) = config.split_remote(&upstream) else { return Ok(None) };
    let elsewhere =
        config.get(&format!("branch.{name}.pushremote")).or(config.get("remote.pushdefault"));
    let remote = elsewhere.unwrap_or(follows);
    // A topic branch may follow the main one, and is still pushed under its own name.
    let pushes_upstream =
        remote == follows && matches!(config.get("push.default"), Some("upstream" | "tracking"));
    let branch = if pushes_upstream { there } else { name };
    let (target, place) = (format!("{remote}/{branch}"), project.display());

    let last_seen = repo.ref_target(&format!("refs/remotes/{target}"))?;
    let refusal = match last_seen {
        Some(tip) if !repo.is_ancestor(&tip, &base.tip)? => Some(PushRefusal::Behind),
        _ => repo.would_refuse_push(remote, branch, &base.tip)?,
    };
    let instead = "to open pull requests instead, run `sm init` there";
    Ok(match refusal {
        Some(PushRefusal::Behind) => {
            Some(format!("{target} has commits that {name} lacks; pull them in {place} first"))
        }
        Some(PushRefusal::Denied(said)) => {
            Some(format!("{remote} refuses a push from {place}: {said}"))
        }
        None => is_protected(project, &target, branch)
            .then(|| format!("the forge protects {target} of {place}; {instead}")),
    })
}
