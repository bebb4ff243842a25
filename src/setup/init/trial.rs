//! Tries a gate that is not saved yet, as a job would run it.
//!
//! What works in the person's shell may fail under cron. So the gate runs from a second copy of this
//! program, which has a tick's environment, and prints a [`Report`] for each command.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, slice};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::config::Config;
use crate::exec::interrupt;
use crate::intake::create::check_lines;
use crate::intake::create::place::Place;
use crate::job::{CommandFailure, Gate, Job};
use crate::prd::gate::includes;
use crate::report::terminal::{Screen, Style};
use crate::run::recheck::on_base;
use crate::sandbox::denial::missed_variable;
use crate::setup::change::tell;
use crate::setup::{doctor, unattended};
use crate::store::{PackageSources, Store};
use crate::util::error::with_hint;
use crate::util::stream;

/// How much of a red command's output is shown.
const LAST_LINES: usize = 8;

#[derive(Serialize, Deserialize)]
enum Report {
    /// Comes once the config is read, with the names of the variables that a tick has.
    Variables(Vec<String>),
    /// How the next command went.
    Ran(Option<CommandFailure>),
    /// Why no more can be tried.
    Stopped(String),
}

pub struct Trial {
    /// The places of the parts that failed.
    pub red: Vec<usize>,
    /// Whether every part was run.
    pub is_complete: bool,
    project: PathBuf,
    sources_before: Option<PackageSources>,
}

/// The parts of a gate that are tried one by one. One whose lines depend on each other is one part.
pub fn parts(gate: &[String]) -> Vec<&[String]> {
    let stands_alone = |line| includes(gate, slice::from_ref(line));
    let is_whole = |line| check_lines("", slice::from_ref(line)).is_ok();
    if gate.iter().all(|line| stands_alone(line) && is_whole(line)) {
        gate.chunks(1).collect()
    } else {
        vec![gate]
    }
}

impl Trial {
    /// Tries `gate`, which the text of `config` gives the `project` of the checkout at `top`, and
    /// tells the person how each part goes.
    pub fn run(config: &str, top: &Path, project: &Path, gate: &[String]) -> Result<Trial> {
        let store = Store::open()?;
        let sources = || store.project(project).package_sources();
        let mut trial = Trial {
            red: Vec::new(),
            is_complete: false,
            project: project.into(),
            sources_before: sources()?,
        };
        let mut file = NamedTempFile::new()?;
        file.write_all(config.as_bytes())?;
        let [file_word, top] = [file.path(), top].map(unattended::word);
        let mut command =
            doctor::as_in_a_tick(&format!("init --try-here {} {}", file_word?, top?))?;
        let mut child = command.stdout(Stdio::piped()).spawn().context("cannot run /bin/sh")?;
        tell(|screen| {
            screen.paragraph(0, Style::Dim, "Setting up a room. The first time, the gate runs twice: once to learn its package sources.", 3)
        });

        let (parts, mut tried, mut absent, mut file) = (parts(gate), 0, Vec::new(), Some(file));
        for line in BufReader::new(child.stdout.take().context("it has no output")?).lines() {
            match serde_json::from_str(&line?)? {
                Report::Variables(names) => {
                    drop(file.take());
                    let own = env::vars_os().flat_map(|(name, _)| name.into_string());
                    absent = own.filter(|name| !names.contains(name)).collect();
                }
                Report::Ran(red) => {
                    let part = parts.get(tried).context("it ran more than the gate")?;
                    tell(|screen| show(screen, part, red.as_ref(), &absent));
                    trial.red.extend(red.map(|_| tried));
                    tried += 1;
                }
                Report::Stopped(why) => tell(|screen| {
                    screen.block(0, Style::Red, &format!("The gate could not be tried: {why}"));
                    let red = CommandFailure { output: why, ..CommandFailure::default() };
                    show_missed_variable(screen, &red, &absent);
                }),
            }
        }
        ensure!(child.wait()?.success(), "the gate's trial was cut short");
        trial.is_complete = tried == parts.len();
        if let Some(hosts) = sources()?.map(|it| it.names()).filter(|hosts| !hosts.is_empty()) {
            let said = format!("Jobs may reach the hosts that it used: {}", hosts.join(", "));
            tell(|screen| screen.block(0, Style::Plain, &said));
        }
        Ok(trial)
    }

    /// Takes back the hosts that the trial has allowed, because its gate is not the one that is saved.
    pub fn forget(&self) -> Result<()> {
        let project = Store::open()?.project(&self.project);
        match project.package_sources()? {
            Some(_) => {
                project.save_package_sources(&self.sources_before.clone().unwrap_or_default())
            }
            None => Ok(()),
        }
    }
}

fn show(screen: &mut Screen, part: &[String], red: Option<&CommandFailure>, absent: &[String]) {
    const INDENT: usize = 9;
    let verdict = if red.is_some() { Style::Red.on("red") } else { Style::Green.on("green") };
    screen.line(2, [verdict.padded(INDENT - 2), Style::Plain.on(&part.join("; "))]);
    let Some(red) = red else { return };
    let lines = Vec::from_iter(red.output.lines().filter(|line| !line.trim().is_empty()));
    for line in &lines[lines.len().saturating_sub(LAST_LINES)..] {
        screen.line(INDENT, [Style::Dim.within(line, 200)]);
    }
    // The config line that a denial names must survive being copied.
    screen.verbatim(INDENT, Style::Yellow, &format!("It {}", red.how));
    show_missed_variable(screen, red, absent);
}

fn show_missed_variable(screen: &mut Screen, red: &CommandFailure, absent: &[String]) {
    if let (Some(name), Ok(file)) = (missed_variable(red, absent), unattended::env_file()) {
        let said = format!(
            "Your shell has {name}, and a job does not; to pass it, add `{name}=...` to {}",
            file.display()
        );
        screen.verbatim(9, Style::Yellow, &said);
    }
}

/// The second copy's side: tries the gate that the file `config` gives the checkout at `top`.
pub fn run_here(config: &Path, top: &Path) -> Result<()> {
    // After Ctrl-C, the room is still removed.
    interrupt::defer()?;
    let names = Vec::from_iter(env::vars_os().flat_map(|(name, _)| name.into_string()));
    let config = Config::load_from(config)?;
    stream::print(&Report::Variables(names))?;
    let run = || {
        let mut job = Job {
            slug: "the-gate".to_owned().try_into().map_err(anyhow::Error::msg)?,
            ..Job::default()
        };
        Place::find(top, None)?.apply(&mut job);
        let gate = config.project(job.project()).gate;
        job.gate = Some(Gate::Commands(gate.to_vec()));
        on_base(&Store::open()?, &config, &job, |base| {
            base.try_each(&parts(gate), &mut |red| stream::print(&Report::Ran(red)))
        })
    };
    let ran = run();
    interrupt::raise_deferred()?;
    ran.or_else(|error| stream::print(&Report::Stopped(with_hint(&error))))
}
