//! The dependencies of a job that is being made or edited.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result};
use itertools::Itertools;

use crate::config::expand_home;
use crate::job::{Job, JobId, Reason, Slug};
use crate::policy::schedule::dependencies::{self, Graph};
use crate::repo::project_root;
use crate::store::{ProjectDir, Store};
use crate::util::error::refusal;
use crate::util::text;

/// Resolves a name that a user typed: a full slug, or else the newest job with that bare name or
/// number. The project's jobs and history are read only when needed.
pub struct NameResolver {
    project: ProjectDir,
    planned: SlugIndex,
    /// The job for each task in the plan. An existing job with the task's key may have a different
    /// name.
    by_task_name: HashMap<String, Slug>,
    stored: Option<SlugIndex>,
}

impl NameResolver {
    pub fn new(project: ProjectDir) -> NameResolver {
        let planned = SlugIndex::default();
        NameResolver { project, planned, by_task_name: HashMap::new(), stored: None }
    }

    /// Adds a job of the current plan, which takes precedence over a stored job with the same name.
    pub fn plan(&mut self, task_name: &str, slug: Slug) {
        self.by_task_name.insert(task_name.to_owned(), slug.clone());
        self.planned.add(slug);
    }

    pub fn newest(&mut self, name: &str) -> Result<Slug> {
        let live = name.parse().ok().filter(|slug| self.project.job_file(slug).exists());
        let planned = || self.by_task_name.get(name).cloned().or_else(|| self.planned.find(name));
        if let Some(slug) = live.or_else(planned) {
            return Ok(slug);
        }
        let stored = match &mut self.stored {
            Some(stored) => stored,
            unread => unread.insert(SlugIndex::read(&self.project)?),
        };
        let numbered = name.parse().ok().and_then(|number| stored.by_number.get(&number));
        if let Some(several) = numbered.filter(|slugs| slugs.len() > 1) {
            let names = several.iter().join(", ");
            let what = format!("{} jobs have the number {name}", several.len());
            return Err(refusal(what, format!("name one of {names}")));
        }
        let all = stored.by_bare_name.values().chain(self.planned.by_bare_name.values());
        stored.find(name).ok_or_else(|| unresolved(name, all))
    }
}

#[derive(Default)]
struct SlugIndex {
    all: HashSet<Slug>,
    by_bare_name: HashMap<String, Slug>,
    /// In an imported queue, several jobs may share a number.
    by_number: HashMap<u64, BTreeSet<Slug>>,
}

impl SlugIndex {
    fn read(project: &ProjectDir) -> Result<SlugIndex> {
        let mut slugs = SlugIndex::default();
        project.job_slugs()?.into_iter().for_each(|slug| slugs.add(slug));
        project.scan_history(|job| slugs.add(job.slug))?;
        Ok(slugs)
    }

    fn add(&mut self, slug: Slug) {
        if self.by_bare_name.get(slug.bare()).is_none_or(|other| other.number() < slug.number()) {
            self.by_bare_name.insert(slug.bare().to_owned(), slug.clone());
        }
        if let Some(number) = slug.number() {
            self.by_number.entry(number).or_default().insert(slug.clone());
        }
        self.all.insert(slug);
    }

    fn find(&self, name: &str) -> Option<Slug> {
        (name.parse::<Slug>().ok().and_then(|slug| self.all.get(&slug)))
            .or_else(|| self.by_bare_name.get(name))
            .or_else(|| self.by_number.get(&name.parse().ok()?)?.first())
            .cloned()
    }
}

/// Splits `NAME` or `DIR/NAME` into a project root and a job name.
pub fn split<'a>(name: &'a str, own: &Path) -> Result<(PathBuf, &'a str)> {
    let Some((directory, job)) = name.rsplit_once('/') else { return Ok((own.to_owned(), name)) };
    let root = project_root(&expand_home(Path::new(directory)));
    Ok((root.with_context(|| format!("the dependency `{}`", text::clip(name, 200)))?, job))
}

/// Finds the job with this slug or bare name in any project except `own`. Numbers are not looked up
/// there.
pub fn in_another_project(store: &Store, own: &Path, name: &str) -> Result<Option<JobId>> {
    if name.parse::<u64>().is_ok() {
        return Ok(None);
    }
    let mut found = Vec::new();
    for directory in store.projects()? {
        if let Some(project) = directory.root()?.filter(|root| root != own) {
            let slug = SlugIndex::read(&directory)?.find(name);
            found.extend(slug.map(|slug| JobId { project, slug }));
        }
    }
    if found.len() > 1 {
        let names = found.iter().map(|job| job.name_from(own)).join(", ");
        let what = format!("`{name}` is a job of {} other projects", found.len());
        return Err(refusal(what, format!("name one of {names}")));
    }
    Ok(found.pop())
}

