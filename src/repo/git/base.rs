//! The branch that a job lands on.

use std::time::Duration;

use anyhow::Result;

use super::Repo;
use crate::job::{Commit, Job, Reason, Why};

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

    /// A job's base as the repository last saw it.
    pub fn known(repo: &Repo, job: &Job) -> Result<Base> {
        Base::find(repo, job, false)
    }

    /// Looks among the local branches, and then among a remote's.
    fn find(repo: &Repo, job: &Job, fetch: bool) -> Result<Base> {
        let unnamed = || Why::trouble(Reason::BaseMissing, "it has no base branch");
        let name = job.base.as_deref().ok_or_else(unnamed)?;
        if let Some(base) = Base::local(repo, name)? {
            return Ok(base);
        }
        let missing = || {
            let detail = format!(
                "the base branch {name} does not exist in {}, or has no commit yet",
                repo.dir.display()
            );
            Why::trouble(Reason::BaseMissing, detail)
        };
        let remotes = repo.run(["remote"])?;
        let split = remotes
            .lines()
            .find_map(|remote| Some((remote, name.strip_prefix(remote)?.strip_prefix('/')?)));
        let (remote, branch) = split.ok_or_else(missing)?;
        let tracking = format!("refs/remotes/{name}");
        if fetch {
            let network =
                repo.clone().with_env("LC_ALL", "C").with_time_limit(Some(Duration::from_secs(60)));
            let refspec = format!("+refs/heads/{branch}:{tracking}");
            let quietly =
                ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
            match network.run(["fetch"].into_iter().chain(quietly).chain(["--", remote, &refspec]))
            {
                Err(error) if error.to_string().contains("couldn't find remote ref") => {
                    return Err(missing());
                }
                fetched => drop(fetched?),
            }
        }
        Ok(Base {
            name: name.into(),
            tip: repo.commit(&tracking)?.ok_or_else(missing)?,
            is_remote: true,
        })
    }

    /// A name that is an alias, as `master` may be of `main`, gives the branch that it stands for:
    /// that is the one which a checkout has.
    fn local(repo: &Repo, name: &str) -> Result<Option<Base>> {
        let wanted = format!("refs/heads/{name}");
        let refs =
            repo.run(["for-each-ref", "--format=%(refname) %(objectname) %(symref)", &wanted])?;
        Ok(refs.lines().find_map(|line| {
            let (tip, alias_of) = line.strip_prefix(&wanted)?.strip_prefix(' ')?.split_once(' ')?;
            let name = alias_of.strip_prefix("refs/heads/").unwrap_or(name);
            Some(Base { name: name.into(), tip: Commit::new(tip), is_remote: false })
        }))
    }

    pub fn full_ref(&self) -> String {
        if self.is_remote { format!("refs/remotes/{}", self.name) } else { self.local_ref() }
    }

    pub fn local_ref(&self) -> String {
        format!("refs/heads/{}", self.name)
    }
}
