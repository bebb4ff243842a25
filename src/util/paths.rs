//! Compares, normalises and lists paths, without reading the disk.

use std::path::{Component, Path, PathBuf};

use super::text;

/// In prose, a word with a dot and no folder is a file only if it ends in one of these: `user.name` is not.
pub const EXTENSIONS: &[&str] = &[
    "astro", "c", "cc", "cfg", "cjs", "conf", "cpp", "cs", "css", "csv", "dart", "erb", "ex",
    "exs", "go", "gradle", "graphql", "h", "hpp", "hs", "html", "ini", "ipynb", "java", "jpg",
    "js", "json", "jsonl", "jsx", "kt", "kts", "lock", "lua", "md", "mdx", "mjs", "mod", "nix",
    "nu", "php", "png", "prisma", "proto", "py", "rb", "rs", "rst", "scala", "scss", "sh", "sql",
    "svelte", "svg", "swift", "tf", "toml", "ts", "tsx", "txt", "vue", "xml", "yaml", "yml", "zig",
];

/// Whether `path` is one of `paths`, or a directory that holds one, as `git status` shortens them.
pub fn is_among(path: &str, paths: &[impl AsRef<Path>]) -> bool {
    let path = path.trim_start_matches("./");
    !path.is_empty() && paths.iter().any(|known| known.as_ref().starts_with(path))
}

/// The first few of `paths`, for a sentence.
pub fn list(paths: &[impl AsRef<Path>]) -> String {
    const SHOWN: usize = 12;
    let shown: Vec<_> =
        names(paths.iter().take(SHOWN)).iter().map(|it| text::one_line(it)).collect();
    match paths.len().checked_sub(SHOWN) {
        Some(more @ 1..) => format!("{} and {more} more", shown.join(", ")),
        _ if shown.is_empty() => "none".into(),
        _ => shown.join(", "),
    }
}

pub fn names(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<String> {
    paths.into_iter().map(|path| path.as_ref().display().to_string()).collect()
}

/// Resolves `.` and `..` without reading the disk. Returns `None` if `..` leads above the start.
pub fn normalize(path: &Path) -> Option<PathBuf> {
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

/// Converts a path to valid UTF-8, so that JSON can hold it.
pub fn storable(path: &Path) -> PathBuf {
    path.to_string_lossy().into_owned().into()
}

/// Whether `path` is one of the `stored` paths, or is below one.
pub fn is_under(path: &Path, stored: &[PathBuf]) -> bool {
    let path = storable(path);
    stored.iter().any(|above| path.starts_with(above))
}

/// The directory that our programs are installed in.
pub fn own_directory() -> std::io::Result<PathBuf> {
    let mut path = std::env::current_exe()?;
    path.pop();
    Ok(path)
}
