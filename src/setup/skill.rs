//! Installs the Claude Code skill that lets the user work the queue from inside a session.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::change::ChangeKind::{Install, Remove};
use super::change::{Change, Installed, Part};
use super::claude_hook::settings_file;
use crate::store::file;
use crate::util::error::refusal;

const SKILL: &str = include_str!("skill.md");
/// A file without this line belongs to the user.
const MARK: &str =
    "<!-- `sm-setup skill` wrote this, and replaces it. Delete this line to keep your changes. -->";
const DETAIL: &str = "the sm-tools skill for Claude Code";

pub(super) fn path() -> Result<PathBuf> {
    Ok(settings_file()?.with_file_name("skills").join("sm-tools/SKILL.md"))
}

/// `None` if there is no file.
fn is_ours(path: &Path) -> Result<Option<bool>> {
    Ok(file::read(path)?.map(|bytes| String::from_utf8_lossy(&bytes).contains(MARK)))
}

pub fn install() -> Result<Change> {
    let path = path()?;
    if is_ours(&path)? == Some(false) {
        let what = format!("{} is your own", path.display());
        return Err(refusal(what, "move it away, and run this again"));
    }
    let mut change = Change::new(Part::Skill, Install, DETAIL).at(&path);
    let mut installed = Installed::load()?;
    if installed.skills.insert(path.clone()) {
        change.then(move || installed.save());
    }
    change.write(&path, format!("{SKILL}\n{MARK}\n"), 0o644)?;
    Ok(change)
}

pub(super) fn uninstall(path: &Path) -> Result<Change> {
    let mut change = Change::new(Part::Skill, Remove, DETAIL).at(path);
    if is_ours(path)? == Some(true) {
        change.remove(path.to_owned());
        // A folder that is not empty stays.
        let folder = path.parent().unwrap_or(path).to_owned();
        change.then(move || std::fs::remove_dir(folder).or(Ok(())));
    }
    Ok(change)
}
