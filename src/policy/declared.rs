//! Reads the entries under a task's Files.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use crate::util::paths::normalize;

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

/// Whether `entry` is `path`, a folder above it, or a pattern for either. `path` is from the project's
/// root, and `entry` may be from there or from the job's `subdir`.
pub fn covers(entry: &str, project: &Path, subdir: &Path, path: &Path) -> bool {
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let fits = |named: PathBuf| {
        let pattern =
            named.to_str().filter(|it| it.contains('*')).and_then(|it| Pattern::new(it).ok());
        let matches =
            |it: &Path| pattern.as_ref().is_some_and(|glob| glob.matches_path_with(it, options));
        named.file_name().is_some() && path.ancestors().any(|it| it == named || matches(it))
    };
    Path::new(entry).file_name().is_some() && paths(entry, project, subdir).into_iter().any(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_covers_a_path_however_it_is_spelt() {
        let covers =
            |entry| covers(entry, "/p".as_ref(), "web".as_ref(), "web/app/[id]/a.ts".as_ref());
        let spellings = "web/app/[id]/a.ts ./app/ /p/web ../web/app app/*/a.ts **/*.ts web/a*";
        for entry in spellings.split(' ') {
            assert!(covers(entry), "{entry}");
        }
        for entry in ["", ".", "/p", "/p/app", "/q/web", "we", "*.ts", "../../web", "app/*/b.ts"] {
            assert!(!covers(entry), "{entry}");
        }
    }
}
