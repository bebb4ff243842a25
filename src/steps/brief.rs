//! `Brief`: says what the agent is to be asked, unless something holds it.

use anyhow::Result;

use super::Run;
use super::run::HandedOn;
use crate::agent::{Request, Session, adapter, prompt, terms};
use crate::base::error::warn;
use crate::base::time::Time;
use crate::intake::create;
use crate::job::{Job, Launch, Parked, Purpose, Reason, Review, SessionId, Why};
use crate::lifecycle::Report;
use crate::lifecycle::accounts::usd_left;
use crate::prd::Prd;
use crate::prd::persona::Persona;
use crate::queue::list;
use crate::schedule::dependencies::resolve;
use crate::schedule::holds::{Holds, model_of};
use crate::{report, site};

const READ_ONLY: [&str; 3] = ["Read", "Grep", "Glob"];

pub fn brief(run: &mut Run, purpose: Purpose) -> Result<Report> {
    if !site::is_ready(run.store, &run.job) {
        return Ok(Report::SiteLost { has_work: false });
    }
    let persona = if purpose == Purpose::Work { Some(persona(&run.job)?) } else { None };
    if let Some(persona) = &persona {
        run.job.work.model.clone_from(&persona.model);
    }
    let now = Time::now();
    let machine = run.store.machine()?;
    if let Some(hold) = Holds::new(&machine, run.config, &[], now.local()).on_launch(&run.job) {
        return Ok(Report::Held(Why::new(hold.reason, hold.detail)));
    }

    let prd = create::read_prd_of(run.store, &run.job)
        .map_err(|error| Why::trouble(Reason::PrdUnreadable, format!("{error:#}")))?;
    let request = match &purpose {
        Purpose::Work => task(run, prd, persona.unwrap_or_default())?,
        Purpose::Review(asked) => review(run, &prd, asked)?,
        Purpose::Investigate { parked, log } => {
            investigation(run, &prd, parked, Job { log: log.clone(), ..run.job.clone() })?
        }
    };
    let session = match (&purpose, &request.session) {
        (Purpose::Work, Session::New(id)) => Some(id.clone()),
        _ => None,
    };
    let mut logs = (1..).map(|number| run.dir.agent_log(number));
    let launch = Launch {
        purpose,
        log: logs.find(|log| !log.exists()).unwrap_or_default(),
        kind: run.config.agent.kind,
        terms: terms(run.config, &request),
        resumed: matches!(request.session, Session::Resume(_)),
        started_at: now,
        began_at: run.config.agent.launcher.is_empty().then_some(now),
        stop: None,
    };
    run.handed_on = Some(HandedOn::Request(Box::new(request)));
    Ok(Report::Briefed { launch, session })
}

fn persona(job: &Job) -> Result<Persona> {
    let Some(name) = &job.agent_type else { return Ok(Persona::default()) };
    // One that can't be read must not turn into one with every tool.
    let found = create::find_persona(job.project(), name)
        .map_err(|error| Why::trouble(Reason::LaunchFailed, format!("{error:#}")))?;
    if found.is_none() {
        warn(format_args!("there is no persona `{name}` any more; running without it"));
    }
    Ok(found.unwrap_or_default())
}

fn task(run: &Run, prd: Prd, persona: Persona) -> Result<Request> {
    let job = &run.job;
    let has_protocol = adapter(run.config.agent.kind).follows_protocol();
    let session = match &job.session_id {
        _ if !has_protocol => Session::Throwaway,
        Some(id) => Session::Resume(id.clone()),
        None => new_session(),
    };
    // A session that has answered the whole task needs only what is new.
    let prompt = if job.work.briefed && matches!(session, Session::Resume(_)) {
        prompt::follow_up(job)
    } else {
        let known = list::with_dependencies(run.store, vec![job.clone()])?;
        let landed: Vec<_> =
            job.depends_on.iter().flat_map(|name| resolve(name, job, &known)).collect();
        prompt::task(job, &prd.body, &landed, has_protocol)
    };
    Ok(Request {
        prompt,
        session,
        model: model_of(job, run.config).to_owned(),
        effort: prd.spec.effort.or(persona.effort),
        system: Some(persona.body).filter(|body| !body.trim().is_empty()),
        tools: persona.tools,
        budget_usd: usd_left(job, &run.config.limits),
        ..Request::default()
    })
}

fn investigation(run: &Run, prd: &Prd, parked: &Parked, failed: Job) -> Result<Request> {
    let failed = failed.into_parked(parked);
    let report = report::of_job(run.store, &failed)?.markdown();
    Ok(Request {
        prompt: prompt::investigation(&prd.body, &report, failed.log.as_deref()),
        session: new_session(),
        model: model_of(&failed, run.config).to_owned(),
        tools: Some(READ_ONLY.map(String::from).into()),
        budget_usd: run.config.limits.job_usd,
        ..Request::default()
    })
}

fn review(run: &Run, prd: &Prd, review: &Review) -> Result<Request> {
    let diff = site::examine::diff_for_review(&run.repo, &review.work)?;
    Ok(Request {
        prompt: prompt::review(&run.job, &prd.body, &review.findings, &diff),
        model: model_of(&run.job, run.config).to_owned(),
        tools: Some(READ_ONLY.map(String::from).into()),
        budget_usd: usd_left(&run.job, &run.config.limits),
        session: new_session(),
        distrusts_files: true,
        ..Request::default()
    })
}

fn new_session() -> Session {
    Session::New(SessionId::new(uuid::Uuid::new_v4()))
}
