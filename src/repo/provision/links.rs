//! Which of a project's `link` paths a room really links to. It gets its own of the others.

use std::path::{Path, PathBuf};

use super::venv;
use crate::config::{Project, patterns};

/// Through a link to one of these, one job's products would pass another's gate.
const BUILD_FOLDERS: [&str; 5] = ["build", "_build", ".build", "dist", ".next"];

pub fn is_linked(path: &Path) -> bool {
    let is_build_folder = path.is_dir() && BUILD_FOLDERS.iter().any(|name| path.ends_with(name));
    !starts_empty(path) && !venv::is_one(path) && !is_build_folder
}

/// Cargo's `target` may be very large, and CMake's folder has its own path in it.
pub fn starts_empty(path: &Path) -> bool {
    let signs = [".rustc_info.json", "CMakeCache.txt"];
    path.is_dir() && (path.ends_with("target") || signs.iter().any(|sign| path.join(sign).exists()))
}

/// Where the links that the config asks for lead, in these checkouts.
pub fn link_targets(settings: &Project, checkouts: [&Path; 2]) -> Vec<PathBuf> {
    let mut targets = Vec::new();
    for entry in settings.link.unwrap_or_default() {
        for top in checkouts {
            targets.extend(patterns::expand(entry, top).iter().map(|path| top.join(path)));
        }
    }
    targets.retain(|path| path.exists() && is_linked(path));
    targets.sort();
    targets.dedup();
    targets
}
