//! A checkout's submodules. `git submodule` itself gives up at a gitlink that `.gitmodules` lacks.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Result;

use super::Repo;
use super::settings::in_file;

/// The gitlinks of the index that `.gitmodules` has a path for.
pub fn declared(git: &Repo) -> Result<Vec<PathBuf>> {
    let file = git.dir.join(".gitmodules");
    if !file.exists() {
        return Ok(Vec::new());
    }
    let paths = in_file(git, &file)?.into_iter().filter(|setting| setting.key.ends_with(".path"));
    let paths: Vec<PathBuf> = paths.filter_map(|setting| Some(setting.value?.into())).collect();
    // An entry reads `<mode> <id> <stage>\t<path>`.
    let gitlink = |entry: &PathBuf| {
        let rest = entry.as_os_str().as_bytes().strip_prefix(b"160000 ")?;
        Some(PathBuf::from(OsStr::from_bytes(&rest[memchr::memchr(b'\t', rest)? + 1..])))
    };
    let entries = git.paths(["ls-files", "-z", "--stage"])?;
    Ok(entries.iter().filter_map(gitlink).filter(|path| paths.contains(path)).collect())
}

/// A git for each submodule that is checked out, at any depth.
pub fn checked_out(git: &Repo) -> Result<Vec<Repo>> {
    let mut found = Vec::new();
    for path in declared(git)? {
        let inner = git.at(git.dir.join(path));
        if !inner.dir.is_symlink() && inner.dir.join(".git").exists() {
            found.extend(checked_out(&inner)?);
            found.push(inner);
        }
    }
    Ok(found)
}

/// Checks out each at the commit that the index names.
pub fn update(git: &Repo) -> Result<()> {
    let paths = declared(git)?;
    if paths.is_empty() {
        return Ok(());
    }
    // Git refuses a local path for the sake of those who clone from strangers. This is their own project.
    let git = git.clone().with_setting("protocol.file.allow=always");
    let update =
        ["submodule", "update", "--quiet", "--init", "--recursive", "--"].map(PathBuf::from);
    git.run(update.iter().chain(&paths)).map(drop)
}
