//! Where a checkout is, and where git keeps what it knows of one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{Repo, check_version};
use crate::util::error::refusal;

/// In a room's private repository, this names the project that the room is for.
pub const PROJECT_FILE: &str = "sm-project";

/// Where a directory stands in git.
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
            check_version(&git)?;
            let what = format!("the path of the repository of {dir:?} holds a newline");
            return Err(refusal(what, "rename that directory: its path must fit on one line"));
        }
        let [top, own, common] = text.lines().map(Path::new).collect::<Vec<_>>()[..] else {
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
pub fn common_dir(project: &Path) -> PathBuf {
    if project.join(".git").exists() { git_dir(project) } else { project.to_owned() }
}

/// What git is in the middle of, in the checkout whose directory this is.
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
