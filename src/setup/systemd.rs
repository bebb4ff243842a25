//! User timers, for machines without cron. The journal is their log.
//!
//! A unit file is ours if it starts with our mark. No other is overwritten or removed.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::change::{Action, Change, Part, Step};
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

fn service(task: ScheduledTask) -> String {
    format!("{}.service", task.tool())
}

fn timer(task: ScheduledTask) -> String {
    format!("{}.timer", task.tool())
}

/// The names and texts of a task's units.
fn units(task: ScheduledTask) -> Result<[(String, String); 2]> {
    let command = task.command(&unattended::variables()?)?;
    let command = ESCAPES.iter().fold(command, |text, (plain, safe)| text.replace(plain, safe));
    let head = format!("{MARK}: `sm-setup systemd` rewrites this file.");
    let tool = task.tool();
    let unit = format!("{head}\n[Unit]\nDescription={tool}\nDocumentation=man:{tool}(1)\n");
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
    Ok([
        (
            service(task),
            format!("{unit}\n[Service]\nType=oneshot\n{outlive}{START}\"{command}\"\n"),
        ),
        (timer(task), format!("{unit}\n[Timer]\n{when}\n\n[Install]\nWantedBy=timers.target\n")),
    ])
}

/// The text of a unit that we wrote.
fn read_if_ours(path: &Path) -> Result<Option<String>> {
    let text = file::read(path)?.and_then(|bytes| String::from_utf8(bytes).ok());
    Ok(text.filter(|text| text.starts_with(MARK)))
}

pub(super) fn systemctl(arguments: &[String]) -> Result<()> {
    let hint = "run this in a login session of systemd's, or use `sm-setup cron`";
    run_checked("systemctl", &[&["--user".into()], arguments].concat(), hint)
}

pub(super) fn is_available() -> bool {
    systemctl(&["show-environment".into()]).is_ok()
}

fn control(arguments: &[&str]) -> Step {
    Step::Systemctl(arguments.iter().map(ToString::to_string).collect())
}

fn timer_is(state: &str, task: ScheduledTask) -> bool {
    systemctl(&[format!("is-{state}"), timer(task)]).is_ok()
}

/// The command that a timer runs for `task`, as the shell will get it.
pub(super) fn installed(task: ScheduledTask) -> Result<Option<String>> {
    let text = read_if_ours(&directory()?.join(service(task)))?.unwrap_or_default();
    let quoted = text.lines().find_map(|line| line.strip_prefix(START));
    let command = quoted.map(|quoted| quoted.trim_matches('"').to_owned());
    let unescape = |text: String, (plain, safe): &(&str, &str)| text.replace(safe, plain);
    Ok(command.map(|command| ESCAPES.iter().rev().fold(command, unescape)))
}

pub fn show(with_graph: bool) -> Result<String> {
    let mut shown = Vec::new();
    for task in ScheduledTask::chosen(with_graph) {
        shown.extend(units(task)?.map(|(name, text)| format!("### {name}\n{text}")));
    }
    Ok(shown.join("\n"))
}

pub fn install(with_graph: bool) -> Result<Change> {
    let directory = directory()?;
    let mut steps = if with_graph { Vec::new() } else { removal(ScheduledTask::Ingest)? };
    for task in ScheduledTask::chosen(with_graph) {
        for (name, text) in units(task)? {
            let path = directory.join(name);
            if path.symlink_metadata().is_ok() && read_if_ours(&path)?.is_none() {
                let what = format!("{} is not a unit that we wrote", path.display());
                return Err(refusal(what, "move it away; `sm-setup systemd --print` shows ours"));
            }
            steps.extend(Step::write(&path, text, 0o644)?);
        }
    }
    let runs = |task| timer_is("enabled", task) && timer_is("active", task);
    if !steps.is_empty() || !ScheduledTask::chosen(with_graph).all(runs) {
        // The first reload fails before anything is written if there is no user manager.
        steps.insert(0, control(&["daemon-reload"]));
        steps.push(control(&["daemon-reload"]));
        steps.extend(
            ScheduledTask::chosen(with_graph).map(|t| control(&["enable", "--now", &timer(t)])),
        );
    }
    let summary = unattended::summary(with_graph);
    let detail = format!("{summary}; `loginctl enable-linger` keeps them going after you log out");
    Ok(Change::new(Part::Systemd, Action::Install, detail, steps).at(directory))
}

fn removal(task: ScheduledTask) -> Result<Vec<Step>> {
    let directory = directory()?;
    let mut steps = Vec::new();
    if read_if_ours(&directory.join(timer(task)))?.is_some() {
        // If no user manager is running, `disable` would fail, and removing the link is all that it
        // does.
        steps.extend(timer_is("active", task).then(|| control(&["stop", &timer(task)])));
        steps.extend(Step::remove(&directory.join("timers.target.wants").join(timer(task))));
    }
    for path in [timer(task), service(task)].map(|name| directory.join(name)) {
        steps.extend(read_if_ours(&path)?.map(|_| Step::Remove(path)));
    }
    Ok(steps)
}

pub(super) fn uninstall() -> Result<Option<Change>> {
    let mut steps = Vec::new();
    for task in ScheduledTask::ALL {
        steps.append(&mut removal(task)?);
    }
    if steps.iter().any(|step| matches!(step, Step::Systemctl(_))) {
        steps.push(control(&["daemon-reload"]));
    }
    Ok(Change::removal(Part::Systemd, "our timers", &directory()?, steps))
}
