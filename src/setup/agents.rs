//! Finds the agents that are installed, and adds them to a config that names none.

use std::path::PathBuf;

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, Table};

use crate::agent::doctor::locate;
use crate::config::{AgentKind, Config};

/// The known CLIs on PATH that the config has no agent for.
pub fn unconfigured(config: &Config) -> impl Iterator<Item = (AgentKind, PathBuf)> {
    let is_used = |kind: &AgentKind| {
        // A `command` is often a wrapper of Claude Code.
        config.agents().any(|agent| agent.kind.profile().program == kind.profile().program)
    };
    let unused = AgentKind::clis().filter(move |kind| !is_used(kind));
    unused.filter_map(|kind| Some((kind, locate(kind.profile().program).ok()?)))
}

/// Adds a table to `source` for each unconfigured CLI, unless the user has written any, and returns
/// what it did. It sets no fallback, because which vendors see the code is the user's choice.
pub fn add_installed(config: &Config, source: &mut String) -> Result<Vec<String>> {
    let mut document: DocumentMut = source.parse()?;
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
        let mut heading = Table::new();
        heading.set_implicit(true);
        let agents = document.entry("agents").or_insert(Item::Table(heading)).as_table_mut();
        agents.context("`agents` is not a table")?.insert(name, table_for(name));
        done.push(format!("{name} for `--agent {name}` or a `fallback`"));
    }
    *source = document.to_string();
    Ok(done)
}
