//! One question to a model that has no tools, under the same holds and accounts as a job.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Request, start};
use crate::base::time::Time;
use crate::config::{AgentKind, Config};
use crate::exec::keeper::Life;
use crate::exec::spec::Spec;
use crate::job::{Event, Hold, Job, Launch, Purpose};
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

    // An empty directory has no project instructions or settings for the model to pick up.
    let scratch = tempfile::Builder::new().prefix("sm-ask-").tempdir()?;
    let log = scratch.path().join("agent.log");
    let launch = Launch {
        purpose: Purpose::Work,
        log,
        kind: AgentKind::Claude,
        resumed: false,
        started_at: now,
        began_at: Some(now),
        stop: None,
    };
    let request = Request {
        prompt: question.prompt.into(),
        model: question.model.into(),
        system: Some(question.system.into()),
        schema: question.schema.map(String::from),
        tools: Some(Vec::new()),
        ..Request::default()
    };
    // With attachments on, an `@path` in the prompt would send that file to the model.
    let marks = [("SM_KG_INTERNAL", "1"), ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1")];
    let place = Spec::at(scratch.path()).envs(marks);
    let mut watch = start(&config, &launch, &request, place, Life::Tied)?;
    let started = Instant::now();
    while watch.follow(Duration::from_millis(200))? {
        if started.elapsed() >= question.time_limit {
            watch.stop();
            if !watch.classifier().is_after_result() {
                return Ok(Answer::TimedOut);
            }
        }
    }
    let run = watch.finish(&config)?.run;

    // Our flags differ from a job's, so a launch of ours that fails is no reason to hold jobs.
    let key = uuid::Uuid::new_v4().to_string();
    let usd = run.cost_usd.unwrap_or(0.0) + run.unreported_usd;
    let entry = Entry { key, agent: launch.kind, run: &run, usd, is_retry: true };
    let txn = store.lock()?;
    let held = txn.update_machine(|machine| {
        if run.replied {
            ledger::note_reply(machine, launch.kind, now, |held| covers(held, &asker, &config));
        }
        ledger::count(machine, &entry, &config.limits, &Time::now().local())
    })?;
    held.inspect(|held| txn.log(&Event::of_hold(held, Time::now())));
    Ok(Answer::Ran(Box::new(run)))
}
