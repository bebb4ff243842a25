//! Putting paths in an index.

use std::path::PathBuf;

use anyhow::Result;

use super::Repo;

/// Paths as git reads them from stdin with `-z`, each after `prefix` and with no final slash.
pub fn path_list(prefix: &str, paths: &[PathBuf]) -> Vec<u8> {
    let entry = |path: &PathBuf| {
        let path = path.components().as_path().as_os_str();
        [prefix.as_bytes(), path.as_encoded_bytes(), b"\0"].concat()
    };
    paths.iter().flat_map(entry).collect()
}

/// Puts paths in `git`'s index as they are on disk, be they there or not.
pub fn stage(git: &Repo, paths: &[PathBuf]) -> Result<()> {
    let update = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
    git.with_input(path_list("", paths)).run(update).map(drop)
}

/// Gives `work` a git whose index holds `commit`, leaving the checkout's own index alone.
pub fn with_index_of<T>(
    git: &Repo,
    commit: &str,
    work: impl FnOnce(&Repo) -> Result<T>,
) -> Result<T> {
    let scratch = tempfile::Builder::new().prefix("sm-index-").tempdir()?;
    let aside =
        git.also_writing(scratch.path()).with_env("GIT_INDEX_FILE", scratch.path().join("index"));
    aside.run(["read-tree", commit])?;
    work(&aside)
}
