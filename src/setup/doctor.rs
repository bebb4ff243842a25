//! Finds what would stop a job tonight, and names the fix. It changes nothing and asks no model.
//!
//! What works in the user's shell may fail under cron. So the checks run in a second copy of this
//! program, started with cron's bare environment and the installed entry's own preamble.

mod agent;
mod forge;
mod machine;
mod phone;
mod privacy;

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::unattended::{self, ScheduledTask, error_text, program, word};
use super::{cron, launchd, systemd};
use crate::config::{Config, Paths, home};
use crate::intake::create::check_lines;
use crate::job;
use crate::job::Job;
use crate::policy::advice::remedy;
use crate::queue::trust::TrustCheck;
use crate::repo::project_root;
use crate::report::terminal::{Screen, Style};
use crate::store::Store;
use crate::store::tick_failures::Failures;
use crate::util::error::{self, hint_of, refusal};
use crate::util::stream;
use crate::util::time::{Time, brief};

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
    stream::print_text(table(&findings))
}

pub fn findings(now: Time) -> Result<Vec<Finding>> {
    let installed = scheduled();
    let (by, command) = installed.as_ref().ok().cloned().flatten().unzip();
    let mut findings = in_bare_environment(command.as_deref())?;
    // Having no scheduler is only a warning, because ticks can be run by hand.
    let finding = if by.is_some() { Finding::of } else { Finding::mild };
    findings.push(finding("scheduler", installed.and_then(check_entry)));
    findings.push(finding("tick", last_tick(now, by)));
    findings.extend(privacy::finding(by));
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

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Scheduler {
    Cron,
    Systemd,
    Launchd,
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

fn check_entry(installed: Option<(Scheduler, String)>) -> Result<String> {
    let Some((by, command)) = installed else {
        let what =
            "nothing runs sm-tick, so after a limit, an outage or a reboot the queue stays still";
        let fix = match launchd::is_available() {
            true => "run `sm setup launchd`",
            false => "run `sm setup cron` or `sm setup systemd`",
        };
        return Err(refusal(what, fix));
    };
    let tick = program("sm-tick")?;
    if !command.contains(&format!(" {tick}")) {
        let what = format!("{by} runs another sm-tick than {tick}");
        return Err(refusal(what, format!("run `sm setup {by}` again")));
    }
    Ok(format!("{by} runs {tick} every minute"))
}

fn last_tick(now: Time, by: Option<Scheduler>) -> Result<String> {
    let store = Store::open()?;
    if let Some(Failures { count, .. }) = Failures::persistent(&store) {
        let what = format!("the last {count} ticks have failed");
        return Err(refusal(what, "run `sm tick`, which says why"));
    }
    let at = store.last_tick_file().metadata().and_then(|file| file.modified());
    let age = at.ok().map(|at| now.since(at.into()));
    let what =
        age.map_or("no tick has run".into(), |age| format!("the last tick was {} ago", brief(age)));
    if age.is_some_and(|age| age < MAX_TICK_AGE) {
        return Ok(what);
    }
    let log = || word(&store.root().join(super::log::FILE));
    let look_at = match by {
        None => return Err(refusal(what, "run `sm setup cron`, or `sm tick` by hand")),
        Some(Scheduler::Systemd) => {
            "`systemctl --user status sm-tick.timer sm-tick` and `loginctl enable-linger`".into()
        }
        Some(Scheduler::Cron) => format!("that cron runs (`pgrep cron`), and read {}", log()?),
        Some(Scheduler::Launchd) => {
            format!("`launchctl list sm-tools.sm-tick`, and read {}", log()?)
        }
    };
    Err(refusal(what, format!("give it a minute; then see {look_at}")))
}

/// With nothing installed, the environment is the one that `sm-setup cron` would record.
fn in_bare_environment(installed: Option<&str>) -> Result<Vec<Finding>> {
    let store = word(&Paths::from_env()?.store)?;
    let mut doctor = bare_command(installed, &format!("doctor --here-for {store}"))?;
    let output = doctor.output().context("cannot run /bin/sh")?;
    if !output.status.success() {
        let what = format!("the environment cannot be set up: {}", error_text(&output));
        let fix =
            format!("correct {}, or run `sm setup cron` again", word(&unattended::env_file()?)?);
        return Ok(vec![Finding::of("environment", Err(refusal(what, fix)))]);
    }
    let findings = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    Ok(findings.collect::<Result<_, _>>()?)
}

/// This program with `arguments`, which are shell words, in the environment that a tick gets.
pub(super) fn as_in_a_tick(arguments: &str) -> Result<Command> {
    let installed = scheduled().ok().flatten().map(|(_, command)| command);
    bare_command(installed.as_deref(), arguments)
}

fn bare_command(installed: Option<&str>, arguments: &str) -> Result<Command> {
    let preamble = match installed.and_then(unattended::preamble_of) {
        Some(preamble) => preamble.to_owned(),
        None => unattended::preamble(&unattended::variables()?)?,
    };
    let this = program("sm-setup")?;
    let mut command = Command::new("/bin/sh");
    command
        // Anything that the user's `env` file prints must stay out of the results on stdout.
        .args(["-c", &format!("{{ {preamble}; }} >&2; exec {this} {arguments}")])
        .env_clear()
        .envs([("PATH", "/usr/bin:/bin"), ("SHELL", "/bin/sh")])
        .env("HOME", home()?)
        .stdin(Stdio::null());
    Ok(command)
}

/// Runs the checks in this process's own environment. `wanted` is the store that the user's shell
/// uses.
pub fn run_here(wanted: &Path) -> Result<()> {
    let paths = Paths::from_env()?;
    if paths.store != wanted {
        let (theirs, ours) = (paths.store.display(), wanted.display());
        let what = format!("ticks use the store {theirs}, and this shell {ours}");
        let fix = "set SM_HOME to the first, or run `sm setup cron` or `sm setup systemd` again";
        stream::print(&Finding::of("environment", Err(refusal(what, fix))))?;
    }
    let mut findings = Vec::new();
    // With a bad config, the defaults would name the wrong agent.
    match Config::load() {
        Ok(config) => {
            let absent =
                if paths.config.exists() { "" } else { " is absent, so the defaults apply" };
            findings.push(Finding::of("config", Ok(format!("{}{absent}", paths.config.display()))));
            findings.extend(project_faults(&config));
            findings.extend(
                projects()
                    .iter()
                    .filter_map(|root| Some(forge::finding(&config, root)?.about(Some(root)))),
            );
            findings.extend(phone::finding(&config, &paths.config));
            findings.push(machine::sandbox(&config));
            findings.extend(machine::package_sources());
            findings.extend(agent::findings(&config));
            findings.extend(machine::room(&config, &paths.store));
            findings.extend(machine::sleep(&config));
        }
        Err(error) => findings.push(Finding::of("config", Err(error))),
    }
    findings.extend(machine::store_and_git());
    stream::print_all(findings)
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    pub check: String,
    pub level: Level,
    pub detail: String,
    pub fix: Option<String>,
    /// The named agent whose jobs this fault stops, while other jobs would run.
    pub stops: Option<String>,
    /// The one project that this is about.
    pub project: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Warning,
    Error,
}

impl Finding {
    /// Takes a description of what is well, or an error whose hint is the fix.
    pub fn of(check: &str, result: Result<String>) -> Finding {
        let (level, detail, fix) = match result {
            Ok(detail) => (Level::Ok, detail, None),
            Err(error) => {
                let fix = hint_of(&error).unwrap_or("mend that, then run `sm doctor` again");
                (Level::Error, format!("{error:#}"), Some(fix.to_owned()))
            }
        };
        Finding { check: check.into(), level, detail, fix, stops: None, project: None }
    }

    fn about(self, project: Option<&Path>) -> Finding {
        Finding { project: project.map(Path::to_owned), ..self }
    }

    /// Like `of`, but a fault is only a warning.
    pub fn mild(check: &str, result: Result<String>) -> Finding {
        let level = if result.is_ok() { Level::Ok } else { Level::Warning };
        Finding { level, ..Finding::of(check, result) }
    }
}

fn table(findings: &[Finding]) -> String {
    const LEVEL: usize = 9;
    let mut screen = Screen::for_stdout();
    let widest = findings.iter().map(|finding| finding.check.len() + 2).max().unwrap_or(0);
    for Finding { check, level, detail, fix, .. } in findings {
        let ink = match level {
            Level::Ok => Style::Green,
            Level::Warning => Style::Yellow,
            Level::Error => Style::Red,
        };
        let lead = [ink.on(&job::word(level)).padded(LEVEL), Style::Bold.on(check).padded(widest)];
        screen.line(0, lead.into_iter().chain([Style::Plain.on(detail)]));
        // A fix holds commands and paths, so it is not wrapped.
        fix.iter()
            .for_each(|fix| screen.line(LEVEL + widest, [Style::Cyan.on(&format!("fix: {fix}"))]));
    }
    let count = |level| findings.iter().filter(|finding| finding.level == level).count();
    let verdict = match [Level::Error, Level::Warning].map(count) {
        [0, 0] => "All is well.",
        [0, _] => "Jobs can run, but see the warnings.",
        _ => "Jobs will not run well until the errors are put right.",
    };
    screen.blank();
    screen.paragraph(0, Style::Plain, verdict, 2);
    screen.take()
}

/// The projects that have jobs, and the current one.
fn projects() -> BTreeSet<PathBuf> {
    let known = Store::open().and_then(|store| store.projects()).unwrap_or_default();
    let known = known.into_iter().filter_map(|project| project.root().ok()?);
    known.chain(project_root(Path::new(".")).ok()).collect()
}

/// Checks that the config's project tables apply to something, and that their commands can run.
/// Returns only faults.
fn project_faults(config: &Config) -> Vec<Finding> {
    let store = Store::open().ok();
    let unmatched = config.projects.unmatched(|root| store.as_ref().is_some_and(|s| s.knows(root)));
    let fix = "give each project one table, named by its repository's root";
    let tables = unmatched.into_iter().map(|(project, what)| {
        Finding::mild("config", Err(refusal(what, fix))).about(Some(project))
    });
    let commands = config.shell_lines().into_iter();
    let broken = commands.filter_map(|(what, lines)| check_lines(&what, lines).err());
    let roots = projects();
    let shared = roots.iter().filter_map(|root| {
        let what = config.projects.untrusted(root).or_else(|| config.projects.unusable(root))?;
        Some(
            Finding::mild("config", Err(refusal(what, remedy::trust(root).command)))
                .about(Some(root)),
        )
    });
    let changed =
        roots.iter().filter_map(|root| changed_shared_file(store.as_ref()?, config, root));
    let about_its_table = |finding: Finding| {
        let project = config.projects.quoted_in(&finding.detail);
        finding.about(project)
    };
    tables
        .chain(shared)
        .chain(changed)
        .chain(broken.map(|error| about_its_table(Finding::of("config", Err(error)))))
        .collect()
}

/// The finding if a project's `.sm.toml` has changed on the branch where it was trusted.
fn changed_shared_file(store: &Store, config: &Config, root: &Path) -> Option<Finding> {
    let base = config.projects.trusted(root)?.branch.clone();
    let job = Job { project: Some(root.to_owned()), base, ..Job::default() };
    let hold = TrustCheck::new(store, config).hold(&job)?;
    let fix = remedy::change_trust(root, job.base.as_deref(), hold.needs_trust.as_deref()?);
    Some(Finding::mild("config", Err(refusal(hold.detail, fix.command))).about(Some(root)))
}
