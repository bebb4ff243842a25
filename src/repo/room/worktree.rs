//! A room's worktree and its git directory: adding, entering, repairing and removing them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::git_dir::RoomGitDir;
use super::migrate;
use crate::job::{Commit, Job, Room, Stage};
use crate::repo::git::{GitStatus, Repo, StatusScope, common_dir, git_dir};
use crate::repo::provision::files::remove;
use crate::repo::provision::{editable, environment};
use crate::repo::{Artifacts, confine};
use crate::sandbox::Needs;
use crate::sandbox::prepared::real;
use crate::store::{Lock, Store, file};
use crate::util::error::warn;

pub struct Worktree<'a> {
    pub store: &'a Store,
    pub job: &'a Job,
    /// The person's repository.
    pub repo: Repo,
    top: PathBuf,
}

/// A room whose git config has just been reset, and the only way to run git on its files. That git
/// runs the person's hooks, never the room's, and is confined as the job is.
///
/// Enter again after an agent, a gate or a set-up has run in the room.
#[derive(derive_more::Deref)]
pub struct Entered<'a> {
    pub tree: &'a Worktree<'a>,
    #[deref]
    git: Repo,
}

impl<'a> Worktree<'a> {
    /// Every git that this runs gets the variables of `repo`.
    pub fn new(store: &'a Store, job: &'a Job, room: &Room, repo: &Repo) -> Worktree<'a> {
        let top = room.path.clone().unwrap_or_else(|| store.worktree(&job.id()));
        let tree = Worktree { store, job, repo: repo.clone(), top };
        if let Err(error) = migrate::linked_worktree(&tree) {
            warn(format_args!("cannot turn {} into a room: {error:#}", tree.top.display()));
        }
        tree
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    /// Call this only when nothing else runs in the room. It removes the locks that a killed git left
    /// on what only this job writes, and any config by which an agent could make our git run a program.
    pub fn enter(&self) -> Result<Entered<'_>> {
        let common = common_dir(self.job.project());
        let own_refs = [self.job.slug.saves_ref(), self.job.slug.pins_ref()];
        let own_refs = own_refs.iter().flat_map(|it| fs::read_dir(common.join(it))).flatten();
        let mut locks: Vec<_> = own_refs.flatten().map(|entry| entry.path()).collect();
        locks.retain(|path| path.extension().is_some_and(|end| end == "lock"));
        locks.push(common.join(self.branch_ref() + ".lock"));
        locks.extend(self.git_dir().iter().flat_map(RoomGitDir::locks));
        locks.iter().try_for_each(|lock| remove(lock))?;
        if let Some(git_dir) = self.git_dir() {
            git_dir.reset_config(
                (self.job.sandboxed == Some(true)).then_some(&self.job.work.grants),
            )?;
        }

