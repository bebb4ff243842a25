//! The branch that a job lands on.

use std::io;
use std::process::{Command, ExitStatus, Stdio};

use anyhow::Result;

use super::git::{Repo, common_dir, loose_ref, ref_stamp};
use crate::config::{Land, Project};
use crate::job::{Cause, Commit, Job, Reason};
use crate::util::error::warn;
use crate::util::paths::own_directory;
use crate::util::text::has_any;

#[derive(Clone, Debug)]
pub struct Base {
    pub name: String,
    pub tip: Commit,
    /// A branch of a remote, such as `origin/main`. Only a person lands on one.
    pub is_remote: bool,
}

impl Base {
    /// A job's base as it is now. A remote one is fetched first.
    pub fn fetched(repo: &Repo, job: &Job) -> Result<Base> {
        Base::find(repo, job, true)
    }

    /// The base to work on. A pull request follows its base later, so the work for one goes on while
    /// the remote can't be reached.
    pub fn latest(repo: &Repo, job: &Job, project: &Project) -> Result<Base> {
        let error = match Base::fetched(repo, job) {
            Err(error)
                if project.land == Land::Pr && Cause::reason_of(&error) == Reason::GitFailed =>
            {
                error
            }
            fetched => return fetched,
        };
        let lacks_login = has_any(&error.to_string(), &["could not read", "Authentication failed"]);
        if !(lacks_login && fetch_with_token(job).is_ok_and(|status| status.success())) {
            warn(format_args!("going on with the base as it last was: {error:#}"));
        }
        Base::known(repo, job).or(Err(error))
    }

    /// The remote's branch that pull requests for the branch `name` go to: itself if it is one, else
    /// the one that it follows, else its namesake on `origin`.
    pub fn on_remote(repo: &Repo, name: &str) -> Result<Option<String>> {
        let config = repo.config()?;
        if config.split_remote(name).is_some() {
            return Ok(Some(name.to_owned()));
        }
        let namesake = format!("origin/{name}");
        let exists = repo.ref_target(&format!("refs/remotes/{namesake}"))?.is_some();
        Ok(config.upstream_of(name).or(exists.then_some(namesake)))
    }

    /// The remote's branch that a project's pull requests usually go to: its `base`, or else the
    /// default branch of `upstream` or of `origin`.
    pub fn for_requests(repo: &Repo, project: &Project) -> Result<Option<String>> {
        if let Some(base) = project.base {
            return Base::on_remote(repo, base);
        }
        for remote in ["upstream", "origin"] {
            let head = repo.symbolic_ref(&format!("refs/remotes/{remote}/HEAD"))?;
            let usual = ["main", "master"].map(|name| format!("refs/remotes/{remote}/{name}"));
            for name in head.into_iter().chain(usual) {
                if repo.ref_target(&name)?.is_some() {
                    return Ok(name.strip_prefix("refs/remotes/").map(String::from));
                }
            }
        }
        repo.branch()?.map_or(Ok(None), |branch| Base::on_remote(repo, &branch))
    }

    /// A job's base as the repository last saw it.
    pub fn known(repo: &Repo, job: &Job) -> Result<Base> {
        Base::find(repo, job, false)
    }

    /// Like [`Base::known`], but a base that does not exist is no error.
    pub fn if_any(repo: &Repo, job: &Job) -> Result<Option<Base>> {
        match Base::known(repo, job) {
            Err(error) if Cause::reason_of(&error) == Reason::BaseMissing => Ok(None),
            found => found.map(Some),
        }
    }

    /// The tip of a job's local base, if that can be told without running git.
    pub fn loose_tip(job: &Job) -> Option<Commit> {
        loose_ref(&common_dir(job.project()), &format!("refs/heads/{}", job.base.as_ref()?))
    }

    /// Text that changes whenever a job's base may have moved. It runs no git.
    pub fn stamp(job: &Job) -> String {
        let common = common_dir(job.project());
        let base = job.base.as_deref().unwrap_or_default();
        let local = format!("refs/heads/{base}");
        // A base that has a file of its own hides any remote branch, whose stamp changes more often.
        let is_hidden = common.join(&local).is_file();
        let remote = (!is_hidden).then(|| ref_stamp(&common, &format!("refs/remotes/{base}")));
        format!("{}|{}", ref_stamp(&common, &local), remote.unwrap_or_default())
    }

    /// Looks among the local branches, and then among a remote's.
    fn find(repo: &Repo, job: &Job, fetch: bool) -> Result<Base> {
        let unnamed = || Cause::trouble(Reason::BaseMissing, "it has no base branch");
        let name = job.base.as_deref().ok_or_else(unnamed)?;
        if let Some(base) = Base::local(repo, name)? {
            return Ok(base);
        }
        let dir = repo.dir.display();
        let detail =
            format!("the base branch {name} does not exist in {dir}, or has no commit yet");
        let missing = || Cause::trouble(Reason::BaseMissing, &detail);
        let (remote, branch) = repo.config()?.split_remote(name).ok_or_else(missing)?;
        if fetch && !repo.fetch_branch(remote, branch)? {
            return Err(missing());
        }
        let tip = repo.commit(&format!("refs/remotes/{name}"))?.ok_or_else(missing)?;
        Ok(Base { name: name.into(), tip, is_remote: true })
    }

    /// An alias, as `master` may be for `main`, gives the branch that it stands for, because that is
    /// the name which a checkout has.
    fn local(repo: &Repo, name: &str) -> Result<Option<Base>> {
        let full_name = format!("refs/heads/{name}");
        let Some(tip) = repo.ref_target(&full_name)? else { return Ok(None) };
        let target = repo.symbolic_ref(&full_name)?.unwrap_or_default();
        let name = target.strip_prefix("refs/heads/").unwrap_or(name).into();
        Ok(Some(Base { name, tip, is_remote: false }))
    }

    pub fn full_ref(&self) -> String {
        if self.is_remote { format!("refs/remotes/{}", self.name) } else { self.local_ref() }
    }

    pub fn local_ref(&self) -> String {
        format!("refs/heads/{}", self.name)
    }
}

/// Has `sm-forge` fetch the job's base, since only that knows where the forge's token may go.
fn fetch_with_token(job: &Job) -> io::Result<ExitStatus> {
    let mut fetch = Command::new(own_directory()?.join("sm-forge"));
    fetch.args(["fetch", "--"]).arg(job.project()).args(&job.base).stdin(Stdio::null()).status()
}
