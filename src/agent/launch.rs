//! Starts an agent.
//!
//! The prompt is a file on stdin, where its size and its first characters can't matter. Output goes
//! straight to the log, so the agent outlives whoever started it.

use std::fs::File;

use anyhow::Result;

use super::files::create;
use super::watch::{Watch, record_of};
use super::{API_KEY, Request, adapter};
use crate::config::{Billing, Config, expand_home};
use crate::exec::keeper::{Bounds, Files, Keeper, Life};
use crate::exec::spec::Spec;
use crate::job::{Launch, SessionId};

/// Starts the agent that `launch` describes. `place` has its directory and its marks.
pub fn start(
    config: &Config,
    launch: &Launch,
    request: &Request,
    place: Spec,
    life: Life,
) -> Result<Watch> {
    let prompt = launch.log.with_extension("prompt");
    let system = launch.log.with_extension("system");
    create(&prompt, &request.prompt)?;
    if let Some(text) = &request.system {
        create(&system, text)?;
    }
    let files = Files {
        input: File::open(&prompt)?.into(),
        output: create(&launch.log, "")?,
        bounds: Bounds::of(config),
    };
    let place = place.envs([("SM_PURPOSE", launch.purpose.name())]);
    let adapter = adapter(launch.kind);
    let sandbox = request.enclosure.as_ref().map(|enclosure| &enclosure.outer);
    let launcher = match launch.began_at {
        Some(_) => place.confined(sandbox),
        None => {
            let outside = place.args(with_home(&config.agent.launcher));
            outside.confined_from_here(sandbox)?.args(adapter.announcer())
        }
    };
    let spec = adapter.configure(with_command(launcher, config), config, request, &system)?;
    Watch::new(launch.clone(), Keeper::start(&spec, life, &record_of(launch), files)?)
}

/// What opens a job's session for a person, where there is one.
pub fn resumption(config: &Config, session: Option<&SessionId>) -> Option<Spec> {
    let arguments = adapter(config.agent.kind).resume_arguments(session?)?;
    Some(with_command(Spec::default(), config).args(arguments))
}

fn with_command(spec: Spec, config: &Config) -> Spec {
    let spec = spec.args(with_home(&config.agent.command));
    if config.agent.billing == Billing::Subscription { spec.without(API_KEY) } else { spec }
}

/// A configured command, whose program may start with `~`.
fn with_home(command: &[String]) -> impl Iterator<Item = String> {
    let program = command.first().map(|program| expand_home(program.as_ref()));
    let program = program.map(|program| program.to_string_lossy().into_owned());
    program.into_iter().chain(command.iter().skip(1).cloned())
}
