//! Queues several tasks at once. All are checked and linked before any is written.
//!
//! A plan is built without the lock and written in batches, so other processes can add jobs
//! meanwhile. Job numbers are therefore provisional. Each job gets its final number and key check
//! under the lock, and its dependents are updated to match.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::check::{check_branch, check_lines, check_runnable};
use super::ledger::Ledger;
use super::links::{self, NameResolver};
use super::lint;
use super::place::Place;
use super::row::{new_row, write};
use crate::config::Config;
use crate::job::{Cause, Job, JobId, Reason};
use crate::policy::lifecycle::Notice;
use crate::prd::{self, Spec};
use crate::queue::trust::TrustCheck;
use crate::store::{Store, Txn};
use crate::util::error::{refusal, warn};
use crate::util::text::clip;

/// How many jobs are written each time the store's lock is taken.
const BATCH: usize = 16;

/// A spec that has passed validation.
pub struct Task {
    spec: Spec,
    /// The text of the file that the task came from. The PRD keeps these lines.
    source: Option<String>,
    name: String,
    place: Place,
}

impl Task {
    /// Validates a spec. Reuses the place of the task `before` if the cwd and base are the same, to
    /// save git calls.
    pub fn check(spec: Spec, source: Option<String>, before: Option<&Task>) -> Result<Task> {
        let spec = spec.tidied()?;
        if spec.key.as_ref().is_some_and(|key| key.trim().is_empty() || key.contains('\0')) {
            return Err(refusal("the key is empty or holds a NUL", "fill it in, or leave it out"));
        }
        let cwd = spec.cwd.as_deref().unwrap_or(Path::new("."));
        let place = match before.filter(|b| b.spec.cwd == spec.cwd && b.spec.base == spec.base) {
            Some(before) => before.place.clone(),
            None => Place::find(cwd, spec.base.as_deref())?,
        };
        check_runnable(&spec, &place.project)?;
        check_branch(&spec, place.base.as_deref())?;
        let task = Task { name: prd::name::of(&spec)?, spec, source, place };
        task.text(task.spec.depends_on.clone())?;
        Ok(task)
    }

    /// Refuses a task that would inherit a broken gate from the config.
    pub fn check_config(&self, config: &Config) -> Result<()> {
        match self.spec.gate {
            Some(_) => Ok(()),
            None => check_lines("the config's gate", config.project(&self.place.project).gate),
        }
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
    /// The PRD to write, or `None` if a job with the task's key already exists.
    pub text: Option<String>,
    /// The earlier step that has the same key.
    same_key_step: Option<usize>,
    /// The task's title, if the existing job with its key has a different title.
    other_title: Option<String>,
}

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    projects: HashMap<PathBuf, ProjectPlan>,
    /// Caches names that resolved to another project's job, because that lookup reads every
    /// history.
    elsewhere: HashMap<(PathBuf, String), JobId>,
    /// The final id for each provisional id.
    settled: HashMap<JobId, JobId>,
    /// For each job of the plan, the steps of the new jobs that its dependents must also wait for.
    /// This is needed because an existing job does not wait for tasks that were later inserted
    /// before it.
    new_predecessors: HashMap<JobId, Rc<BTreeSet<usize>>>,
}

/// The part of a plan that belongs to one project.
struct ProjectPlan {
    ledger: Ledger,
    resolver: NameResolver,
    /// The step that has each key.
    keys: HashMap<String, usize>,
}

impl Plan {
    /// Writes nothing, and takes no lock.
    pub fn new(store: &Store, tasks: &[Task], options: &Options) -> Result<Plan> {
        let mut plan = Plan::default();
        for task in tasks {
            let step = plan.step(store, task, options).with_context(|| task.name.clone())?;
            plan.steps.push(step);
        }
        let new = plan.steps.iter().filter(|step| step.text.is_some()).map(|step| &step.job);
        links::refuse_cycles(store, &Vec::from_iter(new))?;
        Ok(plan)
    }

