//! Finds a checkout, its git directory and its linked worktrees. See gitrepository-layout(5).

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::Repo;
use crate::sandbox::prepared::real;
use crate::util::error::refusal;

/// The file in a room's git directory that holds the path of the room's project.
pub const PROJECT_FILE: &str = "sm-project";

/// The checkout that holds a directory.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkout {
    /// The top of the working tree that holds the directory.
    pub top: PathBuf,
    /// The main repository's root, which differs from `top` in a linked worktree.
    pub project: PathBuf,
}

impl Checkout {
    /// `None` outside git. `dir` is a real path, with no symbolic links.
    pub fn of(dir: &Path) -> Result<Option<Checkout>> {
        if !dir.ancestors().any(|dir| dir.join(".git").exists()) {
            return Ok(None);
        }
        let git = Repo::new(dir).with_env("LC_ALL", "C");
        let query = ["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir"];
        let output = git.try_run(query.into_iter().chain(["--git-common-dir"]))?;
        if output.stderr.contains("not a git repository (or any") {
            return Ok(None);
        }
        let text = output.text();
        if text.lines().count() > 3 {
            // An old git prints back the option that it doesn't know.
            git.check_version()?;
            let what = format!("the path of the repository of {dir:?} holds a newline");
            return Err(refusal(what, "rename that directory: its path must fit on one line"));
        }
        let Some([top, own, common]) = text.lines().map(Path::new).collect_array() else {
            bail!("git cannot read {}: {}", dir.display(), output.complaint());
        };
        if let Ok(project) = std::fs::read_to_string(own.join(PROJECT_FILE)) {
            return Ok(Some(Checkout { top: top.to_owned(), project: project.into() }));
        }
        let project = match common.parent() {
            _ if own == common => top,
            Some(main) if common.ends_with(".git") => main,
            // A bare repository: git runs as well there as in a checkout.
            _ => common,
        };
        Ok(Some(Checkout { top: top.to_owned(), project: project.to_owned() }))
    }
}

/// The root of the project that holds `dir`: its main repository, else `dir` itself.
pub fn project_root(dir: &Path) -> Result<PathBuf> {
    let dir = dir.canonicalize().with_context(|| format!("cannot use {}", dir.display()))?;
    Ok(Checkout::of(&dir)?.map_or(dir, |checkout| checkout.project))
}

/// The directory that holds a checkout's HEAD, index and operations in progress.
pub fn git_dir(top: &Path) -> PathBuf {
    let entry = top.join(".git");
    let link = std::fs::read_to_string(&entry).unwrap_or_default();
    link.strip_prefix("gitdir: ").map_or(entry, |path| top.join(path.trim_end_matches('\n')))
}

/// The directory that a repository's worktrees share.
pub fn common_dir(top: &Path) -> PathBuf {
    let own = if top.join(".git").exists() { git_dir(top) } else { top.to_owned() };
    match std::fs::read_to_string(own.join("commondir")) {
        Ok(link) => real(&own.join(link.trim_end_matches('\n'))),
        Err(_) => own,
    }
}

/// Each linked worktree of a repository, as its git directory and the top level that is recorded there.
pub fn worktree_records(root: &Path) -> Vec<(PathBuf, PathBuf)> {
    let with_top = |record: PathBuf| {
        let link = std::fs::read_to_string(record.join("gitdir")).ok()?;
        let top = real(record.join(link.trim_end_matches('\n')).parent()?);
        Some((record, top))
    };
    let records = common_dir(root).join("worktrees").read_dir().into_iter().flatten().flatten();
    records.filter_map(|record| with_top(record.path())).collect()
}

impl Repo {
    /// The top level of each checkout that has `branch` checked out. A checkout that is rebasing or
    /// bisecting the branch counts, although its HEAD is detached.
    pub fn checkouts_of(&self, branch: &str) -> Result<Vec<PathBuf>> {
        let full_name = format!("refs/heads/{branch}");
        let has_branch = |git_dir: &Path| -> Result<bool> {
            let notes = ["rebase-merge/head-name", "rebase-merge/update-refs"];
            let notes = notes.into_iter().chain(["rebase-apply/head-name", "BISECT_START"]);
            let mut notes = notes.filter_map(|it| std::fs::read_to_string(git_dir.join(it)).ok());
            Ok(match self.with_git_dir(git_dir).symbolic_ref("HEAD")? {
                Some(head) => head == full_name,
                None => notes.any(|note| note.lines().any(|it| it == branch || it == full_name)),
            })
        };
        let mut tops = Vec::new();
        let is_checkout = self.dir.join(".git").exists();
        let is_bare = self.config()?.get_bool("core.bare").unwrap_or(!is_checkout);
        if !is_bare && has_branch(&common_dir(&self.dir))? {
            // A submodule with linked worktrees has its git directory as the project.
            tops.push(match is_checkout {
                true => self.dir.clone(),
                false => self.run(["rev-parse", "--show-toplevel"])?.into(),
            });
        }
        for (record, top) in worktree_records(&self.dir) {
            if top.join(".git").exists() && has_branch(&record)? {
                tops.push(top);
            }
        }
        Ok(tops)
    }
}

/// The git command, such as `rebase`, that is unfinished in the checkout with this git directory.
pub fn operation(git_dir: &Path) -> Option<&'static str> {
    let signs = [
        ("rebase-merge", "rebase"),
        ("rebase-apply/applying", "am"),
        ("rebase-apply", "rebase"),
        ("MERGE_HEAD", "merge"),
        ("CHERRY_PICK_HEAD", "cherry-pick"),
        ("REVERT_HEAD", "revert"),
        ("BISECT_START", "bisect"),
    ];
    signs.into_iter().find(|(file, _)| git_dir.join(file).exists()).map(|(_, name)| name)
}
