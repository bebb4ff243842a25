//! The part of the queue that a person wants to see.

use std::path::PathBuf;

use anyhow::Result;

use super::names;
use crate::job::Job;
use crate::store::Store;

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
        let only = self.cwd.as_deref().map(|cwd| names::projects(store, Some(cwd))).transpose()?;
        Ok(move |job: &Job| {
            let has =
                |tag: &String| job.tag.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(tag));
            (self.tags.is_empty() || self.tags.iter().any(has))
                && only.as_ref().is_none_or(|only| only.contains(&store.project(job.project())))
        })
    }
}
