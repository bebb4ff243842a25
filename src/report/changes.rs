//! What a job changed: the commits that landed, or else all that it has done since its fork.
//!
//! Nothing is modified: untracked files are added to a copy of the index.

use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::phrases::count;
use super::terminal::{Screen, Style};
use crate::job::{Commit, Job, Status};
use crate::repo::land::edited::has_commits;
use crate::repo::{self, Base, DiffFormat, Repo, confine, git_dir};
use crate::store::Store;
use crate::util::error::refusal;
use crate::util::text::shell_word;

#[derive(Clone, Copy, Debug, Default, Serialize, derive_more::Display)]
#[display("{} +{insertions} -{deletions}", count(*files, "file"))]
pub struct Diffstat {
    pub files: usize,
    pub insertions: u64,
    pub deletions: u64,
}

pub struct Changes {
    git: Repo,
    from: Commit,
    pub tip: Commit,
    /// The changes go beyond `tip`, to the files of the working tree.
    has_files: bool,
    /// Paths in the working tree that aren't the job's work.
    foreign: Vec<PathBuf>,
}

impl Changes {
    pub fn of(store: &Store, job: &Job) -> Result<Changes> {
        let none = |why: &str| {
            let hint = format!("`sm show {}` says more", shell_word(job.slug.as_str()));
            refusal(format!("{} has no diff: {why}", job.slug), hint)
        };
        if job.in_place {
            return Err(none("its directory is outside git"));
        }
        let git = Repo::new(job.project());
        let between =
            |git, from, tip| Changes { git, from, tip, has_files: false, foreign: Vec::new() };
        if let Some(own) = &job.own_commits
            && has_commits(&git, own)?
        {
            return Ok(between(git, own.from.clone(), own.to.clone()));
        }
        if let Some(landed) = &job.landed_commit {
            let from = job.landed_from.clone().unwrap_or_else(|| format!("{landed}^"));
            let ends = git.commit(&from)?.zip(git.commit(landed)?);
            let (from, to) = ends.ok_or_else(|| none("its commits are gone"))?;
            return Ok(between(git, from, to));
        }
        let in_project = job.workspace().is_in_place() && job.status != Status::Completed;
        let worktree = job.worktree.as_ref().filter(|path| path.join(".git").exists());
        let working = worktree.map(Repo::open);
        let working = working.or_else(|| in_project.then(|| git.clone()));
        let working = working.map(|git| git.in_sandbox(confine::needs(store, job)));
        // Ignore the worktree while a rebase or a gate may be changing it.
        let restore = job.stage().restore_point();
        let working = working.filter(|_| restore.is_none());
        let tip = match (&working, restore.as_deref().or(job.branch.as_deref())) {
            (Some(working), _) => working.commit("HEAD")?,
            (None, Some(branch)) => git.commit(branch)?,
            (None, None) => None,
        };
        let tip = tip.ok_or_else(|| none("it has no branch and no worktree"))?;
        // An agent may have edited the room's git config, so read its objects through the user's
        // repository.
        let room = worktree.map(|top| git_dir(top).join("objects")).filter(|it| it.is_dir());
        let git = room.map_or(git.clone(), |objects| git.with_alternate(&objects));
        let from = fork(&git, job, &tip)?.ok_or_else(|| none("where it began is not known"))?;
        let foreign = job.workspace().foreign().to_vec();
        let Some(working) = working else { return Ok(between(git, from, tip)) };
        let git = match job.sandboxed {
            // Stay in the sandbox, because even the user's own filters may run a script from the
            // room.
            Some(true) => working.without_replacements(),
            _ => git.with_work_tree(&working.dir),
        };
        Ok(Changes { git, from, tip, has_files: true, foreign })
    }

    /// How much changed, and in which files.
    pub fn stat(&self) -> Result<(Diffstat, Vec<PathBuf>)> {
        let mut stat = Diffstat::default();
        let mut paths = Vec::new();
        let listing = self.diff(DiffFormat::Counts)?;
        let mut fields = listing.split('\0');
        while let Some(record) = fields.next()
            && let Some([added, removed, path]) = record.splitn(3, '\t').collect_array()
        {
            stat.files += 1;
            // A binary file has `-` for both.
            stat.insertions += added.parse().unwrap_or(0);
            stat.deletions += removed.parse().unwrap_or(0);
            // A rename's two names follow as fields of their own.
            let path = if path.is_empty() { fields.nth(1) } else { Some(path) };
            paths.extend(path.map(PathBuf::from));
        }
        Ok((stat, paths))
    }

    /// The diffstat, `columns` wide, then the patch.
    pub fn patch(&self, columns: usize) -> Result<String> {
        self.diff(DiffFormat::Patch(columns))
    }

    /// The diffstat, and then the patch unless `is_brief`.
    pub fn write(&self, screen: &mut Screen, is_brief: bool) -> Result<()> {
        let format = if is_brief { DiffFormat::Stat } else { DiffFormat::Patch };
        let text = self.diff(format(screen.columns))?;
        for (style, line) in styled(&text) {
            screen.line(0, [style.on(line)]);
        }
        Ok(())
    }

    fn diff(&self, format: DiffFormat) -> Result<String> {
        let to = (!self.has_files).then_some(&*self.tip);
        self.git.diff_text(&self.from, to, &self.foreign, format)
    }
}

/// The lines of a patch, each with its colour.
pub(super) fn styled(patch: &str) -> impl Iterator<Item = (Style, &str)> {
    let mut in_header = false;
    // Keep each `\r`, or a change of line ends would be invisible.
    patch.split_terminator('\n').map(move |line| {
        in_header = line.starts_with("diff ") || (in_header && !line.starts_with("@@"));
        let style = match line.chars().next() {
            _ if in_header => Style::Bold,
            Some('+') => Style::Green,
            Some('-') => Style::Red,
            Some('@') => Style::Cyan,
            _ => Style::Plain,
        };
        (style, line)
    })
}

/// Whether a job has finished work to look at.
pub(super) fn has_work(job: &Job) -> bool {
    matches!(job.status, Status::NeedsReview | Status::Completed)
}

pub fn has_remote_base(job: &Job) -> bool {
    job.base.as_ref().is_some_and(|base| base.contains('/'))
        && !job.workspace().is_in_place()
        && Base::known(&repo::repository(job), job).is_ok_and(|base| base.is_remote)
}

/// The commit where the job's work starts: the recorded fork point, or the merge base if the work
/// has since been rebased.
fn fork(git: &Repo, job: &Job, tip: &Commit) -> Result<Option<Commit>> {
    let known = |name: Option<&str>| name.map_or(Ok(None), |name| git.commit(name));
    let recorded = known(job.workspace().fork().map(|fork| &**fork))?;
    let shared = match known(job.base.as_deref())? {
        Some(base) if !job.workspace().is_in_place() => git.merge_base(&base, tip)?,
        _ => None,
    };
    Ok(match (recorded, shared) {
        (Some(fork), Some(shared)) if shared != *tip && git.is_ancestor(&fork, &shared)? => {
            Some(shared)
        }
        (recorded, shared) => recorded.or(shared),
    })
}
