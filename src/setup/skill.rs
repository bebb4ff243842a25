//! Installs the Claude Code skill that lets the user work the queue from inside a session.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::change::{Action, Change, Installed, Part, Step};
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
    let mut installed = Installed::load()?;
    let record = installed.skills.insert(path.clone()).then_some(Step::Record(installed));
    let write = Step::write(&path, format!("{SKILL}\n{MARK}\n"), 0o644)?;
    let steps = record.into_iter().chain(write).collect();
    Ok(Change::new(Part::Skill, Action::Install, DETAIL, steps).at(path))
}

pub(super) fn uninstall(path: &Path) -> Result<Option<Change>> {
    if is_ours(path)? != Some(true) {
        return Ok(None);
    }
    let folder = path.parent().map(|folder| Step::RemoveIfEmpty(folder.to_owned()));
    let steps = Step::remove(path).into_iter().chain(folder).collect();
    Ok(Change::removal(Part::Skill, DETAIL, path, steps))
}
