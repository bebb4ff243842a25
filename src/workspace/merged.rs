//! Recognises by content that a person has merged a job's branch, squashed or not.

use anyhow::Result;

use super::{Base, Workspace, git_dir};

/// How many of the base's commits that touch the job's files are tried.
const CANDIDATES: usize = 100;

impl Workspace<'_> {
    /// The tip of the job's branch or, once that is deleted, where the worktree last saw it.
    pub fn last_tip(&self) -> Result<Option<String>> {
        let logged = || {
            let log = std::fs::read_to_string(git_dir(self.top()).join("logs/HEAD")).ok()?;
            log.lines()
                .rev()
                .filter_map(|line| line.split(' ').nth(1))
                .find(|id| id.contains(|c| c != '0'))
                .map(String::from)
        };
        Ok(self.branch_tip()?.or_else(logged))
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
                // After a fast-forward the job's commits are the base's own; else one commit holds them.
                let before = if *commit == tip {
                    fork
                } else {
                    self.repo.run(["rev-parse", &format!("{commit}^")])?
                };
                return Ok(Some((before, (*commit).to_owned())));
            }
        }
        Ok(None)
    }
}
