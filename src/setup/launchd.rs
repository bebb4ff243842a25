//! Launch agents, for macOS. They log as cron's entries do.
//!
//! A property list is ours if it has our mark. No other is overwritten or removed.

use std::path::{Path, PathBuf};

use anyhow::Result;
use nix::unistd::getuid;
use strum::IntoEnumIterator;

use super::change::ChangeKind::{Install, Remove};
use super::change::{Change, Part};
use super::unattended::{self, MARK, ScheduledTask, run_checked};
use crate::config::home;
use crate::store::file;
use crate::util::error::refusal;

/// The text that precedes the command in a property list.
const START: &str = "<string>/bin/sh</string>\n    <string>-c</string>\n    <string>";
const ESCAPES: [(&str, &str); 3] = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")];

fn directory() -> Result<PathBuf> {
    Ok(home()?.join("Library/LaunchAgents"))
}

fn path(task: ScheduledTask) -> Result<PathBuf> {
    Ok(directory()?.join(format!("sm-tools.{task}.plist")))
}

/// See launchd.plist(5). Without `AbandonProcessGroup` a tick's end would kill what it started, and
/// with any other `ProcessType` the jobs' CPU and disk would be throttled.
fn plist(task: ScheduledTask) -> Result<String> {
    let command = task.logged_command(&unattended::variables()?)?;
    let command = ESCAPES.iter().fold(command, |text, (plain, safe)| text.replace(plain, safe));
    let at = |time: &str| format!("<key>StartCalendarInterval</key>\n  <dict>{time}</dict>");
    let when = match task {
        ScheduledTask::Tick => "<key>StartInterval</key><integer>60</integer>".to_owned(),
        ScheduledTask::Retention => {
            at("<key>Hour</key><integer>4</integer><key>Minute</key><integer>17</integer>")
        }
        ScheduledTask::Ingest => at("<key>Minute</key><integer>43</integer>"),
    };
    Ok(format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- {MARK}: `sm-setup launchd` rewrites this file. -->
<plist version="1.0">
<dict>
  <key>Label</key><string>sm-tools.{task}</string>
  <key>ProgramArguments</key>
  <array>
    {START}{command}</string>
  </array>
  {when}
  <key>AbandonProcessGroup</key><true/>
  <key>ProcessType</key><string>Interactive</string>
</dict>
</plist>
"#
    ))
}

/// The text of a property list that we wrote.
fn read_if_ours(path: &Path) -> Result<Option<String>> {
    let text = file::read(path)?.and_then(|bytes| String::from_utf8(bytes).ok());
    Ok(text.filter(|text| text.contains(&format!("\n<!-- {MARK}: "))))
}

fn launchctl(arguments: &[&str]) -> Result<()> {
    let hint = "run this on macOS, while you are logged in at its screen; or use `sm-setup cron`";
    run_checked("launchctl", arguments, hint)
}

/// The login session, in which the keychain is open.
fn domain() -> String {
    format!("gui/{}", getuid())
}

fn service(task: ScheduledTask) -> String {
    format!("{}/sm-tools.{task}", domain())
}

pub(super) fn is_available() -> bool {
    launchctl(&["print", &domain()]).is_ok()
}

fn is_loaded(task: ScheduledTask) -> bool {
    launchctl(&["print", &service(task)]).is_ok()
}

fn unload(change: &mut Change, task: ScheduledTask) {
    if is_loaded(task) {
        change.then(move || launchctl(&["bootout", &service(task)]));
    }
}

/// The command that an agent runs for `task`, as the shell will get it.
pub(super) fn installed(task: ScheduledTask) -> Result<Option<String>> {
    let text = read_if_ours(&path(task)?)?.unwrap_or_default();
    let command = text.split_once(START).and_then(|(_, rest)| rest.split_once("</string>"));
    let unescape = |text: String, (plain, safe): &(&str, &str)| text.replace(safe, plain);
    Ok(command.map(|(command, _)| ESCAPES.iter().rev().fold(command.to_owned(), unescape)))
}

pub fn show(with_graph: bool) -> Result<String> {
    ScheduledTask::chosen(with_graph).map(plist).collect()
}

pub fn install(with_graph: bool) -> Result<Change> {
    let detail = format!("{}, while you are logged in", unattended::summary(with_graph));
    let mut change = Change::new(Part::Launchd, Install, detail).at(directory()?);
    if !with_graph {
        remove(&mut change, ScheduledTask::Ingest)?;
    }
    for task in ScheduledTask::chosen(with_graph) {
        let path = path(task)?;
        let old = read_if_ours(&path)?;
        if old.is_none() && path.symlink_metadata().is_ok() {
            let what = format!("{} is not an agent that we wrote", path.display());
            return Err(refusal(what, "move it away; `sm-setup launchd --print` shows ours"));
        }
        let new = plist(task)?;
        if old.as_ref() != Some(&new) || !is_loaded(task) {
            unload(&mut change, task);
            change.write(&path, new, 0o644)?;
            change.then(move || launchctl(&["bootstrap", &domain(), &path.to_string_lossy()]));
        }
    }
    // This fails before anything is written if there is no login session.
    change.prepare(|| launchctl(&["print", &domain()]));
    Ok(change)
}

fn remove(change: &mut Change, task: ScheduledTask) -> Result<()> {
    if read_if_ours(&path(task)?)?.is_some() {
        unload(change, task);
        change.remove(path(task)?);
    }
    Ok(())
}

pub(super) fn uninstall() -> Result<Change> {
    let mut change = Change::new(Part::Launchd, Remove, "our launch agents").at(directory()?);
    ScheduledTask::iter().try_for_each(|task| remove(&mut change, task))?;
    Ok(change)
}