    /// Prints what the linter finds in the new jobs. It may run git, so the lock must be free.
    pub fn warn(&self, store: &Store, config: &Config) {
        let projects: BTreeSet<&Path> = self.steps.iter().map(|step| step.job.project()).collect();
        let is_known = |root: &Path| projects.contains(root) || store.knows(root);
        config.projects.unmatched(is_known).iter().for_each(|(_, fault)| warn(fault));
        let mut trust = TrustCheck::new(store, config);
        for project in projects {
            config.projects.untrusted(project).inspect(|why| warn(why));
            let mut own = self.steps.iter().map(|it| &it.job).filter(|it| it.project() == project);
            let untrusted = || own.find_map(|job| trust.hold(job)).map(|hold| hold.detail);
            if let Some(why) = config.projects.mismatch(project).or_else(untrusted) {
                warn(format_args!("the jobs of {} will wait: {why}", project.display()));
            }
        }
        for Step { job, text, other_title, .. } in &self.steps {
            // Renumbering a plan can give an old key to a new task.
            if let Some(title) = other_title {
                let why = format!("{} has its key, and another title", job.slug);
                warn(format_args!("`{}` is not queued: {why}", clip(title, 60)));
            }
            if let Some(text) = text {
                lint::warn_about(job, text, config);
            }
        }
    }

