//! The step of `Brief`: chooses the agent and writes its prompt, unless a hold stops the launch.

use anyhow::Result;

use super::supervisor::Handoff;
use super::{Run, handover};
use crate::agent::{FOR_REVIEW, LaunchRequest, READ_ONLY, Session, prompt, terms};
use crate::config::Agent;
use crate::intake::create;
use crate::job::{Cause, Job, Launch, Purpose, Reason, Review, SessionId, StepResult, StoredHold};
use crate::policy::lifecycle::accounts::usd_left;
use crate::policy::lifecycle::{Observation, StepOutcome};
use crate::policy::schedule::choice::model_of;
use crate::policy::schedule::holds::Holds;
use crate::prd::Prd;
use crate::prd::persona::Persona;
use crate::queue::list;
use crate::repo::review_copy::{self, ReviewCopy};
use crate::util::error::warn;
use crate::util::time::Time;
use crate::verify::examine;
use crate::{kg, repo, report};

pub fn brief(run: &mut Run, purpose: Purpose) -> StepResult<StepOutcome> {
    if !repo::is_ready(run.store, run.job()) {
        return Ok(StepOutcome::WorkspaceLost { has_work: false });
    }
    let persona = if purpose == Purpose::Work { Some(persona(run.job())?) } else { None };
    if let Some(persona) = &persona {
        let (model, has_few_tools) = (persona.model.clone(), persona.has_few_tools());
        run.observe(Observation::Persona { model, has_few_tools });
    }
    let machine = run.store.machine()?;
    let holds = Holds::new(&machine, run.config, &[], Time::now().local());
    let agent = match holds.agent_to_launch(run.job()) {
        Ok(agent) => agent,
        Err(hold) => return Ok(StepOutcome::Held(Cause::new(hold.reason, hold.detail))),
    };

    let prd = create::read_prd_of(run.store, run.job())
        .map_err(|error| Cause::trouble(Reason::PrdUnreadable, format!("{error:#}")))?;
    let mut copy = None;
    let mut request = match &purpose {
        Purpose::Work => task(run, agent, prd, persona.unwrap_or_default())?,
        Purpose::Review(asked) => {
            let made = run.with_shell(|shell| {
                let settings = &run.settings();
                review_copy::make(run.store, run.job(), &run.repo, settings, shell, &asked.work.to)
            })?;
            review(run, &prd, asked, copy.insert(Box::new(made)))?
        }
        Purpose::Investigate { parked, log } => {
            let failed = Job { log: log.clone(), ..run.job().clone() }.into_parked(parked);
            let report = report::of_job(run.store, &failed)?.markdown();
            let prompt = prompt::investigation(&prd.body, &report, failed.log.as_deref());
            in_new_session(prompt, &READ_ONLY, run.config.limits.job_usd)
        }
    };
    request.model = model_of(run.job(), agent, run.config).map(String::from);
    let is_resumable = purpose == Purpose::Work && agent.kind.profile().takes_session_id;
    let session = match &request.session {
        Session::New(id) if is_resumable => Some(id.clone()),
        _ => None,
    };
    let log = (1..).map(|number| run.dir.agent_log(number)).find(|log| !log.exists());
    let terms = terms(&run.config.running(agent), &request);
    let was_limited =
        |held: &StoredHold| held.reason == Reason::RateLimited && held.is_on(agent.account());
    let now = Time::now();
    // A `command` is given no model, so only one that the person has named for it is recorded.
    let is_named = agent.kind.profile().follows_protocol || agent.model.is_some();
    let launch = Launch {
        purpose,
        model: request.model.clone().filter(|_| is_named),
        resumed: matches!(request.session, Session::Resume(_)),
        began_at: agent.launcher.is_empty().then_some(now),
        is_probe: machine.holds.iter().any(was_limited),
        ..Launch::of(agent.account(), log.unwrap_or_default(), terms, now)
    };
    run.handoff = Some(Handoff::LaunchRequest(Box::new(request), copy));
    Ok(StepOutcome::Briefed { launch, session })
}

