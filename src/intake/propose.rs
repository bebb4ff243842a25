//! Plans from a goal: an agent proposes specs, and lint errors are sent back to it.
//!
//! The agent works in a copy of the repository, so it can't change the user's checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Error, Result};
use itertools::Itertools;

use super::create::lint;
use super::create::place::real_directory;
use crate::agent::{self, Answer, Planning};
use crate::config::{Config, Project};
use crate::job::{Classification, Hold, Outcome, Verdict};
use crate::kg;
use crate::prd::{self, Severity, Spec, plans};
use crate::repo::{Checkout, Repo, confine};
use crate::store::Store;
use crate::util::error::{refusal, with_hint};
use crate::util::text::{clip, fenced};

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
pub enum PlanningEvent<'a> {
    /// The agent is running. Contains the path of its log.
    Working(&'a Path),
    SentBack(&'a [String]),
}

#[derive(Default)]
pub struct Proposal {
    pub specs: Vec<Spec>,
    pub warnings: Vec<String>,
    pub cost_usd: f64,
}

pub fn propose(
    store: &Store,
    config: &Config,
    goal: &Goal,
    tell: &dyn Fn(PlanningEvent),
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
    let subdir = cwd.strip_prefix(&checkout.top)?;
    let scratch = tempfile::Builder::new().prefix("sm-plan-").tempdir()?;
    // The planner works in a clone, so that it sees only committed files, as a job will.
    let clone = scratch.path().join("repository");
    Repo::open(&checkout.top).clone_shared(&clone).context("cannot copy the repository")?;
    fs::create_dir_all(clone.join(subdir))?;
    let query = kg::Query {
        project: &checkout.project,
        subdir,
        paths: Vec::new(),
        texts: vec![goal.text],
        details: "",
        asker: None,
    };
    let history = kg::for_agent(store, config, &query).unwrap_or_default();
    let planning = Planning {
        prompt: first_prompt(goal.text, &checkout.top, &settings) + &history,
        project: &checkout.project,
        directory: &clone.iter().chain(subdir).collect::<PathBuf>(),
        needs: confine::for_planning(store, &settings, &checkout.project, &clone)?,
        agent: goal.agent,
        model: goal.model,
        budget_usd: config.limits.job_usd,
        time_limit: TIME_LIMIT,
    };
    let mut session = Session { store, config, tell, planning, proposal: Proposal::default() };
    if let Err(error) = session.ask(&cwd) {
        if session.proposal.specs.is_empty() {
            return Err(error);
        }
        session.proposal.warnings.insert(0, format!("this is an earlier answer, as {error:#}"));
    }
    Ok(session.proposal)
}

/// The attempts to get one plan.
struct Session<'a> {
    store: &'a Store,
    config: &'a Config,
    tell: &'a dyn Fn(PlanningEvent),
    planning: Planning<'a>,
    /// The latest plan that can be queued, and the cost of all attempts.
    proposal: Proposal,
}

impl Session<'_> {
    /// Succeeds if the last answer can be queued.
    fn ask(&mut self, cwd: &Path) -> Result<()> {
        let first = self.planning.prompt.clone();
        let mut faults = Vec::new();
        let attempts = self.config.limits.attempts.max(1);
        for attempt in 1..=attempts {
            let answer = answer_of(self.run_agent()?)?;
            let LintedPlan { specs, faults: found } = check(&answer, cwd, self.config);
            faults = found.iter().take(MAX_FAULTS).map(|it| clip(it, 1000).into()).collect();
            if let Some(specs) = specs {
                let waits = |fault| format!("{fault}, so its work will wait for `sm accept`");
                self.proposal.specs = specs;
                self.proposal.warnings = found.iter().map(waits).collect();
                if faults.is_empty() || attempt == attempts {
                    return Ok(());
                }
            }
            if attempt < attempts {
                (self.tell)(PlanningEvent::SentBack(&faults));
                self.planning.prompt = retry_prompt(&first, &answer, &faults);
            }
        }
        let what = format!("limits.attempts ({attempts}) is spent, and the plan still has faults:");
        let hint = "make the goal more definite, or try another --model";
        Err(refusal(format!("{what}\n  {}", faults.join("\n  ")), hint))
    }

    /// Runs the planner. After a usage limit or a login failure the agent is held, so a retry uses its
    /// fallback.
    fn run_agent(&mut self) -> Result<Classification> {
        let Session { store, config, tell, planning, proposal: Proposal { cost_usd, .. } } = self;
        let mut fallbacks =
            config.agent_named(planning.agent).map_or(0, |agent| agent.fallback.len());
        loop {
            if planning.budget_usd.is_some_and(|left| left <= 0.0) {
                return Err(over_budget());
            }
            let show_progress = |log: &Path| tell(PlanningEvent::Working(log));
            let run = match agent::plan(store, config, planning, &show_progress)? {
                Answer::Ran(run) => *run,
                Answer::Held(hold) => return Err(held(&hold)),
                Answer::TimedOut => {
                    return Err(refusal("the agent gave no plan in time", "try a smaller goal"));
                }
            };
            *cost_usd += run.cost_usd.unwrap_or(0.0) + run.unreported_usd;
            planning.budget_usd = config.limits.job_usd.map(|limit| limit - *cost_usd);
            let is_held =
                matches!(run.outcome, Outcome::RateLimited | Outcome::Auth | Outcome::Billing);
            if !is_held || fallbacks == 0 {
                return Ok(run);
            }
            fallbacks -= 1;
        }
    }
}

