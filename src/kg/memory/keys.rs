//! The lookup keys of an index entry: digests of its files, their folders and its words.

use std::path::Path;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::kg::lexical::{Terms, words_in};
use crate::util::paths::normalize;

pub fn of_word(word: &str) -> u32 {
    xxh3_64_with_seed(word.as_bytes(), 0) as u32
}

pub fn of_path(path: &str) -> u32 {
    xxh3_64_with_seed(path.as_bytes(), 1) as u32
}

pub fn of_job(slug: &str) -> u32 {
    xxh3_64_with_seed(slug.as_bytes(), 2) as u32
}

/// Makes a path relative to the project's root. A path outside the project is unchanged.
pub fn from_root<'a>(path: &'a str, root: &Path) -> &'a str {
    Path::new(path).strip_prefix(root).ok().and_then(Path::to_str).unwrap_or(path)
}

/// Makes `path`, which is relative to `folder`, relative to the project's root. A path that leaves
/// the project keeps its `..`, so that it matches no file inside.
pub fn in_project(folder: &Path, path: &str) -> String {
    let whole = folder.join(path);
    normalize(&whole).unwrap_or(whole).to_string_lossy().into_owned()
}

#[derive(Default)]
pub struct Keys {
    keys: Vec<u32>,
    /// How many files were added.
    pub breadth: u32,
}

impl Keys {
    pub fn add(&mut self, key: u32) {
        self.keys.push(key);
    }

    pub fn add_file(&mut self, path: &str) {
        self.breadth += 1;
        let folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
        self.keys.extend(folders.chain(["", path]).map(of_path));
        let name = Path::new(path).file_stem().unwrap_or_default().to_string_lossy();
        self.keys.extend(words_in(&name).iter().map(|word| of_word(word)));
    }

    pub fn add_text(&mut self, text: &str, root: &Path) {
        let Terms { paths, identifiers, words } = Terms::of(text);
        paths.iter().for_each(|path| self.add_file(from_root(path, root)));
        self.keys.extend(identifiers.iter().chain(&words).map(|word| of_word(word)));
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut keys = self.keys.clone();
        keys.sort_unstable();
        keys.dedup();
        keys.into_iter().flat_map(u32::to_le_bytes).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_outside_the_project_is_not_taken_for_one_inside() {
        assert_eq!(in_project("web".as_ref(), "./../src/a.rs"), "src/a.rs");
        assert_eq!(in_project("web".as_ref(), "../../src/a.rs"), "web/../../src/a.rs");
    }
}
