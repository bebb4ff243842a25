//! The files that a range of commits changes, and their contents before and after.
//!
//! Only trees and blobs are read, never a patch, so no diff setting or attribute has any say.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::run::Repo;
use crate::job::{Commit, Range};

/// A larger blob is passed over. Forges refuse to host one.
const LARGEST_BLOB: usize = 100 << 20;
/// How many bytes one git is asked for, which bounds our memory.
const BATCH: usize = 128 << 20;

const RAW: [&str; 6] = ["diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--no-renames"];

/// A change to one regular file. A move is a removal and an addition.
pub struct Edit {
    /// The commit that made it; for the sum of a range, the last.
    pub commit: Commit,
    /// Its path as text, which is lossy.
    pub file: String,
    pub path: PathBuf,
    /// Its blob in each parent that has it.
    pub before: Vec<String>,
    pub after: Option<String>,
}

/// What `range.to` changes, from where it left `range.from`.
pub fn net_edits(git: &Repo, range: &Range) -> Result<Vec<Edit>> {
    let git = literal(git);
    let fork = git.ask(["merge-base", &range.from, &range.to])?;
    let ends = [fork.as_deref().unwrap_or(&range.from), &range.to, "--", ":/"];
    Ok(parse(&git.output(RAW.into_iter().chain(ends))?.stdout, range.to.clone()))
}

/// What each commit changes, oldest first. A merge changes what it takes from no parent.
pub fn every_edit(git: &Repo, range: &Range) -> Result<Vec<Edit>> {
    let git = literal(git);
    let commits =
        git.output(["rev-list", "--reverse", "--topo-order", &range.to_string(), "--"])?;
    let each = ["--stdin", "--root", "-c", "--", ":/"];
    let raw = git.with_input(commits.stdout).output(RAW.into_iter().chain(each))?;
    Ok(parse(&raw.stdout, range.to.clone()))
}

/// Shows `visit` each of these blobs once, with its id.
pub fn read_blobs<'a>(
    git: &Repo,
    ids: impl IntoIterator<Item = &'a str>,
    mut visit: impl FnMut(&'a str, &[u8]),
) -> Result<()> {
    let git = literal(git);
    let ids: Vec<&str> = ids.into_iter().collect::<HashSet<_>>().into_iter().collect();
    if ids.is_empty() {
        return Ok(());
    }
    let ask =
        |ids: &[&str], how| git.with_input(ids.join("\n")).output(["cat-file", "--buffer", how]);
    let sizes = ask(&ids, "--batch-check=%(objectsize)")?.text();

    let mut batches: HashMap<usize, Vec<(&str, usize)>> = HashMap::new();
    let mut total = 0;
    for (id, size) in ids.iter().zip(sizes.lines()) {
        let size: usize = size.parse().ok().with_context(|| format!("git has no blob {id}"))?;
        if size <= LARGEST_BLOB {
            total += size;
            batches.entry(total / BATCH).or_default().push((id, size));
        }
    }
    for batch in batches.into_values() {
        let ids: Vec<&str> = batch.iter().map(|(id, _)| *id).collect();
        let output = ask(&ids, "--batch=%(objectname)")?.stdout;
        let mut at = 0;
        for (id, size) in batch {
            at += id.len() + 1;
            visit(
                id,
                output.get(at..at + size).with_context(|| format!("blob {id} is cut short"))?,
            );
            at += size + 1;
        }
    }
    Ok(())
}

/// A git that shows the objects as they are stored, and takes `:/` for the top of the tree.
fn literal(git: &Repo) -> Repo {
    git.clone().with_env("GIT_NO_REPLACE_OBJECTS", "1").with_env("GIT_LITERAL_PATHSPECS", "0")
}

/// Reads `:MODE MODE ID ID STATUS`, with a colon for each parent, and then a path. Any other field
/// names the commit that the next entries belong to.
fn parse(raw: &[u8], mut commit: Commit) -> Vec<Edit> {
    let mut edits = Vec::new();
    let mut fields = raw.split(|byte| *byte == 0);
    while let Some(field) = fields.next().map(String::from_utf8_lossy) {
        if !field.starts_with(':') {
            commit = Commit::new(field.trim());
            continue;
        }
        let words: Vec<&str> = field.trim_start_matches(':').split(' ').collect();
        let (modes, ids) = words.split_at(words.len() / 2);
        let blob = |(mode, id): (&&str, &&str)| mode.starts_with("100").then(|| id.to_string());
        let mut blobs: Vec<_> = modes.iter().zip(ids).map(blob).collect();
        let after = blobs.pop().flatten();
        let before = blobs.into_iter().flatten().collect();
        let path = PathBuf::from(OsStr::from_bytes(fields.next().unwrap_or_default()));
        let file = path.to_string_lossy().into_owned();
        edits.push(Edit { commit: commit.clone(), file, path, before, after });
    }
    edits
}
