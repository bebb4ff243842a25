//! Asks git which files commits changed, many at a time.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::repo::git::{Repo, common_dir};

const TIME_LIMIT: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Change {
    /// What git printed above the files.
    pub heading: String,
    pub files: Vec<String>,
    /// Each old path, and the new.
    pub renames: Vec<(String, String)>,
}

/// `None` outside git. It never fetches, as it otherwise would in a partial clone.
pub fn repository(root: &Path) -> Option<Repo> {
    let git = Repo::new(root).confined().with_time_limit(Some(TIME_LIMIT));
    common_dir(root).join("HEAD").is_file().then(|| git.with_env("GIT_NO_LAZY_FETCH", "1"))
}

/// The newest `most` commits of a range, oldest first, each headed by its time and subject.
pub fn log(git: &Repo, range: &str, most: usize) -> Result<Vec<Change>> {
    let most = format!("--max-count={most}");
    let which = ["log", "--no-merges", "--topo-order", "--reverse", &most];
    let how = ["--root", "--raw", "-z", "--no-show-signature", "--no-color", "--format=%ct %s"];
    let ask = |renames| git.output(which.into_iter().chain(how).chain([renames, range, "--"]));
    // Exact renames can be found without the files' contents, which a partial clone lacks.
    Ok(parse(&ask("-M").or_else(|_| ask("-M100%"))?.stdout))
}

/// The files that differ between the ends of each pair. `None` where git no longer has an end.
pub fn between(git: &Repo, pairs: &[[&str; 2]]) -> Result<Vec<Option<Vec<String>>>> {
    if pairs.is_empty() {
        return Ok(Vec::new());
    }
    let line = |end: &&str| format!("{}^{{commit}}\n", end.replace(['\n', '\0'], " "));
    let ends: String = pairs.as_flattened().iter().map(line).collect();
    let ids = git.with_input(ends).run(["cat-file", "--buffer", "--batch-check=%(objectname)"])?;
    let ids: Vec<_> = ids.lines().collect();
    let is_whole = |pair: &[&str]| pair.iter().all(|id| !id.contains(' '));

    // Git keeps the parent that a line gives a commit, so every line names one.
    let asked = ids.chunks_exact(2).filter(|pair| is_whole(pair));
    let asked: String = asked.map(|pair| format!("{} {}\n", pair[1], pair[0])).collect();
    let diff = ["diff-tree", "--stdin", "--always", "-r", "--raw", "-z", "--no-renames"];
    let mut changes = parse(&git.with_input(asked).output(diff)?.stdout).into_iter();
    let mut next_files = || changes.next().map(|change| change.files);
    Ok(ids.chunks_exact(2).map(|pair| is_whole(pair).then(&mut next_files).flatten()).collect())
}

/// Reads `:MODE MODE ID ID STATUS` and a path, or two for a rename. Any other field is a heading.
fn parse(raw: &[u8]) -> Vec<Change> {
    let mut changes: Vec<Change> = Vec::new();
    let mut fields = raw.split(|byte| *byte == 0).map(String::from_utf8_lossy);
    while let Some(field) = fields.next() {
        let field = field.trim_start();
        match changes.last_mut() {
            Some(change) if field.starts_with(':') => {
                let mut path = fields.next().unwrap_or_default().into_owned();
                if field.contains(" R") {
                    let new = fields.next().unwrap_or_default().into_owned();
                    change.renames.push((std::mem::replace(&mut path, new.clone()), new));
                }
                change.files.push(path);
            }
            _ if field.is_empty() => {}
            _ => changes.push(Change { heading: field.to_owned(), ..Change::default() }),
        }
    }
    changes
}
