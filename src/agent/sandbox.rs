//! An agent's sandbox. One that keeps state of its own gets two: its own, which lets it write that
//! state, and one within it for the commands that it runs, which doesn't.

use std::path::PathBuf;

use anyhow::Result;

pub use super::adapter::Enclosure;
use super::kinds::adapter;
use crate::config::Config;
use crate::job::{Launch, Purpose, Reason, Why};
use crate::sandbox::Needs;
use crate::sandbox::entry;
use crate::sandbox::prepared::{Sandbox, Temporary};

/// Where each of the config's agents keeps its login.
pub fn logins(config: &Config) -> Vec<PathBuf> {
    config.agents().filter_map(|agent| adapter(agent.kind).login_file(agent)).collect()
}

impl Enclosure {
    /// `site` is what anything needs that works in the job's site.
    pub fn new(
        site: &Needs,
        config: &Config,
        launch: &Launch,
        temporary: &Temporary,
    ) -> Result<Enclosure> {
        let mut site = site.clone();
        let agent = config.agent_named(launch.agent.as_deref()).unwrap_or(&config.agent);
        let state = adapter(agent.kind)
            .state(agent)
            .map_err(|error| Why::trouble(Reason::LaunchFailed, format!("{error:#}")))?;
        let own_login = adapter(agent.kind).login_file(agent);
        // The others' stay hidden even where they are inside this agent's state.
        site.logins.clear();
        site.asked
            .hide
            .extend(logins(config).into_iter().filter(|login| Some(login) != own_login.as_ref()));
        if launch.purpose != Purpose::Work {
            site.inputs.append(&mut site.own);
            site.shared.clear();
        }
        let inner = match state[..] {
            [] => Vec::new(),
            _ => {
                let mut commands = site.clone();
                commands.asked.hide.extend(own_login);
                entry::for_commands(Sandbox::open(&commands, temporary)?.policy)?
            }
        };
        let mut needs = Needs { state: state.clone(), ..site };
        needs
            .inputs
            .extend(["prompt", "system", "settings"].map(|it| launch.log.with_extension(it)));
        if let Purpose::Investigate { log, .. } = &launch.purpose {
            needs.inputs.extend(log.clone());
        }
        Ok(Enclosure { outer: Sandbox::open(&needs, temporary)?, state, inner })
    }
}
