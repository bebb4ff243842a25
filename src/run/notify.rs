//! Passes events to the person's `notify` command. A failure of that command never affects a job.

use std::io::{Seek, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::config::{Config, NotifyOn, expand_home};
use crate::exec::{child, env, output};
use crate::job::Event;
use crate::policy::attention::is_call_for_person;
use crate::util::error::warn;

const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Sends each event that `notify_on` asks for, unless `notify_digest` saves them for one summary.
pub fn send(config: &Config, events: &[Event]) {
    if !config.notify_digest {
        let is_wanted = |it: &&Event| config.notify_on == NotifyOn::All || is_call_for_person(it);
        events.iter().filter(is_wanted).for_each(|event| hand_over(config, event));
    }
}

pub fn hand_over(config: &Config, event: &impl Serialize) {
    let Some((program, arguments)) = config.notify.split_first() else { return };
    let mut command = Command::new(expand_home(program.as_ref()));
    if let Err(error) = run(command.args(arguments), event) {
        warn(format_args!("notify: {program}: {error:#}"));
    }
}

fn run(command: &mut Command, event: &impl Serialize) -> Result<()> {
    let mut input = child::scratch_file()?;
    writeln!(input, "{}", serde_json::to_string(event)?)?;
    input.rewind()?;
    child::in_own_session(env::scrub(command)).stdin(input).stdout(Stdio::null());
    let said = child::scratch_file()?;
    let mut notifier = command.stderr(said.try_clone()?).spawn()?;
    let status = child::wait_unless(&mut notifier, Some(TIME_LIMIT), || output::spill(&said))?;
    let _ = std::io::stderr().write_all(output::said(&said)?.as_bytes());
    let status = status.context("it did not finish in time, or printed without end")?;
    ensure!(status.success(), "{status}");
    Ok(())
}
