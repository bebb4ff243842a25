//! Finds what must stay readable for the person's programs to run, wherever they are installed.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use walkdir::WalkDir;

use super::prepared::real;
use crate::config::home;
use crate::config::toolchains::NODE_MODULES;

/// The system's own directories are large, and link to nothing that a sandbox hides.
const SYSTEM: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

/// The directories beside a `bin` in which its programs keep their other files.
const BESIDE_BIN: [&str; 5] = ["lib", "lib64", "libexec", "share", "include"];

/// A script that lies in one of these folders of the home does not make it an installation.
const OWN_FOLDERS: [&str; 4] = [".", "Desktop", "Documents", "Downloads"];

/// The most folders of an installation that are searched for a checkout.
const MOST_SEARCHED: usize = 200;

/// The directories of PATH, and the installations of the programs that they hold or link to.
pub fn on_path(search_path: &[PathBuf]) -> Vec<PathBuf> {
    let mut found: Vec<PathBuf> = Vec::new();
    for directory in search_path.iter().filter(|directory| !is_system(directory)) {
        found.extend(with_installation(directory));
        let entries = fs::read_dir(directory).into_iter().flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_symlink()));

        for link in links.map(|link| link.path()) {
            let Ok(target) = link.canonicalize() else { continue };
            if !found.iter().any(|known| target.starts_with(known)) {
                found.extend(of_program(&target));
                found.push(link);
            }
        }
    }
    found
}

/// A program, and the installation that it belongs to. A link may belong to another than its target
/// does, as the `python` of a virtual environment does.
pub fn of_program(program: &Path) -> Vec<PathBuf> {
    let Ok(real) = program.canonicalize() else { return Vec::new() };
    let directories = [real.parent(), program.parent()].into_iter().flatten().dedup();
    let own = directories.filter(|directory| !is_system(directory) && !holds_projects(directory));
    own.flat_map(with_installation).chain([program.to_owned()]).collect()
}

fn is_system(directory: &Path) -> bool {
    SYSTEM.iter().any(|it| directory == Path::new(it))
}

/// A directory of programs, and the other files of those programs.
fn with_installation(directory: &Path) -> Vec<PathBuf> {
    let packages = directory.ancestors().filter(|above| above.ends_with(NODE_MODULES)).last();
    let is_bin = ["bin", "sbin", "shims"].iter().any(|name| directory.ends_with(name));
    let others = match (packages, directory.parent().filter(|_| is_bin)) {
        (Some(packages), _) => vec![packages.to_owned()],
        (None, Some(prefix)) if !holds_projects(prefix) => vec![prefix.to_owned()],
        (None, Some(prefix)) => BESIDE_BIN.map(|name| prefix.join(name)).into(),
        (None, None) => Vec::new(),
    };
    others.into_iter().chain([directory.to_owned()]).collect()
}

/// Whether a directory is more than an installation: a home or one of its own folders, a checkout,
/// or a folder of checkouts.
fn holds_projects(directory: &Path) -> bool {
    let is_theirs = |home: PathBuf| {
        OWN_FOLDERS.iter().any(|folder| real(&home.join(folder)).starts_with(directory))
    };
    // An installation is large, and has a `lib`, so it is searched less deeply.
    let depth = if directory.join("lib").is_dir() { 1 } else { 3 };
    let folders = WalkDir::new(directory).max_depth(depth).into_iter();
    let mut folders =
        folders.filter_entry(|it| it.file_type().is_dir()).flatten().take(MOST_SEARCHED);
    home().is_ok_and(is_theirs) || folders.any(|folder| folder.path().join(".git").exists())
}
