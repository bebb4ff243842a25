//! The commits that we make for a job.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::exec::sys::disk::is_full;
use crate::job::{Commit, Job, Reason, Why};
use crate::repo::git::{Repo, path_list, stage};
use crate::util::text;

/// A missing identity or key would stop a rebase halfway, after the agent has been paid for.
pub fn check_can_commit(repo: &Repo, commit: &Commit) -> Result<()> {
    let tree = format!("{commit}^{{tree}}");
    let commit = |signing| repo.try_run(["commit-tree", signing, "-m", "trial", &tree]);
    let trial = commit(repo.signing()?)?;
    if trial.status.success() {
        return Ok(());
    }
    let cause = if repo.is_in_sandbox() && commit("--no-gpg-sign")?.status.success() {
        "the sandbox hides your signing key from a job that runs in place; run it in a worktree, \
         or turn off `sandbox` or git's `commit.gpgSign` for this project. Git said"
    } else {
        "git cannot make a commit"
    };
    Err(Why::trouble(Reason::GitFailed, format!("{cause}: {}", trial.complaint())))
}

pub fn subject(job: &Job) -> String {
    text::clip(&text::subject(job.title()), 200).into_owned()
}

/// Commits `paths`, and in place nothing else: what the person has staged stays staged. Returns
/// git's complaint if it won't, as when a hook objects.
pub fn commit(git: &Repo, job: &Job, paths: &[PathBuf]) -> Result<String> {
    let subject = subject(job);
    let mut words = vec!["commit", "--quiet", "--cleanup=whitespace", "-m", &subject];
    let mut committer = git.clone();
    if job.site().is_in_place() {
        words.extend(["--only", "--pathspec-from-file=-", "--pathspec-file-nul"]);
        committer = git.with_input(path_list(":(literal)", paths));
    }
    let complaint = match stage(git, paths) {
        Err(error) => format!("{error:#}"),
        Ok(()) => match committer.try_run(words)? {
            output if output.status.success() => return Ok(String::new()),
            output => output.complaint(),
        },
    };
    // What git won't commit is the job's to put right, unless the disk is full.
    ensure!(!is_full(&git.dir) && !is_full(job.project()), "git could not commit: {complaint}");
    Ok(complaint)
}
