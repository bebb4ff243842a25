//! Recognises by content that a person has merged a job's branch, squashed or not.

use anyhow::Result;

use super::{Base, Workspace};

/// How many of the base's commits that touch the job's files are tried.
const CANDIDATES: usize = 100;

impl Workspace<'_> {
    /// The tip of the job's branch or, once that is deleted, where the worktree last saw it.
    pub fn last_tip(&self) -> Result<Option<String>> {
        let logged = || {
            let log = std::fs::read_to_string(self.records().first()?.join("logs/HEAD")).ok()?;
            log.lines()
                .rev()
                .filter_map(|line| line.split(' ').nth(1))
                .find(|id| id.contains(|c| c != '0'))
                .map(String::from)
        };
        match self.branch_tip()? {
            Some(tip) => Ok(Some(tip)),
            None => logged().map_or(Ok(None), |id| self.repo.commit(&id)),
        }
    }

    /// The commit that brought all of `tip`'s changes into the base, with the one before the first.
    pub fn merged_by(&self, base: &Base, tip: &str) -> Result<Option<(String, String)>> {
        let fork = self.fork()?;
        let changed = self.changed(&fork, tip)?;
        // An empty branch counts as merged to git, and is no evidence of anything.
        if changed.is_empty() || base.tip == fork {
            return Ok(None);
        }
        let paths =
            changed.iter().map(|path| path.to_string_lossy()).filter(|path| !path.contains('\n'));
        let query = paths.fold(format!("{fork}..{}\n--\n", base.tip), |query, path| {
            query + ":(literal)" + &path + "\n"
        });
        let commits = self.repo.with_input(query).run([
            "rev-list",
            "--first-parent",
            "--reverse",
            "--stdin",
        ])?;
        let commits: Vec<&str> = commits.lines().collect();
        // The base may have changed the same lines again since, so its tip alone would not tell.
        for commit in &commits[commits.len().saturating_sub(CANDIDATES)..] {
            let merged =
                self.repo.ask(["merge-tree", "--write-tree", "--no-messages", commit, tip])?;
            if merged == Some(self.repo.run(["rev-parse", &format!("{commit}^{{tree}}")])?) {
                let before = self.before_merge(commit, &fork, tip)?;
                return Ok(Some((before, (*commit).to_owned())));
            }
        }
        Ok(None)
    }

    /// The base just before the job's work, all of which `merge` has.
    fn before_merge(&self, merge: &str, fork: &str, tip: &str) -> Result<String> {
        if merge == tip {
            return Ok(fork.to_owned());
        }
        let subjects = |which: &[&str]| {
            let list = ["rev-list", "--first-parent", "--no-commit-header", "--format=* %s"];
            self.repo.run(list.iter().chain(which))
        };
        // Either the job's commits were replayed one by one, or a single commit holds them all.
        let own = subjects(&[&format!("{fork}..{tip}")])?;
        let count = own.lines().count();
        let replayed = own == subjects(&[&format!("-n{count}"), &format!("{fork}..{merge}")])?;
        self.repo.run(["rev-parse", &format!("{merge}~{}", if replayed { count } else { 1 })])
    }
}
