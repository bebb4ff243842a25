//! `sm-setup init`: sets up the store, the sandbox, this project's gate, a scheduler and the
//! shell's files. Anything that the user has already chosen is kept.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result};
use toml_edit::{Array, DocumentMut, Item, Table};

use super::change::ChangeKind::{Install, Keep};
use super::change::{Change, Part, apply, confirm};
use super::config_file::{parent_table, set_for_project};
use super::shell::{self, Asset};
use super::unattended::ScheduledTask;
use super::{cron, doctor, launchd, pull_requests, systemd};
use crate::agent::doctor::locate;
use crate::config::{AgentKind, Config, ForgeKind, Paths};
use crate::intake::create::check_lines;
use crate::job::word;
use crate::repo::{Checkout, confine};
use crate::sandbox::entry;
use crate::store::{Store, file};
use crate::util::error::{refusal, say, warn};
use crate::util::text;

/// Set up the store, this project's gate, cron and the shell's files, and check them
///
/// On a terminal it shows what it will change, and asks. On macOS it uses launchd, and without cron systemd. It proposes
/// a gate from the project's files, and sets it only if you agree. If the project has a remote, it offers
/// pull requests. The two hooks are left to you.
#[derive(clap::Args)]
pub struct Options {
    /// A command that must pass before this project's work lands; may be repeated
    #[arg(long, value_name = "COMMAND", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    gate: Vec<String>,
    /// Land this project's work by pull requests, on a remote that is this kind of forge
    #[arg(long, value_name = "KIND")]
    forge: Option<ForgeKind>,
    /// Agree to everything, the proposed gate included, but not to pull requests
    #[arg(long, short)]
    yes: bool,
}

pub fn run(options: &Options, dry_run: bool, generated: Vec<Asset>) -> Result<()> {
    let asks = !options.yes && !dry_run && io::stdin().is_terminal();
    let store = Store::open()?;
    let mut queue = Change::new(Part::Store, Install, "the queue").at(store.root());
    if !store.exists() {
        queue.then(move || store.create());
    }
    let mut plan = vec![queue, config(options, asks)?, scheduler()?];
    plan.append(&mut shell::install(generated)?);
    if asks && !is_agreed(&plan)? {
        return Err(refusal("nothing was changed", "`sm-setup --help` lists the parts one by one"));
    }
    apply(plan, dry_run)?;
    if !dry_run {
        doctor::report_faults()?;
        say("next: sm-prd-create \"Add CSV export\", then sm-status");
    }
    Ok(())
}

fn is_agreed(plan: &[Change]) -> Result<bool> {
    let mut question = String::new();
    for change in plan.iter().filter(|change| change.has_steps()) {
        question += &format!("  {:<8}{}\n", word(&change.part), change.detail);
        question.extend(change.path.as_ref().map(|path| format!("{:10}{}\n", "", path.display())));
    }
    Ok(question.is_empty() || confirm(&format!("This will install:\n{question}Go on?"), true)?)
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
                 again; until then, `sm-tick --drain --wait` runs the queue"
            ));
            Ok(Change::new(Part::Cron, Keep, "no scheduler can be used"))
        }
    }
}

