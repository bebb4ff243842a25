//! An agent's sandbox. One that keeps state of its own gets two: its own, which lets it write that
//! state, and one within it for the commands that it runs, which doesn't.

use std::path::PathBuf;

use anyhow::Result;

use crate::exec::entry;
use crate::exec::sandbox::{Sandbox, Temporary};
use crate::job::{Launch, Purpose};
use crate::sandbox::Needs;

#[derive(Debug)]
pub struct Enclosure {
    pub outer: Sandbox,
    /// What only the agent itself may write.
    pub state: Vec<PathBuf>,
    /// The variables that confine its commands.
    pub inner: Vec<(&'static str, String)>,
}

impl Enclosure {
    /// `site` is what anything needs that works in the job's site.
    pub fn new(
        site: &Needs,
        state: Vec<PathBuf>,
        launch: &Launch,
        temporary: &Temporary,
    ) -> Result<Enclosure> {
        let mut site = site.clone();
        if matches!(launch.purpose, Purpose::Review(_)) {
            site.inputs.append(&mut site.own);
            site.shared.clear();
        }
        let inner = match state[..] {
            [] => Vec::new(),
            _ => entry::for_commands(Sandbox::open(&site, temporary)?.policy)?,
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
