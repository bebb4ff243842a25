//! Reads the entries under a task's Files.

use std::path::{Component, Path, PathBuf};

/// The paths, from the project's root, that `entry` may mean. An entry may be written from that root
/// or from the job's `subdir`, and the likelier reading comes first. Globs are left as they are.
pub fn paths(entry: &str, project: &Path, subdir: &Path) -> Vec<PathBuf> {
    let entry = Path::new(entry);
    let entry = entry.strip_prefix(".").unwrap_or(entry);
    let readings = match entry.strip_prefix(project) {
        Ok(inside) if entry.is_absolute() => vec![inside.to_owned()],
        _ if entry.starts_with(subdir) => vec![entry.to_owned(), subdir.join(entry)],
        _ => vec![subdir.join(entry), entry.to_owned()],
    };
    readings.iter().filter_map(|path| normalize(path)).collect()
}

/// Resolves `.` and `..`. Returns `None` if the path leads out of the project.
fn normalize(path: &Path) -> Option<PathBuf> {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => normal.pop().then_some(())?,
            part => normal.push(part),
        }
    }
    Some(normal)
}
