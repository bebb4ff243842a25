//! Gives a job's commits their `Sm-Job` trailer and, if the person signs theirs, a signature. It
//! happens before the gate, and outside the sandbox, where the person's keys are. A secret in a message
//! is masked.

use anyhow::{Context, Result};

use crate::job::{Commit, Range, Slug};
use crate::repo::git::Repo;
use crate::util::mask;
use crate::verify::diff::holds_secret;

/// Makes a straight line of commits again, unless each has the trailer and none `may_be_unsigned`.
/// Returns the tip.
pub fn stamp(repo: &Repo, slug: &Slug, line: &Range, may_be_unsigned: bool) -> Result<Commit> {
    let list = ["rev-list", "--reverse", "--no-commit-header", "--date=raw", "--encoding=UTF-8"];
    let format = "--format=%T%x00%an%x00%ae%x00%ad%x00%B%x00";
    let commits = repo.run(list.into_iter().chain([format, &line.to_string()]))?;
    let fields: Vec<&str> = commits.split('\0').collect();
    let commits = fields.as_chunks::<5>().0;
    let trailer = format!("Sm-Job: {slug}");
    let has_trailer = |message: &str| message.lines().any(|line| line == trailer);
    let signing = repo.signing()?;
    let needs_signing = may_be_unsigned && signing == "--gpg-sign";
    if !needs_signing
        && commits.iter().all(|[.., message]| has_trailer(message) && !holds_secret(message))
    {
        return Ok(line.to.clone());
    }

    let repo = repo.clone().with_setting("i18n.commitEncoding=UTF-8");
    let mut parent = line.from.clone();
    for [tree, name, email, date, message] in commits {
        let mut message = format!("{}\n", message.trim_end());
        if holds_secret(&message) {
            message = mask::secrets(&message).to_string();
        }
        if !has_trailer(&message) {
            let add = [
                "interpret-trailers",
                "--no-divider",
                "--if-exists=add",
                "--if-missing=add",
                "--trailer",
                &trailer,
            ];
            // With `#` for a comment, it would put the trailer above the last lines that start so.
            message =
                repo.with_input(message).with_setting("core.commentChar=\u{1}").run(add)? + "\n";
        }
        let author =
            [("GIT_AUTHOR_NAME", name), ("GIT_AUTHOR_EMAIL", email), ("GIT_AUTHOR_DATE", date)];
        let git = author
            .into_iter()
            .fold(repo.with_input(message), |git, (key, value)| git.with_env(key, value));
        let made = git.run(["commit-tree", signing, "-p", &parent, tree.trim()]);
        parent = Commit::new(made.context("cannot add the trailer to its commits, or sign them")?);
    }
    Ok(parent)
}
