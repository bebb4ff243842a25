//! One question to a model that has no tools, under the same holds and accounts as a job.

use std::time::Duration;

use anyhow::Result;

use super::{Request, one_off};
use crate::base::time::Time;
use crate::config::{AgentKind, Config};
use crate::job::{Event, Hold, Job};
use crate::schedule::holds::{Holds, covers};
use crate::schedule::ledger::{self, Entry};
use crate::store::Store;
use crate::transcript::Classification;

pub struct Question<'a> {
    pub model: &'a str,
    pub prompt: &'a str,
    pub system: &'a str,
    /// A JSON schema for the answer.
    pub schema: Option<&'a str>,
    pub time_limit: Duration,
}

pub enum Answer {
    /// The queue is held, so nothing was launched.
    Held(Hold),
    TimedOut,
    Ran(Box<Classification>),
}

pub fn ask(store: &Store, config: &Config, question: &Question) -> Result<Answer> {
    // `hours` is about when jobs may change the person's projects.
    let mut config = config.clone();
    config.schedule.hours = None;
    // It is then another agent than the queue's, with holds of its own.
    if config.agent.kind == AgentKind::Command {
        config.agent.kind = AgentKind::Claude;
        config.agent.command = crate::config::Agent::default().command;
    }
    let now = Time::now();
    let asker = Job { model: Some(question.model.to_owned()), ..Job::default() };
    if let Some(hold) = Holds::new(&store.machine()?, &config, &[], now.local()).on_launch(&asker) {
        return Ok(Answer::Held(hold));
    }

    let request = Request {
        prompt: question.prompt.into(),
        model: question.model.into(),
        system: Some(question.system.into()),
        schema: question.schema.map(String::from),
        tools: Some(Vec::new()),
        ..Request::default()
    };
    let Some(run) = one_off::run(&config, &request, question.time_limit)? else {
        return Ok(Answer::TimedOut);
    };

    // Our flags differ from a job's, so a launch of ours that fails is no reason to hold jobs.
    let key = uuid::Uuid::new_v4().to_string();
    let usd = run.cost_usd.unwrap_or(0.0) + run.unreported_usd;
    let entry = Entry { key, agent: AgentKind::Claude, run: &run, usd, is_retry: true };
    let txn = store.lock()?;
    let held = txn.update_machine(|machine| {
        if run.replied {
            ledger::note_reply(machine, entry.agent, now, |held| covers(held, &asker, &config));
        }
        ledger::count(machine, &entry, &config.limits, &Time::now().local())
    })?;
    held.inspect(|held| txn.log(&Event::of_hold(held, Time::now())));
    Ok(Answer::Ran(Box::new(run)))
}