/// Refuses an edited job whose dependencies, as they are written, could never be met.
pub fn check(store: &Store, job: &Job) -> Result<()> {
    refuse_cycles(store, &[job])?;
    let mut jobs = Vec::new();
    let names = job.depends_on.iter().map(|name| JobId::split(name, job.project()));
    for (root, names) in BTreeMap::from_iter(names.into_group_map()) {
        let live = store.project(root).jobs()?.jobs;
        let others = live.iter().filter(|other| other.id() != job.id());
        let live_names: HashSet<&str> =
            others.flat_map(|it| [it.slug.as_str(), it.slug.bare()]).collect();
        let names = names.into_iter().filter(|name| !live_names.contains(name)).collect();
        jobs.extend(store.project(root).archived(&names)?);
        jobs.extend(live);
    }
    let is_unknown = |name: &&String| dependencies::resolve(name, job, &jobs).is_empty();
    let Some(name) = job.depends_on.iter().find(is_unknown) else { return Ok(()) };
    let (project, there) = split(name, job.project())?;
    let meant = JobId { slug: NameResolver::new(store.project(&project)).newest(there)?, project };
    if meant == job.id() {
        return Err(refusal("it depends on itself", "take that name out of dependsOn"));
    }
    let hint = format!("write {}", meant.name_from(job.project()));
    Err(refusal(format!("in a PRD, `{name}` names no job"), hint))
}

/// Refuses new or edited jobs that would be in a dependency cycle. A new job can close a cycle,
/// because an older job may depend on its bare name.
pub fn refuse_cycles(store: &Store, changed: &[&Job]) -> Result<()> {
    if changed.iter().all(|job| job.depends_on.is_empty()) {
        return Ok(());
    }
    let ids: BTreeSet<JobId> = changed.iter().map(|job| job.id()).collect();
    let stored = within_reach(store, changed)?;
    let others = stored.iter().filter(|job| !ids.contains(&job.id()));
    let all: Vec<&Job> = changed.iter().copied().chain(others).collect();
    let graph = Graph::new(&all);
    for (row, job) in changed.iter().enumerate() {
        if let Some(hold) = graph.hold(row).filter(|hold| hold.reason == Reason::DependencyCycle) {
            let what = format!("{} would be in a dependency cycle: {}", job.slug, hold.detail);
            return Err(refusal(what, "take one of those dependencies out, with `sm queue edit`"));
        }
    }
    Ok(())
}

/// The live jobs of the projects of `jobs`, and of each project that a dependency leads to.
fn within_reach(store: &Store, jobs: &[&Job]) -> Result<Vec<Job>> {
    let roots_of = |job: &Job| {
        let named = job.depends_on.iter().map(|name| JobId::split(name, job.project()).0);
        named.chain([job.project()]).map(Path::to_owned).collect::<BTreeSet<_>>()
    };
    let mut unread: BTreeSet<PathBuf> = jobs.iter().flat_map(|job| roots_of(job)).collect();
    let mut read = BTreeSet::new();
    let mut found = Vec::new();
    while let Some(root) = unread.pop_first() {
        let live = store.project(&root).jobs()?.jobs;
        read.insert(root);
        unread.extend(live.iter().flat_map(roots_of).filter(|root| !read.contains(root)));
        found.extend(live);
    }
    Ok(found)
}

fn unresolved<'a>(name: &str, slugs: impl Iterator<Item = &'a Slug>) -> Error {
    let by_bare_name: BTreeMap<&str, &str> =
        slugs.map(|slug| (slug.bare(), slug.as_str())).collect();
    let near = text::nearest(Slug::split(name).1, by_bare_name.keys().copied());
    let hint = match &*near.iter().take(3).map(|bare| by_bare_name[bare]).join(" or ") {
        "" => "`sm queue list` shows the jobs; in a plan, a job comes after those that it needs",
        near => &format!("did you mean {near}?"),
    };
    let name = text::clip(name, 80);
    refusal(format!("the dependency `{name}` matches no job in this project"), hint)
}
