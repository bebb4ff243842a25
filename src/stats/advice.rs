//! What to change, where the numbers are enough to say so.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::Serialize;
use toml::Value;

use super::Row;
use super::starts::{Author, Start};
use crate::config::{Agent, Config};
use crate::job::{CheckResult, word};
use crate::policy::union::is_union_path;
use crate::report::conflicts::union_paths_with;
use crate::report::phrases::{count, dollars};

/// The fewest jobs that must have begun on a model for it to be judged.
const FEWEST_JOBS: usize = 10;
/// A flake or a conflict is a pattern once it has hit this many jobs, and one in `RAREST` of them all.
const FEWEST_HITS: usize = 3;
const RAREST: usize = 50;
/// The most files that are counted for one project, and the most that are reported.
const MOST_COUNTED: usize = 1000;
const MOST_REPORTED: usize = 3;

#[derive(Debug, Serialize)]
pub struct Advice {
    /// `costly_model`, `weak_first_step`, `flaky_gate`, `conflicting_file` or `too_few_jobs`.
    pub kind: &'static str,
    pub subject: String,
    pub evidence: String,
    /// The lines of TOML to put in the config.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub config: String,
}

/// The sums that advice rests on.
#[derive(Default)]
pub struct Observations {
    starts: BTreeMap<String, Start>,
    projects: BTreeMap<PathBuf, ProjectCounts>,
}

#[derive(Default)]
struct ProjectCounts {
    jobs: usize,
    gated: usize,
    flakes: usize,
    last_flake: String,
    conflicts: BTreeMap<String, Conflicts>,
}

#[derive(Default)]
struct Conflicts {
    jobs: usize,
    /// The jobs for which both sides had only added lines.
    additions: usize,
}

impl Observations {
    pub fn add(&mut self, row: &Row) {
        if let Some(first) = row.authors().next().filter(|_| row.has_result()) {
            self.starts.entry(Author::of(first).name().to_owned()).or_default().add(row, first);
        }
        self.projects.entry(row.project().to_owned()).or_default().add(row);
    }

    pub fn advice(&self, config: &Config) -> Vec<Advice> {
        let named = || self.starts.values().filter(|start| !start.author.name().is_empty());
        let judged = Vec::from_iter(named().filter(|start| start.jobs >= FEWEST_JOBS));
        let priced = Vec::from_iter(judged.iter().copied().filter(|start| start.is_priced()));
        let best = priced.iter().max_by(|a, b| a.kept_per_dollar().total_cmp(&b.kept_per_dollar()));
        let mut advice = Vec::new();
        for start in &judged {
            let dearer = || costly_model(start, best.filter(|_| start.is_priced())?, config);
            advice.extend(weak_first_step(start, config).or_else(dearer));
        }
        for (project, counts) in &self.projects {
            advice.extend(counts.flaky_gate(project, config));
            advice.extend(counts.conflicting_files(project, config));
        }
        if priced.len() < 2 {
            advice.push(too_few_jobs(named()));
        }
        advice
    }
}

fn too_few_jobs<'a>(starts: impl Iterator<Item = &'a Start>) -> Advice {
    let told = |start: &Start| {
        let unpriced = if start.is_priced() { "" } else { " (cost not known)" };
        format!("{} on {}{unpriced}", start.jobs, start.author.name())
    };
    let most =
        starts.sorted_by_key(|start| start.jobs).rev().take(MOST_REPORTED).map(told).join(", ");
    let so_far = if most.is_empty() { "none" } else { &most };
    Advice {
        kind: "too_few_jobs",
        subject: "It can't tell yet which model is worth its cost".into(),
        evidence: format!(
            "That takes {FEWEST_JOBS} finished jobs that began on each of two models. So far: {so_far}."
        ),
        config: String::new(),
    }
}

fn agent_of<'a>(author: &Author, config: &'a Config) -> &'a Agent {
    config.agent_named(author.agent.as_deref()).unwrap_or(&config.agent)
}