        let git = self.sandboxed().at(self.top()).without_replacements();
        let variables = environment::for_room(
            self.store,
            self.job.own_checkout(),
            self.top(),
            &editable::on_path(),
        );
        // Once the job has landed, the person's hooks may be the job's own.
        let has_landed = matches!(self.job.stage(), Stage::Cleanup(_));
        let git = if has_landed { git } else { git.with_hooks(self.repo.hooks_dir()?) };
        Ok(Entered { tree: self, git: git.with_variables(variables) })
    }

    /// The person's repository, with git confined as the job is.
    pub fn sandboxed(&self) -> Repo {
        self.repo.clone().in_sandbox(self.git_needs())
    }

    fn git_needs(&self) -> Option<Needs> {
        let needs = confine::in_room(self.store, self.job, self.top())?;
        // A submodule may have to be fetched, and has a config of its own.
        let is_git_alone = !self.top().join(".gitmodules").exists()
            && self.repo.runs_other_programs().is_ok_and(|runs| !runs);
        Some(Needs { is_git_alone, ..needs })
    }

    pub(super) fn planned_git_dir(&self) -> RoomGitDir<'_> {
        RoomGitDir { dir: self.store.room_of(self.top()).join("git"), repo: &self.repo }
    }

    /// The room's own git directory, if it exists. It may outlast the room's files.
    pub fn git_dir(&self) -> Option<RoomGitDir<'_>> {
        Some(self.planned_git_dir()).filter(RoomGitDir::exists)
    }

    /// For reading the room's refs, whether or not its files are still there. If its git directory
    /// is unusable, this is the person's repository.
    pub fn refs(&self) -> Repo {
        match self.git_dir().filter(RoomGitDir::has_valid_head) {
            Some(git_dir) => self.sandboxed().with_git_dir(git_dir.dir),
            None => self.repo.clone(),
        }
    }

    pub fn artifacts(&'a self, room: &'a Room) -> Artifacts<'a> {
        Artifacts { job: self.job, top: self.top(), subdir: &room.subdir }
    }

    pub fn branch(&self) -> String {
        self.job.branch.clone().unwrap_or_else(|| self.job.slug.branch())
    }

    pub fn branch_ref(&self) -> String {
        format!("refs/heads/{}", self.branch())
    }

    /// The tip of the job's branch, if it has one.
    pub fn branch_tip(&self) -> Result<Option<Commit>> {
        // Starting a git in the room is needless if the branch is where we last published it.
        let published = self.repo.commit(&self.branch_ref())?;
        let in_room = self.git_dir().map(|git_dir| git_dir.read(&self.branch_ref()));
        if published.is_some() && published.as_deref() == in_room.as_deref().map(str::trim_end) {
            return Ok(published);
        }
        self.refs().commit(&self.branch_ref())
    }

    /// The tip of the job's branch or, if that was deleted, the last commit in the room's reflog.
    pub fn last_tip(&self) -> Result<Option<Commit>> {
        if let Some(tip) = self.branch_tip()? {
            return Ok(Some(tip));
        }
        let log = self.git_dir().map(|git_dir| git_dir.read("logs/HEAD")).unwrap_or_default();
        let mut ids = log.lines().rev().filter_map(|line| line.split(' ').nth(1));
        ids.find(|id| id.contains(|c| c != '0')).map_or(Ok(None), |id| self.refs().commit(id))
    }

    /// Whether the worktree's `.git` leads to the room's git directory, and that is usable. If not, a
    /// git that we ran there would fail for ever, or act on some other repository.
    pub fn is_whole(&self) -> bool {
        self.git_dir()
            .is_some_and(|own| own.has_valid_head() && real(&own.dir) == real(&git_dir(self.top())))
    }

    /// Held while a worktree or a branch is added or removed.
    pub fn lock(&self) -> Result<Lock> {
        Lock::take(&self.store.project(self.job.project()).worktree_lock())
    }

    /// Replaces whatever is at the room's path with a repository whose branch is at `start`. Its
    /// files are not yet checked out.
    pub fn add(&self, start: &Commit) -> Result<()> {
        self.remove(&self.lock()?)?;
        let git_dir = self.planned_git_dir();
        git_dir.create(&self.branch_ref(), start)?;
        self.top().parent().map_or(Ok(()), file::make_dir)?;
        fs::create_dir(self.top())?;
        link_to_git_dir(self.top(), &git_dir.dir)
    }

    /// Removes the worktree and its git directory.
    pub fn remove(&self, _held: &Lock) -> Result<()> {
        let above = real(self.top().parent().unwrap_or(self.top()));
        ensure!(
            self.store.worktree_dirs().any(|ours| above.starts_with(real(&ours))),
            "{} is outside the store, so it is not ours to remove",
            self.top().display()
        );
        // Rename first, so that half a tree is never taken for one whose files the job deleted.
        let doomed = self.beside("removing");
        remove(&doomed)?;
        file::optional(fs::rename(self.top(), &doomed), self.top())?;
        // Without this file the git directory counts as gone, so half of one is never used.
        remove(&self.planned_git_dir().dir.join("objects/info/alternates"))?;
        remove(&self.store.room_of(self.top())).and_then(|()| remove(&doomed))
    }

    /// A path next to the worktree's, and so on the same file system.
    pub fn beside(&self, suffix: &str) -> PathBuf {
        let mut path = self.top().as_os_str().to_owned();
        path.push(format!("~{suffix}"));
        path.into()
    }
}

impl Entered<'_> {
    /// Puts the job's branch at `tip` and HEAD on that branch, and changes no file.
    pub fn point_at(&self, tip: &Commit) -> Result<()> {
        self.set_ref(&self.tree.branch_ref(), tip)?;
        let head = self.tree.git_dir().map(|git_dir| git_dir.read("HEAD")).unwrap_or_default();
        let is_attached = head.trim_end().strip_prefix("ref: ") == Some(&self.tree.branch_ref());
        if is_attached { Ok(()) } else { self.attach_head(&self.tree.branch_ref()) }
    }

    /// Tries the person's own clones of the submodules first, as they need no network and no key.
    pub fn update_submodules(&self) -> Result<()> {
        let mirrors = self.tree.repo.submodule_clones()?;
        // The room may have had no submodule when it was entered.
        let git = self.git.clone().in_sandbox(self.tree.git_needs());
        if !mirrors.is_empty() && git.update_submodules(&mirrors).is_ok() {
            return Ok(());
        }
        git.update_submodules(&[])
    }

    /// Repairs an unreadable index, or a HEAD that names no commit, without changing any file.
    pub fn status(&self, scope: StatusScope) -> Result<GitStatus> {
        let status = self.git.status(scope);
        if status.as_ref().is_ok_and(|status| status.head.is_some()) || !self.tree.is_whole() {
            return status;
        }
        if self.commit("HEAD")?.is_none() {
            let tip = self.tree.last_tip()?.or(self.tree.job.workspace().fork().cloned());
            self.point_at(&tip.context("the worktree's HEAD names no commit")?)?;
        }
        if !self.can_read_index() {
            remove(&git_dir(&self.dir).join("index"))?;
            self.read_tree("HEAD")?;
        }
        self.git.status(scope)
    }
}

/// Writes the `.git` file of the checkout at `top`.
pub(in crate::repo) fn link_to_git_dir(top: &Path, git_dir: &Path) -> Result<()> {
    file::write(&top.join(".git"), format!("gitdir: {}\n", git_dir.display()).as_bytes())
}
