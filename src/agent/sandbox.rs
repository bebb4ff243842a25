//! An agent's sandbox. An agent that keeps state gets two: an outer one in which it can write that
//! state, and an inner one for its commands, which can't.

use std::path::PathBuf;

use anyhow::Result;

use super::adapter;
use super::adapter::login_file;
use crate::config::Config;
use crate::job::{Launch, Purpose, Reason, Why};
use crate::sandbox::Needs;
use crate::sandbox::entry;
use crate::sandbox::prepared::{Sandbox, Temporary};

/// The login file of each agent in the config.
pub fn logins(config: &Config) -> Vec<PathBuf> {
    config.agents().filter_map(login_file).collect()
}

/// The sandbox that an agent is started in.
#[derive(Debug)]
pub struct AgentSandbox {
    pub outer: Sandbox,
    /// The paths that the agent may write but its commands may not.
    pub state: Vec<PathBuf>,
    /// The environment variables that put its commands in the inner sandbox.
    pub inner: Vec<(&'static str, String)>,
}

impl AgentSandbox {
    /// `site` holds the paths that any process in the job's workspace needs.
    pub fn new(
        site: &Needs,
        config: &Config,
        launch: &Launch,
        temporary: &Temporary,
    ) -> Result<AgentSandbox> {
        let mut site = site.clone();
        let agent = config.agent_named(launch.agent.as_deref()).unwrap_or(&config.agent);
        let state = adapter(agent.kind)
            .state(agent)
            .map_err(|error| Why::trouble(Reason::LaunchFailed, format!("{error:#}")))?;
        let own_login = login_file(agent);
        // Other agents' logins stay hidden even if they lie inside this agent's state.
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
        Ok(AgentSandbox { outer: Sandbox::open(&needs, temporary)?, state, inner })
    }
}