/// The lines that have `agent` run the model of `to`.
fn switch(agent: &Agent, to: &Author, config: &Config) -> String {
    let other = agent_of(to, config);
    let kind = (other.kind != agent.kind).then(|| ("kind", word(&other.kind).into()));
    let model = to.model.clone().map(|model| ("model", model.into()));
    // These may hold secrets, so they are named and not printed.
    let others = [
        ("command", agent.command != other.command),
        ("launcher", agent.launcher != other.launcher),
        ("billing", agent.billing != other.billing),
        ("env", agent.env.iter().ne(other.env.iter())),
    ];
    let others = others.iter().filter(|(_, differs)| *differs).map(|(key, _)| key).join(", ");
    let lines = table(&agent.table(), kind.into_iter().chain(model));
    if others.is_empty() {
        lines
    } else {
        format!("{lines}\n# and as in [{}]: {others}", other.table())
    }
}

fn table(heading: &str, keys: impl IntoIterator<Item = (&'static str, Value)>) -> String {
    keys.into_iter()
        .fold(format!("[{heading}]"), |text, (key, value)| format!("{text}\n{key} = {value}"))
}

fn costly_model(dear: &Start, best: &Start, config: &Config) -> Option<Advice> {
    // `[agent]` is what runs a task that names neither an agent nor a model.
    let is_chosen_by_tasks = dear.chosen * 2 > dear.jobs;
    let has_switched = !is_chosen_by_tasks && config.agent.runs(best.author.name());
    if has_switched || !dear.is_dearer_than(best) {
        return None;
    }
    let record = |start: &Start| {
        let each = match start.kept {
            0 => format!("for {} in all", dollars(start.usd)),
            kept => format!("at {} each", dollars(start.usd / kept as f64)),
        };
        let (jobs, name) = (count(start.jobs, "job"), start.author.name());
        format!("Of {jobs} that began on {name}, {} landed and stayed, {each}.", start.kept)
    };
    let mut lines = switch(&config.agent, &best.author, config);
    // The cheaper model must not leave jobs undone that the dearer one would have done.
    if best.kept_alone * dear.jobs < dear.kept_alone * best.jobs {
        lines += &keep_as_next_step(&dear.author, config);
    }
    if is_chosen_by_tasks {
        lines += "\n# and name no agent or model in the tasks";
    }
    Some(Advice {
        kind: "costly_model",
        subject: format!(
            "{} costs more for each kept job than {}",
            dear.author.name(),
            best.author.name()
        ),
        evidence: format!(
            "{} {} That counts reviews and later steps, and holds if their tasks were alike.",
            record(dear),
            record(best)
        ),
        config: lines,
    })
}

/// The lines, to follow those of `[agent]`, that make `upper`'s model its next step.
fn keep_as_next_step(upper: &Author, config: &Config) -> String {
    let agent = &config.agent;
    let runs_it = |other: &&Agent| other.name != agent.name && other.runs(upper.name());
    let known = [agent_of(upper, config)]
        .into_iter()
        .chain(config.agents())
        .find(runs_it)
        .map(|other| other.name.clone());
    let numbered = (2..).map(|number| format!("strong{number}"));
    let is_free = |name: &String| config.agent_named(Some(name)).is_none();
    let new = || ["strong".to_owned()].into_iter().chain(numbered).find(is_free);
    let name = known.clone().or_else(new).unwrap_or_default();
    let steps = Vec::from_iter([&name].into_iter().chain(&agent.escalate).unique().cloned());
    let mut lines = format!("\nescalate = {}", Value::from(steps));
    if known.is_none() {
        lines += &format!("\n{}", switch(&Agent { name, ..Agent::default() }, upper, config));
    }
    lines
}

/// A first step is worth its time and its wrong work only if it often succeeds, or saves much when it
/// does.
fn weak_first_step(start: &Start, config: &Config) -> Option<Advice> {
    let (next, _) = start.moved_to.iter().max_by_key(|(_, jobs)| **jobs)?;
    let agent = agent_of(&start.author, config);
    let step = agent.escalate.iter().position(|name| Some(name) == next.agent.as_ref())?;
    let pays = start.is_priced() && start.saved_usd() > 2.0 * start.first_step_usd;
    if pays || !start.mostly_fails() || start.moved_up() * 2 < start.jobs {
        return None;
    }
    let Start { jobs, kept_alone, .. } = start;
    let money = start.is_priced().then(|| {
        let (spent, saved) = (dollars(start.first_step_usd), dollars(start.saved_usd()));
        format!(" That step cost {spent}, and saved about {saved}.")
    });
    let rest = Value::from(agent.escalate[step + 1..].to_vec());
    Some(Advice {
        kind: "weak_first_step",
        subject: format!("The first step, {}, rarely succeeds", start.author.name()),
        evidence: format!(
            "It did {kept_alone} of {jobs} jobs alone, and {} moved up, mostly to {}.{}",
            start.moved_up(),
            next.name(),
            money.unwrap_or_default()
        ),
        config: format!("{}\nescalate = {rest}", switch(agent, next, config)),
    })
}

fn is_a_pattern(hits: usize, jobs: usize) -> bool {
    hits >= FEWEST_HITS && hits * RAREST >= jobs
}

fn project_table(project: &Path, key: &'static str, value: Value) -> String {
    table(&format!("projects.{}", Value::from(project.display().to_string())), [(key, value)])
}

impl ProjectCounts {
    fn add(&mut self, row: &Row) {
        self.jobs += 1;
        self.gated += usize::from(row.gate().is_some());
        if let Some((CheckResult::Flaky, what)) = row.gate() {
            self.flakes += 1;
            what.clone_into(&mut self.last_flake);
        }
        for path in row.conflicts.iter().chain(&row.union_candidates).unique() {
            let file = self.conflicts.entry(path.clone()).or_default();
            file.jobs += 1;
            file.additions += usize::from(row.union_candidates.contains(path));
        }
        if self.conflicts.len() > MOST_COUNTED {
            let counts = self.conflicts.values().map(|file| file.jobs);
            let median = counts.sorted().nth(MOST_COUNTED / 2).unwrap_or(0);
            self.conflicts.retain(|_, file| file.jobs > median);
        }
    }

    fn flaky_gate(&self, project: &Path, config: &Config) -> Option<Advice> {
        let ProjectCounts { flakes, gated, last_flake, .. } = self;
        let retries = config.project(project).gate_retries.saturating_add(1);
        is_a_pattern(*flakes, *gated).then(|| Advice {
            kind: "flaky_gate",
            subject: format!("A gate of {} is flaky", project.display()),
            evidence: format!(
                "It was red and then green on the same commit for {flakes} of {gated} jobs, such as: \
                 {last_flake}. Until that is mended, another retry costs less than an agent's time."
            ),
            config: project_table(project, "gate_retries", retries.into()),
        })
    }

    fn conflicting_files(&self, project: &Path, config: &Config) -> Vec<Advice> {
        let settings = config.project(project);
        let advice = |(path, file): (&String, &Conflicts)| {
            let (cure, lines) = if file.additions * 2 > file.jobs {
                let lines =
                    project_table(project, "union_paths", union_paths_with(&[path], &settings));
                ("Both sides mostly only added lines, and both can be kept.", lines)
            } else {
                let cure =
                    "Tasks that list it under Files never run together; or run one job at a time.";
                (cure, table("schedule", [("project_slots", 1.into())]))
            };
            let (hits, jobs) = (file.jobs, self.jobs);
            Advice {
                kind: "conflicting_file",
                subject: format!("{path} keeps conflicting in {}", project.display()),
                evidence: format!("{hits} of {jobs} jobs conflicted there. {cure}"),
                config: lines,
            }
        };
        let is_open = |(path, file): &(&String, &Conflicts)| {
            is_a_pattern(file.jobs, self.jobs) && !is_union_path(Path::new(path), &settings)
        };
        let often = self.conflicts.iter().filter(is_open).sorted_by_key(|(_, file)| file.jobs);
        often.rev().take(MOST_REPORTED).map(advice).collect()
    }
}