fn persona(job: &Job) -> Result<Persona> {
    let Some(name) = &job.agent_type else { return Ok(Persona::default()) };
    // An unreadable persona must not fall back to the default, which has every tool.
    let found = create::find_persona(job.project(), name)
        .map_err(|error| Cause::trouble(Reason::LaunchFailed, format!("{error:#}")))?;
    if found.is_none() {
        warn(format_args!("there is no persona `{name}` any more; running without it"));
    }
    Ok(found.unwrap_or_default())
}

fn task(run: &mut Run, agent: &Agent, prd: Prd, persona: Persona) -> Result<LaunchRequest> {
    create::check_tools(agent, &persona)
        .map_err(|error| Cause::trouble(Reason::LaunchFailed, format!("{error:#}")))?;
    let is_another_agent = run.job().agent_name() != agent.name;
    run.observe(Observation::Messages(run.store.existing(&run.job().id())?.messages));
    let task = prompt::version(run.job(), &prd.body);
    run.observe(Observation::Assigned { agent: agent.name.clone(), task });

    let job = run.job();
    let has_protocol = agent.kind.profile().follows_protocol;
    let session = match &job.session_id {
        _ if !has_protocol => Session::Throwaway,
        Some(id) => Session::Resume(id.clone()),
        None => new_session(),
    };
    // A session that has answered the whole task needs only what is new.
    let prompt = if job.work.briefed && matches!(session, Session::Resume(_)) {
        prompt::follow_up(job)
    } else {
        let landed = list::dependencies_of(run.store, job)?;
        let is_taking_over =
            job.work.had_work && !job.work.is_rewritten && (has_protocol || is_another_agent);
        let so_far = match job.work.has_just_moved_up {
            true => Some(handover::from_lower_step(run)),
            false => is_taking_over.then(|| handover::from_last_session(run, is_another_agent)),
        };
        let history = history(run, &prd);
        let setting = prompt::Setting { dependencies: &landed, so_far, history, has_protocol };
        prompt::task(job, &prd.body, &setting)
    };
    // Effort levels differ between kinds of agent, so a fallback of another kind ignores the task's.
    let asked = run.config.agent_named(job.asked_agent.as_deref());
    let task_effort =
        prd.spec.effort.filter(|_| asked.is_some_and(|asked| asked.kind == agent.kind));
    let persona_effort = persona.effort.filter(|_| agent.kind.profile().takes_persona_model);
    Ok(LaunchRequest {
        prompt,
        session,
        effort: task_effort.or(persona_effort),
        system: Some(persona.body).filter(|body| !body.trim().is_empty()),
        tools: persona.tools,
        budget_usd: usd_left(job, &run.config.limits),
        ..LaunchRequest::default()
    })
}

/// The knowledge graph's context for the task. A job outside git skips the look-up.
fn history(run: &Run, prd: &Prd) -> Option<String> {
    let job = Some(run.job()).filter(|job| !job.in_place)?;
    let query = kg::Query {
        project: job.project(),
        subdir: job.workspace().subdir(),
        paths: prd.spec.files.iter().map(String::as_str).collect(),
        texts: vec![job.title()],
        details: &prd.body,
        asker: Some(job.slug.as_str()),
    };
    kg::for_agent(run.store, run.config, &query)
}

fn review(run: &mut Run, prd: &Prd, asked: &Review, copy: &ReviewCopy) -> Result<LaunchRequest> {
    let is_goal = prd.spec.acceptance_criteria.is_empty();
    run.observe(Observation::Criteria { texts: prd.spec.criteria(run.job().title()), is_goal });
    let diff = examine::diff_for_review(&run.repo, &asked.work)?;
    let prompt = prompt::review(run.job(), &prd.body, asked, &diff, copy.set_up_failure.as_ref());
    let budget_usd = usd_left(run.job(), &run.config.limits);
    Ok(LaunchRequest { distrusts_files: true, ..in_new_session(prompt, &FOR_REVIEW, budget_usd) })
}

/// The request for a reviewer or an investigator.
fn in_new_session(prompt: String, tools: &[&str], budget_usd: Option<f64>) -> LaunchRequest {
    let tools = Some(tools.iter().map(|tool| (*tool).to_owned()).collect());
    LaunchRequest { prompt, session: new_session(), tools, budget_usd, ..LaunchRequest::default() }
}

fn new_session() -> Session {
    Session::New(SessionId::new(uuid::Uuid::new_v4()))
}
