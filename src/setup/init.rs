//! `sm-setup init`: sets up the store, the sandbox, this project's gate, a scheduler and the
//! shell's files. Anything that the user has already chosen is kept.

mod checkout;
mod gate;
mod project_gate;
mod trial;

use std::env;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, Table};

use super::change::ChangeKind::{Install, Keep};
use super::change::{Change, Part, apply, apply_agreed, confirm, tell};
use super::config_file::parent_table;
use super::shell::{self, Asset};
use super::unattended::ScheduledTask;
use super::{cron, doctor, launchd, pull_requests, systemd};
use crate::agent::doctor::locate;
use crate::config::{AgentKind, Config, ForgeKind, Paths};
use crate::intake::create::check_lines;
use crate::policy::advice::remedy::Remedy;
use crate::repo::{Checkout, confine};
use crate::report::terminal::{Screen, Style};
use crate::sandbox::entry;
use crate::store::{Store, file};
use crate::util::error::{has_failed, misuse, refusal, warn};
use crate::util::text;
use project_gate::Settled;
use trial::Trial;

/// Set up the store, this project's gate, cron and the shell's files, and check them
///
/// On a terminal it shows what it will change, and asks. On macOS it uses launchd, and without cron systemd. It proposes
/// the checks of the project's CI as a gate, offers to try it, and sets it only if you agree. If the project has a remote,
/// it offers pull requests. The two hooks are left to you.
#[derive(clap::Args)]
pub struct Options {
    /// A command that must pass before this project's work lands; may be repeated
    #[arg(long, value_name = "COMMAND", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    gate: Vec<String>,
    /// Run the gate once as a job would, on the committed base, and exit 1 if it is red
    #[arg(long = "try")]
    tries: bool,
    /// Land this project's work by pull requests, on a remote that is this kind of forge
    #[arg(long, value_name = "KIND")]
    forge: Option<ForgeKind>,
    /// Agree to everything, the proposed gate included, but not to pull requests or a trial
    #[arg(long, short)]
    yes: bool,
    /// Try, in this very environment, the gate that a config gives a checkout
    #[arg(long, hide = true, num_args = 2)]
    try_here: Vec<PathBuf>,
}

pub fn run(options: &Options, dry_run: bool, generated: Vec<Asset>) -> Result<()> {
    if let [config, top] = &options.try_here[..] {
        return trial::run_here(config, top);
    }
    if options.tries && dry_run {
        let what = "--try makes a room in the store, so it can't be a dry run";
        return Err(misuse(what, "leave out one of --try and --dry-run"));
    }
    let asks = !options.yes && !dry_run && io::stdin().is_terminal();
    let store = Store::open()?;
    let mut queue = Change::new(Part::Store, Install, "the queue").at(store.root());
    let had_store = store.exists();
    if !had_store {
        queue.then(move || store.create());
    }
    let (config, trial) = config(options, asks)?;
    let mut plan = vec![queue, config, scheduler()?];
    plan.append(&mut shell::install(generated)?);
    if !asks || !plan.iter().any(Change::has_steps) {
        apply(plan, dry_run)?;
    } else if is_agreed(&plan)? {
        apply_agreed(plan)?;
    } else {
        trial.iter().try_for_each(Trial::forget)?;
        let made_store = !had_store && Store::open()?.exists();
        let but = if made_store { ", but for the store that the trial made" } else { "" };
        return Err(refusal(
            format!("nothing was changed{but}"),
            "`sm setup --help` lists the parts one by one",
        ));
    }
    if !dry_run {
        doctor::report_faults()?;
        tell(next_steps);
    }
    Ok(())
}

fn is_agreed(plan: &[Change]) -> Result<bool> {
    tell(|screen| {
        screen.blank();
        plan.iter().filter(|change| change.has_steps()).for_each(|change| change.describe(screen));
    });
    confirm("Go on?", true)
}

fn next_steps(screen: &mut Screen) {
    let steps = [
        ("sm add \"Add CSV export\"", "queue a task"),
        ("sm tonight", "see whether it will run"),
        ("sm", "see how it went"),
    ];
    screen.blank();
    screen.line(
        0,
        [Style::Bold.on(if has_failed() {
            "Once that is mended:"
        } else {
            "All is set up. Next:"
        })],
    );
    screen.commands(2, &steps.map(|(command, does)| Remedy { command: command.into(), does }));
}

