//! Several tasks at once. All are checked and linked before any is written.
//!
//! A plan is made with no lock, and written a batch at a time, so others can add jobs meanwhile.
//! Its numbers are therefore provisional: a job's number and key are settled under the lock that
//! it is written under, and the jobs that depend on it follow.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::check::{check_branch, check_lines, check_runnable};
use super::ledger::Ledger;
use super::links::{self, Known};
use super::lint;
use super::place::Place;
use super::row::{new_row, write};
use crate::base::error::{refusal, warn};
use crate::config::Config;
use crate::job::{Job, JobId, Reason, Slug, Why};
use crate::lifecycle::Notice;
use crate::prd::{self, Spec};
use crate::store::{Store, Txn};

/// How many jobs are written under one hold of the store's lock.
const BATCH: usize = 16;

/// A spec that could run.
pub struct Task {
    spec: Spec,
    /// The file that it was read from, whose lines its PRD keeps.
    source: Option<String>,
    name: String,
    place: Place,
}

impl Task {
    /// Git is asked where the task is, unless the one `before` it has the same answer.
    pub fn check(spec: Spec, source: Option<String>, before: Option<&Task>) -> Result<Task> {
        let spec = spec.tidied()?;
        if spec.key.as_ref().is_some_and(|key| key.trim().is_empty() || key.contains('\0')) {
            return Err(refusal("the key is empty or holds a NUL", "fill it in, or leave it out"));
        }
        let place = match before.filter(|b| b.spec.cwd == spec.cwd && b.spec.base == spec.base) {
            Some(before) => before.place.clone(),
            None => {
                Place::find(spec.cwd.as_deref().unwrap_or(Path::new(".")), spec.base.as_deref())?
            }
        };
        check_runnable(&spec, &place.project)?;
        check_branch(&spec, place.base.as_deref())?;
        let task = Task { name: prd::name::of(&spec)?, spec, source, place };
        task.text(task.spec.depends_on.clone())?;
        Ok(task)
    }

    /// Refuses a task that would take a broken gate from the config.
    pub fn check_config(&self, config: &Config) -> Result<()> {
        match self.spec.gate {
            Some(_) => Ok(()),
            None => check_lines("the config's gate", config.project(&self.place.project).gate),
        }
    }

    /// The names of all that it waits for.
    fn dependencies<'a>(
        &'a self,
        options: &'a Options,
        previous: Option<&'a JobId>,
    ) -> Result<Vec<&'a str>> {
        let named = self.spec.depends_on.iter().chain(&options.after_names);
        let rows = options.after_jobs.iter().chain(previous).map(|JobId { project, slug }| {
            // A row that names no directory is taken to be from here.
            if *project == self.place.project || project == Path::new("") {
                return Ok(slug.as_str());
            }
            Err(refusal(
                format!("{slug} is in {}, another project", project.display()),
                "a job can depend only on jobs of its own project",
            ))
        });
        named.map(|name| Ok(name.as_str())).chain(rows).collect()
    }

    fn text(&self, depends_on: Vec<String>) -> Result<String> {
        let spec = Spec { cwd: Some(self.place.cwd.clone()), depends_on, ..self.spec.clone() };
        match &self.source {
            Some(source) => prd::write::with_keys(source, &spec),
            None => prd::write::render(&spec),
        }
    }
}

#[derive(Default)]
pub struct Options {
    pub draft: bool,
    /// Each job depends on the one before.
    pub chain: bool,
    /// Every job depends on these, given by name or as rows.
    pub after_names: Vec<String>,
    pub after_jobs: Vec<JobId>,
}

pub struct Step {
    pub job: Job,
    /// The PRD to write. There is none where a job has the task's key already.
    pub text: Option<String>,
    /// The earlier step that has the same key.
    twin: Option<usize>,
}

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    projects: HashMap<PathBuf, Project>,
}

struct Project {
    ledger: Ledger,
    known: Known,
    /// The step that has each key.
    keys: HashMap<String, usize>,
    /// What each provisional slug has turned out to be.
    settled: HashMap<String, Slug>,
}

impl Plan {
    /// Writes nothing, and takes no lock.
    pub fn new(store: &Store, tasks: &[Task], options: &Options) -> Result<Plan> {
        let mut plan = Plan::default();
        for task in tasks {
            let step = plan.step(store, task, options).with_context(|| task.name.clone())?;
            plan.steps.push(step);
        }
        for (root, Project { ledger, .. }) in &plan.projects {
            let new = plan.steps.iter().filter(|step| step.text.is_some()).map(|step| &step.job);
            links::refuse_cycles(
                &ledger.project,
                &Vec::from_iter(new.filter(|job| job.project() == root)),
            )?;
        }
        Ok(plan)
    }