    fn project(&mut self, store: &Store, root: &Path) -> Result<&mut ProjectPlan> {
        Ok(match self.projects.entry(root.to_owned()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let ledger = Ledger::read(store.project(root))?;
                let resolver = NameResolver::new(store.project(root));
                entry.insert(ProjectPlan { ledger, resolver, keys: HashMap::new() })
            }
        })
    }

    /// All of a task's dependencies, named as they will be in its row.
    fn dependencies(
        &mut self,
        store: &Store,
        task: &Task,
        options: &Options,
    ) -> Result<Vec<String>> {
        let own = &task.place.project;
        let mut jobs = Vec::new();
        for name in &task.spec.depends_on {
            jobs.push(self.find(store, own, name)?);
        }
        for name in &options.after_names {
            jobs.push(self.find_anywhere(store, own, name)?);
        }
        for JobId { project, slug } in &options.after_jobs {
            // A row with no project refers to the task's own project.
            let project = if project == Path::new("") { own } else { project };
            jobs.push(self.find(store, project, slug.as_str())?);
        }
        jobs.extend(self.steps.last().filter(|_| options.chain).map(|step| step.job.id()));
        let new = self.new_predecessors_of(&jobs);
        jobs.extend(new.iter().map(|step| self.steps[*step].job.id()));
        Ok(jobs.iter().map(|job| job.name_from(own)).unique().collect())
    }

    /// The union of the new predecessors of `jobs`. A long chain of existing jobs shares one set.
    fn new_predecessors_of(&self, jobs: &[JobId]) -> Rc<BTreeSet<usize>> {
        let mut sets = jobs.iter().filter_map(|job| self.new_predecessors.get(job));
        let mut all = sets.next().cloned().unwrap_or_default();
        for set in sets {
            if !Rc::ptr_eq(set, &all) && !set.is_subset(&all) {
                Rc::make_mut(&mut all).extend(set.iter());
            }
        }
        all
    }

    /// Like [`Plan::find`], but falls back to a unique job of that name in another project.
    fn find_anywhere(&mut self, store: &Store, own: &Path, name: &str) -> Result<JobId> {
        let key = (own.to_owned(), name.to_owned());
        if let Some(job) = self.elsewhere.get(&key) {
            return Ok(job.clone());
        }
        let elsewhere = |error| links::in_another_project(store, own, name)?.ok_or(error);
        let job = self.find(store, own, name).or_else(elsewhere)?;
        if job.project != own {
            self.elsewhere.insert(key, job.clone());
        }
        Ok(job)
    }

    /// Resolves `name`, which is a job of `project` or has the form `DIR/NAME`.
    fn find(&mut self, store: &Store, project: &Path, name: &str) -> Result<JobId> {
        let (root, name) = links::split(name, project)?;
        let mut slug = self.project(store, &root)?.resolver.newest(name);
        if root != project {
            slug = slug.with_context(|| root.display().to_string());
        }
        Ok(JobId { project: root, slug: slug? })
    }

    fn step(&mut self, store: &Store, task: &Task, options: &Options) -> Result<Step> {
        let Task { spec, place, .. } = task;
        let ProjectPlan { ledger, keys, .. } = self.project(store, &place.project)?;
        let same_key_step = spec.key.as_ref().and_then(|key| keys.get(key)).copied();
        let existing = match same_key_step {
            Some(same_key_step) => Some(self.steps[same_key_step].job.clone()),
            None => ledger.job_with_key(spec.key.as_deref())?,
        };
        if let Some(job) = existing {
            if same_key_step.is_none() && !self.new_predecessors.is_empty() {
                // What the task would depend on if it were new. Unknown names are skipped.
                let find = |name: &String| self.find(store, &place.project, name).ok();
                let mut before = spec.depends_on.iter().filter_map(find).collect_vec();
                before.extend(self.steps.last().filter(|_| options.chain).map(|it| it.job.id()));
                self.new_predecessors.insert(job.id(), self.new_predecessors_of(&before));
            }
            self.project(store, &place.project)?.resolver.plan(&task.name, job.slug.clone());
            let is_other = job.title.as_ref().is_some_and(|title| *title != spec.title);
            let other_title = is_other.then(|| spec.title.clone());
            return Ok(Step { job, text: None, same_key_step, other_title });
        }

        let depends_on = self.dependencies(store, task, options)?;
        let position = self.steps.len();
        let ProjectPlan { ledger, resolver, keys } = self.project(store, &place.project)?;
        let text = task.text(depends_on.clone())?;
        let mut job = Job { depends_on, ..new_row(ledger.issue(&task.name)?, spec, place) };
        if options.draft || spec.draft {
            let detail = "it is a draft, and waits for a person to read and adopt it";
            super::apply_notice(&mut job, Notice::Quarantined(Cause::new(Reason::Draft, detail)))?;
        }
        resolver.plan(&task.name, job.slug.clone());
        keys.extend(spec.key.clone().map(|key| (key, position)));
        self.new_predecessors.insert(job.id(), Rc::new([position].into()));
        Ok(Step { job, text: Some(text), same_key_step: None, other_title: None })
    }

    /// Writes the new jobs in order, so that none is stored before one that it depends on.
    /// `tasks` are those that the plan was made from.
    pub fn write(&mut self, store: &Store, tasks: &[Task]) -> Result<()> {
        for (number, batch) in tasks.chunks(BATCH).enumerate() {
            let txn = store.lock()?;
            for root in batch.iter().map(|task| &task.place.project).unique() {
                self.project(store, root)?.ledger.catch_up()?;
            }
            for (index, task) in (number * BATCH..).zip(batch) {
                let provisional = self.steps[index].job.id();
                self.write_step(&txn, index, task)
                    .with_context(|| format!("cannot queue {}", self.steps[index].job.slug))?;
                self.settled.insert(provisional, self.steps[index].job.id());
            }
        }
        Ok(())
    }

    fn write_step(&mut self, txn: &Txn, index: usize, task: &Task) -> Result<()> {
        if let Some(earlier) = self.steps[index].same_key_step {
            self.steps[index].job = self.steps[earlier].job.clone();
            return Ok(());
        }
        let Step { job, text: Some(text), .. } = &mut self.steps[index] else { return Ok(()) };
        let own = &task.place.project;
        let project = self.projects.get_mut(own).context("its project is not in the plan")?;
        if let Some(made_meanwhile) = project.ledger.job_with_key(job.key.as_deref())? {
            *job = made_meanwhile;
            self.steps[index].text = None;
            return Ok(());
        }
        let settled = |name: &str| {
            let (root, slug) = JobId::split(name, own);
            self.settled.get(&JobId { project: root.to_owned(), slug: slug.parse().ok()? })
        };
        let renamed = |name: &String| settled(name).map_or(name.clone(), |job| job.name_from(own));
        let depends_on = job.depends_on.iter().map(renamed).unique().collect_vec();
        if depends_on != job.depends_on {
            *text = task.text(depends_on.clone())?;
            job.depends_on = depends_on;
        }
        job.slug = project.ledger.issue(&task.name)?;
        write(txn, &mut project.ledger, job, text)
    }
}
