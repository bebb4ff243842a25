//! Which agents may take a job's next launch, and with which model.

use super::ladder::{Ladder, can_write};
use crate::config::{Agent, Config};
use crate::job::{Hold, Job, Next, Reason};

/// The agent that a job's next launch is meant for.
pub fn wanted<'a>(job: &Job, config: &'a Config) -> Result<&'a Agent, Hold> {
    let mismatch = |detail| Hold::new(Reason::ConfigMismatch, detail);
    let named = |name: Option<&str>| {
        config.agent_named(name).ok_or_else(|| mismatch(config.no_agent(name.unwrap_or_default())))
    };
    let ladder = Ladder::of(job, config);
    let author = ladder.moved_to().or(job.asked_agent.as_deref());
    if !job.stage().is_for_review() {
        return named(author);
    }
    let project = config.project(job.project());
    // A `command` agent may not know how to review, so it reviews only if the config asks for a
    // reviewer.
    let can_review = |agent: &&Agent| {
        project.reviewer.is_some()
            || project.reviewer_agent.is_some()
            || agent.kind.profile().follows_protocol
    };
    let usual = Some(named(project.reviewer_agent.or(author))?).filter(can_review);
    let usual = usual.unwrap_or(&config.agent);
    if !ladder.is_below_author(usual) {
        return Ok(usual);
    }
    ladder.upper_steps().iter().copied().find(can_review).ok_or_else(|| {
        let fix =
            "set `reviewer` to have it review, or `reviewer_agent` to an agent off the ladder";
        mismatch(format!("its author is a `command`, and no lower step may review it; {fix}"))
    })
}

/// `first`, then those of its fallbacks that are fit for the job.
pub fn with_fallbacks<'a>(job: &Job, first: &'a Agent, config: &'a Config) -> Vec<&'a Agent> {
    let fallbacks = first.fallback.iter().filter_map(|name| config.agent_named(Some(name)));
    let is_fit = |agent: &&Agent| {
        let follows_protocol = agent.kind.profile().follows_protocol;
        match job.next() {
            _ if job.stage().is_for_review() => {
                follows_protocol && !Ladder::of(job, config).is_below_author(agent)
            }
            Next::Agent => can_write(agent, job),
            Next::Land | Next::Investigate => follows_protocol,
        }
    };
    [first].into_iter().chain(fallbacks.filter(is_fit)).collect()
}

/// The model that `agent` uses for a job. The task's model applies only on the ladder's first step and
/// to the kind of agent that it was written for, and a fallback that names its own model uses that.
pub fn model_of<'a>(job: &'a Job, agent: &'a Agent, config: &'a Config) -> Option<&'a str> {
    let if_for = |name: Option<&str>, model: Option<&'a str>| {
        let meant = config.agent_named(name)?;
        model.filter(|_| {
            meant.name == agent.name || (meant.kind == agent.kind && agent.model.is_none())
        })
    };
    let ladder = Ladder::of(job, config);
    let author = job.asked_agent.as_deref();
    let personas = job.work.model.as_deref().filter(|_| agent.kind.profile().takes_persona_model);
    let authors = if_for(author, job.model.as_deref().or(personas));
    let authors = authors.filter(|_| ladder.moved_to().is_none());
    if !job.stage().is_for_review() {
        return authors.or(agent.usual_model());
    }
    let project = config.project(job.project());
    let authors = authors.filter(|_| project.reviewer_agent.is_none() || agent.model.is_none());
    let is_passed_over =
        config.agent_named(project.reviewer_agent).is_some_and(|it| ladder.is_below_author(it));
    let reviewers = if_for(project.reviewer_agent, project.reviewer_model);
    reviewers.filter(|_| !is_passed_over).or(authors).or(agent.usual_model())
}
