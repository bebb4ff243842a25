//! Interprets the lines of a gate or a set-up, and chooses which gate a task must pass: its own,
//! its project's, or both.
//!
//! Lines are grouped into complete commands, and each command runs in its own bash. A command that
//! only sets state, such as `cd web`, runs once, and its changes apply to the commands after it.

mod chains;
mod commands;
mod lexer;
mod scripts;
pub mod timeout;

use crate::config::Project;
use crate::job::Gate;
use commands::commands;
use lexer::Command;
use scripts::{only_sets_state, sets_state, share_a_shell};

pub use chains::{Chain, chains};
pub use commands::{doubtful, gate_of, slip};
pub use scripts::scripts;

pub fn chosen(own: Option<Gate>, project: &Project) -> Gate {
    match own {
        None => Gate::Commands(project.gate.to_vec()),
        Some(Gate::Commands(own)) if project.gate_always => {
            Gate::Commands(both(&own, project.gate))
        }
        Some(own) => own,
    }
}

/// Whether `gate` runs `part` exactly as `part` would run alone: its lines are consecutive, and no
/// line such as `cd web` comes before them.
pub fn includes(gate: &[String], part: &[String]) -> bool {
    let leaves_state = |lines| commands(lines).chunk_by(share_a_shell).any(only_sets_state);
    part.is_empty()
        || (gate.windows(part.len()).position(|lines| lines == part))
            .is_some_and(|start| !leaves_state(&gate[..start]))
}

/// Whether the failed `command` came from the project's gate and not from the task's.
pub fn was_added(command: &str, gate: &[String], project: &Project) -> bool {
    let count = |lines| scripts(lines, "").iter().filter(|it| it.shown == command).count();
    project.gate_always
        && gate != project.gate
        && includes(gate, project.gate)
        && (1..=count(project.gate)).contains(&count(gate))
}

/// Combines two gates so that state set by one, as with `cd web`, does not affect the other.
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

/// Joins lines into one entry, so that any state they set ends with that entry's shell.
fn as_one_entry(lines: &[String]) -> String {
    let apart = |Command { text, tokens, .. }| match sets_state(&tokens) {
        true => text,
        false => format!("( {text}\n)"),
    };
    commands(lines).into_iter().map(apart).chain([":".to_owned()]).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests;
