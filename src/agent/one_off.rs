//! Short runs of an agent that belong to no job. They record only their cost and any holds.

use std::time::Duration;

use anyhow::Result;

use super::{Request, start, terms};
use crate::config::{AgentKind, Config};
use crate::exec::keeper::Life;
use crate::exec::spec::Spec;
use crate::exec::stopwatch::Stopwatch;
use crate::job::{Classification, Event, Hold, Job, Launch};
use crate::policy::machine::usage::{self, Entry};
use crate::policy::schedule::holds::{Holds, covers};
use crate::store::Store;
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
    if let Some(hold) = Holds::new(&store.machine()?, &config, &[], now.local()).on_launch(&asker) {
        return Ok(Answer::Held(hold));
    }

    let request = Request {
        prompt: question.prompt.into(),
        model: Some(question.model.into()),
        system: Some(question.system.into()),
        schema: question.schema.map(String::from),
        tools: Some(Vec::new()),
        ..Request::default()
    };
    let Some(run) = run(&config, &request, question.time_limit)? else {
        return Ok(Answer::TimedOut);
    };

    count(store, &config, &asker, now, &run)?;
    Ok(Answer::Ran(Box::new(run)))
}

/// Returns `None` if the agent gave no result within `limit`.
pub fn run(config: &Config, request: &Request, limit: Duration) -> Result<Option<Classification>> {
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

/// Records a one-off run's cost and any limit that it hit. `asker` is a stand-in job for the run.
pub(super) fn count(
    store: &Store,
    config: &Config,
    asker: &Job,
    started_at: Time,
    run: &Classification,
) -> Result<()> {
    // A one-off run's flags differ from a job's, so its failure to launch must not hold jobs.
    let key = uuid::Uuid::new_v4().to_string();
    let usd = run.cost_usd.unwrap_or(0.0) + run.unreported_usd;
    let entry = Entry {
        key,
        agent: config.agent.account(),
        run,
        usd,
        tokens: run.tokens.unwrap_or(0),
        is_retry: true,
    };
    let txn = store.lock()?;
    let held = txn.update_machine(|machine| {
        if run.replied {
            usage::note_reply(machine, entry.agent, started_at, |held| covers(held, asker, config));
        }
        usage::count(machine, &entry, &config.limits, &Time::now().local())
    })?;
    held.inspect(|held| txn.log(&Event::of_hold(held, Time::now())));
    Ok(())
}
