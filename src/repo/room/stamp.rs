//! Rewrites a job's commits with their `Sm-Job` trailer, with any secret in a message masked, and with
//! a signature if the person signs theirs. This happens before the gate, and outside the sandbox,
//! where the person's keys are.

use std::collections::HashMap;

use anyhow::{Context, Result};
use itertools::{Itertools, izip};

use crate::job::{Commit, Slug};
use crate::repo::git::{CommitInfo, Repo};
use crate::util::mask;

/// What comes before the job's slug in its trailer.
pub const TRAILER: &str = "Sm-Job: ";

/// Rewrites `ids`, each of which comes with its parents and after them, and returns the new `tip`.
/// Nothing is rewritten if every message is already right, unless the commits `may_be_unsigned` and
/// must be signed.
pub fn stamp(
    repo: &Repo,
    slug: &Slug,
    tip: &Commit,
    ids: &[(Commit, Vec<Commit>)],
    may_be_unsigned: bool,
    holds_secret: fn(&str) -> bool,
) -> Result<Commit> {
    let trailer = format!("{TRAILER}{slug}");
    let commits: Vec<_> = ids.iter().map(|(id, _)| repo.commit_info(id)).try_collect()?;
    let messages: Vec<_> =
        commits.iter().map(|commit| stamped_message(commit, &trailer, holds_secret)).collect();
    let signs = repo.config()?.signs_commits();
    let old = commits.iter().map(|commit| commit.message.trim_ascii_end());
    let is_unchanged = old.eq(messages.iter().map(|message| message.trim_ascii_end()));
    if is_unchanged && !(signs && may_be_unsigned) {
        return Ok(tip.clone());
    }
    let mut copies: HashMap<&str, Commit> = HashMap::new();
    for ((id, parents), commit, message) in izip!(ids, &commits, messages) {
        let parents = parents.iter().map(|it| &**copies.get(&**it).unwrap_or(it)).collect_vec();
        let made = repo.as_author_of(commit).commit_tree(&commit.tree, &parents, message, signs);
        copies.insert(id, made.context("cannot add the trailer to its commits, or sign them")?);
    }
    Ok(copies.get(&**tip).unwrap_or(tip).clone())
}

fn stamped_message(commit: &CommitInfo, trailer: &str, holds_secret: fn(&str) -> bool) -> Vec<u8> {
    let mut message = commit.message.trim_ascii_end().to_vec();
    let text = String::from_utf8_lossy(commit.message.trim_ascii_end());
    if holds_secret(&text) {
        message = mask::secrets(&text).to_string().into_bytes();
    }
    if !text.lines().any(|line| line == trailer) {
        let separator = if ends_with_trailers(&text) { "\n" } else { "\n\n" };
        message.extend([separator, trailer].concat().bytes());
    }
    message.push(b'\n');
    message
}

/// Whether the last paragraph is a block of trailers, by the rule in git-interpret-trailers(1): it
/// is all trailers, or a quarter of it is and git wrote one of them. The title is never one.
fn ends_with_trailers(message: &str) -> bool {
    let lines: Vec<&str> = message.trim().lines().collect();
    let Some(blank) = lines.iter().rposition(|line| line.trim().is_empty()) else { return false };
    let is_by_git = |line: &&str| {
        ["Signed-off-by: ", "(cherry picked from commit "].iter().any(|it| line.starts_with(it))
    };
    let is_trailer = |line: &&str| {
        let key = line.split_once(':').map_or("", |(key, _)| key.trim_end());
        is_by_git(line)
            || (!key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))
    };
    // An indented line continues the line above it.
    let rest = lines[blank + 2..].iter().filter(|line| !line.starts_with([' ', '\t']));
    let block = [&lines[blank + 1]].into_iter().chain(rest).copied().collect_vec();
    let trailers = block.iter().filter(|line| is_trailer(line)).count();
    trailers == block.len() || (block.iter().any(is_by_git) && trailers * 4 >= block.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_of_trailers_is_told_from_prose() {
        for (message, expected) in [
            ("fix: a title", false),
            ("Title\n\nSome prose: with a colon", false),
            ("Title\n\nBody\n\nFixes: 12\n  continued\nAcked-by : A", true),
            ("Title\n\nFixes: 12\nand prose", false),
            ("Title\n\none\ntwo\nthree\nSigned-off-by: A <a@b>", true),
            ("Title\n\none\ntwo\nthree\nfour\nSigned-off-by: A <a@b>", false),
            ("Title\n\n# a heading", false),
            ("Title\n\u{a0}", false),
        ] {
            assert_eq!(ends_with_trailers(message), expected, "{message:?}");
        }
    }
}
