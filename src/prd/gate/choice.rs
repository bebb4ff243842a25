//! Which gate a task must pass: its own, its project's, or both.

use super::commands::{Command, commands};
use super::scripts::{only_sets_state, scripts, share_a_shell};
use super::state::sets_state;
use crate::config::Project;
use crate::job::Gate;

pub fn chosen(own: Option<Gate>, project: &Project) -> Gate {
    match own {
        None => Gate::Commands(project.gate.to_vec()),
        Some(Gate::Commands(own)) if project.gate_always => {
            Gate::Commands(both(&own, project.gate))
        }
        Some(own) => own,
    }
}

/// Whether `gate` runs `part` as that would run alone: every line in order, with none between, and
/// with no line such as `cd web` before them.
pub fn includes(gate: &[String], part: &[String]) -> bool {
    let leaves_state = |lines| commands(lines).chunk_by(share_a_shell).any(only_sets_state);
    part.is_empty()
        || (gate.windows(part.len()).position(|lines| lines == part))
            .is_some_and(|start| !leaves_state(&gate[..start]))
}

/// Whether `command`, as a red gate names it, came from the project's gate and not from the task's own.
pub fn was_added(command: &str, gate: &[String], project: &Project) -> bool {
    let count = |lines| scripts(lines, "").iter().filter(|it| it.shown == command).count();
    project.gate_always
        && gate != project.gate
        && includes(gate, project.gate)
        && (1..=count(project.gate)).contains(&count(gate))
}

/// What one of the two sets, as with `cd web`, must not reach the other.
fn both(own: &[String], project: &[String]) -> Vec<String> {
    let has_state = |lines| commands(lines).iter().any(|command| sets_state(&command.tokens));
    if includes(own, project) {
        own.to_vec()
    } else if !has_state(own) {
        [own, project].concat()
    } else if !has_state(project) {
        [project, own].concat()
    } else {
        [&[as_one_entry(own)], project].concat()
    }
}

/// The commands of one entry share a shell, which ends with it.
fn as_one_entry(lines: &[String]) -> String {
    let apart = |Command { text, tokens, .. }| match sets_state(&tokens) {
        true => text,
        false => format!("( {text}\n)"),
    };
    commands(lines).into_iter().map(apart).chain([":".to_owned()]).collect::<Vec<_>>().join("\n")
}
