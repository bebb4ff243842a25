//! Which agents may take a job's next launch, and with which model.

use super::ladder::{Ladder, can_write};
use crate::config::{Agent, Config, Project};
use crate::job::{Hold, Job, Next, Reason};

/// The agent that a job's next launch is meant for.
pub fn wanted<'a>(job: &Job, config: &'a Config) -> Result<&'a Agent, Hold> {
    let mismatch = |detail| Hold::new(Reason::ConfigMismatch, detail);
    let named = |name: Option<&str>| {
        config.agent_named(name).ok_or_else(|| mismatch(config.no_agent(name.unwrap_or_default())))
    };
    let ladder = Ladder::of(job, config);
    if !job.stage().is_for_review() {
        return named(ladder.agent(job));
    }
    let project = config.project(job.project());
    let can_review = |agent: &&Agent| can_review(agent, &project);
    let reviewer_for = |author| {
        let agent = named(project.reviewer_agent.or(author))?;
        Ok(Some(agent).filter(can_review).unwrap_or(&config.agent))
    };
    // A `reviewer_model` that is on no lower step reviews every step, as it did the first.
    let first = reviewer_for(job.asked_agent.as_deref())?;
    if reviewers_model(job, first, config).is_some() {
        return Ok(first);
    }
    let usual = reviewer_for(ladder.agent(job))?;
    if !ladder.is_below_author(usual) {
        return Ok(usual);
    }
    ladder.upper_steps().iter().copied().find(can_review).ok_or_else(|| {
        let fix =
            "set `reviewer` to have it review, or `reviewer_agent` to an agent off the ladder";
        mismatch(format!("its author is a `command`, and no lower step may review it; {fix}"))
    })
}

/// A `command` agent may not know how to review, so it reviews only if the config asks for a reviewer.
pub fn can_review(agent: &Agent, project: &Project) -> bool {
    project.reviewer.is_some()
        || project.reviewer_agent.is_some()
        || agent.kind.profile().follows_protocol
}

/// `first`, then those of its fallbacks that are fit for the job.
pub fn with_fallbacks<'a>(job: &Job, first: &'a Agent, config: &'a Config) -> Vec<&'a Agent> {
    let fallbacks = first.fallback.iter().filter_map(|name| config.agent_named(Some(name)));
    let ladder = Ladder::of(job, config);
    let is_fit = |agent: &&Agent| {
        let follows_protocol = agent.kind.profile().follows_protocol;
        match job.next() {
            _ if job.stage().is_for_review() => follows_protocol && !ladder.is_below_author(agent),
            Next::Agent => can_write(agent, job) && !ladder.has_left(agent),
            Next::Land | Next::Investigate => follows_protocol,
        }
    };
    [first].into_iter().chain(fallbacks.filter(is_fit)).collect()
}

/// The model that `agent` uses for a job. The task's model applies only on the ladder's first step.
pub fn model_of<'a>(job: &'a Job, agent: &'a Agent, config: &'a Config) -> Option<&'a str> {
    let personas = job.work.model.as_deref().filter(|_| agent.kind.profile().takes_persona_model);
    let authors = job.model.as_deref().or(personas).filter(|_| {
        takes_model_of(agent, job.asked_agent.as_deref(), config)
            && Ladder::of(job, config).moved_to().is_none()
    });
    if !job.stage().is_for_review() {
        return authors.or(agent.usual_model());
    }
    let has_reviewer_agent = config.project(job.project()).reviewer_agent.is_some();
    let authors = authors.filter(|_| !has_reviewer_agent || agent.model.is_none());
    reviewers_model(job, agent, config).or(authors).or(agent.usual_model())
}

/// The project's `reviewer_model`, if `agent` is to use it for this job.
fn reviewers_model<'a>(job: &Job, agent: &Agent, config: &'a Config) -> Option<&'a str> {
    let project = config.project(job.project());
    project.reviewer_model.filter(|model| {
        takes_model_of(agent, project.reviewer_agent, config)
            && !Ladder::of(job, config).runs_below_author(model, job)
    })
}

/// Whether a model that was named for the agent `meant` applies to `agent`. It carries over only to
/// one of the same kind that names no model of its own.
fn takes_model_of(agent: &Agent, meant: Option<&str>, config: &Config) -> bool {
    config.agent_named(meant).is_some_and(|meant| {
        meant.name == agent.name || (meant.kind == agent.kind && agent.model.is_none())
    })
}
