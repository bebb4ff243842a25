//! Refuses a task whose job could not run.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use anyhow::Result;

use super::read::find_persona;
use crate::config::{Agent, Config};
use crate::job::{Gate, Job};
use crate::prd::persona::Persona;
use crate::prd::{Spec, gate};
use crate::util::error::{refusal, warn};
use crate::util::text::{clip, one_line};

pub fn check_title(spec: &Spec) -> Result<()> {
    if spec.title.is_empty() {
        return Err(refusal("the task has no title", "give it a `title`"));
    }
    Ok(())
}

/// Refuses a spec whose job could not run at all.
pub fn check_runnable(spec: &Spec, project: &Path) -> Result<()> {
    check_title(spec)?;
    check_gate(spec)?;
    for (key, word) in [("base", &spec.base), ("model", &spec.model), ("effort", &spec.effort)] {
        if let Some(word) = word
            && (word.starts_with('-') || word.contains(' '))
        {
            let hint = "give one name, such as main, opus or high";
            return Err(refusal(format!("`{word}` cannot be a {key}"), hint));
        }
    }
    if spec.is_artifact() && spec.artifact_paths.is_empty() {
        let hint = "list the files that the job must write in artifactPaths";
        return Err(refusal("the deliverable is an artifact, but none is named", hint));
    }
    let mut persona = Persona::default();
    if let Some(name) = &spec.agent_type {
        let hint =
            format!("write .claude/agents/{name}.md in the project or in your home directory");
        let missing = || refusal(format!("there is no persona `{name}`"), hint);
        persona = find_persona(project, name)?.ok_or_else(missing)?;
    }
    if spec.agent.is_none() && !persona.has_few_tools() {
        return Ok(());
    }
    let config = Config::load()?;
    let agent = config.agent_named(spec.agent.as_deref()).ok_or_else(|| {
        let name = spec.agent.as_deref().unwrap_or_default();
        refusal(config.no_agent(name), "name one of those, or add [agents.NAME] to the config")
    })?;
    check_tools(agent, &persona)
}

/// Refuses an agent that can't enforce the persona's tool list. A `command` agent is given no
/// persona.
pub fn check_tools(agent: &Agent, persona: &Persona) -> Result<()> {
    let profile = agent.kind.profile();
    if persona.has_few_tools() && profile.follows_protocol && !profile.can_limit_tools {
        let table = agent.table();
        let what =
            format!("Codex, which [{table}] runs, cannot be held to the tools of its persona");
        return Err(refusal(what, "choose another agent, or a persona whose tools include Bash"));
    }
    Ok(())
}

/// The agent named by a task that was not validated at creation. Other tools use the `agent` key
/// for other things, so an unknown name gets only a warning.
pub(super) fn known_agent(spec: &Spec, job: &Job) -> Option<String> {
    let name = spec.agent.as_deref()?;
    // If the config is unreadable, keep the name as given. No job runs until the config is fixed.
    if let Some(config) = Config::load().ok().filter(|it| it.agent_named(Some(name)).is_none()) {
        let why = config.no_agent(name);
        warn(format_args!("{}: {why}, and the first of those runs it", job.slug));
        return None;
    }
    Some(name.to_owned())
}

/// Refuses a task whose `branch` differs from the `base` that it would get, since the author may
/// have meant it as the base.
pub fn check_branch(spec: &Spec, base: Option<&str>) -> Result<()> {
    match spec.branch.as_deref().zip(base) {
        Some((branch, base)) if spec.base.is_none() && branch != base => Err(refusal(
            format!("`branch` is {}, but `base` would be {base}", clip(branch, 60)),
            "name the branch to land on as `base`, or remove `branch`",
        )),
        _ => Ok(()),
    }
}

/// Refuses a task's own gate, if no work could make it pass.
pub fn check_gate(spec: &Spec) -> Result<()> {
    match &spec.gate {
        Some(Gate::Commands(lines)) => check_lines("the gate", lines),
        _ => Ok(()),
    }
}

/// Refuses shell lines that can't run as intended, without running them. `what` names them in the
/// error.
pub fn check_lines(what: &str, lines: &[String]) -> Result<()> {
    // Cache the result, because the tasks of a plan often share a gate.
    static VALID: Mutex<BTreeSet<Vec<String>>> = Mutex::new(BTreeSet::new());
    let mut valid = VALID.lock().unwrap_or_else(PoisonError::into_inner);
    if valid.contains(lines) {
        return Ok(());
    }
    let has_extglob = lines.iter().any(|line| line.contains("extglob"));
    let fault = gate::slip(lines)
        .or_else(|| gate::doubtful(lines).find_map(|command| syntax_error(&command, has_extglob)));
    if let Some(fault) = fault {
        return Err(refusal(format!("{what} cannot run: {fault}"), "correct it, then try again"));
    }
    valid.insert(lines.to_vec());
    Ok(())
}

/// The error that `bash -n` reports for a command. Returns `None` if there is none, or if bash is
/// missing.
fn syntax_error(command: &str, has_extglob: bool) -> Option<String> {
    // A here-document that never ends is only a warning to bash.
    let complaint = |text: &str| {
        let mut bash = Command::new("bash");
        bash.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        bash.args([if has_extglob { "-O" } else { "+O" }, "extglob", "-n", "-c", "--", text]);
        let output = bash.stdin(Stdio::null()).output().ok()?;
        Some(String::from_utf8_lossy(&output.stderr).into_owned())
    };
    let said = complaint(command)?;
    let why = match said.lines().next() {
        Some(first) => {
            let why = first.split_once(" line ").and_then(|(_, rest)| rest.split_once(": "));
            why.map_or(first, |(_, why)| why)
        }
        // Bash 3.2 doesn't even warn. Append a stray `)`: if that is accepted, a here-document
        // swallowed it.
        None if command.contains("<<") && complaint(&format!("{command}\n)"))?.is_empty() => {
            "its here-document never ends"
        }
        None => return None,
    };
    Some(format!("bash cannot read `{}`: {}", one_line(&clip(command, 60)), clip(why, 200)))
}
