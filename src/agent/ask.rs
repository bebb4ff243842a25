//! One question to a model that has no tools, under the same holds and accounts as a job.

use std::time::Duration;

use anyhow::Result;

use super::Request;
use super::one_off::{self, Answer, count};
use crate::config::{Agent, AgentKind, Config};
use crate::job::Job;
use crate::policy::schedule::holds::Holds;
use crate::store::Store;
use crate::util::time::Time;

pub struct Question<'a> {
    pub model: &'a str,
    pub prompt: &'a str,
    pub system: &'a str,
    /// A JSON schema for the answer.
    pub schema: Option<&'a str>,
    pub time_limit: Duration,
}

pub fn ask(store: &Store, config: &Config, question: &Question) -> Result<Answer> {
    // `hours` is about when jobs may change the person's projects.
    let mut config = config.clone();
    config.schedule.hours = None;
    config.agent.fallback.clear();
    // It is then another agent than the queue's, with holds of its own.
    if config.agent.kind != AgentKind::Claude {
        let Agent { billing, .. } = config.agent;
        let is_any_command = config.agent.kind == AgentKind::Command;
        config.agent = Agent::default();
        config.agent.billing = if is_any_command { billing } else { config.agent.billing };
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
    let Some(run) = one_off::run(&config, &request, question.time_limit)? else {
        return Ok(Answer::TimedOut);
    };

    count(store, &config, &asker, now, &run)?;
    Ok(Answer::Ran(Box::new(run)))
}
