//! The adapter for each kind of agent.

use super::adapter::Adapter;
use super::claude::Claude;
use super::codex::Codex;
use super::command::AnyCommand;
use super::opencode::Opencode;
use crate::config::AgentKind;

pub fn adapter(kind: AgentKind) -> &'static dyn Adapter {
    match kind {
        AgentKind::Claude => &Claude,
        AgentKind::Codex => &Codex,
        AgentKind::Opencode => &Opencode,
        AgentKind::Command => &AnyCommand,
    }
}
