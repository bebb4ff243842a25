//! Runs of an agent that belong to no job: questions, trials and the planner. They record only their
//! cost and any holds.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::{AgentSandbox, LaunchRequest, Launching, READ_ONLY, start, terms};
use crate::config::{AgentKind, Config};
use crate::exec::interrupt;
use crate::exec::keeper::Life;
use crate::exec::spec::Spec;
use crate::exec::stopwatch::Stopwatch;
use crate::job::{Classification, Hold, Job, Launch, Outcome, Stop};
use crate::policy::machine::MachineEvent;
use crate::policy::machine::usage::EndedLaunch;
use crate::policy::schedule::choice::model_of;
use crate::policy::schedule::holds::Holds;
use crate::sandbox::Needs;
use crate::sandbox::temporary::Temporary;
use crate::store::Store;
use crate::util::error::refusal;
use crate::util::time::Time;

pub enum Answer {
    /// The queue is held, so nothing was launched.
    Held(Hold),
    TimedOut,
    Ran(Box<Classification>),
}

pub struct Question<'a> {
    pub model: &'a str,
    pub prompt: &'a str,
    pub system: &'a str,
    /// A JSON schema for the answer.
    pub schema: Option<&'a str>,
    pub time_limit: Duration,
}

/// Asks a model that has no tools, under the same holds and spending limits as a job.
pub fn ask(store: &Store, config: &Config, question: &Question) -> Result<Answer> {
    // `hours` only limits when jobs may change the user's projects.
    let mut config = config.clone();
    config.schedule.hours = None;
    config.agent.fallback.clear();
    // Questions always go to the default kind of agent. Where the queue uses another kind, that is a
    // separate account, with holds of its own.
    if config.agent.kind != AgentKind::default() {
        let replaced = std::mem::take(&mut config.agent);
        if !replaced.kind.profile().follows_protocol {
            config.agent.billing = replaced.billing;
        }
    }
    let now = Time::now();
    let asker = Job { model: Some(question.model.to_owned()), ..Job::default() };
    let machine = store.machine()?;
    if let Err(hold) = Holds::new(&machine, &config, &[], now.local()).agent_to_launch(&asker) {
        return Ok(Answer::Held(hold));
    }

    let request = LaunchRequest {
        prompt: question.prompt.into(),
        model: Some(question.model.into()),
        system: Some(question.system.into()),
        schema: question.schema.map(String::from),
        tools: Some(Vec::new()),
        ..LaunchRequest::default()
    };
    let Some(run) = run(&config, &request, question.time_limit)? else {
        return Ok(Answer::TimedOut);
    };

    count(store, &config, &asker, now, &run)?;
    Ok(Answer::Ran(Box::new(run)))
}

/// Returns `None` if the agent gave no result within `limit`.
pub fn run(
    config: &Config,
    request: &LaunchRequest,
    limit: Duration,
) -> Result<Option<Classification>> {
    // An empty directory has no project instructions or settings for the model to pick up.
    let scratch = tempfile::Builder::new().prefix("sm-ask-").tempdir()?;
    let log = scratch.path().join("agent.log");
    let launch = Launch::of(config.agent.account(), log, terms(config, request), Time::now());
    let place = Spec::at(scratch.path()).envs([("SM_KG_INTERNAL", "1")]);
    let mut watch = start(config, &launch, request, place, Life::Tied)?;
    let mut clock = Stopwatch::start();
    while watch.follow(Duration::from_millis(200))? {
        if clock.awake() >= limit {
            watch.stop();
            if !watch.classifier().is_after_result() {
                return Ok(None);
            }
        }
    }
    Ok(Some(watch.finish(config)?.run))
}

/// Records the cost of a run launched `at`, and any limit that it hit. `job` stands in for the run.
fn count(store: &Store, config: &Config, job: &Job, at: Time, run: &Classification) -> Result<()> {
    let entry = EndedLaunch {
        key: uuid::Uuid::new_v4().to_string(),
        agent: config.agent.account(),
        run,
        usd: run.cost_usd.unwrap_or(0.0) + run.unreported_usd,
        tokens: run.tokens.unwrap_or(0),
        // A one-off run's flags differ from a job's, so its failure to launch must not hold jobs.
        is_retry: true,
        is_agents_default: model_of(job, &config.agent, config).is_none(),
    };
    let local = Time::now().local();
    store.lock()?.apply(MachineEvent::LaunchEnded { entry, launched: at, job, config, local })?;
    Ok(())
}

