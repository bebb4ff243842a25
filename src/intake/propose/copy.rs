//! A copy of what is committed, which is all that a job will see. It goes when it is dropped.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::repo::git::{Checkout, Repo};

pub struct Copy {
    scratch: TempDir,
    /// What the person's directory is in it.
    pub cwd: PathBuf,
}

impl Copy {
    pub fn of(checkout: &Checkout, cwd: &Path) -> Result<Copy> {
        let scratch = tempfile::Builder::new().prefix("sm-plan-").tempdir()?;
        let top = scratch.path().join("repository");
        Repo::open(&checkout.top).clone_shared(&top).context("cannot copy the repository")?;
        let cwd = top.join(cwd.strip_prefix(&checkout.top)?);
        fs::create_dir_all(&cwd)?;
        Ok(Copy { scratch, cwd })
    }

    pub fn top(&self) -> PathBuf {
        self.scratch.path().join("repository")
    }
}
