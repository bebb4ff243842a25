//! The files that a job must write in place of commits. One that was there before doesn't count.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Workspace;
use crate::store::file;

impl Workspace<'_> {
    pub(super) fn missing_artifacts(&self) -> Vec<String> {
        let names = self.job.work.artifacts.iter();
        names.filter(|name| self.written_artifact(name).is_none()).cloned().collect()
    }

    pub(super) fn is_artifact(&self, path: &Path) -> bool {
        let path = self.top().join(path);
        self.job.work.artifacts.iter().any(|name| self.artifact_places(name).contains(&path))
    }

    /// An artifact's path is from `cwd` or from the top, in the worktree or in the project.
    fn artifact_places(&self, name: &str) -> [PathBuf; 4] {
        let name = crate::config::expand_home(Path::new(name));
        [&self.cwd(), self.top(), self.job.cwd(), self.job.project()].map(|dir| dir.join(&name))
    }

    fn written_artifact(&self, name: &str) -> Option<PathBuf> {
        let is_new = |path: &PathBuf| {
            stamp(path).is_some_and(|now| self.state.stale_artifacts.get(path) != Some(&now))
        };
        self.artifact_places(name).into_iter().find(is_new)
    }

    pub(super) fn note_stale_artifacts(&mut self) {
        let places = self.job.work.artifacts.iter().flat_map(|name| self.artifact_places(name));
        self.state.stale_artifacts =
            places.filter_map(|path| Some((path.clone(), stamp(&path)?))).collect();
    }

    /// Copies the artifacts that are in the worktree, and would go with it, into `directory`.
    pub fn keep_artifacts(&self, directory: &Path) -> Result<()> {
        let written = self.job.work.artifacts.iter().filter_map(|name| self.written_artifact(name));
        for path in written.filter(|_| !self.state.in_place) {
            let Some(inside) = path
                .strip_prefix(self.top())
                .ok()
                .filter(|inside| crate::config::is_inside(inside))
            else {
                continue;
            };
            let kept = directory.join(inside);
            kept.parent().map_or(Ok(()), file::make_dir)?;
            fs::copy(&path, &kept)
                .and_then(|_| file::sync(&kept))
                .with_context(|| format!("cannot keep {}", path.display()))?;
        }
        Ok(())
    }
}

/// Tells one version of a non-empty file from another.
fn stamp(path: &Path) -> Option<String> {
    let file = path.metadata().ok().filter(|file| file.is_file() && file.len() > 0)?;
    Some(format!("{} {}.{}", file.len(), file.mtime(), file.mtime_nsec()))
}
