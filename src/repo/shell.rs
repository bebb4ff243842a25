//! Runs a gate, a set-up or a publish command, each under a keeper and a time limit.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Error, Result};

use crate::config::forge_tokens;
use crate::exec::env::{RunEnv, end_run};
use crate::exec::keeper::{Bounds, Exit, Files, Keeper, Life, Overrun};
use crate::exec::spec::Spec;
use crate::exec::stopwatch::Stopwatch;
use crate::job::{Cause, CommandFailure, Interrupt, Reason, StepResult};
use crate::prd::gate::{self, timeout};
use crate::sandbox::prepared::Sandbox;
use crate::sandbox::temporary::Temporary;
use crate::sandbox::{Needs, fence};
use crate::store::file;
use crate::util::text;
use crate::util::time::brief;

/// Lets a line's own `timeout` act first.
const SLACK: Duration = Duration::from_secs(2);

pub struct Shell<'a> {
    pub env: &'a RunEnv,
    /// The directory of the logs.
    pub dir: &'a Path,
    /// The prefix of each log's name.
    pub prefix: &'a str,
    pub bounds: Bounds,
    /// Confines the lines of a gate or a set-up.
    pub needs: Option<&'a Needs>,
    /// Polled while a command runs. An interrupt ends the command.
    pub check_interrupt: &'a dyn Fn() -> Result<(), Interrupt>,
}

