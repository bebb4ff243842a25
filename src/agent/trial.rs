//! Starts Claude Code as a job would, to see what its settings make of that. No model is asked.

use std::time::Duration;

use anyhow::Result;

use super::{Request, one_off, terms};
use crate::config::Config;
use crate::job::Opening;
use crate::job::Terms;
use crate::util::error::refusal;

/// What it was asked to keep to, and how it started.
pub fn trial(config: &Config, patience: Duration) -> Result<(Terms, Opening)> {
    let request = Request {
        // The CLI answers this itself.
        prompt: "/clear".into(),
        model: config.agent.usual_model().map(String::from),
        tools: Some(vec!["Read".into()]),
        ..Request::default()
    };
    let run = one_off::run(config, &request, patience)?.unwrap_or_default();
    let Some(opening) = run.opening else {
        let cause = run.error.as_deref().unwrap_or("it gave no cause");
        let what = format!("the agent did not start a session: {cause}");
        return Err(refusal(what, "try `claude -p` by hand, and check agent.command"));
    };
    Ok((terms(config, &request), opening))
}
