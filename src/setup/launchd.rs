//! Launch agents, for macOS. They log as cron's entries do.
//!
//! A property list is ours if it has our mark. No other is overwritten or removed.

use std::path::{Path, PathBuf};

use anyhow::Result;
use nix::unistd::getuid;

use super::change::{Action, Change, Part, Step};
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

fn label(task: ScheduledTask) -> String {
    format!("sm-tools.{}", task.tool())
}

fn path(task: ScheduledTask) -> Result<PathBuf> {
    Ok(directory()?.join(format!("{}.plist", label(task))))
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
  <key>Label</key><string>{}</string>
  <key>ProgramArguments</key>
  <array>
    {START}{command}</string>
  </array>
  {when}
  <key>AbandonProcessGroup</key><true/>
  <key>ProcessType</key><string>Interactive</string>
</dict>
</plist>
"#,
        label(task)
    ))
}

/// The text of a property list that we wrote.
fn read_if_ours(path: &Path) -> Result<Option<String>> {
    let text = file::read(path)?.and_then(|bytes| String::from_utf8(bytes).ok());
    Ok(text.filter(|text| text.contains(&format!("\n<!-- {MARK}: "))))
}

pub(super) fn launchctl(arguments: &[String]) -> Result<()> {
    let hint = "run this on macOS, while you are logged in at its screen; or use `sm-setup cron`";
    run_checked("launchctl", arguments, hint)
}

/// The login session, in which the keychain is open.
fn domain() -> String {
    format!("gui/{}", getuid())
}

fn service(task: ScheduledTask) -> String {
    format!("{}/{}", domain(), label(task))
}

pub(super) fn is_available() -> bool {
    launchctl(&["print".into(), domain()]).is_ok()
}

fn is_loaded(task: ScheduledTask) -> bool {
    launchctl(&["print".into(), service(task)]).is_ok()
}

fn unloading(task: ScheduledTask) -> Option<Step> {
    is_loaded(task).then(|| Step::Launchctl(vec!["bootout".into(), service(task)]))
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
    let mut steps = if with_graph { Vec::new() } else { removal(ScheduledTask::Ingest)? };
    for task in ScheduledTask::chosen(with_graph) {
        let path = path(task)?;
        if path.symlink_metadata().is_ok() && read_if_ours(&path)?.is_none() {
            let what = format!("{} is not an agent that we wrote", path.display());
            return Err(refusal(what, "move it away; `sm-setup launchd --print` shows ours"));
        }
        let write = Step::write(&path, plist(task)?, 0o644)?;
        if write.is_some() || !is_loaded(task) {
            let load = vec!["bootstrap".into(), domain(), path.to_string_lossy().into_owned()];
            steps.extend(unloading(task).into_iter().chain(write).chain([Step::Launchctl(load)]));
        }
    }
    if !steps.is_empty() {
        // This fails before anything is written if there is no login session.
        steps.insert(0, Step::Launchctl(vec!["print".into(), domain()]));
    }
    let detail = format!("{}, while you are logged in", unattended::summary(with_graph));
    Ok(Change::new(Part::Launchd, Action::Install, detail, steps).at(directory()?))
}

fn removal(task: ScheduledTask) -> Result<Vec<Step>> {
    let path = path(task)?;
    let steps =
        read_if_ours(&path)?.map(|_| unloading(task).into_iter().chain([Step::Remove(path)]));
    Ok(steps.into_iter().flatten().collect())
}

pub(super) fn uninstall() -> Result<Option<Change>> {
    let mut steps = Vec::new();
    for task in ScheduledTask::ALL {
        steps.append(&mut removal(task)?);
    }
    Ok(Change::removal(Part::Launchd, "our launch agents", &directory()?, steps))
}
