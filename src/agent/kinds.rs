//! The adapter for each kind of agent.

use super::adapter::Adapter;
use super::claude::Claude;
use super::command::AnyCommand;
use crate::config::AgentKind;

pub fn adapter(kind: AgentKind) -> &'static dyn Adapter {
    match kind {
        AgentKind::Claude => &Claude,
        AgentKind::Command => &AnyCommand,
    }
}
