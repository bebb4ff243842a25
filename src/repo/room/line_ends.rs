//! A file that was committed with CRLF before an attribute made it `text` always looks changed to
//! git. A room marks such a file as not text, so that it is left as it is.

use std::path::PathBuf;

use anyhow::Result;

use crate::repo::Worktree;

/// The files that git converts whatever is in the index, which `text=auto` does not.
const CONVERTED: [&str; 3] = [":(attr:text)", ":(attr:eol=lf !text)", ":(attr:eol=crlf !text)"];

/// Returns the files that it marked.
pub fn spare(tree: &Worktree) -> Result<Vec<PathBuf>> {
    let Some(private) = tree.private() else { return Ok(Vec::new()) };
    let listed = tree.git()?.run(["ls-files", "-z", "--eol", "--"].into_iter().chain(CONVERTED))?;
    // An entry reads `i/<ends in the index> w/<ends on disk> attr/<attribute>\t<path>`.
    let odd = listed
        .split('\0')
        .filter(|entry| entry.starts_with("i/crlf") || entry.starts_with("i/mixed"));
    let paths: Vec<&str> = odd.filter_map(|entry| Some(entry.split_once('\t')?.1)).collect();
    if !paths.is_empty() {
        private.add_attributes(&paths.iter().map(|path| attribute(path)).collect::<String>())?;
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
