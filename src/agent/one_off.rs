//! A short run of Claude Code that belongs to no job, and leaves nothing behind.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Request, start, terms};
use crate::base::time::Time;
use crate::config::{AgentKind, Config};
use crate::exec::keeper::Life;
use crate::exec::spec::Spec;
use crate::job::{Launch, Purpose};
use crate::transcript::Classification;

/// `None` if it gave no result in time.
pub fn run(config: &Config, request: &Request, limit: Duration) -> Result<Option<Classification>> {
    // An empty directory has no project instructions or settings for the model to pick up.
    let scratch = tempfile::Builder::new().prefix("sm-ask-").tempdir()?;
    let now = Time::now();
    let launch = Launch {
        purpose: Purpose::Work,
        log: scratch.path().join("agent.log"),
        kind: AgentKind::Claude,
        terms: terms(config, request),
        resumed: false,
        started_at: now,
        began_at: Some(now),
        stop: None,
    };
    let place = Spec::at(scratch.path()).envs([("SM_KG_INTERNAL", "1")]);
    let mut watch = start(config, &launch, request, place, Life::Tied)?;
    let started = Instant::now();
    while watch.follow(Duration::from_millis(200))? {
        if started.elapsed() >= limit {
            watch.stop();
            if !watch.classifier().is_after_result() {
                return Ok(None);
            }
        }
    }
    Ok(Some(watch.finish(config)?.run))
}
