//! How `sm-run` starts a supervisor, and the supervisor's own `main`.
//!
//! The supervisor takes the run's lock, claims the job, and only then answers, with one JSON line on
//! stdout. It inherits no other file descriptor, so cron and `$(...)` return at once.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::{Child, ExitCode, Stdio};

use anyhow::{Context, Result, bail};
use nix::unistd::{dup2_stderr, dup2_stdout, setsid};
use serde::{Deserialize, Serialize};

use super::claim::{self, Claim, Claimed};
use super::{Run, drive, notify, recheck};
use crate::config::{Config, variable};
use crate::exec::env::scrub;
use crate::exec::{child, keeper};
use crate::job::{Job, JobId};
use crate::store::{Store, file, tick_request};
use crate::util::error::{hint_of, or_report, refusal, say};
use crate::util::process::{close_inherited, take_name};
use crate::util::stream;
use crate::verify::withhold;

pub const NAME: &str = "sm-supervisor";

const TAKE_OVER: &str = "take-over";

/// The line that a supervisor writes to the `sm-run` that started it.
#[derive(Serialize, Deserialize)]
enum ClaimReply {
    Started(Box<Job>),
    NotNow(String),
    Refused { what: String, hint: String },
}

/// Starts a supervisor for a job, and waits only for its claim. If the claim fails, says why on
/// stderr.
pub fn start_or_report(store: &Store, job: &Job, is_takeover: bool) -> Option<(Job, Child)> {
    or_report(start(store, &job.id(), is_takeover))?
}

fn start(store: &Store, id: &JobId, is_takeover: bool) -> Result<Option<(Job, Child)>> {
    let mut command = child::own_program(NAME)?;
    let mode = if is_takeover { TAKE_OVER } else { "start" };
    scrub(&mut command).arg(mode).arg(&id.project).arg(id.slug.as_str());
    if variable("SM_HOME").is_some() {
        command.env("SM_HOME", store.root());
    }
    command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut supervisor = command.spawn().context("cannot start a supervisor")?;
    let mut line = String::new();
    BufReader::new(supervisor.stdout.take().context("no pipe to the supervisor")?)
        .read_line(&mut line)?;
    let Ok(reply) = serde_json::from_str(&line) else {
        let status = supervisor.wait()?;
        let what = format!("the supervisor of {} ended before it answered ({status})", id.slug);
        return Err(refusal(what, "nothing is lost: the next `sm tick` tries again"));
    };
    match reply {
        ClaimReply::Started(job) => return Ok(Some((*job, supervisor))),
        ClaimReply::NotNow(why) => say(format_args!("{} was not started: {why}", id.slug)),
        ClaimReply::Refused { what, hint } => return Err(refusal(what, hint)),
    }
    Ok(None)
}

pub fn main() -> ExitCode {
    close_inherited();
    take_name(NAME);
    let _ = setsid();
    // Ignore a failed write: a claimed job must run even if `sm-run` has exited.
    let answer = |answer| drop(stream::print(&answer));
    match open_and_claim() {
        Ok((store, config, Claim::Ours(claimed))) => {
            answer(ClaimReply::Started(Box::new(claimed.job.clone())));
            supervise(&store, &config, *claimed)
        }
        Ok((.., Claim::NotNow(why))) => {
            answer(ClaimReply::NotNow(why));
            ExitCode::SUCCESS
        }
        Err(error) => {
            let hint = hint_of(&error).unwrap_or("the next `sm tick` tries again").to_owned();
            answer(ClaimReply::Refused { what: format!("{error:#}"), hint });
            ExitCode::FAILURE
        }
    }
}

fn open_and_claim() -> Result<(Store, Config, Claim)> {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let [mode, project, slug] = &args[..] else { bail!("only sm-run starts a supervisor") };
    let slug = slug.to_string_lossy().parse().map_err(anyhow::Error::msg)?;
    let id = JobId { project: project.into(), slug };
    let (store, config) = (Store::open()?, Config::load()?);
    let claim = if keeper::is_kept_from(store.root()) {
        Claim::NotNow("it was asked for by another job, whose end would kill it".into())
    } else if mode == TAKE_OVER {
        claim::take_over(&store, &id)?
    } else {
        claim::claim(&store, &config, &id)?
    };
    Ok((store, config, claim))
}

fn supervise(store: &Store, config: &Config, claimed: Claimed) -> ExitCode {
    let Claimed { job, run, lock, is_takeover } = claimed;
    let dir = store.run(&run);
    let _ = File::create("/dev/null").map(dup2_stdout);
    let _ = file::private().append(true).open(dir.path.join("supervisor.log")).map(dup2_stderr);
    let _awake = super::awake::while_at_work(store, config);
    let mut run = Run::new(store, config, job, run);
    // If the job's ending can't be stored, the row still says `running`, and the next tick takes
    // over.
    let Some(job) = or_report(drive::run_job(&mut run, is_takeover)) else {
        return ExitCode::FAILURE;
    };
    withhold::stopped_job(store, config, &job, &run.repo);
    // The job is no longer running, so its slot is free. Our lock now only keeps `--drain` waiting.
    tick_request::spawn();
    notify::send(config, &run.notifications);
    or_report(recheck::if_drained(store, config, &job));
    drop(lock);
    // A digest waits for every supervisor to end, and so was not sent by the tick above.
    if config.sends_digest() {
        tick_request::spawn();
    }
    ExitCode::SUCCESS
}
