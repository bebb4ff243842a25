//! Finds what would stop a job tonight, and names the fix. It changes nothing and asks no model.
//!
//! What works in the user's shell may fail under cron. So the checks run in a second copy of this
//! program, started with cron's bare environment and the installed entry's own preamble.

mod agent;
mod finding;
mod machine;
mod projects;
mod sandbox;

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};

use super::process::error_text;
use super::unattended::{self, ScheduledTask};
use super::words::{program, word};
use super::{cron, launchd, systemd};
use crate::config::{Config, Paths, home};
use crate::store::Store;
use crate::store::tick_failures::Failures;
use crate::util::error::{self, refusal};
use crate::util::stream;
use crate::util::time::{Time, brief};
pub use finding::{Finding, Level};

/// A tick is due every minute.
const MAX_TICK_AGE: Duration = Duration::from_secs(5 * 60);

/// Prints JSON unless stdout is a terminal.
pub fn run(now: Time, json: bool) -> Result<()> {
    let findings = findings(now)?;
    if findings.iter().any(|finding| finding.level == Level::Error) {
        error::set_failed();
    }
    if json || !io::stdout().is_terminal() {
        return stream::print_all(findings);
    }
    stream::print_text(finding::table(&findings))
}

pub fn findings(now: Time) -> Result<Vec<Finding>> {
    let installed = scheduled();
    let command = installed.as_ref().ok().cloned().flatten();
    let mut findings = in_bare_environment(command.as_ref().map(|(_, command)| &**command))?;
    let tick = last_tick(now, command.as_ref().map(|(by, _)| *by));
    findings.extend(match installed {
        Ok(Some((by, command))) => [Finding::of("scheduler", check_entry(by, &command)), Finding::of("tick", tick)],
        Ok(None) => {
            let what = "nothing runs sm-tick, so after a limit, an outage or a reboot the queue stays still";
            let fix = if launchd::is_available() { "run `sm-setup launchd`" } else { "run `sm-setup cron` or `sm-setup systemd`" };
            let none = refusal(what, fix);
            [Finding::mild("scheduler", Err(none)), Finding::mild("tick", tick)]
        }
        Err(error) => [Finding::mild("scheduler", Err(error)), Finding::mild("tick", tick)],
    });
    Ok(findings)
}

