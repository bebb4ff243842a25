//! Fast-forwards the base to a commit that passed its gate.
//!
//! The person's checkout changes only by a fast-forward that overwrites nothing. Git's exit status
//! proves nothing here: only the ref does. We never remove a lock of theirs.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::status::{dirty_paths, status};
use super::{Base, Workspace, common_dir, git_dir, names, operation, trouble};
use crate::base::text::shell_word;
use crate::decide::after_run::list;
use crate::host::env::LANDING;
use crate::job::Reason;
use crate::store::file;

/// How a base that nothing blocks is moved.
pub enum Route {
    /// It is checked out here.
    Checkout(PathBuf),
    Ref,
}

fn blocked(detail: String) -> anyhow::Error {
    trouble(Reason::LandingBlocked, detail)
}

impl Workspace<'_> {
    /// Finds how `base` can be moved to `commit`, or what is in the way.
    pub fn route(&self, base: &Base, commit: &str) -> Result<Route> {
        let lock = common_dir(self.job.project()).join(base.local_ref() + ".lock");
        if lock.exists() {
            return Err(blocked(format!(
                "{} exists: another git is at work, or was killed",
                lock.display()
            )));
        }
        let Some(top) = self.checkout_of(base)? else { return Ok(Route::Ref) };
        let own = git_dir(&top);
        if let Some(operation) = operation(&own) {
            return Err(blocked(format!(
                "a `git {operation}` is in progress in {}",
                top.display()
            )));
        }
        if let Some(lock) = locks_in(&own).first() {
            return Err(blocked(format!(
                "{} exists: another git is at work, or was killed",
                lock.display()
            )));
        }
        // Git guards the rest, but would bring back a file that the person has deleted.
        let changed: HashSet<_> = self.changed(&base.tip, commit)?.into_iter().collect();
        let dirty = status(&self.repo.at(&top), &["-uno", "--ignore-submodules=all"])?;
        let in_the_way =
            names(dirty.iter().map(|(_, path)| path).filter(|path| changed.contains(*path)));
        if !in_the_way.is_empty() {
            return Err(blocked(format!(
                "uncommitted changes in {} are in the way: {}",
                top.display(),
                list(&in_the_way)
            )));
        }
        Ok(Route::Checkout(top))
    }

    /// The checkout that has `base` checked out. One that is rebasing or bisecting it counts,
    /// though git lists it as detached.
    fn checkout_of(&self, base: &Base) -> Result<Option<PathBuf>> {
        let (mut tops, mut top) = (Vec::new(), PathBuf::new());
        for field in self.repo.paths(["worktree", "list", "--porcelain", "-z"])? {
            let field = field.to_string_lossy();
            if let Some(path) = field.strip_prefix("worktree ") {
                // A submodule's checkout is listed as its git directory.
                let is_project = Path::new(path)
                    == common_dir(self.job.project()).canonicalize().unwrap_or_default();
                top = if is_project { self.job.project().to_owned() } else { path.into() };
            } else if field.strip_prefix("branch ") == Some(&base.local_ref())
                || (field == "detached" && will_return_to(&git_dir(&top), base))
            {
                tops.push(top.clone());
            }
        }
        tops.retain(|top| top.join(".git").exists());
        if tops.len() > 1 {
            return Err(blocked(format!(
                "{} is checked out more than once: {}",
                base.name,
                list(&names(&tops))
            )));
        }
        Ok(tops.pop())
    }

    /// Moves `base` to `commit`. False if someone else moved it first.
    pub fn fast_forward(&self, base: &Base, route: &Route, commit: &str) -> Result<bool> {
        let git = self.repo.clone().with_env(LANDING, "1").with_time_limit(None);
        let reason = format!("sm-run: land {}", self.job.slug);
        let output = match route {
            Route::Ref => {
                git.try_run(["update-ref", "-m", &reason, &base.local_ref(), commit, &base.tip])?
            }
            Route::Checkout(top) => {
                let git = git.at(top).with_env("GIT_REFLOG_ACTION", reason);
                // A merge advances whichever branch is checked out, from wherever it now is.
                if git.run(["rev-parse", "HEAD", "--symbolic-full-name", "HEAD"])?
                    != format!("{}\n{}", base.tip, base.local_ref())
                {
                    return Ok(false);
                }
                let no_options = format!("branch.{}.mergeOptions=", base.name);
                let safely =
                    ["--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-squash"];
                git.try_run(
                    ["-c", &no_options, "merge", "--quiet"]
                        .into_iter()
                        .chain(safely)
                        .chain([commit]),
                )?
            }
        };
        if self.has_landed(commit)? {
            return Ok(true);
        }
        if self.known_base()?.tip != base.tip {
            return Ok(false);
        }
        // Git turns a merge down before it writes anything, with one of its own messages.
        if output.status.code().is_none()
            || self.is_disk_full()
            || output.stderr.contains("unable to")
        {
            self.check_not_cut_short(&base.tip, commit)?;
        }
        Err(blocked(format!("git would not move {}: {}", base.name, output.complaint())))
    }

    /// Whether `commit` is on the base. If so, the ref is on disk by the time this returns.
    pub fn has_landed(&self, commit: &str) -> Result<bool> {
        let base = self.known_base()?;
        let landed = self.repo.is_ancestor(commit, &base.tip)?;
        if landed {
            let path = common_dir(self.job.project()).join(base.local_ref());
            // A packed ref has no file of its own.
            path.ancestors().take(2).for_each(|path| drop(file::sync(path)));
        }
        Ok(landed)
    }

    /// Fails, with the command that repairs it, if a fast-forward was left half done.
    pub fn check_not_cut_short(&self, from: &str, commit: &str) -> Result<()> {
        let base = self.known_base()?;
        let Some(top) = self.checkout_of(&base)?.filter(|_| base.tip == from) else {
            return Ok(());
        };
        let mut locks = locks_in(&git_dir(&top));
        locks.extend(
            Some(common_dir(self.job.project()).join(base.local_ref() + ".lock"))
                .filter(|lock| lock.exists()),
        );
        let changed: HashSet<_> = self.changed(from, commit)?.into_iter().collect();
        if locks.is_empty()
            && !dirty_paths(&self.repo.at(&top))?.iter().any(|path| changed.contains(path))
        {
            return Ok(());
        }
        let word = |path: &Path| shell_word(&path.to_string_lossy()).into_owned();
        let mut steps = vec![format!("cd {}", word(&top))];
        steps.extend(locks.iter().map(|lock| format!("rm {}", word(lock))));
        steps.push(format!("git read-tree --reset -u {from} {commit}"));
        steps.push(format!("git merge --ff-only --no-squash --no-autostash {commit}"));
        let detail = format!(
            "a fast-forward of {} was cut short. Once no git runs there, this finishes it, overwriting the files that the job changes: {}",
            base.name,
            steps.join(" && ")
        );
        Err(trouble(Reason::LandingInterrupted, detail))
    }

    /// Puts the objects of `from..commit` on disk. The agent's git left them to the kernel.
    pub fn sync_objects(&self, from: &str, commit: &str) -> Result<()> {
        let objects = common_dir(self.job.project()).join("objects");
        let ids = self.repo.run([
            "rev-list",
            "--objects",
            "--no-object-names",
            &format!("{from}..{commit}"),
        ])?;
        // Git does sync a pack.
        let loose = ids
            .lines()
            .filter_map(|id| id.split_at_checked(2))
            .map(|(dir, name)| objects.join(dir).join(name));
        for path in loose.filter(|path| path.exists()) {
            path.ancestors()
                .take(2)
                .try_for_each(|path| file::optional(file::sync(path), path).map(drop))?;
        }
        Ok(file::sync(&objects)?)
    }
}

fn locks_in(git_dir: &Path) -> Vec<PathBuf> {
    let locks = ["index.lock", "HEAD.lock", "ORIG_HEAD.lock"].map(|name| git_dir.join(name));
    locks.into_iter().filter(|lock| lock.exists()).collect()
}

/// Whether a detached checkout is in an operation that ends by setting `base`.
fn will_return_to(git_dir: &Path, base: &Base) -> bool {
    let notes = [
        "rebase-merge/head-name",
        "rebase-merge/update-refs",
        "rebase-apply/head-name",
        "BISECT_START",
    ];
    notes
        .iter()
        .filter_map(|name| fs::read_to_string(git_dir.join(name)).ok())
        .any(|note| note.lines().any(|line| line == base.name || line == base.local_ref()))
}
