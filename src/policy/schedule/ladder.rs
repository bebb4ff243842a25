//! A job's ladder: the agent that it asks for, then those of that agent's `escalate`.

use crate::config::{Agent, Config};
use crate::job::Job;

pub struct Ladder<'a> {
    /// Empty if the job's agent has no `escalate`.
    steps: Vec<&'a Agent>,
    /// The step that the job is on. A job whose step has left the config is on the first again.
    step: usize,
    /// The higher of `step` and the step of the last author, which may have been a fallback.
    authors_step: usize,
}

impl<'a> Ladder<'a> {
    /// An agent that can't keep to the tools of the job's persona is left out.
    pub fn of(job: &Job, config: &'a Config) -> Ladder<'a> {
        let first = config.agent_named(job.asked_agent.as_deref());
        let first = first.filter(|first| !first.escalate.is_empty());
        let names = first.into_iter().flat_map(|first| &first.escalate);
        let others = names.filter_map(|name| config.agent_named(Some(name)));
        let steps = Vec::from_iter(first.into_iter().chain(others.filter(|it| can_write(it, job))));
        let step_of = |name: &Option<String>| {
            steps.iter().position(|agent| Some(&agent.name) == name.as_ref()).unwrap_or(0)
        };
        let step = step_of(&job.escalated_to);
        Ladder { step, authors_step: step.max(step_of(&job.agent)), steps }
    }

    pub fn steps(&self) -> &[&'a Agent] {
        &self.steps
    }

    /// The agent that the job has moved up to, if it has.
    pub fn moved_to(&self) -> Option<&'a str> {
        (self.step > 0).then(|| &*self.steps[self.step].name)
    }

    /// The name of the agent that is to do the job. `None` means `[agent]`.
    pub fn agent<'j>(&'j self, job: &'j Job) -> Option<&'j str> {
        self.moved_to().or(job.asked_agent.as_deref())
    }

    /// The agent that the job would move up to.
    pub fn next(&self) -> Option<&'a str> {
        self.steps.get(self.authors_step + 1).map(|agent| &*agent.name)
    }

    /// Whether the job has moved up past `agent`.
    pub fn has_left(&self, agent: &Agent) -> bool {
        self.steps[..self.step].iter().any(|lower| lower.name == agent.name)
    }

    /// Whether a step below the author's runs `model`.
    pub fn runs_below_author(&self, model: &str, job: &Job) -> bool {
        let is_the_tasks = self.authors_step > 0 && job.model.as_deref() == Some(model);
        is_the_tasks || self.steps[..self.authors_step].iter().any(|lower| lower.runs(model))
    }

    pub fn is_below_author(&self, agent: &Agent) -> bool {
        self.steps[..self.authors_step].iter().any(|lower| lower.name == agent.name)
    }

    /// The author's step and those above it.
    pub fn upper_steps(&self) -> &[&'a Agent] {
        &self.steps[self.authors_step..]
    }
}

/// Whether `agent` can keep to the tools that the job's persona allows.
pub fn can_write(agent: &Agent, job: &Job) -> bool {
    agent.kind.profile().can_limit_tools || !job.work.has_few_tools
}