/// Reports on stderr what is still wrong after `init`. Skips the tick check, as none has had time
/// to run.
pub(super) fn report_faults() -> Result<()> {
    let command = scheduled().ok().flatten().map(|(_, command)| command);
    for Finding { check, level, detail, fix, .. } in in_bare_environment(command.as_deref())? {
        let fix = fix.unwrap_or_default();
        match level {
            Level::Ok => {}
            Level::Warning => error::warn(format!("{check}: {detail}\nhint: {fix}")),
            Level::Error => error::report(&refusal(format!("{check}: {detail}"), fix)),
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Scheduler {
    Cron,
    Systemd,
    Launchd,
}

impl Scheduler {
    fn name(self) -> &'static str {
        match self {
            Scheduler::Cron => "cron",
            Scheduler::Systemd => "systemd",
            Scheduler::Launchd => "launchd",
        }
    }
}

/// The scheduler that runs the tick, and its command.
fn scheduled() -> Result<Option<(Scheduler, String)>> {
    if let Some(command) = launchd::installed(ScheduledTask::Tick)? {
        return Ok(Some((Scheduler::Launchd, command)));
    }
    match systemd::installed(ScheduledTask::Tick)? {
        Some(command) => Ok(Some((Scheduler::Systemd, command))),
        None => Ok(cron::installed(ScheduledTask::Tick)?.map(|command| (Scheduler::Cron, command))),
    }
}

fn check_entry(by: Scheduler, command: &str) -> Result<String> {
    let name = by.name();
    let tick = program(ScheduledTask::Tick.tool())?;
    if !command.contains(&format!(" {tick}")) {
        return Err(refusal(
            format!("{name} runs another sm-tick than {tick}"),
            format!("run `sm-setup {name}` again"),
        ));
    }
    Ok(format!("{name} runs {tick} every minute"))
}

fn last_tick(now: Time, by: Option<Scheduler>) -> Result<String> {
    let store = Store::open()?;
    if let Some(Failures { count, .. }) = Failures::persistent(&store) {
        let what = format!("the last {count} ticks have failed");
        return Err(refusal(what, "run `sm-tick`, which says why"));
    }
    let at = store.last_tick_file().metadata().and_then(|file| file.modified());
    let age = at.ok().map(|at| now.since(at.into()));
    let what =
        age.map_or("no tick has run".into(), |age| format!("the last tick was {} ago", brief(age)));
    if age.is_some_and(|age| age < MAX_TICK_AGE) {
        return Ok(what);
    }
    let log = || word(&store.root().join(super::log::FILE));
    let fix = match by {
        None => "run `sm-setup cron`, or `sm-tick` by hand".into(),
        Some(Scheduler::Systemd) => "give it a minute; then see `systemctl --user status sm-tick.timer sm-tick` and `loginctl enable-linger`".into(),
        Some(Scheduler::Cron) => {
            format!("give it a minute; then see that cron runs (`pgrep cron`), and read {}", log()?)
        }
        Some(Scheduler::Launchd) => {
            format!("give it a minute; then see `launchctl list sm-tools.sm-tick`, and read {}", log()?)
        }
    };
    Err(refusal(what, fix))
}

/// With nothing installed, the environment is the one that `sm-setup cron` would record.
fn in_bare_environment(installed: Option<&str>) -> Result<Vec<Finding>> {
    let preamble = match installed.and_then(unattended::preamble_of) {
        Some(preamble) => preamble.to_owned(),
        None => unattended::preamble(&unattended::variables()?)?,
    };
    let this = program("sm-setup")?;
    let store = word(&Paths::from_env()?.store)?;
    let output = Command::new("/bin/sh")
        // Anything that the user's `env` file prints must stay out of the findings on stdout.
        .args(["-c", &format!("{{ {preamble}; }} >&2; exec {this} doctor --here-for {store}")])
        .env_clear()
        .envs([("PATH", "/usr/bin:/bin"), ("SHELL", "/bin/sh")])
        .env("HOME", home()?)
        .stdin(Stdio::null())
        .output()
        .context("cannot run /bin/sh")?;
    if !output.status.success() {
        let what = format!("the environment cannot be set up: {}", error_text(&output));
        let fix =
            format!("correct {}, or run `sm-setup cron` again", word(&unattended::env_file()?)?);
        return Ok(vec![Finding::of("environment", Err(refusal(what, fix)))]);
    }
    let findings = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    Ok(findings.collect::<Result<_, _>>()?)
}

/// Runs the checks in this process's own environment. `wanted` is the store that the user's shell
/// uses.
pub fn run_here(wanted: &Path) -> Result<()> {
    let paths = Paths::from_env()?;
    if paths.store != wanted {
        let what = format!(
            "ticks use the store {}, and this shell {}",
            paths.store.display(),
            wanted.display()
        );
        let fix = "set SM_HOME to the first, or run `sm-setup cron` or `sm-setup systemd` again";
        stream::print(&Finding::of("environment", Err(refusal(what, fix))))?;
    }
    let mut findings = Vec::new();
    // With a bad config, the defaults would name the wrong agent.
    match Config::load() {
        Ok(config) => {
            let absent =
                if paths.config.exists() { "" } else { " is absent, so the defaults apply" };
            findings.push(Finding::of("config", Ok(format!("{}{absent}", paths.config.display()))));
            findings.extend(projects::findings(&config));
            findings.push(sandbox::finding(&config));
            findings.extend(agent::findings(&config));
            findings.extend(machine::room(&config, &paths.store));
            findings.extend(machine::sleep(&config));
        }
        Err(error) => findings.push(Finding::of("config", Err(error))),
    }
    findings.extend(machine::store_and_git());
    stream::print_all(findings)
}
