//! Starts an agent, in its sandbox.
//!
//! The prompt is a file on stdin, so neither its size nor a leading `-` matters. Output goes
//! straight to the log, so the agent can outlive the process that started it.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use super::LaunchRequest;
use super::profile::STARTED_MARKER;
use super::watch::{Watch, record_of};
use crate::config::{Agent, Config, expand_home};
use crate::exec::keeper::{Bounds, Files, Keeper, Life};
use crate::exec::spec::Spec;
use crate::job::{Job, Launch, RequiredSettings};
use crate::store::file;

/// The settings that `config.agent` must report when it starts on `request`.
pub fn terms(config: &Config, request: &LaunchRequest) -> RequiredSettings {
    (config.agent.kind.profile().terms)(config, request)
}

/// Starts `config.agent` as `launch` describes. `place` gives the directory and the run's
/// variables.
pub fn start(
    config: &Config,
    launch: &Launch,
    request: &LaunchRequest,
    place: Spec,
    life: Life,
) -> Result<Watch> {
    let prompt = launch.log.with_extension("prompt");
    let system = launch.log.with_extension("system");
    write_private(&prompt, &request.prompt)?;
    if let Some(text) = &request.system {
        write_private(&system, text)?;
    }
    let files = Files {
        input: File::open(&prompt)?.into(),
        output: write_private(&launch.log, "")?,
        bounds: Bounds::of(config),
    };
    // Some CLIs, such as OpenCode, trust `PWD` over their real working directory.
    let directory = place.dir.clone().map(|directory| ("PWD", directory));
    let purpose = request.purpose.unwrap_or(launch.purpose.name());
    let place = place.envs(directory).envs([("SM_PURPOSE", purpose)]);
    let sandbox = request.sandbox.as_ref().map(|sandbox| &sandbox.outer);
    let launcher = match launch.began_at {
        Some(_) => place.confined(sandbox),
        None => {
            let outside = place.args(with_home(&config.agent.launcher));
            let announce = format!("echo '{STARTED_MARKER}' >&2; exec \"$@\"");
            let announcer =
                launch.kind.profile().starts_silently.then_some(["/bin/sh", "-c", &announce, "sh"]);
            outside.confined_from_here(sandbox).args(announcer.into_iter().flatten())
        }
    };
    let spec = with_command(launcher, &config.agent);
    let spec = (launch.kind.profile().configure)(spec, config, request, &system)?;
    Watch::new(launch.clone(), Keeper::start(&spec, life, &record_of(launch), files)?)
}

/// The command that opens a job's session interactively, if the job has one.
pub fn resume_command(config: &Config, job: &Job) -> Option<Spec> {
    let agent = config.agent_named(job.agent.as_deref())?;
    let arguments = [agent.kind.profile().resume_argument?, job.session_id.as_ref()?];
    Some(with_command(Spec::default(), agent).args(arguments))
}

fn with_command(spec: Spec, agent: &Agent) -> Spec {
    let spec = agent.withheld_key().into_iter().fold(spec, Spec::without);
    spec.args(with_home(&agent.command)).envs(agent.env.iter())
}

/// Expands a leading `~` in a configured command's program.
fn with_home(command: &[String]) -> impl Iterator<Item = String> {
    let program = command.first().map(|program| expand_home(program.as_ref()));
    let program = program.map(|program| program.to_string_lossy().into_owned());
    program.into_iter().chain(command.iter().skip(1).cloned())
}

/// Writes one of the files that a launch keeps beside its log.
pub(super) fn write_private(path: &Path, text: &str) -> Result<File> {
    let written = file::private().read(true).append(true).open(path).and_then(|mut file| {
        file.set_len(0)?;
        file.write_all(text.as_bytes())?;
        Ok(file)
    });
    written.with_context(|| format!("cannot write {}", path.display()))
}
