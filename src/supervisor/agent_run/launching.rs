//! Starts the agent, once its launch is stored.

use anyhow::Result;

use crate::agent::{self, Request, Session, Watch, prompt};
use crate::base::error::warn;
use crate::base::time::Time;
use crate::config::AgentKind;
use crate::exec::keeper::Life;
use crate::intake::create;
use crate::job::{Launch, Next, Phase, Reason};
use crate::lifecycle::after_run::{Why, usd_left};
use crate::prd::persona::Persona;
use crate::queue::list;
use crate::schedule::dependencies::resolve;
use crate::schedule::holds::{Holds, model_of};
use crate::supervisor::claim::read_prd;
use crate::supervisor::{Ending, Run};
use crate::workspace::trouble;

impl Run<'_> {
    /// The ending for a run that may not launch its agent just now.
    pub(in crate::supervisor) fn held(&self) -> Result<Option<Ending>> {
        let machine = self.context.store.machine()?;
        let hold = Holds::new(&machine, self.context.config, &[], Time::now().local())
            .on_launch(&self.job);
        Ok(hold.map(|hold| Ending::Pending(Why::new(hold.reason, hold.detail))))
    }

    pub(super) fn persona(&mut self) -> Result<Persona> {
        let mut persona = Persona::default();
        if let Some(name) = &self.job.agent_type {
            // One that can't be read must not turn into one with every tool.
            match create::find_persona(self.job.project(), name) {
                Ok(Some(found)) => persona = found,
                Ok(None) => {
                    warn(format_args!("there is no persona `{name}` any more; running without it"))
                }
                Err(error) => return Err(trouble(Reason::LaunchFailed, format!("{error:#}"))),
            }
        }
        self.job.work.model.clone_from(&persona.model);
        Ok(persona)
    }

    pub(super) fn launch_task(&mut self, persona: &Persona) -> Result<Watch> {
        let (store, config) = (self.context.store, self.context.config);
        let prd = read_prd(store, &self.job)
            .map_err(|error| trouble(Reason::PrdUnreadable, format!("{error:#}")))?;
        let kind = config.agent.kind;
        self.sync_tree();
        let prompt = self.prompt(&prd.body)?;
        let session = match &self.job.session_id {
            _ if kind == AgentKind::Command => Session::Throwaway,
            Some(id) => Session::Resume(id.clone()),
            None => {
                Session::New(self.job.session_id.insert(uuid::Uuid::new_v4().to_string()).clone())
            }
        };
        let model = model_of(&self.job, config).to_owned();
        self.launch(&Request {
            prompt: &prompt,
            session,
            model: &model,
            effort: prd.spec.effort.as_deref().or(persona.effort.as_deref()),
            system: Some(persona.body.as_str()).filter(|body| !body.trim().is_empty()),
            tools: persona.tools.as_deref(),
            budget_usd: usd_left(&self.job, &config.limits),
            schema: None,
        })
    }

    /// A session that has answered the whole task needs only what is new.
    fn prompt(&self, body: &str) -> Result<String> {
        let (job, kind) = (&self.job, self.context.config.agent.kind);
        if job.work.briefed && kind == AgentKind::Claude && job.session_id.is_some() {
            return Ok(prompt::follow_up(job));
        }
        let known = list::with_dependencies(self.context.store, vec![job.clone()])?;
        let landed: Vec<_> =
            job.depends_on.iter().flat_map(|name| resolve(name, job, &known)).collect();
        Ok(prompt::task(job, body, &landed, kind))
    }

    /// The stored launch, running or ended. One that never started is forgotten.
    pub(in crate::supervisor) fn adopt(&mut self) -> Result<Option<Watch>> {
        let Some(launch) = &self.job.work.launch else { return Ok(None) };
        let watch = Watch::adopt(launch)?;
        if watch.is_none() {
            if !launch.resumed && self.job.next() == Next::Agent {
                self.job.forget_session();
            }
            self.job.work.launch = None;
        }
        Ok(watch)
    }

    pub(in crate::supervisor) fn launch(&mut self, request: &Request) -> Result<Watch> {
        let (context, now) = (self.context, Time::now());
        let log = (1..)
            .map(|number| context.dir.agent_log(number))
            .find(|log| !log.exists())
            .unwrap_or_default();
        let launch = Launch {
            log: log.clone(),
            kind: context.config.agent.kind,
            resumed: matches!(request.session, Session::Resume(_)),
            started_at: now,
            began_at: context.config.agent.launcher.is_empty().then_some(now),
            stop: None,
        };
        (self.job.log, self.job.work.launch) = (Some(log), Some(launch.clone()));
        self.job.runtime.get_or_insert_default().pid = None;
        self.enter(Phase::Agent)?;
        agent::start(context.config, &launch, request, Life::Free, |command| {
            context.env.apply(command.current_dir(self.space.cwd()));
        })
    }
}
