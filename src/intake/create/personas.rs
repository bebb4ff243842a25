//! Finds a persona's file. Claude Code looks a persona up by its `name` key, in any subfolder, but
//! users often give the file name.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::read::read_bounded;
use crate::config;
use crate::prd::persona::{self, Persona};
use crate::util::error::refusal;

/// How well a file matches a persona name, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum NameMatch {
    PathAndName,
    Name,
    Path,
    /// Only the file name matches, in a subfolder that the name omits.
    File,
}

/// The persona that an `agentType` names: the project's, else the user's.
pub fn find_persona(project: &Path, name: &str) -> Result<Option<Persona>> {
    if name.split('/').any(|part| part.is_empty() || part.starts_with('.')) {
        let hint = "agentType is the `name`, or the file's name, of a persona under .claude/agents";
        return Err(refusal(format!("`{name}` cannot name a persona"), hint));
    }
    for root in [Some(project.to_owned()), config::home().ok()].into_iter().flatten() {
        if let Some(path) = find_in(&root.join(".claude/agents"), name)? {
            let found = persona::parse(&read_bounded(&path)?);
            return found.map(Some).with_context(|| path.display().to_string());
        }
    }
    Ok(None)
}

fn find_in(folder: &Path, name: &str) -> Result<Option<PathBuf>> {
    let by_path = folder.join(format!("{name}.md"));
    let rank = |path: &Path| {
        let own = read_bounded(path).ok().and_then(|bytes| persona::name(&bytes));
        match (path == by_path, own.as_deref()) {
            (true, own) if own.is_none_or(|own| own == name) => Some(NameMatch::PathAndName),
            (false, Some(own)) if own == name => Some(NameMatch::Name),
            (true, _) => Some(NameMatch::Path),
            (false, _) => path.ends_with(format!("{name}.md")).then_some(NameMatch::File),
        }
    };
    // A dangling symlink counts too, so that it is reported as an error.
    if by_path.symlink_metadata().is_ok() && rank(&by_path) == Some(NameMatch::PathAndName) {
        return Ok(Some(by_path));
    }
    let entries = WalkDir::new(folder).follow_links(true).into_iter().flatten();
    let paths = entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path());
    let files = paths.filter(|path| path.extension().is_some_and(|end| end == "md"));
    let mut found: Vec<_> = files.filter_map(|path| Some((rank(&path)?, path))).collect();
    found.sort();
    let Some((best, first)) = found.first() else { return Ok(None) };
    let text = read_bounded(first)?;
    let mut rivals = found.iter().filter(|(rank, _)| rank == best).map(|(_, path)| path);
    let Some(rival) = rivals.find(|path| read_bounded(path).ok().as_ref() != Some(&text)) else {
        return Ok(Some(first.clone()));
    };
    let example = first.strip_prefix(folder).unwrap_or(first).with_extension("");
    Err(refusal(
        format!("both {} and {} are the persona `{name}`", first.display(), rival.display()),
        format!("name one by its path, such as `{}`", example.display()),
    ))
}
