//! Brings a worktree back to exactly one commit, so that a gate judges that commit and nothing else.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::{DirEntry, WalkDir};

use super::shell::{Red, Shell};
use super::status::Kind;
use super::{Workspace, git_dir, operation};
use crate::config::Project;

impl Workspace<'_> {
    /// Undoes whatever a rebase or a gate of ours has done since the tip was recorded.
    pub fn restore(&self) -> Result<()> {
        match self.state.tip.as_deref().filter(|_| self.has_worktree()) {
            Some(tip) => self.return_to(tip).map(drop),
            None => Ok(()),
        }
    }

    /// Leaves `tip`'s files, and of the others only set-up's, artifacts and build caches. Returns
    /// whether HEAD was still there.
    fn return_to(&self, tip: &str) -> Result<bool> {
        const WITH_IGNORED: &[&str] = &["--ignored=matching"];
        self.unlock()?;
        let mut status = self.status(WITH_IGNORED)?;
        let unfinished = operation(&git_dir(self.top()));
        let was_there = status.head.as_deref() == Some(tip);
        let is_on_branch = status.branch == Some(self.branch());
        if !was_there || !is_on_branch || status.has_changes() || unfinished.is_some() {
            match unfinished {
                Some("bisect") => drop(self.tree.run(["bisect", "reset", "HEAD"])?),
                Some(operation) => drop(self.tree.run([operation, "--quit"])?),
                None => {}
            }
            // Not `checkout -B`, which would run the person's hooks again.
            self.tree.run(["symbolic-ref", "HEAD", &self.branch_ref()])?;
            self.tree.run(["reset", "--quiet", "--hard", tip])?;
            self.update_submodules()?;
            status = self.status(WITH_IGNORED)?;
        }
        for (kind, path) in status.entries {
            if kind == Kind::Untracked || (kind == Kind::Ignored && !self.is_in_cache(&path)) {
                self.remove_unless_kept(&path, kind)?;
            }
        }
        Ok(was_there)
    }

    /// Like [`restore`](Self::restore), where a person may have been in the worktree meanwhile.
    pub fn save_and_restore(&self) -> Result<()> {
        if self.state.tip.is_some() && self.has_worktree() {
            self.unlock()?;
            self.keep(&self.snapshot()?)?;
        }
        self.restore()
    }

    fn is_in_cache(&self, path: &Path) -> bool {
        path.ancestors().any(|dir| self.is_cache(dir))
    }

    fn is_cache(&self, dir: &Path) -> bool {
        !dir.as_os_str().is_empty() && self.top().join(dir).join("CACHEDIR.TAG").exists()
    }

    fn remove_unless_kept(&self, path: &Path, kind: Kind) -> Result<()> {
        if self.is_foreign(path) || self.is_artifact(path) {
            return Ok(());
        }
        // With its final slash, a link would be taken for the directory that it points to.
        let whole: PathBuf = self.top().join(path).components().collect();
        if !whole.symlink_metadata().is_ok_and(|entry| entry.is_dir()) {
            return remove(&whole);
        }
        if kind == Kind::Ignored && self.is_cache(path) {
            return Ok(());
        }
        let _ = fs::set_permissions(&whole, fs::Permissions::from_mode(0o755));
        for entry in fs::read_dir(&whole)? {
            self.remove_unless_kept(&path.join(entry?.file_name()), kind)?;
        }
        // It stays if anything in it did.
        let _ = fs::remove_dir(&whole);
        Ok(())
    }

    /// The directories that git has no file in, less set-up's and build caches. Each comes before
    /// the one that holds it.
    pub(super) fn untracked_directories(&self) -> Result<Vec<PathBuf>> {
        let inside =
            |entry: &DirEntry| Some(entry.path().strip_prefix(self.top()).ok()?.to_owned());
        let is_wanted = |entry: &DirEntry| {
            let is_ours = |dir: PathBuf| !self.is_foreign(&dir) && !self.is_in_cache(&dir);
            entry.file_type().is_dir() && inside(entry).is_some_and(is_ours)
        };
        let mut found = Vec::new();
        for path in self.tree.paths(["ls-files", "-z", "--others", "--directory"])? {
            let walk = WalkDir::new(self.top().join(path)).follow_root_links(false).into_iter();
            found.extend(walk.filter_entry(is_wanted).flatten().filter_map(|entry| inside(&entry)));
        }
        found.reverse();
        Ok(found)
    }

    /// Readies the recorded tip for its gate. Returns a failure of set-up that the job brought about.
    pub fn ready_for_gate(&mut self, settings: &Project, shell: &Shell) -> Result<Option<Red>> {
        self.restore()?;
        // A commit can't hold an empty directory, so the gate must not pass on one.
        for dir in self.untracked_directories()? {
            if !self.state.empty_dirs.contains(&dir) {
                let _ = fs::remove_dir(self.top().join(dir));
            }
        }
        fs::create_dir_all(self.cwd())?;
        let Some(red) = self.set_up(settings, shell)? else { return Ok(None) };
        let (changed, locks) = (self.changed(&self.fork()?, &self.head()?)?, self.lock_files());
        if changed.iter().any(|path| locks.contains(path)) {
            return Ok(Some(red));
        }
        Err(super::setup::failed(&red))
    }

    /// Only for after a gate: they were clean before it, and nothing inside them is ever saved.
    fn clean_submodules(&self) -> Result<()> {
        if self.has_worktree() && self.top().join(".gitmodules").exists() {
            let clean = "git reset --quiet --hard && git clean --quiet -fd";
            self.tree.run(["submodule", "--quiet", "foreach", "--recursive", clean])?;
        }
        Ok(())
    }

    /// Runs a gate on the recorded tip, and removes what it leaves. In place, it just runs it.
    pub fn gate(&self, commands: &[String], shell: &Shell) -> Result<Option<Red>> {
        let red = shell.lines("gate", commands, &self.cwd())?;
        let Some(tip) = &self.state.tip else { return Ok(red) };
        self.clean_submodules()?;
        let how = if !self.has_worktree() {
            "destroyed its worktree"
        } else if !self.return_to(tip)? {
            "moved HEAD off the commit under test"
        } else {
            return Ok(red);
        };
        let (command, output) = (commands.join("; "), String::new());
        Ok(red.or(Some(Red { command, how: how.into(), output })))
    }
}

/// Removes a file or a tree, read-only directories included, following no link.
pub(super) fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(())
        }
        Ok(entry) if entry.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            for dir in
                WalkDir::new(path).into_iter().flatten().filter(|entry| entry.file_type().is_dir())
            {
                fs::set_permissions(dir.path(), fs::Permissions::from_mode(0o700))?;
            }
            fs::remove_dir_all(path)
        }),
        _ => fs::remove_file(path),
    };
    removed.with_context(|| format!("cannot remove {}", path.display()))
}
