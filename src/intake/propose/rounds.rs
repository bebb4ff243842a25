//! Asks an agent for a plan until one passes, within a job's limits on attempts and cost.

use std::path::Path;
use std::time::Duration;

use anyhow::{Error, Result};

use super::check::{Checked, check};
use super::copy::Copy;
use super::prompt;
use crate::agent::{self, Answer, Planning};
use crate::config::Config;
use crate::intake::create::place::real_directory;
use crate::job::Hold;
use crate::job::{Classification, Outcome, Verdict};
use crate::kg;
use crate::prd::Spec;
use crate::repo::confine;
use crate::repo::git::Checkout;
use crate::store::Store;
use crate::util::error::refusal;
use crate::util::text::clip;

/// The time limit for each answer.
const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);
/// The most faults that are reported for one answer.
const MAX_FAULTS: usize = 30;

pub struct Goal<'a> {
    pub text: &'a str,
    pub cwd: &'a Path,
    pub agent: Option<&'a str>,
    pub model: Option<&'a str>,
}

/// A progress update for the user.
pub enum News<'a> {
    /// The agent is running. Contains the path of its log.
    Working(&'a Path),
    SentBack(&'a [String]),
}

pub struct Proposal {
    pub specs: Vec<Spec>,
    pub warnings: Vec<String>,
    pub cost_usd: f64,
}

pub fn propose(
    store: &Store,
    config: &Config,
    goal: &Goal,
    tell: &dyn Fn(News),
) -> Result<Proposal> {
    let cwd = real_directory(goal.cwd)?;
    let Some(checkout) = Checkout::of(&cwd)? else {
        let what = format!("{} is not in a git repository", cwd.display());
        return Err(refusal(what, "run this in the project, or name it with --cwd"));
    };
    if let Some(why) = config.projects.mismatch(&checkout.project) {
        return Err(refusal(why, "then try again"));
    }
    let settings = config.project(&checkout.project);
    let copy = Copy::of(&checkout, &cwd)?;
    let query = kg::Query {
        project: &checkout.project,
        subdir: cwd.strip_prefix(&checkout.top).unwrap_or(Path::new("")),
        paths: Vec::new(),
        texts: vec![goal.text],
        details: "",
        asker: None,
    };
    let history = kg::for_agent(store, config, &query).unwrap_or_default();
    let first = prompt::first(goal.text, &checkout.top, &settings) + &history;
    let planning = Planning {
        prompt: first,
        project: &checkout.project,
        directory: &copy.cwd,
        needs: confine::for_planning(store, &settings, &checkout.project, &copy.top())?,
        agent: goal.agent,
        model: goal.model,
        budget_usd: config.limits.job_usd,
        time_limit: TIME_LIMIT,
    };
    let mut progress = Progress::default();
    let ended = ask(store, config, planning, &cwd, tell, &mut progress);
    let Progress { specs, ungated, cost_usd } = progress;
    let mut warnings = match ended {
        Err(error) if specs.is_empty() => return Err(error),
        Err(error) => vec![format!("this is an earlier answer, as {error:#}")],
        Ok(()) => Vec::new(),
    };
    let waits = |fault| format!("{fault}, so its work will wait for `sm-queue accept`");
    warnings.extend(ungated.iter().map(waits));
    Ok(Proposal { specs, warnings, cost_usd })
}

#[derive(Default)]
struct Progress {
    /// The latest plan that can be queued, and a sentence for each of its tasks that has no gate.
    specs: Vec<Spec>,
    ungated: Vec<String>,
    cost_usd: f64,
}

/// Succeeds if the last answer can be queued.
fn ask(
    store: &Store,
    config: &Config,
    mut planning: Planning,
    cwd: &Path,
    tell: &dyn Fn(News),
    progress: &mut Progress,
) -> Result<()> {
    let first = planning.prompt.clone();
    let mut faults = Vec::new();
    let attempts = config.limits.attempts.max(1);
    for attempt in 1..=attempts {
        let answer = answer_of(run_agent(store, config, &mut planning, tell, progress)?)?;
        let Checked { specs, faults: found } = check(&answer, cwd, config);
        faults = found.iter().take(MAX_FAULTS).map(|it| clip(it, 1000).into()).collect();
        if let Some(specs) = specs {
            (progress.specs, progress.ungated) = (specs, found);
            if faults.is_empty() || attempt == attempts {
                return Ok(());
            }
        }
        if attempt < attempts {
            tell(News::SentBack(&faults));
            planning.prompt = prompt::again(&first, &answer, &faults);
        }
    }
    Err(refusal(
        format!(
            "limits.attempts ({attempts}) is spent, and the plan still has faults:\n  {}",
            faults.join("\n  ")
        ),
        "make the goal more definite, or try another --model",
    ))
}

/// Runs the planner. After a usage limit or a login failure the agent is held, so a retry uses its
/// fallback.
fn run_agent(
    store: &Store,
    config: &Config,
    planning: &mut Planning,
    tell: &dyn Fn(News),
    progress: &mut Progress,
) -> Result<Classification> {
    let mut fallbacks = config.agent_named(planning.agent).map_or(0, |agent| agent.fallback.len());
    loop {
        if planning.budget_usd.is_some_and(|left| left <= 0.0) {
            return Err(over_budget());
        }
        let run = match agent::plan(store, config, planning, &|log| tell(News::Working(log)))? {
            Answer::Ran(run) => *run,
            Answer::Held(hold) => return Err(held(&hold)),
            Answer::TimedOut => {
                return Err(refusal("the agent gave no plan in time", "try a smaller goal"));
            }
        };
        progress.cost_usd += run.cost_usd.unwrap_or(0.0) + run.unreported_usd;
        planning.budget_usd = config.limits.job_usd.map(|limit| limit - progress.cost_usd);
        let is_held =
            matches!(run.outcome, Outcome::RateLimited | Outcome::Auth | Outcome::Billing);
        if !is_held || fallbacks == 0 {
            return Ok(run);
        }
        fallbacks -= 1;
    }
}

fn answer_of(run: Classification) -> Result<String> {
    let has_failed = matches!(run.verdict, Some(Verdict::Fail | Verdict::Question));
    let hint = match run.outcome {
        Outcome::Success if !has_failed => return Ok(run.reply.unwrap_or_default()),
        Outcome::Budget => return Err(over_budget()),
        Outcome::RateLimited | Outcome::Transient => "try again later; `sm-status` says when",
        Outcome::Success => "make the goal more definite, then try again",
        _ => "`sm-setup doctor` looks for what is wrong",
    };
    let why = run.error.or(run.verdict_reason).unwrap_or_else(|| "it ended with no answer".into());
    Err(refusal(format!("the agent gave no plan: {why}"), hint))
}

fn over_budget() -> Error {
    refusal("limits.job_usd is spent, and there is no plan yet", "raise it, or try a smaller goal")
}

fn held(Hold { reason, detail, until, .. }: &Hold) -> Error {
    let until = until.map(|until| until.local().strftime(" until %a %H:%M").to_string());
    let what = format!("the agent is held{} ({reason}): {detail}", until.unwrap_or_default());
    refusal(what, "`sm-status` says how to end that")
}