    /// Prints what the linter finds in the new jobs. It may run git, so the lock must be free.
    pub fn warn(&self, store: &Store, config: &Config) {
        let projects: BTreeSet<&Path> = self.steps.iter().map(|step| step.job.project()).collect();
        config
            .projects
            .unmatched(|root| projects.contains(root) || store.knows(root))
            .iter()
            .for_each(warn);
        for project in projects {
            if let Some(why) = config.projects.mismatch(project) {
                warn(format_args!("the jobs of {} will wait: {why}", project.display()));
            }
        }
        for Step { job, text, .. } in &self.steps {
            if let Some(text) = text {
                lint::warn_about(job, text, config);
            }
        }
    }

    fn step(&mut self, store: &Store, task: &Task, options: &Options) -> Result<Step> {
        let Task { spec, place, .. } = task;
        let Project { ledger, known, keys, .. } = match self.projects.entry(place.project.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let directory = store.project(&place.project);
                let ledger = Ledger::read(directory.clone())?;
                let known = Known::new(directory);
                entry.insert(Project {
                    ledger,
                    known,
                    keys: HashMap::new(),
                    settled: HashMap::new(),
                })
            }
        };
        let twin = spec.key.as_ref().and_then(|key| keys.get(key)).copied();
        let existing = match twin {
            Some(twin) => Some(self.steps[twin].job.clone()),
            None => ledger.job_with_key(spec.key.as_deref())?,
        };
        if let Some(job) = existing {
            known.plan(job.slug.clone());
            return Ok(Step { job, text: None, twin });
        }

        let previous = self.steps.last().filter(|_| options.chain).map(|step| step.job.id());
        let mut depends_on = Vec::new();
        for name in task.dependencies(options, previous.as_ref())? {
            depends_on.push(known.newest(name)?.to_string());
        }
        let depends_on = without_repeats(depends_on);

        let text = task.text(depends_on.clone())?;
        let mut job = Job { depends_on, ..new_row(ledger.issue(&task.name)?, spec, place) };
        if options.draft {
            let detail = "it is a draft, and waits for a person to read and adopt it";
            super::tell(&mut job, Notice::Quarantined(Why::new(Reason::Draft, detail)))?;
        }
        known.plan(job.slug.clone());
        keys.extend(spec.key.clone().map(|key| (key, self.steps.len())));
        Ok(Step { job, text: Some(text), twin: None })
    }

    /// Writes the new jobs in order, so that none is stored before one that it depends on.
    /// `tasks` are those that the plan was made from.
    pub fn write(&mut self, store: &Store, tasks: &[Task]) -> Result<()> {
        for (number, batch) in tasks.chunks(BATCH).enumerate() {
            let txn = store.lock()?;
            let roots: HashSet<&PathBuf> = batch.iter().map(|task| &task.place.project).collect();
            for root in roots {
                Project::of(&mut self.projects, root)?.ledger.catch_up()?;
            }
            for (index, task) in (number * BATCH..).zip(batch) {
                self.write_step(&txn, index, task)
                    .with_context(|| format!("cannot queue {}", self.steps[index].job.slug))?;
            }
        }
        Ok(())
    }

    fn write_step(&mut self, txn: &Txn, index: usize, task: &Task) -> Result<()> {
        let project = Project::of(&mut self.projects, &task.place.project)?;
        let provisional = self.steps[index].job.slug.to_string();
        match self.steps[index].twin {
            Some(twin) => self.steps[index].job = self.steps[twin].job.clone(),
            None => project.write(txn, &mut self.steps[index], task)?,
        }
        project.settled.insert(provisional, self.steps[index].job.slug.clone());
        Ok(())
    }
}

impl Project {
    fn of<'a>(all: &'a mut HashMap<PathBuf, Project>, root: &Path) -> Result<&'a mut Project> {
        all.get_mut(root).with_context(|| format!("{} is not in the plan", root.display()))
    }

    fn write(&mut self, txn: &Txn, step: &mut Step, task: &Task) -> Result<()> {
        let Some(text) = &mut step.text else { return Ok(()) };
        let job = &mut step.job;
        if let Some(made_meanwhile) = self.ledger.job_with_key(job.key.as_deref())? {
            *job = made_meanwhile;
            step.text = None;
            return Ok(());
        }
        let settled = |slug: &String| self.settled.get(slug).map_or(slug.clone(), Slug::to_string);
        let depends_on = without_repeats(job.depends_on.iter().map(settled).collect());
        if depends_on != job.depends_on {
            *text = task.text(depends_on.clone())?;
            job.depends_on = depends_on;
        }
        job.slug = self.ledger.issue(&task.name)?;
        write(txn, &mut self.ledger, job, text)
    }
}

fn without_repeats(mut slugs: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    slugs.retain(|slug| seen.insert(slug.clone()));
    slugs
}