/// All edits to the config form one change, because they are in one file.
fn config(options: &Options, asks: bool) -> Result<Change> {
    // A gate lets work land unreviewed, so a guessed one needs the user's consent.
    let (given, may_guess) = (&options.gate, asks || options.yes);
    check_lines("the gate", given)?;
    let config = Config::load()?;
    let path = Paths::from_env()?.config;
    let source = text::decode(&file::read(&path)?.unwrap_or_default())?;
    let mut document: DocumentMut = source.parse()?;
    let before = document.to_string();
    let here = env::current_dir()?;
    let checkout = Checkout::of(&here)?;
    let wants_gate = checkout.is_some() || !given.is_empty();
    let checkout = checkout.unwrap_or(Checkout { top: here.clone(), project: here });
    let mut details = Vec::new();
    if wants_gate {
        details.push(gate(&config, &checkout, given, may_guess, &mut document)?);
    }
    details.extend(pull_requests::offer(
        &config,
        &checkout.project,
        options.forge,
        asks,
        &mut document,
    )?);
    details.push(sandbox(&config, asks, &mut document)?.into());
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
    let mut change = Change::new(Part::Config, Install, details.join("; ")).at(&path);
    if document.to_string() != before {
        change.write(&path, document.to_string(), 0o600)?;
    }
    Ok(change)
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

/// Sets this project's gate in `document` where that is wanted, and describes the result.
fn gate(
    config: &Config,
    Checkout { top, project }: &Checkout,
    given: &[String],
    may_guess: bool,
    document: &mut DocumentMut,
) -> Result<String> {
    let describe =
        |gate: &[String]| format!("the gate of {}: `{}`", project.display(), gate.join("`, `"));
    let has = config.project(project).gate;
    if !has.is_empty() && (given.is_empty() || given == has) {
        return Ok(describe(has));
    }
    // A guess would go in the user's config, and so override the team's `.sm.toml` once that is
    // trusted.
    if let Some(why) = config.projects.untrusted(project).filter(|_| given.is_empty()) {
        return Ok(format!("no gate: {why}"));
    }
    let gate = match (given, propose(|name| fs::read_to_string(top.join(name)).ok())) {
        ([], None) => {
            return Ok("no gate: work waits for review until `sm-setup init --gate COMMAND`".into());
        }
        ([], Some(guess)) if may_guess => vec![guess.into()],
        ([], Some(guess)) => return Ok(format!("no gate: `sm-setup init --yes` sets `{guess}`")),
        _ => given.to_vec(),
    };
    set_for_project(document, project, "gate", Array::from_iter(&gate))?;
    Ok(describe(&gate))
}

/// The command that runs a project's tests, going by its files. `read` gives a file's text.
fn propose(read: impl Fn(&str) -> Option<String>) -> Option<&'static str> {
    let has = |name| read(name).is_some();
    let has_rule = |names: [&str; 2], rule: &str| {
        let starts = |line: &str| line.split([':', ' ']).next() == Some(rule) && line.contains(':');
        let defines = |text: String| text.lines().any(|line| starts(line) && !line.contains(":="));
        names.into_iter().filter_map(&read).any(defines)
    };
    let package: serde_json::Value =
        read("package.json").and_then(|text| text.parse().ok()).unwrap_or_default();
    // `npm init` writes a placeholder test script that always fails.
    let node =
        package["scripts"]["test"].as_str().is_some_and(|s| !s.contains("no test specified"));
    let pytest = has("pytest.ini") || read("pyproject.toml").is_some_and(|t| t.contains("pytest"));
    let choices = [
        (has_rule(["justfile", "Justfile"], "test"), "just test"),
        (has_rule(["Makefile", "GNUmakefile"], "test"), "make test"),
        (has("Cargo.toml"), "cargo test"),
        (has("go.mod"), "go test ./..."),
        (node && has("pnpm-lock.yaml"), "pnpm test"),
        (node && has("yarn.lock"), "yarn test"),
        (node, "npm test"),
        (pytest && has("uv.lock"), "uv run pytest"),
        (pytest && has(".venv/pyvenv.cfg"), ".venv/bin/python -m pytest"),
        (pytest, "python3 -m pytest"),
        (has("gradlew"), "./gradlew test"),
        (has("pom.xml"), "mvn -q test"),
        (has("mix.exs"), "mix test"),
        (has_rule(["Makefile", "GNUmakefile"], "check"), "make check"),
    ];
    choices.into_iter().find_map(|(fits, gate)| fits.then_some(gate))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_proposed_gate_follows_the_projects_files() {
        let script = ("package.json", r#"{"scripts": {"test": "vitest run"}}"#);
        let stub = ("package.json", r#"{"scripts": {"test": "echo Error: no test specified"}}"#);
        let cases: [(&[(&str, &str)], _); 9] = [
            (&[("Cargo.toml", "")], Some("cargo test")),
            (&[("Cargo.toml", ""), ("Makefile", "test: all\n")], Some("make test")),
            (&[("go.mod", ""), ("Makefile", "test := 1\ntests:\n")], Some("go test ./...")),
            (&[script], Some("npm test")),
            (&[script, ("pnpm-lock.yaml", "")], Some("pnpm test")),
            (&[("pyproject.toml", "[tool.pytest]"), ("uv.lock", "")], Some("uv run pytest")),
            (&[stub], None),
            (&[("package.json", "[")], None),
            (&[], None),
        ];
        for (files, gate) in cases {
            let read = |name: &str| files.iter().find(|f| f.0 == name).map(|f| f.1.to_owned());
            assert_eq!(propose(read), gate, "{files:?}");
        }
    }
}