/// Installs into the scheduler already in use, or else launchd, cron or systemd. Having none is
/// only a warning.
fn scheduler() -> Result<Change> {
    let by_systemd = || systemd::install(systemd::installed(ScheduledTask::Ingest)?.is_some());
    if systemd::installed(ScheduledTask::Tick)?.is_some() {
        return by_systemd();
    }
    if launchd::installed(ScheduledTask::Tick)?.is_some()
        || (launchd::is_available() && !matches!(cron::installed(ScheduledTask::Tick), Ok(Some(_))))
    {
        return launchd::install(launchd::installed(ScheduledTask::Ingest)?.is_some());
    }
    match cron::read() {
        Ok(_) => cron::install(cron::installed(ScheduledTask::Ingest)?.is_some()),
        Err(_) if systemd::is_available() => by_systemd(),
        Err(why) => {
            warn(format!(
                "{why:#}, and systemd has no user manager here\nhint: install cron and run this \
                 again; until then, `sm tick --drain --wait` runs the queue"
            ));
            Ok(Change::new(Part::Cron, Keep, "no scheduler can be used"))
        }
    }
}

/// All edits to the config form one change, because they are in one file.
fn config(options: &Options, asks: bool) -> Result<(Change, Option<Trial>)> {
    check_lines("the gate", &options.gate)?;
    let config = Config::load()?;
    let path = Paths::from_env()?.config;
    let source = text::decode(&file::read(&path)?.unwrap_or_default())?;
    let mut document: DocumentMut = source.parse()?;
    let before = document.to_string();
    let here = env::current_dir()?;
    let checkout = Checkout::of(&here)?;
    let wants_gate = checkout.is_some() || !options.gate.is_empty() || options.tries;
    let checkout = checkout.unwrap_or(Checkout { top: here.clone(), project: here });
    // The gate is tried with the sandbox that jobs will have.
    let sandbox = sandbox(&config, asks, &mut document)?;
    let settle = || project_gate::settle(&config, &checkout, options, asks, &mut document);
    let Settled { mut details, trial } = wants_gate.then(settle).transpose()?.unwrap_or_default();
    details.extend(pull_requests::offer(
        &config,
        &checkout.project,
        options.forge,
        asks,
        &mut document,
    )?);
    details.push(sandbox.into());
    // This is only suggested, because only the user knows whether two gates can run at once.
    if config.project(&checkout.project).gate_slots.is_none()
        && confine::gates_at_once(&config, &checkout.project) == 1
    {
        let slots = config.schedule.slots.max(2);
        details.push(format!(
            "one gate at a time: if yours share no port or database, set `gate_slots = {slots}`"
        ));
    }
    details.extend(add_installed_agents(&config, &mut document)?);
    let mut change = Change::with_details(Part::Config, Install, details).at(&path);
    if document.to_string() != before {
        change.write(&path, document.to_string(), 0o600)?;
    }
    Ok((change, trial))
}

/// Where the system can't confine, asks whether to go without the sandbox, and describes the result.
/// Only an answer turns it off, and `--yes` is none.
fn sandbox(config: &Config, asks: bool, document: &mut DocumentMut) -> Result<&'static str> {
    if config.sandbox().is_some() {
        return Ok("the sandbox as you set it");
    }
    let Err(why) = entry::check() else { return Ok("a sandbox for every job") };
    let question = format!(
        "Jobs run in a sandbox, but {why}.\nTo repair that, {}.\n\
         Until then, run jobs with no sandbox, so that they can do all that you can?",
        entry::remedy()
    );
    if !asks || !confirm(&question, false)? {
        return Ok("a sandbox for every job, so jobs wait until this system can confine");
    }
    let project = document.entry("project").or_insert(toml_edit::table()).as_table_like_mut();
    project.context("`project` is not a table")?.insert("sandbox", toml_edit::value("auto"));
    Ok("no sandbox until this system can confine")
}

/// The known CLIs on PATH that the config has no agent for.
pub fn unconfigured(config: &Config) -> impl Iterator<Item = (AgentKind, PathBuf)> {
    let is_used = |kind: &AgentKind| {
        // A `command` is often a wrapper of Claude Code.
        config.agents().any(|agent| agent.kind.profile().program == kind.profile().program)
    };
    let unused = AgentKind::clis().filter(move |kind| !is_used(kind));
    unused.filter_map(|kind| Some((kind, locate(kind.profile().program).ok()?)))
}

/// Adds a table to `document` for each unconfigured CLI, unless the user has written any, and returns
/// what it did. It sets no fallback, because which vendors see the code is the user's choice.
fn add_installed_agents(config: &Config, document: &mut DocumentMut) -> Result<Vec<String>> {
    let mut found = unconfigured(config).map(|(kind, _)| kind.profile().program).peekable();
    if document.contains_key("agents") || found.peek().is_none() {
        return Ok(Vec::new());
    }
    let table_for = |name: &str| Item::Table(Table::from_iter([("kind", name)]));
    let mut done = Vec::new();
    let lacks_default =
        !document.contains_key("agent") && locate(config.agent.kind.profile().program).is_err();
    if let Some(name) = found.next_if(|_| lacks_default) {
        document.insert("agent", table_for(name));
        done.push(format!("{name} as the agent"));
    }
    for name in found {
        parent_table(document, "agents")?.insert(name, table_for(name));
        done.push(format!("{name} for `--agent {name}` or a `fallback`"));
    }
    Ok(done)
}
