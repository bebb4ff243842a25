//! Launches an agent and watches it, for jobs, the planner and the knowledge graph.
//!
//! Each kind of agent has a folder that implements [`Adapter`], and a row in `config/agent_kinds.rs`.

mod adapter;
mod claude;
mod codex;
mod command;
pub mod doctor;
mod launch;
mod one_off;
mod opencode;
mod planner;
pub mod prompt;
mod request;
mod sandbox;
pub mod scope;
pub mod transcript;
mod watch;

use adapter::Adapter;
pub use launch::{resumption, start, terms};
pub use one_off::{Answer, Question, ask};
pub use planner::{PLANNING, Planning, plan};
pub use request::{READ_ONLY, Request, Session};
// FOLLOW-UP: use `AgentSandbox` in run/, and delete the alias.
pub use sandbox::{AgentSandbox as Enclosure, logins};
pub use watch::Watch;

use crate::config::AgentKind;

pub fn adapter(kind: AgentKind) -> &'static dyn Adapter {
    match kind {
        AgentKind::Claude => &claude::Claude,
        AgentKind::Codex => &codex::Codex,
        AgentKind::Opencode => &opencode::Opencode,
        AgentKind::Command => &command::AnyCommand,
    }
}
