//! A room's worktree and its repository: adding, mending and removing that one, and no other.
//!
//! A room of store format 1 is a linked worktree of the person's repository, and has no private one.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::git_dir::Private;
use super::user_config::Persons;
use crate::job::{Commit, Job, Room, Stage};
use crate::repo::git::{Repo, Status, common_dir, git_dir, submodules};
use crate::repo::provision::environment;
use crate::repo::provision::files::remove;
use crate::repo::{Artifacts, confine};
use crate::sandbox::prepared::real;
use crate::store::{Lock, Store, file};

pub struct Worktree<'a> {
    pub store: &'a Store,
    pub job: &'a Job,
    /// Git in the project's repository.
    pub repo: Repo,
    top: PathBuf,
    persons: OnceCell<Persons>,
}

impl<'a> Worktree<'a> {
    /// `repo` carries the environment for every git that this runs.
    pub fn new(store: &'a Store, job: &'a Job, room: &Room, repo: &Repo) -> Worktree<'a> {
        let top = room.path.clone().unwrap_or_else(|| store.worktree(&job.id()));
        Worktree { store, job, repo: repo.clone(), top, persons: OnceCell::new() }
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    /// Our git at the top of the worktree. It runs the person's own hooks, and never the room's.
    /// If anyone else may have been in the room, [`Worktree::reclaim`] it first.
    pub fn git(&self) -> Result<Repo> {
        // Once a job that changed them has landed, they are its own.
        let has_landed_hooks =
            matches!(self.job.stage(), Stage::Cleanup(_)) && !self.job.skipped_hooks.is_empty();
        let hooks = if has_landed_hooks { Path::new("/dev/null") } else { self.hooks()? };
        let git = self.sandboxed().at(self.top()).with_hooks(hooks);
        // With a replacement, the files that are gated would not be those of the commit.
        let git = git.with_setting("core.useReplaceRefs=false");
        let variables = environment::for_room(self.store, self.job.own_checkout(), self.top());
        Ok(variables.into_iter().fold(git, |git, (name, value)| git.with_env(name, value)))
    }

    /// Any git that reads the room's config, or runs a filter on its files, is confined as its job is.
    pub fn sandboxed(&self) -> Repo {
        self.repo.clone().in_sandbox(confine::in_room(self.store, self.job, self.top()))
    }

    /// Whether it is a linked worktree, whose commits go straight into the person's repository.
    pub fn is_linked(&self) -> bool {
        self.private().is_none() && !self.records().is_empty()
    }

    /// The person's own hooks.
    pub fn hooks(&self) -> Result<&Path> {
        Ok(&self.persons()?.hooks)
    }

    pub fn persons(&self) -> Result<&Persons> {
        if let Some(known) = self.persons.get() {
            return Ok(known);
        }
        Persons::read(&self.repo).map(|read| self.persons.get_or_init(|| read))
    }

