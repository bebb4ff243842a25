//! A project's `history.jsonl`: the rows of archived jobs. For each slug, the last line wins.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader};

use anyhow::{Context, Result};

use super::{ProjectDir, file};
use crate::base::error::warn;
use crate::job::{Job, Slug};

impl ProjectDir {
    /// Shows `visit` every row, oldest first.
    pub fn scan_history(&self, mut visit: impl FnMut(Job)) -> Result<()> {
        let path = self.history_file();
        let Some(history) = file::optional(File::open(&path), &path)? else { return Ok(()) };
        for (index, line) in BufReader::new(history).split(b'\n').enumerate() {
            let line = line.with_context(|| format!("cannot read {}", path.display()))?;
            match file::parse_json(&line) {
                Ok(job) => visit(job),
                // A torn append, which was repeated: its job's file went only once it was whole.
                Err(error) if error.downcast_ref().is_some_and(serde_json::Error::is_eof) => {}
                Err(error) => warn(format_args!("{}, line {}: {error}", path.display(), index + 1)),
            }
        }
        Ok(())
    }

    /// The last row of each archived job whose slug or bare name is one of `names`.
    pub fn archived(&self, names: &BTreeSet<&str>) -> Result<Vec<Job>> {
        let mut found = BTreeMap::new();
        if !names.is_empty() {
            self.scan_history(|job| {
                if names.contains(job.slug.as_str()) || names.contains(job.slug.bare()) {
                    found.insert(job.slug.clone(), job);
                }
            })?;
        }
        Ok(found.into_values().collect())
    }

    /// The last row of each archived job that `fits`, among those whose slug, bare name or number
    /// is `name`.
    pub fn archived_as(&self, _name: &str, fits: impl Fn(&Slug) -> bool) -> Result<Vec<Job>> {
        let mut found = BTreeMap::new();
        self.scan_history(|job| {
            if fits(&job.slug) {
                found.insert(job.slug.clone(), job);
            }
        })?;
        Ok(found.into_values().collect())
    }

    /// A job's live row, or else its last one in history.
    pub fn find(&self, slug: &Slug) -> Result<Option<Job>> {
        match super::read_job(&self.job_file(slug))? {
            Some(job) => Ok(Some(job)),
            None => Ok(self.archived_as(slug.as_str(), |other| other == slug)?.pop()),
        }
    }
}
