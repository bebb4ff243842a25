//! User timers, for machines without cron. The journal is their log.
//!
//! A unit file is ours if it starts with our mark. No other is overwritten or removed.

use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use strum::IntoEnumIterator;

use super::change::ChangeKind::{Install, Remove};
use super::change::{Change, Part};
use super::unattended::{self, MARK, ScheduledTask, run_checked};
use crate::config::config_home;
use crate::store::file;
use crate::util::error::refusal;

const START: &str = "ExecStart=/bin/sh -c ";
/// The characters that systemd expands in a quoted argument, with their escapes.
const ESCAPES: [(&str, &str); 4] = [("\\", r"\x5c"), ("\"", r"\x22"), ("%", "%%"), ("$", "$$")];

fn directory() -> Result<PathBuf> {
    Ok(config_home()?.join("systemd/user"))
}

/// The names and texts of a task's units.
fn units(task: ScheduledTask) -> Result<[(String, String); 2]> {
    let command = task.command(&unattended::variables()?)?;
    let command = ESCAPES.iter().fold(command, |text, (plain, safe)| text.replace(plain, safe));
    let head = format!("{MARK}: `sm-setup systemd` rewrites this file.");
    let unit = format!("{head}\n[Unit]\nDescription={task}\nDocumentation=man:{task}(1)\n");
    let when = match task {
        ScheduledTask::Tick => "OnCalendar=minutely\nAccuracySec=1s",
        ScheduledTask::Retention => "OnCalendar=04:17\nPersistent=true",
        ScheduledTask::Ingest => "OnCalendar=*:43",
    };
    let outlive = match task {
        ScheduledTask::Tick => {
            "# Jobs outlive the tick that starts them.\nKillMode=process\nOOMPolicy=continue\n"
        }
        _ => "",
    };
    let service = format!("{unit}\n[Service]\nType=oneshot\n{outlive}{START}\"{command}\"\n");
    let timer = format!("{unit}\n[Timer]\n{when}\n\n[Install]\nWantedBy=timers.target\n");
    Ok([(format!("{task}.service"), service), (format!("{task}.timer"), timer)])
}

/// The text of a unit that we wrote.
fn read_if_ours(path: &Path) -> Result<Option<String>> {
    let text = file::read(path)?.and_then(|bytes| String::from_utf8(bytes).ok());
    Ok(text.filter(|text| text.starts_with(MARK)))
}

fn systemctl(arguments: &[&str]) -> Result<()> {
    let hint = "run this in a login session of systemd's, or use `sm-setup cron`";
    run_checked("systemctl", &[&["--user"], arguments].concat(), hint)
}

pub(super) fn is_available() -> bool {
    systemctl(&["show-environment"]).is_ok()
}

fn control_timer(verb: &[&str], task: ScheduledTask) -> Result<()> {
    systemctl(&[verb, &[&format!("{task}.timer")]].concat())
}

/// The command that a timer runs for `task`, as the shell will get it.
pub(super) fn installed(task: ScheduledTask) -> Result<Option<String>> {
    let text = read_if_ours(&directory()?.join(format!("{task}.service")))?.unwrap_or_default();
    let quoted = text.lines().find_map(|line| line.strip_prefix(START));
    let command = quoted.map(|quoted| quoted.trim_matches('"').to_owned());
    let unescape = |text: String, (plain, safe): &(&str, &str)| text.replace(safe, plain);
    Ok(command.map(|command| ESCAPES.iter().rev().fold(command, unescape)))
}

pub fn show(with_graph: bool) -> Result<String> {
    let units: Vec<_> = ScheduledTask::chosen(with_graph).map(units).flatten_ok().try_collect()?;
    Ok(units.iter().map(|(name, text)| format!("### {name}\n{text}")).join("\n"))
}

pub fn install(with_graph: bool) -> Result<Change> {
    let summary = unattended::summary(with_graph);
    let detail = format!("{summary}; `loginctl enable-linger` keeps them going after you log out");
    let mut change = Change::new(Part::Systemd, Install, detail).at(directory()?);
    if !with_graph {
        remove(&mut change, ScheduledTask::Ingest)?;
    }
    for unit in ScheduledTask::chosen(with_graph).map(units).flatten_ok() {
        let (name, text) = unit?;
        let path = directory()?.join(name);
        if path.symlink_metadata().is_ok() && read_if_ours(&path)?.is_none() {
            let what = format!("{} is not a unit that we wrote", path.display());
            return Err(refusal(what, "move it away; `sm-setup systemd --print` shows ours"));
        }
        change.write(&path, text, 0o644)?;
    }
    let runs = |task| control_timer(&["is-enabled"], task).is_ok() && is_active(task);
    if change.has_steps() || !ScheduledTask::chosen(with_graph).all(runs) {
        change.then(|| systemctl(&["daemon-reload"]));
        for task in ScheduledTask::chosen(with_graph) {
            change.then(move || control_timer(&["enable", "--now"], task));
        }
    }
    // This fails before anything is written if there is no user manager.
    change.prepare(|| systemctl(&["daemon-reload"]));
    Ok(change)
}

fn is_active(task: ScheduledTask) -> bool {
    control_timer(&["is-active"], task).is_ok()
}

/// Adds the steps that remove a task's units. Returns whether they stop its timer.
fn remove(change: &mut Change, task: ScheduledTask) -> Result<bool> {
    let (directory, timer) = (directory()?, format!("{task}.timer"));
    let has_timer = read_if_ours(&directory.join(&timer))?.is_some();
    let must_stop = has_timer && is_active(task);
    if must_stop {
        change.then(move || control_timer(&["stop"], task));
    }
    if has_timer {
        // If no user manager is running, `disable` would fail, and removing the link is all that it
        // does.
        change.remove(directory.join("timers.target.wants").join(&timer));
        change.remove(directory.join(timer));
    }
    let service = directory.join(format!("{task}.service"));
    if read_if_ours(&service)?.is_some() {
        change.remove(service);
    }
    Ok(must_stop)
}

pub(super) fn uninstall() -> Result<Change> {
    let mut change = Change::new(Part::Systemd, Remove, "our timers").at(directory()?);
    let stops: Vec<_> =
        ScheduledTask::iter().map(|task| remove(&mut change, task)).try_collect()?;
    if stops.contains(&true) {
        change.then(|| systemctl(&["daemon-reload"]));
    }
    Ok(change)
}
