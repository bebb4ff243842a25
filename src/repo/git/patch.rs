//! Diffs as text, for a person or a reviewer to read.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Repo, git_dir};
use crate::job::Range;

/// Displays as the options of `git diff`.
#[derive(Clone, Copy, derive_more::Display)]
pub enum DiffFormat {
    #[display("--numstat -z")]
    Counts,
    /// A diffstat that is this many columns wide.
    #[display("--stat={_0}")]
    Stat(usize),
    /// A diffstat that is this many columns wide, and then the patch.
    #[display("--patch --stat={_0}")]
    Patch(usize),
}

impl Repo {
    /// The diff from `from` to the commit `to`, or else to the working tree with its untracked files.
    /// It leaves out the `excluded` paths, runs no diff driver, and changes nothing.
    pub fn diff_text(
        &self,
        from: &str,
        to: Option<&str>,
        excluded: &[PathBuf],
        format: DiffFormat,
    ) -> Result<String> {
        let format = format.to_string();
        let plain =
            "diff --no-color --no-ext-diff --no-textconv --no-relative --ignore-submodules=dirty";
        let words =
            plain.split(' ').chain(format.split(' ')).chain([from]).chain(to).chain(["--", ":/"]);
        let exclude = |path: &PathBuf| {
            OsString::from_iter([":(top,literal,exclude)".as_ref(), path.as_os_str()])
        };
        let args = words.map(OsString::from).chain(excluded.iter().map(exclude));
        if to.is_some() {
            return self.run(args);
        }
        // Untracked files are added to a copy of the index.
        let scratch = tempfile::tempdir().context("cannot make a temporary directory")?;
        let index = git_dir(&self.dir).join("index");
        let copy = scratch.path().join("index");
        if let Ok(written) = fs::metadata(&index).and_then(|index| index.modified()) {
            fs::copy(&index, &copy).with_context(|| format!("cannot copy {}", index.display()))?;
            // Git reads again any file that is as new as the index.
            File::open(&copy)?.set_modified(written)?;
        }
        let repo = self.also_writing(scratch.path()).with_env("GIT_INDEX_FILE", copy);
        // One path that can't be added, such as an empty nested repository, mustn't hide the rest.
        repo.try_run(["add", "--intent-to-add", "--ignore-errors", "--", ":/"])?;
        repo.run(args)
    }

    /// The diffstat and the patch of `range`, in a form that no setting of the person's changes.
    pub fn plain_patch(&self, range: &Range) -> Result<String> {
        let flags = "diff-tree --patch --stat --find-renames --no-ext-diff --no-textconv";
        self.run(flags.split(' ').chain([&*range.from, &range.to]))
    }

    /// One line for each commit since `fork`, newest first.
    pub fn short_log(&self, fork: &str) -> Result<String> {
        self.run(["log", "--no-show-signature", "--format=%h %s", &format!("{fork}..HEAD"), "--"])
    }

    pub fn short_status(&self) -> Result<String> {
        self.run(["status", "--short"])
    }
}
