//! Signs a confined job's commits, outside the sandbox, where the person's keys are.

use anyhow::{Context, Result};

use crate::git::Git;
use crate::job::{Commit, Range};

/// Makes a straight line of commits again, signed, if the person signs theirs. Returns the new tip.
pub fn sign(repo: &Git, line: &Range) -> Result<Commit> {
    if repo.signing()? != "--gpg-sign" {
        return Ok(line.to.clone());
    }
    let list = ["rev-list", "--reverse", "--no-commit-header", "--date=raw", "--encoding=UTF-8"];
    let format = "--format=%T%x00%an%x00%ae%x00%ad%x00%B%x00";
    let commits = repo.run(list.into_iter().chain([format, &line.to_string()]))?;
    let fields: Vec<&str> = commits.split('\0').collect();
    let mut parent = line.from.clone();
    for [tree, name, email, date, message] in fields.as_chunks().0 {
        let author =
            [("GIT_AUTHOR_NAME", name), ("GIT_AUTHOR_EMAIL", email), ("GIT_AUTHOR_DATE", date)];
        let git = author
            .into_iter()
            .fold(repo.with_input(*message), |git, (key, value)| git.with_env(key, value));
        let signed = git.run(["commit-tree", "--gpg-sign", "-p", &parent, tree.trim()]);
        parent = Commit::new(signed.context("cannot sign its commits")?);
    }
    Ok(parent)
}
