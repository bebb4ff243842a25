//! Fast-forwards the base to a commit that passed its gate.
//!
//! The person's checkout changes only by a fast-forward that overwrites nothing. Git's exit status
//! proves nothing here: only the ref does. We never remove a lock of theirs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::route::{Route, blocked};
use super::{Base, Workspace, common_dir, names, trouble, with_index_of};
use crate::base::text::shell_word;
use crate::exec::env::LANDING;
use crate::exec::wait;
use crate::git::Git;
use crate::job::Reason;
use crate::lifecycle::after_run::list;
use crate::store::file;

impl Workspace<'_> {
    /// Moves `base` to `commit`. False if someone else moved it first.
    pub fn fast_forward(&self, base: &Base, route: &Route, commit: &str) -> Result<bool> {
        let git = self.landing_git();
        let reason = format!("sm-run: land {}", self.job.slug);
        let output = match route {
            Route::Ref => {
                git.try_run(["update-ref", "-m", &reason, &base.local_ref(), commit, &base.tip])?
            }
            Route::Checkout(top) => {
                // A merge advances whichever branch is checked out, from wherever it now is.
                let head =
                    self.repo.at(top).run(["rev-parse", "HEAD", "--symbolic-full-name", "HEAD"])?;
                if head != format!("{}\n{}", base.tip, base.local_ref()) {
                    return Ok(false);
                }
                // A strategy of `ours`, from either setting, makes a merge commit despite `--ff-only`.
                let no_options = format!("branch.{}.mergeOptions=", base.name);
                let merge = ["-c", &no_options, "merge", "--quiet", "--strategy=ort"];
                let safely =
                    ["--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-squash"];
                let git = git.at(top).with_env("GIT_REFLOG_ACTION", reason);
                git.try_run(merge.into_iter().chain(safely).chain([commit]))?
            }
        };
        if self.has_landed(commit)? {
            return Ok(true);
        }
        if self.known_base()?.tip != base.tip {
            return self.check_not_cut_short(&base.tip, commit).map(|()| false);
        }
        match route {
            _ if output.status.code().is_none() => self.check_not_cut_short(&base.tip, commit)?,
            // A git that ended by itself took its locks with it, but maybe not its files.
            Route::Checkout(top) => self.check_whole(base, top, commit, &[])?,
            Route::Ref => {}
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

    /// Fails, with the command that repairs it, if a fast-forward was left half done. One that the
    /// base has since moved away from can't be finished, and is taken back.
    pub fn check_not_cut_short(&self, from: &str, commit: &str) -> Result<()> {
        let base = self.known_base()?;
        match self.checkout_of(&base)? {
            Some(top) if base.tip == from => {
                self.check_whole(&base, &top, commit, &self.locks(&base, Some(&top)))
            }
            Some(top) => self.take_back(&base, &top, from, commit),
            None => Ok(()),
        }
    }

    /// A merge writes its files and then the ref. If the person's commit comes between the two, the
    /// job's files stay staged, where their next commit would take them along.
    fn take_back(&self, base: &Base, top: &Path, from: &str, commit: &str) -> Result<()> {
        let (ours, theirs) = (self.changed(from, commit)?, self.changed(from, &base.tip)?);
        let theirs: HashSet<_> = theirs.into_iter().collect();
        if ours.iter().any(|path| theirs.contains(path))
            || self.in_the_way(top, from, commit)?.is_empty()
        {
            return Ok(());
        }
        // The person's git may not be done. If they have edited one of these files, git changes none
        // of them, and the next try names them as in the way.
        wait::until(Duration::from_secs(5), || {
            self.locks(base, Some(top)).is_empty().then_some(())
        });
        let undo = ["read-tree", "--no-recurse-submodules", "-m", "-u", commit, from];
        self.landing_git().at(top).try_run(undo).map(drop)
    }

    /// A git that writes in the person's checkout, and so is never signalled.
    fn landing_git(&self) -> Git {
        self.repo.clone().with_env(LANDING, "1").with_time_limit(None)
    }

    /// Nothing was in the way when the fast-forward began. So a file that is now is git's work if it
    /// is missing, empty or as `commit` has it, and otherwise the person's.
    fn check_whole(&self, base: &Base, top: &Path, commit: &str, locks: &[PathBuf]) -> Result<()> {
        let touched = self.in_the_way(top, &base.tip, commit)?;
        let mut edited = with_index_of(&self.repo.at(top), commit, |aside| {
            aside.paths(["ls-files", "-z", "--modified"])
        })?;
        let has_text = |path| top.join(path).symlink_metadata().is_ok_and(|file| file.len() > 0);
        edited.retain(|path| touched.contains(path) && has_text(path.clone()));
        if locks.is_empty() && edited.len() == touched.len() {
            return Ok(());
        }
        let caution = match &edited[..] {
            [] => String::new(),
            paths => format!(" and you have copied your changes to {}", list(&names(paths))),
        };
        let detail = format!(
            "a fast-forward of {} was cut short. Once no git runs there{caution}, this finishes it, overwriting only the files that the job changes: {}",
            base.name,
            repair(base, top, commit, locks)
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

/// A shell command that finishes a fast-forward. It does nothing once the checkout has moved on.
fn repair(base: &Base, top: &Path, commit: &str, locks: &[PathBuf]) -> String {
    let word = |path: &Path| shell_word(&path.to_string_lossy()).into_owned();
    let (from, branch) = (&base.tip, shell_word(&base.local_ref()).into_owned());
    let mut steps = vec![
        format!("cd {}", word(top)),
        format!("test \"$(git symbolic-ref HEAD) $(git rev-parse HEAD)\" = {branch}\\ {from}"),
    ];
    steps.extend(locks.iter().map(|lock| format!("rm -f {}", word(lock))));
    steps.push(format!("git read-tree --no-recurse-submodules --reset -u {from} {commit}"));
    steps.push(format!("git update-ref {branch} {commit} {from}"));
    steps.join(" && ")
}
