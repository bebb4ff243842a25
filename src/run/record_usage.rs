//! Records an ended launch in `machine.json`. Recording the same launch twice changes nothing.

use anyhow::Result;

use super::Run;
use crate::config::{Account, Config};
use crate::job::{AgentOutcome, Classification, Event, Job, Launch, LaunchSummary, Outcome};
use crate::policy::lifecycle::{self, WorkspaceState, accounts};
use crate::policy::machine::MachineEvent;
use crate::policy::machine::failure_streak::{self, LaunchFailure};
use crate::policy::machine::usage::EndedLaunch;
use crate::policy::schedule::choice::model_of;
use crate::store::Store;
use crate::util::time::Time;

/// Records the launch's cost and any outage, before `job` has counted it. Returns the event of any
/// new hold.
pub fn for_machine(
    store: &Store,
    config: &Config,
    job: &Job,
    launch: &Launch,
    run: &Classification,
) -> Result<Option<Event>> {
    if accounts::is_unresumable(launch, run) {
        return Ok(None);
    }
    let entry = EndedLaunch {
        key: format!("{}/{}", launch.started_at, job.slug),
        agent: launch.account(),
        run,
        usd: accounts::cost_of(job, launch, run),
        tokens: accounts::tokens_of(job, launch, run),
        is_retry: job.work.backoffs > 0,
        is_agents_default: (config.agent_named(launch.agent.as_deref()))
            .is_some_and(|agent| model_of(job, agent, config).is_none()),
    };
    let (launched, local) = (launch.started_at, Time::now().local());
    let ended = MachineEvent::LaunchEnded { entry, launched, job, config, local };
    Ok(store.lock()?.apply(ended)?.new_hold)
}

/// Updates the failure streak after the author's launch. Returns whether the agent is to blame.
pub fn for_author(run: &mut Run, ending: &LaunchSummary, found: &WorkspaceState) -> Result<bool> {
    let config = run.config;
    let Some(agent) = config.agent_named(run.job().agent.as_deref()) else { return Ok(false) };
    if let Some(words) = &ending.failure {
        let is_false_start = lifecycle::is_false_start(run.job(), ending, found);
        return blame(run, agent.account(), words, is_false_start);
    }
    let is_well = ending.replied
        && !matches!(ending.outcome, AgentOutcome::Outage(_) | AgentOutcome::Nothing);
    if is_well { clear(run, agent.account()) } else { Ok(()) }.map(|()| false)
}

/// Like [`for_author`], for a reviewer or an investigator, which need not give a verdict.
pub fn for_reviewer(run: &mut Run, launch: &Launch, found: &Classification) -> Result<bool> {
    match (found.outcome, &found.error) {
        (Outcome::Failed, Some(words)) => blame(run, launch.account(), words, !found.worked),
        (Outcome::Success, _) => clear(run, launch.account()).map(|()| false),
        _ => Ok(false),
    }
}

fn blame(run: &mut Run, agent: Account, words: &str, is_false_start: bool) -> Result<bool> {
    let failure = LaunchFailure { job: run.job(), agent, words, is_false_start };
    let effects =
        run.store.lock()?.apply(MachineEvent::LaunchFailed(failure, &run.config.limits))?;
    run.notifications.extend(effects.new_hold);
    Ok(effects.blames_agent)
}

fn clear(run: &Run, agent: Account) -> Result<()> {
    if !failure_streak::is_suspect(&run.store.machine()?, agent) {
        return Ok(());
    }
    run.store.lock()?.apply(MachineEvent::Worked { agent, launched: Time::now() }).map(drop)
}
