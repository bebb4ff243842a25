//! Which paths an entry under a task's Files stands for.

use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};

/// Whether `entry` is `path`, a folder above it, or a pattern for either. `path` is from the project's
/// root, and `entry` may be from there or from the job's `subdir`.
pub fn covers(entry: &str, project: &Path, subdir: &Path, path: &Path) -> bool {
    let entry = Path::new(entry);
    let spellings = match entry.strip_prefix(project) {
        Ok(inside) => vec![inside.to_owned()],
        Err(_) => vec![entry.to_owned(), subdir.join(entry)],
    };
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let fits = |named: PathBuf| {
        let pattern =
            named.to_str().filter(|it| it.contains('*')).and_then(|it| Pattern::new(it).ok());
        let matches =
            |it: &Path| pattern.as_ref().is_some_and(|glob| glob.matches_path_with(it, options));
        named.file_name().is_some() && path.ancestors().any(|it| it == named || matches(it))
    };
    entry.file_name().is_some() && spellings.iter().filter_map(|it| direct(it)).any(fits)
}

/// With no `.` or `..`. Absent if it leads out of the project.
fn direct(path: &Path) -> Option<PathBuf> {
    let mut direct = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => direct.pop().then_some(())?,
            part => direct.push(part),
        }
    }
    Some(direct)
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
