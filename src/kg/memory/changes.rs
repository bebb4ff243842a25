//! FOLLOW-UP: call `commits` from `jobs.rs`, and delete this file.

pub use super::commits::repository;

pub fn between(
    git: &crate::repo::Repo,
    pairs: &[[&str; 2]],
) -> anyhow::Result<Vec<Option<Vec<String>>>> {
    Ok(pairs.iter().map(|[from, to]| super::commits::files_between(git, from, to)).collect())
}
