//! Leaves in Cargo's `target` only what was built from dependencies.
//!
//! Cargo rebuilds a workspace's own crates in a new room, as their sources are newer. But it
//! removes nothing, so a program, library or generated file that the sources no longer produce
//! would remain.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::files::remove;

const MARKER_FILE: &str = ".rustc_info.json";

pub fn is_cargo_target(folder: &Path) -> bool {
    folder.join(MARKER_FILE).is_file()
}

pub fn strip(target: &Path) -> Result<()> {
    let entries = WalkDir::new(target).max_depth(3).into_iter().flatten();
    let locks = entries.filter(|entry| entry.file_name() == ".cargo-lock");
    let profiles: Vec<PathBuf> =
        locks.filter_map(|lock| Some(lock.path().parent()?.to_owned())).collect();
    strip_around(target, &profiles)
}

/// `folder` is one of `profiles`, or an ancestor of one.
fn strip_around(folder: &Path, profiles: &[PathBuf]) -> Result<()> {
    let is_profile = profiles.iter().any(|profile| profile == folder);
    for path in list(folder)? {
        let is_link = path.is_symlink();
        match name(&path) {
            MARKER_FILE | "CACHEDIR.TAG" => {}
            ".fingerprint" if is_profile => {}
            "deps" if is_profile && !is_link => strip_deps(&path)?,
            "build" if is_profile && !is_link => strip_build(&path)?,
            _ if profiles.iter().any(|it| it.starts_with(&path)) => strip_around(&path, profiles)?,
            _ => remove(&path)?,
        }
    }
    Ok(())
}

/// `NAME.d` says what `NAME`, `NAME.*` and `libNAME.*` were built from.
fn strip_deps(deps: &Path) -> Result<()> {
    let files = list(deps)?;
    let dep_infos = files.iter().filter(|path| is_dep_info(path) && !is_of_a_dependency(path));
    let own: HashSet<&str> = dep_infos.map(|path| stem(path)).collect();
    let is_own = |path: &&PathBuf| {
        own.contains(stem(path))
            || stem(path).strip_prefix("lib").is_some_and(|it| own.contains(it))
    };
    files.iter().filter(is_own).try_for_each(|path| remove(path))
}

/// A build script has one `PACKAGE-HASH` folder for its program, and another for its output.
fn strip_build(build: &Path) -> Result<()> {
    let folders = list(build)?;
    let mut is_dependency = HashMap::new();
    for folder in &folders {
        for dep_info in list(folder).into_iter().flatten().filter(|path| is_dep_info(path)) {
            *is_dependency.entry(package(folder)).or_insert(true) &= is_of_a_dependency(&dep_info);
        }
    }
    let may_be_own = |folder: &&PathBuf| is_dependency.get(package(folder)) != Some(&true);
    folders.iter().filter(may_be_own).try_for_each(|folder| remove(folder))
}

fn is_dep_info(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "d")
}

/// Cargo passes rustc relative paths for the workspace's sources, and absolute ones for
/// dependencies. A dep-info file ends with a line `SOURCE:` for each source.
fn is_of_a_dependency(dep_info: &Path) -> bool {
    fs::read_to_string(dep_info).is_ok_and(|text| {
        let mut sources = text.lines().filter(|line| line.ends_with(':') && !line.starts_with('#'));
        sources.next().is_some_and(|root| root.starts_with('/'))
    })
}

fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn stem(file: &Path) -> &str {
    name(file).split('.').next().unwrap_or_default()
}

fn package(folder: &Path) -> &str {
    name(folder).rsplit_once('-').map_or("", |(package, _)| package)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_dependencies_made_is_kept() {
        let theirs = "/t/x.d: /registry/dep/lib.rs\n\n/registry/dep/lib.rs:\n";
        let ours = "/t/x.d: src/lib.rs /t/out/gen.rs\n\nsrc/lib.rs:\n/t/out/gen.rs:\n";
        let kept = [
            (MARKER_FILE, ""),
            ("debug/.fingerprint/dep-1/lib-dep", ""),
            ("debug/build/dep-2/build_script_build-2.d", theirs),
            ("debug/build/dep-3/out/gen.rs", ""),
            ("debug/deps/dep-1.d", theirs),
            ("debug/deps/libdep-1.rlib", ""),
            ("wasm32/release/deps/dep-1.d", theirs),
        ];
        let removed = [
            ("debug/.cargo-lock", ""),
            ("debug/app", ""),
            ("debug/build/dep-app-4/build_script_build-4.d", ours),
            ("debug/build/dep-app-5/out/gen.rs", ""),
            ("debug/deps/app-6", ""),
            ("debug/deps/app-6.d", ours),
            ("debug/deps/libplugin.so", ""),
            ("debug/deps/plugin.d", ours),
            ("tmp/fixture", ""),
            ("wasm32/doc/index.html", ""),
            ("wasm32/release/.cargo-lock", ""),
        ];
        let target = tempfile::tempdir().unwrap();
        for (file, text) in kept.iter().chain(&removed) {
            let path = target.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        strip(target.path()).unwrap();
        let walk = WalkDir::new(&target).sort_by_file_name().into_iter().flatten();
        let left: Vec<_> = walk.filter(|it| it.path().is_file()).map(|it| it.into_path()).collect();
        assert_eq!(left, kept.map(|(file, _)| target.path().join(file)));
    }
}
