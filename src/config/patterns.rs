//! The entries of `copy` and `link`: each is a path inside the project, or a glob.

use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::paths::is_inside;

/// The paths that an entry matches in the checkout `top`, relative to it. An entry that exists
/// literally is not treated as a glob.
pub fn expand(entry: &Path, top: &Path) -> Vec<PathBuf> {
    let entry = plain(entry);
    if top.join(&entry).exists() {
        return vec![entry];
    }
    let pattern = format!("{}/{}", Pattern::escape(&top.to_string_lossy()), entry.display());
    let found = glob::glob(&pattern).into_iter().flatten().flatten().filter(|path| path.exists());
    let relative = found.filter_map(|path| Some(path.strip_prefix(top).ok()?.to_owned()));
    relative.filter(|path| is_inside(path)).collect()
}

/// Whether an entry matches `path`, or a directory that contains it.
pub fn supplies(entry: &Path, path: &Path) -> bool {
    let entry = plain(entry);
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let matches =
        |glob: Pattern| path.ancestors().any(|path| glob.matches_path_with(path, options));
    path.starts_with(&entry) || Pattern::new(&entry.to_string_lossy()).is_ok_and(matches)
}

fn plain(entry: &Path) -> PathBuf {
    entry.components().filter(|part| *part != Component::CurDir).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_glob_finds_hidden_files_but_nothing_outside_the_project_or_in_git() {
        let top = tempfile::Builder::new().prefix("a[1]*").tempdir().unwrap();
        for file in [".env", ".env.local", ".git/config", "web/.env", "[id].js", "i.js", "a**b"] {
            let path = top.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        for (entry, found) in [
            ("./.env*", &[".env", ".env.local"][..]),
            (".*", &[".env", ".env.local"]),
            ("**/.env", &[".env", "web/.env"]),
            ("*/config", &[]),
            ("[id].js", &["[id].js"]),
            ("a**b", &["a**b"]),
            ("gone[", &[]),
        ] {
            let expected = Vec::from_iter(found.iter().map(PathBuf::from));
            assert_eq!(expand(Path::new(entry), top.path()), expected, "{entry}");
            assert!(expected.iter().all(|path| supplies(Path::new(entry), path)), "{entry}");
        }
        assert!(!supplies(Path::new("*.env"), Path::new("web/a.env")));
    }
}
