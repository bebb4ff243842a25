//! Hands events to the person's `notify` command. Its failure never touches a job.

use std::io::{Seek, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::base::error::warn;
use crate::config::{Config, expand_home};
use crate::exec::child;
use crate::exec::env;
use crate::job::Event;

const TIME_LIMIT: Duration = Duration::from_secs(30);

pub fn send(config: &Config, events: &[Event]) {
    let Some((program, arguments)) = config.notify.split_first() else { return };
    for event in events {
        let mut command = Command::new(expand_home(program.as_ref()));
        if let Err(error) = run(command.args(arguments), event) {
            warn(format_args!("notify: {program}: {error:#}"));
        }
    }
}

fn run(command: &mut Command, event: &Event) -> Result<()> {
    let mut input = child::scratch_file()?;
    writeln!(input, "{}", serde_json::to_string(event)?)?;
    input.rewind()?;
    child::in_own_session(env::scrub(command)).stdin(input).stdout(Stdio::null());
    let status = child::wait_or_end(&mut command.spawn()?, Some(TIME_LIMIT))?
        .context("it did not finish in time")?;
    ensure!(status.success(), "{status}");
    Ok(())
}
