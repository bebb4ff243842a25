//! Which agents may take a job, and with which model.

use crate::config::{Agent, Config};
use crate::job::{Job, Next, Stoppage};

/// The name of the agent that a job's next launch is meant for. `None` means `[agent]`.
pub fn asked<'a>(job: &'a Job, config: &'a Config) -> Option<&'a str> {
    let author = job.asked_agent.as_deref();
    if !job.stage().is_for_review() {
        return author;
    }
    let project = config.project(job.project());
    // A `command` agent may not know how to review, so it reviews only if the config asks for a
    // reviewer.
    let can_review = |name: &&str| {
        let agent = config.agent_named(Some(name));
        project.reviewer.is_some() || agent.is_none_or(|it| it.kind.profile().follows_protocol)
    };
    project.reviewer_agent.or(author.filter(can_review))
}

/// `first`, then those of its fallbacks that are fit for the job.
pub fn candidates<'a>(
    job: &Job,
    first: &'a Agent,
    config: &'a Config,
) -> impl Iterator<Item = &'a Agent> {
    let fallbacks = first.fallback.iter().filter_map(|name| config.agent_named(Some(name)));
    let is_fit =
        move |agent: &&Agent| match job.next() == Next::Agent && !job.stage().is_for_review() {
            true => agent.kind.can_limit_tools() || !job.work.has_few_tools,
            false => agent.kind.profile().follows_protocol,
        };
    [first].into_iter().chain(fallbacks.filter(is_fit))
}

/// The model that `agent` uses for a job. The task's model applies only to the kind of agent that
/// it was written for, and a fallback that names its own model uses that.
pub fn model_of<'a>(job: &'a Job, agent: &'a Agent, config: &'a Config) -> Option<&'a str> {
    let if_for = |name: Option<&str>, model: Option<&'a str>| {
        let meant = config.agent_named(name)?;
        model.filter(|_| {
            meant.name == agent.name || (meant.kind == agent.kind && agent.model.is_none())
        })
    };
    let author = job.asked_agent.as_deref();
    let personas = job.work.model.as_deref().filter(|_| agent.kind.profile().takes_persona_model);
    let authors = if_for(author, job.model.as_deref().or(personas));
    if !job.stage().is_for_review() {
        return authors.or(agent.usual_model());
    }
    let project = config.project(job.project());
    let authors = authors.filter(|_| project.reviewer_agent.is_none() || agent.model.is_none());
    if_for(project.reviewer_agent, project.reviewer_model).or(authors).or(agent.usual_model())
}

/// Whether a stored hold keeps `agent` from this job.
pub fn blocks_agent(held: &Stoppage, agent: &Agent, job: &Job, config: &Config) -> bool {
    let is_its_model =
        |name| model_of(job, agent, config).is_none_or(|model| model.to_lowercase().contains(name));
    held.is_on(agent.account())
        && held.project.as_deref().is_none_or(|project| project == job.project())
        && held.model.as_deref().is_none_or(is_its_model)
}

/// Whether a stored hold is about this job: about the agent that it has launched or that has just
/// failed it, or else the one that it asks for.
pub fn covers(held: &Stoppage, job: &Job, config: &Config) -> bool {
    let name = match job.stage().launch() {
        Some(launch) => launch.agent.as_deref(),
        None => job.work.troubled_by.as_deref().or_else(|| asked(job, config)),
    };
    config.agent_named(name).is_some_and(|agent| blocks_agent(held, agent, job, config))
}
