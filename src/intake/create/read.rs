//! Reads task files and personas from the disk. Claude Code looks a persona up by its `name` key,
//! in any subfolder, but users often give the file name.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::config;
use crate::prd::persona::{self, Persona};
use crate::prd::{self, Prd};
use crate::store::{file, names_in};
use crate::util::error::{misuse, refusal};

/// Reads a PRD, stopping one byte past the size limit. `-` is stdin.
pub fn read_bounded(path: &Path) -> Result<Vec<u8>> {
    read_up_to(path, prd::MAX_BYTES + 1, "a PRD")
}

/// Reads at most `limit` bytes of a file, or of stdin for `-`. `what` names the expected input.
pub fn read_up_to(path: &Path, limit: usize, what: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut read = |input: &mut dyn Read| input.take(limit as u64).read_to_end(&mut bytes);
    let done = match path.to_str() {
        Some("-") if io::stdin().is_terminal() => {
            return Err(misuse(format!("expects {what} on stdin"), "name a file instead of `-`"));
        }
        Some("-") => read(&mut io::stdin()),
        _ => File::open(path).and_then(|mut file| read(&mut file)),
    };
    done.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

/// The markdown files directly in a folder, except a README, in natural order: `9-a.md` before
/// `10-a.md`.
pub fn markdown_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut names = names_in(folder)?;
    names.retain(|name| {
        let name = name.to_lowercase();
        let stem = name.strip_suffix(".md").or(name.strip_suffix(".markdown"));
        stem.is_some_and(|stem| stem != "readme")
    });
    names.sort_by_cached_key(|name| {
        let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        let key = |run: &[u8]| match String::from_utf8_lossy(run).parse::<u64>() {
            Ok(number) => (b'0', number),
            Err(_) => (run[0], 0),
        };
        (runs.map(key).collect::<Vec<_>>(), name.clone())
    });
    Ok(names.iter().map(|name| folder.join(name)).filter(|path| path.is_file()).collect())
}

pub fn read_prd(path: &Path) -> Result<Prd> {
    prd::parse(&read_bounded(path)?).with_context(|| path.display().to_string())
}

/// A string that changes whenever the file is written, made from its metadata. `None` if there is
/// no file.
pub fn stamp_of(path: &Path) -> Result<Option<String>> {
    Ok(file::optional(path.metadata(), path)?.map(file::stamp))
}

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
