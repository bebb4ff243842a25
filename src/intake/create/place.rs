//! Where a job works and where it lands.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::{self, Config, Land};
use crate::job::Job;
use crate::repo::{Base, Checkout, Repo};
use crate::util::error::refusal;

#[derive(Clone, Debug)]
pub struct Place {
    pub cwd: PathBuf,
    pub project: PathBuf,
    pub base: Option<String>,
    pub in_place: bool,
}

impl Place {
    /// Finds the project of `cwd` by running git. `base` defaults to the project's, and
    /// then to the checked-out branch.
    pub fn find(cwd: &Path, base: Option<&str>) -> Result<Place> {
        let cwd = real_directory(cwd)?;
        let Some(checkout) = Checkout::of(&cwd)? else {
            return Ok(Place { project: cwd.clone(), cwd, base: None, in_place: true });
        };
        let config = Config::load()?;
        let project = config.project(&checkout.project);
        let named = base.or(project.base);
        let mut base = named.map_or_else(|| branch_to_land_on(&cwd), |base| Ok(base.to_owned()))?;
        if project.land == Land::Pr {
            base = Base::on_remote(&Repo::open(&checkout.project), &base)?.ok_or_else(|| {
                let what = format!("{base} is on no remote, so no pull request can go to it");
                refusal(
                    what,
                    "push it with `git push -u`, or set `base = \"origin/main\"` under [project]",
                )
            })?;
        }
        Ok(Place { cwd, project: checkout.project, base: Some(base), in_place: false })
    }

    pub fn of_job(job: &Job) -> Place {
        Place {
            cwd: job.cwd().to_owned(),
            project: job.project().to_owned(),
            base: job.base.clone(),
            in_place: job.in_place,
        }
    }

    pub fn apply(&self, job: &mut Job) {
        job.cwd = Some(self.cwd.clone());
        job.project = Some(self.project.clone());
        job.base.clone_from(&self.base);
        job.in_place = self.in_place;
        if !self.in_place && job.branch.is_none() {
            job.branch = Some(job.slug.branch());
        }
    }
}

fn branch_to_land_on(cwd: &Path) -> Result<String> {
    let state = match Repo::new(cwd).branch()? {
        // A job's branch is deleted when that job lands, so it can't be a base.
        Some(branch) if branch.starts_with("sm-job/") => "a job's own branch",
        Some(branch) => return Ok(branch),
        None => "a detached HEAD",
    };
    Err(refusal(
        format!("{} is on {state}, so there is no branch to land on", cwd.display()),
        "check out a branch, or name one as `base` (--base BRANCH)",
    ))
}

/// A `cwd` as it is stored: absolute, with no `~` and no symbolic link.
pub fn real_directory(cwd: &Path) -> Result<PathBuf> {
    let fault = match config::expand_home(cwd).canonicalize() {
        Ok(real) if !real.is_dir() => "is not a directory".into(),
        Ok(real) if real.to_str().is_none() => "has a name that is not UTF-8".into(),
        // Git's output and the front matter are line-based, so a path can't hold a newline.
        Ok(real) if real.to_string_lossy().contains(['\n', '\r']) => {
            let what = format!("the path {real:?} holds a newline");
            return Err(refusal(what, "rename that directory: its path must fit on one line"));
        }
        Ok(real) => return Ok(real),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => "does not exist".into(),
        Err(error) => format!("cannot be used: {error}"),
    };
    Err(refusal(
        format!("the cwd {} {fault}", cwd.display()),
        "set `cwd` to the directory that the agent should work in",
    ))
}
