//! Reads task files and personas from the disk.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use anyhow::{Context, Result};

use crate::base::error::{misuse, refusal};
use crate::config;
use crate::job::Slug;
use crate::prd::persona::{self, Persona};
use crate::prd::{self, Prd};

/// Reads no more than it takes to know that a file is too large for a PRD. `-` is stdin.
pub fn read_bounded(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut read =
        |input: &mut dyn Read| input.take(prd::MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
    let done = match path.to_str() {
        Some("-") if io::stdin().is_terminal() => {
            return Err(misuse("expects a PRD on stdin", "name a file instead of `-`"));
        }
        Some("-") => read(&mut io::stdin()),
        _ => File::open(path).and_then(|mut file| read(&mut file)),
    };
    done.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}

pub fn read_prd(path: &Path) -> Result<Prd> {
    prd::parse(&read_bounded(path)?).with_context(|| path.display().to_string())
}

/// The persona that an `agentType` names: the project's, else the user's.
pub fn find_persona(project: &Path, name: &str) -> Result<Option<Persona>> {
    if name.parse::<Slug>().is_err() {
        let hint = "agentType is the NAME of a file .claude/agents/NAME.md";
        return Err(refusal(format!("`{name}` cannot name a persona"), hint));
    }
    let roots = [Some(project.to_owned()), config::home().ok()].into_iter().flatten();
    let mut paths = roots.map(|root| root.join(format!(".claude/agents/{name}.md")));
    let Some(path) = paths.find(|path| path.symlink_metadata().is_ok()) else { return Ok(None) };
    persona::parse(&read_bounded(&path)?).map(Some).with_context(|| path.display().to_string())
}
