//! The dependencies of a job that is being made or edited.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::{Error, Result};

use crate::base::error::refusal;
use crate::base::text;
use crate::job::{Job, Reason, Slug};
use crate::schedule::dependencies::{self, Graph};
use crate::store::ProjectDir;

/// What a person's name for a job stands for: itself if it is a slug, else the newest job of that
/// bare name or number. The project's jobs and history are read only when a name calls for them.
pub struct Known {
    project: ProjectDir,
    planned: Slugs,
    stored: Option<Slugs>,
}

impl Known {
    pub fn new(project: ProjectDir) -> Known {
        Known { project, planned: Slugs::default(), stored: None }
    }

    /// Adds a job of the plan in hand, which comes before any stored namesake.
    pub fn plan(&mut self, slug: Slug) {
        self.planned.add(slug);
    }

    pub fn newest(&mut self, name: &str) -> Result<Slug> {
        let live = name.parse().ok().filter(|slug| self.project.job_file(slug).exists());
        if let Some(slug) = live.or_else(|| self.planned.find(name)) {
            return Ok(slug);
        }
        let stored = match &mut self.stored {
            Some(stored) => stored,
            unread => unread.insert(Slugs::read(&self.project)?),
        };
        let all = stored.by_bare_name.values().chain(self.planned.by_bare_name.values());
        stored.find(name).ok_or_else(|| unresolved(name, all))
    }
}

#[derive(Default)]
struct Slugs {
    all: HashSet<Slug>,
    by_bare_name: HashMap<String, Slug>,
    by_number: HashMap<u64, Slug>,
}

impl Slugs {
    fn read(project: &ProjectDir) -> Result<Slugs> {
        let mut slugs = Slugs::default();
        project.job_slugs()?.into_iter().for_each(|slug| slugs.add(slug));
        project.scan_history(|job| slugs.add(job.slug))?;
        Ok(slugs)
    }

    fn add(&mut self, slug: Slug) {
        if self.by_bare_name.get(slug.bare()).is_none_or(|other| other.number() < slug.number()) {
            self.by_bare_name.insert(slug.bare().to_owned(), slug.clone());
        }
        if let Some(number) = slug.number() {
            self.by_number.entry(number).or_insert_with(|| slug.clone());
        }
        self.all.insert(slug);
    }

    fn find(&self, name: &str) -> Option<Slug> {
        (name.parse::<Slug>().ok().and_then(|slug| self.all.get(&slug)))
            .or_else(|| self.by_bare_name.get(name))
            .or_else(|| self.by_number.get(&name.parse().ok()?))
            .cloned()
    }
}

/// Refuses an edited job whose dependencies, as they are written, could never be met.
pub fn check(project: &ProjectDir, job: &Job) -> Result<()> {
    refuse_cycles(project, &[job])?;
    let mut jobs = project.jobs()?.jobs;
    let is_unknown =
        |name: &&String, jobs: &[Job]| dependencies::resolve(name, job, jobs).is_empty();
    let not_live =
        job.depends_on.iter().filter(|name| is_unknown(name, &jobs)).map(String::as_str).collect();
    jobs.extend(project.archived(&not_live)?);
    let Some(name) = job.depends_on.iter().find(|name| is_unknown(name, &jobs)) else {
        return Ok(());
    };
    Err(match Known::new(project.clone()).newest(name)? {
        slug if slug == job.slug => {
            refusal("it depends on itself", "take that name out of dependsOn")
        }
        slug => refusal(format!("in a PRD, `{name}` names no job"), format!("write {slug}")),
    })
}

/// Refuses new or edited rows that would wait for themselves. Even a new one can: an older job
/// may depend on its bare name.
pub fn refuse_cycles(project: &ProjectDir, changed: &[&Job]) -> Result<()> {
    if changed.iter().all(|job| job.depends_on.is_empty()) {
        return Ok(());
    }
    let slugs: BTreeSet<&Slug> = changed.iter().map(|job| &job.slug).collect();
    let stored = project.jobs()?.jobs;
    let others = stored.iter().filter(|job| !slugs.contains(&job.slug));
    let all: Vec<&Job> = changed.iter().copied().chain(others).collect();
    let graph = Graph::new(&all);
    for (row, job) in changed.iter().enumerate() {
        if let Some(hold) = graph.hold(row).filter(|hold| hold.reason == Reason::DependencyCycle) {
            return Err(refusal(
                format!("{} would be in a dependency cycle: {}", job.slug, hold.detail),
                "take one of those dependencies out, with `sm-queue edit`",
            ));
        }
    }
    Ok(())
}

fn unresolved<'a>(name: &str, slugs: impl Iterator<Item = &'a Slug>) -> Error {
    let by_bare_name: BTreeMap<&str, &str> =
        slugs.map(|slug| (slug.bare(), slug.as_str())).collect();
    let near = text::nearest(Slug::split(name).1, by_bare_name.keys().copied());
    let near: Vec<&str> = near.iter().take(3).map(|bare| by_bare_name[bare]).collect();
    let hint = match near[..] {
        [] => "`sm-queue list` shows the jobs; in a plan, a job comes after those that it needs"
            .into(),
        _ => format!("did you mean {}?", near.join(" or ")),
    };
    refusal(
        format!("the dependency `{}` matches no job in this project", text::clip(name, 80)),
        hint,
    )
}