    fn private_place(&self) -> Private<'_> {
        Private { dir: self.store.room_of(self.top()).join("git"), repo: &self.repo }
    }

    /// The room's own repository, if it has one.
    pub fn private(&self) -> Option<Private<'_>> {
        Some(self.private_place()).filter(Private::exists)
    }

    /// A git that only reads the room's refs, whether or not its files are still there.
    pub fn refs(&self) -> Repo {
        match self.private().filter(|private| has_sound_head(&private.dir)) {
            Some(private) => self.sandboxed().with_env("GIT_DIR", private.dir),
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
        self.refs().commit(&self.branch_ref())
    }

    /// The tip of the job's branch or, once that is deleted, where the worktree last saw it.
    pub fn last_tip(&self) -> Result<Option<Commit>> {
        let logged = || {
            let log = fs::read_to_string(self.records().first()?.join("logs/HEAD")).ok()?;
            let mut ids = log.lines().rev().filter_map(|line| line.split(' ').nth(1));
            ids.find(|id| id.contains(|c| c != '0')).map(String::from)
        };
        match self.branch_tip()? {
            Some(tip) => Ok(Some(tip)),
            None => logged().map_or(Ok(None), |id| self.refs().commit(&id)),
        }
    }

    /// Puts the branch at `tip` and HEAD on the branch, changing no file.
    pub fn point_at(&self, tip: &Commit) -> Result<()> {
        self.git()?.run(["update-ref", &self.branch_ref(), tip])?;
        self.git()?.run(["symbolic-ref", "HEAD", &self.branch_ref()]).map(drop)
    }

    /// Whether our directory and a sound record of git's name each other. If not, a git that we ran
    /// there would fail for ever, or act on some other checkout.
    pub fn is_whole(&self) -> bool {
        let record = git_dir(self.top());
        let is_private = self.private().is_some_and(|private| real(&private.dir) == real(&record));
        has_sound_head(&record) && (is_private || self.is_our_record(&record))
    }

    fn is_our_record(&self, record: &Path) -> bool {
        fs::read_to_string(record.join("gitdir")).is_ok_and(|link| {
            real(&record.join(link.trim_end_matches('\n'))) == real(self.top()).join(".git")
        })
    }

    /// Where git keeps the HEAD of a worktree at our path. It outlasts the directory.
    pub fn records(&self) -> Vec<PathBuf> {
        if let Some(private) = self.private() {
            return vec![private.dir];
        }
        let all = fs::read_dir(common_dir(self.job.project()).join("worktrees"));
        let all = all.into_iter().flatten().flatten().map(|entry| entry.path());
        all.filter(|record| self.is_our_record(record)).collect()
    }

    /// Held while a worktree or a branch is added or removed.
    pub fn lock(&self) -> Result<Lock> {
        Lock::take(&self.store.project(self.job.project()).worktree_lock())
    }

    /// Replaces whatever is at our path with a repository whose branch is at `start`. Its files are
    /// yet to be checked out.
    pub fn add(&self, start: &Commit) -> Result<()> {
        self.remove(&self.lock()?)?;
        let private = self.private_place();
        private.create(self.persons()?, &self.branch_ref(), start)?;
        self.top().parent().map_or(Ok(()), file::make_dir)?;
        fs::create_dir(self.top())?;
        file::write(
            &self.top().join(".git"),
            format!("gitdir: {}\n", private.dir.display()).as_bytes(),
        )?;
        self.reclaim()
    }

    /// The person's own clones of them come first: they need no network, and no key.
    pub fn update_submodules(&self) -> Result<()> {
        let git = self.git()?;
        let mirrors = &self.persons()?.mirrors;
        let local = mirrors.iter().fold(git.clone(), Repo::with_setting);
        if !mirrors.is_empty() && submodules::update(&local).is_ok() {
            return Ok(());
        }
        submodules::update(&git)
    }

    /// Removes our worktree and its repository or record. `worktree prune` would also forget the person's
    /// own on a disk that isn't mounted.
    pub fn remove(&self, _held: &Lock) -> Result<()> {
        let above = real(self.top().parent().unwrap_or(self.top()));
        ensure!(
            above.starts_with(real(&self.store.worktrees_dir())),
            "{} is outside the store, so it is not ours to remove",
            self.top().display()
        );
        let records = self.records();
        // It goes in one step: half a tree must not pass for one whose files the job deleted.
        let doomed = self.beside("removing");
        remove(&doomed)?;
        file::optional(fs::rename(self.top(), &doomed), self.top())?;
        // Without this file it is no repository, so that half of one is never used.
        remove(&self.private_place().dir.join("objects/info/alternates"))?;
        let room = self.store.room_of(self.top());
        records.iter().chain([&room, &doomed]).try_for_each(|path| remove(path))
    }

    /// A path next to the worktree's, and so on its file system.
    pub fn beside(&self, suffix: &str) -> PathBuf {
        let mut path = self.top().as_os_str().to_owned();
        path.push(format!("~{suffix}"));
        path.into()
    }

    /// Makes the room safe for our git again, once nothing else runs in it: removes the locks that a
    /// killed git left on what only this job writes, and the config that others have set.
    pub fn reclaim(&self) -> Result<()> {
        let common = common_dir(self.job.project());
        let linked = (self.is_whole() && self.private().is_none()).then(|| git_dir(self.top()));
        let ours =
            [self.job.slug.saves_ref(), self.job.slug.pins_ref()].map(|name| common.join(name));
        let mut locks = vec![common.join(self.branch_ref() + ".lock")];
        for directory in linked.into_iter().flat_map(|it| [it.join("reftable"), it]).chain(ours) {
            let entries = fs::read_dir(directory).into_iter().flatten().flatten();
            let is_lock = |path: &PathBuf| path.extension().is_some_and(|end| end == "lock");
            locks.extend(entries.map(|entry| entry.path()).filter(is_lock));
        }
        let private = self.private();
        locks.extend(private.iter().flat_map(Private::locks));
        locks.iter().try_for_each(|lock| remove(lock))?;
        let is_sandboxed = self.job.sandboxed == Some(true);
        private.map_or(Ok(()), |private| private.reset_config(self.persons()?, is_sandboxed))
    }

    /// A worktree whose index can't be read, or whose HEAD names no commit, is mended first, which
    /// changes none of its files.
    pub fn status(&self, flags: &[&str]) -> Result<Status> {
        let status = Status::of(&self.git()?, flags);
        if status.as_ref().is_ok_and(|status| status.head.is_some()) || !self.is_whole() {
            return status;
        }
        if self.git()?.commit("HEAD")?.is_none() {
            let tip = self.last_tip()?.or(self.job.site().fork().cloned());
            self.point_at(&tip.context("the worktree's HEAD names no commit")?)?;
        }
        if self.git()?.run(["ls-files", "--unmerged"]).is_err() {
            remove(&git_dir(self.top()).join("index"))?;
            self.git()?.run(["read-tree", "HEAD"])?;
        }
        Status::of(&self.git()?, flags)
    }
}

fn has_sound_head(git_dir: &Path) -> bool {
    let head = git_dir.join("HEAD");
    let head = head.is_file().then(|| fs::read_to_string(head).ok()).flatten().unwrap_or_default();
    let is_id = head.len() >= 40 && head.trim_end().chars().all(|c| c.is_ascii_hexdigit());
    is_id || head.starts_with("ref: refs/")
}