fn answer_of(run: Classification) -> Result<String> {
    let has_failed = matches!(run.verdict, Some(Verdict::Fail | Verdict::Question));
    let hint = match run.outcome {
        Outcome::Success if !has_failed => return Ok(run.reply.unwrap_or_default()),
        Outcome::Budget => return Err(over_budget()),
        Outcome::RateLimited | Outcome::Transient => "try again later; `sm status` says when",
        Outcome::Success => "make the goal more definite, then try again",
        _ => "`sm doctor` looks for what is wrong",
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
    refusal(what, "`sm status` says how to end that")
}

/// The lint rule for a missing gate. A plan whose only fault is this one is still usable.
const NO_GATE: &str = "no-gate";

struct LintedPlan {
    /// The specs in dependency order, or `None` if there is any fault other than a missing gate.
    specs: Option<Vec<Spec>>,
    /// One sentence for each fault.
    faults: Vec<String>,
}

fn check(answer: &str, cwd: &Path, config: &Config) -> LintedPlan {
    let proposed = plans::proposed(answer).unwrap_or_else(|error| vec![Err(error)]);
    let in_cwd = |spec| Spec { cwd: Some(cwd.to_owned()), ..spec };
    let (specs, errors): (Vec<_>, Vec<_>) = proposed.into_iter().map_ok(in_cwd).partition_result();
    let mut faults = errors.iter().map(with_hint).collect_vec();

    let mut ungated = Vec::new();
    for spec in &specs {
        let name = spec.slug.as_deref().unwrap_or_default();
        let findings = prd::write::render(spec).and_then(|file| lint::of_file(&file, config));
        faults.extend(findings.as_ref().err().map(|error| format!("{name}: {}", with_hint(error))));
        for finding in findings.unwrap_or_default() {
            if finding.severity == Severity::Error {
                faults.push(format!("{name}: {} [{}]", finding.message, finding.rule));
            } else if finding.rule == NO_GATE {
                ungated.push(format!("{name}: it has no `gate`, and the project has none"));
            }
        }
    }
    let ordered = plans::in_order(specs);
    // If a task failed to parse, don't also report dependencies on it as missing.
    faults.extend(ordered.as_ref().err().filter(|_| errors.is_empty()).map(with_hint));
    let specs = ordered.ok().filter(|_| faults.is_empty());
    LintedPlan { specs, faults: [faults, ungated].concat() }
}

const BRIEF: &str = r#"Plan the work for the goal below. Read this repository to see how it is built and tested, and change nothing.

Each of your tasks will be given to a fresh agent that works alone, in its own copy of the repository, and sees nothing but that task and the work of those that it depends on. Its work lands only if its gate passes.

- Make each task 15 to 30 minutes of work, with its own tests, and leave the project working after it.
- Make the plan as wide as the work allows. Tasks run side by side, so give a dependency only where a task needs another's result, or would edit the same lines. Put what several tasks share in one early task.
- Make each goal enough by itself: say what to build and why, and name the functions, formats and decisions that other tasks rely on.
- Make each criterion one that can be checked without a person or a screen.
- A gate is a list of shell commands, run from this directory, that end by themselves and fail if the task isn't done. Use the project's real test commands.

End your answer with the tasks, as one JSON array in a code block:

```json
[{"title": "Add CSV export", "slug": "csv-export", "goal": "...", "files": ["src/export.py", "tests/test_export.py"], "acceptanceCriteria": ["..."], "gate": ["pytest"], "dependsOn": [], "estimateMinutes": 20}]
```

A `slug` is a few words joined by dashes, and starts with neither a number nor `fix-`. `dependsOn` lists the slugs of other tasks. Paths start from this directory. You may add `implementationNotes` and `outOfScope`. A task may always add tests. Add `"changesTests": true` only where it must change or remove what existing tests expect: listing a test under `files` does not allow that. No other key is allowed."#;

fn first_prompt(goal: &str, checkout: &Path, project: &Project) -> String {
    let advice = match project.gate_always {
        true => "It runs after every task, beside the task's own, so don't repeat it.",
        false => "A task's gate replaces it, so include these commands in each.",
    };
    let gate = match project.gate {
        [] => "The project has no gate of its own, so every task needs one.".to_owned(),
        gate => format!("This is the project's gate. {advice}\n\n{}", fenced(&gate.join("\n"))),
    };
    let copy = format!(
        "You are in a copy of what is committed. If the goal names a file that isn't here, read it in {}, and put what is needed of it in the tasks.",
        checkout.display()
    );
    format!("{BRIEF}\n\n{gate}\n\n{copy}\n\n# The goal\n\n{goal}\n")
}

/// The prompt for another attempt. It repeats the first prompt, because not every agent keeps a
/// session.
fn retry_prompt(first: &str, answer: &str, faults: &[String]) -> String {
    let faults: String = faults.iter().map(|fault| format!("- {fault}\n")).collect();
    format!(
        "{first}\n# Your last answer\n\n{}\n\n# Why it was refused\n\n{faults}\nCorrect these, and give the whole plan again.\n",
        fenced(answer)
    )
}