/// The planner's `SM_PURPOSE`.
pub const PLANNING: &str = "plan";

const MAX_OUTPUT_MB: u64 = 16;

pub struct Planning<'a> {
    pub prompt: String,
    pub project: &'a Path,
    pub directory: &'a Path,
    /// `None` if the planner runs outside the sandbox.
    pub needs: Option<Needs>,
    pub agent: Option<&'a str>,
    pub model: Option<&'a str>,
    pub budget_usd: Option<f64>,
    pub time_limit: Duration,
}

/// Runs a read-only agent to plan tasks, under the same holds and spending limits as a job.
///
/// Calls `look` with the agent's log repeatedly while the agent works. A deferred interrupt stops
/// the agent, and becomes an error once its cost is recorded.
pub fn plan(
    store: &Store,
    config: &Config,
    planning: &Planning,
    look: &dyn Fn(&Path),
) -> Result<Answer> {
    if config.agent_named(planning.agent).is_none() {
        let what = config.no_agent(planning.agent.unwrap_or_default());
        return Err(refusal(what, "name one of those"));
    }
    let mut everyone = config.clone();
    // `hours` only limits when jobs may change the user's projects.
    everyone.schedule.hours = None;
    // Holds apply to jobs, so a stand-in job represents this run.
    let mut asker = Job {
        asked_agent: planning.agent.map(String::from),
        model: planning.model.map(String::from),
        project: Some(planning.project.to_owned()),
        ..Job::default()
    };
    let machine = store.machine()?;
    let holds = Holds::new(&machine, &everyone, &[], Time::now().local());
    let agent = match holds.agent_to_launch(&asker) {
        Ok(agent) => agent,
        Err(hold) => return Ok(Answer::Held(hold)),
    };
    asker.model = model_of(&asker, agent, &everyone).map(String::from);
    asker.asked_agent = None;
    let config = everyone.running(agent);
    let mut request = LaunchRequest {
        prompt: planning.prompt.clone(),
        model: asker.model.clone(),
        tools: Some(READ_ONLY.map(String::from).into()),
        budget_usd: planning.budget_usd,
        purpose: Some(PLANNING),
        ..LaunchRequest::default()
    };
    let scratch = tempfile::Builder::new().prefix("sm-plan-").tempdir()?;
    let now = Time::now();
    let log = scratch.path().join("agent.log");
    let launch = Launch::of(config.agent.account(), log, terms(&config, &request), now);
    let temporary = Temporary::unique();
    let launching =
        Launching { launch: &launch, model: asker.model.as_deref(), directory: planning.directory };
    let enclose = |needs| AgentSandbox::new(needs, &everyone, launching, &temporary);
    request.sandbox = planning.needs.as_ref().map(enclose).transpose()?;
    let place = Spec::at(planning.directory).envs([("SM_KG_INTERNAL", "1")]);
    let mut watch = start(&config, &launch, &request, place, Life::Tied)?;
    let mut stop = None;
    while watch.follow(Duration::from_millis(200))? {
        look(&launch.log);
        let cost = watch.classifier().found().cost_usd.unwrap_or(0.0);
        let is_over_budget = !watch.classifier().is_after_result()
            && planning.budget_usd.is_some_and(|left| cost >= left);
        stop = stop.or_else(|| watch.due(&config.limits, planning.time_limit, is_over_budget));
        if stop.is_some() || interrupt::waiting().is_some() {
            watch.stop();
        }
    }
    let mut run = watch.finish(&config)?.run;
    count(store, &config, &asker, now, &run)?;
    // A `Watch` keeps only the tail of a command's output, so read the whole log.
    if !launch.kind.profile().follows_protocol {
        run.reply = Some(all_output(&launch.log)?);
    }
    ensure!(interrupt::waiting().is_none(), "it was interrupted");
    match stop {
        Some(Stop::Idle | Stop::Hook | Stop::JobTime) => return Ok(Answer::TimedOut),
        Some(Stop::JobUsd) => run.outcome = Outcome::Budget,
        _ => {}
    }
    Ok(Answer::Ran(Box::new(run)))
}

fn all_output(log: &Path) -> Result<String> {
    if log.metadata()?.len() > MAX_OUTPUT_MB << 20 {
        let what = format!("the agent printed over {MAX_OUTPUT_MB} MB");
        return Err(refusal(what, "have it print only the tasks"));
    }
    Ok(String::from_utf8_lossy(&std::fs::read(log)?).into_owned())
}
