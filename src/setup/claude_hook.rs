//! Adds `sm-kg record` to the `UserPromptSubmit` hooks in Claude Code's settings.
//!
//! Every other setting keeps its value and its place, and settings that can't be parsed are left
//! alone. If the user has changed nothing since, `uninstall` restores the original bytes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::change::ChangeKind::{Install, Remove};
use super::change::{Change, Installed, Part, link_target};
use super::unattended::{self, MARK, program};
use crate::config::{home, variable};
use crate::store::file;
use crate::util::error::{Hint, refusal};
use crate::util::text;

const EVENT: &str = "UserPromptSubmit";
const FIX_HINT: &str = "correct it, and run this again; it has been left as it is";

pub(super) fn settings_file() -> Result<PathBuf> {
    let directory =
        variable("CLAUDE_CONFIG_DIR").map_or_else(|| home().map(|h| h.join(".claude")), Ok);
    Ok(std::path::absolute(directory?.join("settings.json"))?)
}

fn read(path: &Path) -> Result<Option<String>> {
    let text = file::read(path)?.map(String::from_utf8).transpose();
    text.with_context(|| path.display().to_string()).hint("save it as UTF-8")
}

fn parse(text: Option<&str>) -> Result<Value> {
    match text::decode(text.unwrap_or_default().as_bytes())?.trim() {
        "" => Ok(json!({})),
        text => serde_json::from_str(text).hint(FIX_HINT),
    }
}

fn command_of(hook: &Value) -> &str {
    hook["command"].as_str().unwrap_or_default()
}

fn is_ours(hook: &Value) -> bool {
    command_of(hook).ends_with(&format!(" record {MARK}"))
}

/// `None` if the settings don't have the shape that Claude Code documents.
fn add(settings: &mut Value, command: &str) -> Option<()> {
    let events = settings.as_object_mut()?.entry("hooks").or_insert(json!({}));
    let groups = events.as_object_mut()?.entry(EVENT).or_insert(json!([])).as_array_mut()?;
    let hooks = groups.iter_mut().filter_map(|group| group.get_mut("hooks")?.as_array_mut());
    let records = |hook: &&mut Value| is_ours(hook) || command_of(hook).contains("sm-kg record");
    match hooks.flatten().find(records) {
        Some(hook) if is_ours(hook) => hook["command"] = command.into(),
        // The user already calls it, and a second hook would record each prompt twice.
        Some(_) => {}
        None => groups.push(json!({"hooks": [{"type": "command", "command": command}]})),
    }
    Some(())
}

/// Removes our hook, and any container that this leaves empty.
fn remove_hook(settings: &mut Value) -> Option<()> {
    let events = settings.get_mut("hooks")?.as_object_mut()?;
    let groups = events.get_mut(EVENT)?.as_array_mut()?;
    let before = groups.len();
    groups.retain_mut(|group| match group.get_mut("hooks").and_then(Value::as_array_mut) {
        Some(hooks) if hooks.iter().any(is_ours) => {
            hooks.retain(|hook| !is_ours(hook));
            !hooks.is_empty()
        }
        _ => true,
    });
    if before > 0 && groups.is_empty() {
        events.shift_remove(EVENT);
        if events.is_empty() {
            settings.as_object_mut()?.shift_remove("hooks");
        }
    }
    Some(())
}

fn without_ours(mut settings: Value) -> Value {
    remove_hook(&mut settings);
    settings
}

pub fn install() -> Result<Change> {
    let path = settings_file()?;
    let command = format!("{}{} record {MARK}", unattended::store_variables()?, program("sm-kg")?);
    let text = read(&path)?;
    let old = parse(text.as_deref()).with_context(|| path.display().to_string())?;
    let mut new = old.clone();
    if add(&mut new, &command).is_none() {
        let what = format!("{}: expected an object whose hooks.{EVENT} is a list", path.display());
        return Err(refusal(what, FIX_HINT));
    }
    let detail = "`sm-kg record` keeps each prompt that you type";
    let mut change = Change::new(Part::ClaudeHook, Install, detail).at(&path);
    if new != old {
        if without_ours(old.clone()) == old {
            let mut installed = Installed::load()?;
            installed.claude_settings.insert(path.clone(), text);
            change.then(move || installed.save());
        }
        change.write(&path, format!("{new:#}\n"), 0o600)?;
    }
    Ok(change)
}

/// `earlier` is the file's text from before we changed it; `None` if there was none.
pub(super) fn uninstall(path: &Path, earlier: Option<&str>) -> Result<Change> {
    let mut change = Change::new(Part::ClaudeHook, Remove, "our hook").at(path);
    let Some(text) = read(path)?.filter(|text| text.contains(MARK)) else { return Ok(change) };
    let now = parse(Some(&text)).with_context(|| path.display().to_string())?;
    let rest = without_ours(now.clone());
    if rest == now {
        return Ok(change);
    }
    // Add and remove our hook on the old settings too, so that both sides lose the same empty
    // containers.
    let is_as_before = parse(earlier).is_ok_and(|mut before| {
        add(&mut before, &format!(" record {MARK}"));
        without_ours(before) == rest
    });
    match earlier {
        None if is_as_before => change.remove(link_target(path)?),
        Some(earlier) if is_as_before => change.write(path, earlier, 0o600)?,
        _ => change.write(path, format!("{rest:#}\n"), 0o600)?,
    }
    Ok(change)
}
