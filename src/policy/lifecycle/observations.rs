//! Facts that a step learns on its way. They count even if the step then fails, and none of them
//! changes the job's stage.

use std::time::Duration;

use crate::config::DEFAULT_AGENT;
use crate::job::{Grants, Job, Message, Site, TaskVersion};

/// The most changed paths of the person's checkout that are stored on a job.
const MOST_CHECKOUT_CHANGES: usize = 100;

pub enum Observation {
    /// The job's workspace, as the step left it.
    Site(Site),
    /// What the job may reach in the sandbox, or `None` if it runs unconfined.
    Sandbox(Option<Grants>),
    /// The task file has changed since the agent last worked on it.
    TaskEdited,
    /// What the job's persona asks for.
    Persona {
        model: Option<String>,
        has_few_tools: bool,
    },
    /// This agent is about to be given this version of the task, and all the messages so far.
    Assigned {
        agent: String,
        task: TaskVersion,
    },
    /// All the messages of the stored row, to which `sm-queue tell` appends at any time.
    Messages(Vec<Message>),
    WaitedInLine(Duration),
    /// The hook files that the work changes.
    HooksChanged(Vec<String>),
    /// The files of the person's checkout that changed while the agent ran.
    CheckoutChanged(Vec<String>),
}

pub fn observe(job: &mut Job, observation: Observation) {
    match observation {
        Observation::Site(site) => job.set_site(site),
        Observation::Sandbox(grants) => {
            job.sandboxed = Some(grants.is_some());
            job.work.grants = grants.unwrap_or_default();
        }
        Observation::TaskEdited => job.work.is_rewritten = true,
        Observation::Persona { model, has_few_tools } => {
            job.work.model = model;
            job.work.has_few_tools = has_few_tools;
        }
        Observation::Assigned { agent, task } => {
            if job.agent.as_deref().unwrap_or(DEFAULT_AGENT) != agent {
                job.forget_session();
            }
            job.agent = Some(agent);
            job.note_task(task);
            job.work.messages_given = job.messages.len();
        }
        Observation::Messages(stored) => {
            job.messages.extend(stored.into_iter().skip(job.messages.len()));
        }
        Observation::WaitedInLine(time) => job.line_seconds += time.as_secs(),
        Observation::HooksChanged(hooks) => job.skipped_hooks = hooks,
        Observation::CheckoutChanged(paths) => {
            job.checkout_changes.extend(paths);
            job.checkout_changes.sort();
            job.checkout_changes.dedup();
            job.checkout_changes.truncate(MOST_CHECKOUT_CHANGES);
        }
    }
}
