//! Resolves the symbolic links in many paths that share their directories.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

use rustc_hash::FxHashMap;

/// Like `prepared::real`, but looks at each name once, and keeps the links that it follows.
#[derive(Default)]
pub struct Resolver {
    known: FxHashMap<OsString, PathBuf>,
    /// Each link, with its target.
    pub links: BTreeMap<PathBuf, PathBuf>,
}

impl Resolver {
    /// `path` is absolute.
    pub fn real(&mut self, path: &Path) -> PathBuf {
        if let Some(known) = self.known.get(path.as_os_str()) {
            return known.clone();
        }
        let (Some(parent), Some(last)) = (path.parent(), path.components().next_back()) else {
            return path.to_owned();
        };
        let mut real = self.real(parent);
        if last == Component::ParentDir {
            real.pop();
            return real;
        }
        real.push(last);
        // A loop of links ends here.
        self.known.insert(path.into(), real.clone());
        if let Ok(target) = fs::read_link(&real) {
            self.links.insert(real.clone(), target.clone());
            real = self.real(&real.with_file_name(target));
            self.known.insert(path.into(), real.clone());
        }
        real
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn it_agrees_with_the_system_and_survives_a_loop() {
        let directory = tempfile::tempdir().unwrap();
        let top = directory.path().canonicalize().unwrap();
        fs::create_dir_all(top.join("a/b")).unwrap();
        let links = [("near", "a/b".into()), ("a/far", top.join("near")), ("x", "x/y".into())];
        links.iter().for_each(|(link, target)| symlink(target, top.join(link)).unwrap());
        let mut resolver = Resolver::default();
        for path in ["a/far", "a/far/..", "near/../b/.", "a/./b/"].map(|path| top.join(path)) {
            assert_eq!(resolver.real(&path), path.canonicalize().unwrap());
        }
        assert_eq!(resolver.real(&top.join("a/far/new/file")), top.join("a/b/new/file"));
        assert!(resolver.real(&top.join("x/z")).starts_with(top.join("x")));
        assert_eq!(resolver.links, links.map(|(link, target)| (top.join(link), target)).into());
    }
}