impl Shell<'_> {
    /// Runs each command in bash until one fails. The output goes to `<name>.log`.
    pub fn lines(
        &self,
        name: &str,
        lines: &[impl AsRef<str>],
        cwd: &Path,
    ) -> StepResult<Option<CommandFailure>> {
        self.run_lines(name, lines, cwd, true)
    }

    /// Like [`Shell::lines`], but goes on after a failure, and returns the first one.
    pub fn all_lines(
        &self,
        name: &str,
        lines: &[String],
        cwd: &Path,
    ) -> StepResult<Option<CommandFailure>> {
        self.run_lines(name, lines, cwd, false)
    }

    fn run_lines(
        &self,
        name: &str,
        lines: &[impl AsRef<str>],
        cwd: &Path,
        stops_at_failure: bool,
    ) -> StepResult<Option<CommandFailure>> {
        let mut first = None;
        let log = self.new_log(name)?;
        let temporary = Temporary::of(self.env.run.as_str());
        let network_log = Shell::network_log(self.dir);
        let logged = |needs: &Needs| Needs {
            network_log: Some(network_log.clone()),
            slot: Some(self.env.slot),
            ..needs.clone()
        };
        let sandbox = self.needs.map(|it| Sandbox::open(&logged(it), &temporary)).transpose()?;
        let writable = sandbox.as_ref().map_or(self.dir.to_owned(), Sandbox::tmpdir);
        let state = tempfile::Builder::new().suffix(".state").tempfile_in(writable)?;
        for script in gate::scripts(lines, &state.path().to_string_lossy()) {
            let lacks_timeout = script.calls_timeout && which::which("timeout").is_err();
            let text = [if lacks_timeout { timeout::STAND_IN } else { "" }, &script.text].concat();
            let argv = ["bash", "-o", "pipefail", "-c", "--", &text];
            let spec = self.spec(cwd).args(argv).confined(sandbox.as_ref());
            let logged_before = network_log.metadata().map_or(0, |file| file.len());
            if let Some(mut red) = self.run(&script.shown, &spec, script.time_limit, &log)? {
                let refused = fence::refused(&network_log, logged_before);
                if let Some(sandbox) = &sandbox {
                    sandbox.note_denial(&mut red, &refused, cwd);
                }
                first = first.or(Some(red));
                if stops_at_failure {
                    break;
                }
            }
        }
        Ok(first)
    }

    /// Where the proxies of commands that log to `dir` note the hosts that they refuse.
    pub fn network_log(dir: &Path) -> PathBuf {
        dir.join("network.jsonl")
    }

    /// Runs one program of the person's with no shell and no sandbox, and with their forge's tokens.
    /// The output goes to `<name>.log`.
    pub fn program(
        &self,
        name: &str,
        argv: &[String],
        cwd: &Path,
        variables: &[(&str, &str)],
    ) -> StepResult<Option<CommandFailure>> {
        let spec = self.spec(cwd).args(argv).envs(forge_tokens()).envs(variables.iter().copied());
        self.run(&argv.join(" "), &spec, timeout::USUAL_LIMIT, &self.new_log(name)?)
    }

    fn spec(&self, cwd: &Path) -> Spec {
        Spec::at(cwd).envs(self.env.variables()).envs(self.env.room.clone()).envs([("CI", "1")])
    }

    fn new_log(&self, name: &str) -> Result<PathBuf> {
        let path = self.dir.join(format!("{}{name}.log", self.prefix));
        let created = file::private().write(true).truncate(true).open(&path);
        created.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    fn run(
        &self,
        shown: &str,
        spec: &Spec,
        limit: Duration,
        log: &Path,
    ) -> StepResult<Option<CommandFailure>> {
        let mut output = File::options().read(true).append(true).open(log)?;
        writeln!(output, "$ {shown}")?;
        let mut start = output.metadata()?.len();
        let files =
            Files { input: Stdio::null(), output: output.try_clone()?, bounds: self.bounds };
        let keeper = Keeper::start(spec, Life::Tied, &log.with_extension("exit"), files)?;

        let mut clock = Stopwatch::start();
        let mut late = false;
        while !keeper.wait(Duration::from_millis(100)) {
            let check_interrupt = (self.check_interrupt)();
            late = clock.awake() > limit.saturating_add(SLACK);
            if late || check_interrupt.is_err() {
                keeper.stop();
            }
            check_interrupt?;
        }
        let record = keeper.record();
        if !record.swept {
            end_run(&self.env.run);
        }
        let how = match &record.exit {
            _ if record.overrun == Some(Overrun::Log) => {
                // The log has been shortened since.
                start = 0;
                format!("printed more than limits.log_mb ({} MB) allows", self.bounds.log_mb)
            }
            // A command that we had to stop has not passed, even if it exited with status 0.
            Some(Exit::Code(0)) if !late => return Ok(None),
            _ if record.disk_full => {
                let detail = format!("the disk filled up while `{shown}` ran");
                let why = Cause::new(Reason::DiskFull, detail);
                return Err(match record.overrun {
                    Some(overrun) => Error::new(overrun).context(why).into(),
                    None => why.into(),
                });
            }
            _ if record.slept_seconds > 0.0 => return Err(Interrupt::Slept.into()),
            _ if late => format!("did not finish in {}", brief(limit)),
            Some(Exit::NotStarted(why)) if spec.is_confined() => {
                return Err(Cause::new(Reason::NoSandbox, format!("cannot run {why}")).into());
            }
            Some(exit) => exit.to_string(),
            None => {
                let detail = format!("`{shown}` was cut short");
                return Err(Cause::new(Reason::Interrupted, detail).into());
            }
        };
        let cannot_run = !late && matches!(record.exit, Some(Exit::Code(126 | 127)));
        let (command, output) = (shown.to_owned(), tail(&mut output, start)?);
        Ok(Some(CommandFailure { command, how, output, cannot_run, ..CommandFailure::default() }))
    }
}

/// The last lines that follow `start`: enough to act on, and little enough for a prompt.
fn tail(log: &mut File, start: u64) -> Result<String> {
    const BYTES: u64 = 12 << 10;
    let mut bytes = Vec::new();
    log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(BYTES).max(start)))?;
    log.take(BYTES).read_to_end(&mut bytes)?;
    Ok(text::printable(&text::plain_output(&String::from_utf8_lossy(&bytes))).into_owned())
}
