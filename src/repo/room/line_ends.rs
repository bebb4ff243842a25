//! A file that was committed with CRLF before an attribute made it `text` always looks changed to
//! git. A room marks such a file as not text, so that it is left as it is.

use std::path::PathBuf;

use anyhow::Result;
use walkdir::WalkDir;

use super::worktree::Entered;
use crate::config::config_home;
use crate::repo::git::git_dir;
use crate::repo::provision::files::remove;

/// Marks such files in a fresh checkout, and writes them again exactly as they were committed.
pub fn mark_and_rewrite(git: &Entered) -> Result<()> {
    let mut files = WalkDir::new(&git.dir).into_iter().flatten();
    let has_attributes = git.tree.repo.config()?.get("core.attributesfile").is_some()
        || config_home().is_ok_and(|home| home.join("git/attributes").exists())
        || git_dir(&git.dir).join("info/attributes").exists()
        || git.dir.join(".gitattributes").exists()
        || files.any(|file| file.file_name() == ".gitattributes");
    let marked = if has_attributes { mark(git)? } else { Vec::new() };
    if !marked.is_empty() {
        marked.iter().try_for_each(|path| remove(&git.dir.join(path)))?;
        // A sparse checkout refuses the files that it leaves out.
        let _ = git.check_out_paths(&marked, None);
    }
    Ok(())
}

/// Marks any such files that new commits have brought.
pub fn mark_again(git: &Entered) -> Result<()> {
    if git.dir.join(".gitattributes").exists() { mark(git).map(drop) } else { Ok(()) }
}

fn mark(git: &Entered) -> Result<Vec<PathBuf>> {
    let paths = git.unnormalized_files()?;
    if let Some(git_dir) = git.tree.git_dir().filter(|_| !paths.is_empty()) {
        git_dir.add_attributes(&paths.iter().map(|path| attribute(path)).collect::<String>())?;
    }
    Ok(paths.into_iter().map(PathBuf::from).collect())
}

/// A line of gitattributes for exactly one path: a pattern, inside the quotes of C.
fn attribute(path: &str) -> String {
    let escape = |text: String, c: char| text.replace(c, &format!("\\{c}"));
    let pattern = ['\\', '*', '?', '['].into_iter().fold(format!("/{path}"), escape);
    let quoted = ['\\', '"'].into_iter().fold(pattern, escape).replace('\n', r"\n");
    format!("\"{quoted}\" -text\n")
}
