//! The branch that a job lands on.

use std::time::Duration;

use anyhow::Result;

use super::{Workspace, trouble};
use crate::git::Git;
use crate::job::Reason;

#[derive(Clone, Debug)]
pub struct Base {
    pub name: String,
    pub tip: String,
    /// A branch of a remote, such as `origin/main`. Only a person lands on one.
    pub is_remote: bool,
}

impl Base {
    /// Finds `name` among the local branches, else among a remote's.
    pub fn find(repo: &Git, name: &str, fetch: bool) -> Result<Base> {
        if let Some(base) = Base::local(repo, name)? {
            return Ok(base);
        }
        let missing = || {
            let detail = format!(
                "the base branch {name} does not exist in {}, or has no commit yet",
                repo.dir.display()
            );
            trouble(Reason::BaseMissing, detail)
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
    fn local(repo: &Git, name: &str) -> Result<Option<Base>> {
        let wanted = format!("refs/heads/{name}");
        let refs =
            repo.run(["for-each-ref", "--format=%(refname) %(objectname) %(symref)", &wanted])?;
        Ok(refs.lines().find_map(|line| {
            let (tip, alias_of) = line.strip_prefix(&wanted)?.strip_prefix(' ')?.split_once(' ')?;
            let name = alias_of.strip_prefix("refs/heads/").unwrap_or(name);
            Some(Base { name: name.into(), tip: tip.into(), is_remote: false })
        }))
    }

    pub fn local_ref(&self) -> String {
        format!("refs/heads/{}", self.name)
    }
}

impl Workspace<'_> {
    /// The base as it is now. A remote one is fetched first.
    pub fn base(&self) -> Result<Base> {
        Base::find(&self.repo, self.base_name()?, true)
    }

    /// The base as this repository last saw it.
    pub fn known_base(&self) -> Result<Base> {
        Base::find(&self.repo, self.base_name()?, false)
    }

    fn base_name(&self) -> Result<&str> {
        self.job
            .base
            .as_deref()
            .ok_or_else(|| trouble(Reason::BaseMissing, "it has no base branch"))
    }
}
