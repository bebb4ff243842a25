//! The part of the queue that a person wants to see.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::names;
use crate::job::Job;
use crate::store::{ProjectDir, Store};

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Filter {
    /// Only the project that holds this directory
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    cwd: Option<PathBuf>,
    /// Only the jobs that have this tag; repeat it for more
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
}

impl Filter {
    /// Whether a job is wanted.
    pub fn test<'a>(&'a self, store: &'a Store) -> Result<impl Fn(&Job) -> bool + 'a> {
        let is_wanted = self.test_project_and_tag(store)?;
        Ok(move |job: &Job| is_wanted(job.project(), job.tag.as_deref()))
    }

    pub fn test_project_and_tag<'a>(
        &'a self,
        store: &'a Store,
    ) -> Result<impl Fn(&Path, Option<&str>) -> bool + 'a> {
        let is_wanted = self.test_project(store)?;
        Ok(move |project: &Path, own: Option<&str>| {
            let has = |tag: &String| own.is_some_and(|own| own.eq_ignore_ascii_case(tag));
            (self.tags.is_empty() || self.tags.iter().any(has)) && is_wanted(project)
        })
    }

    pub fn test_project<'a>(&self, store: &'a Store) -> Result<impl Fn(&Path) -> bool + use<'a>> {
        let only = self.cwd.is_some().then(|| self.projects(store)).transpose()?;
        Ok(move |project: &Path| {
            only.as_ref().is_none_or(|only| only.contains(&store.project(project)))
        })
    }

    /// The projects that may have a wanted job.
    pub fn projects(&self, store: &Store) -> Result<Vec<ProjectDir>> {
        names::projects(store, self.cwd.as_deref())
    }
}
