//! The dependencies of a job that is being made or edited.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Error, Result};

use crate::base::error::refusal;
use crate::base::text;
use crate::job::{Job, Reason, Slug};
use crate::schedule::dependencies::{self, Graph};
use crate::store::ProjectDir;

/// The slugs of a project's jobs, live and archived, read only when a name calls for them.
pub struct Known {
    project: ProjectDir,
    all: Option<BTreeSet<Slug>>,
}

impl Known {
    pub fn new(project: ProjectDir) -> Known {
        Known { project, all: None }
    }

    /// The exact slug that `name` stands for: itself, else the newest job of that bare name or
    /// number. The jobs that are `planned` are newer than any that is stored.
    pub fn newest(&mut self, name: &str, planned: &[&Slug]) -> Result<Slug> {
        let is_live = |slug: &Slug| planned.contains(&slug) || self.project.job_file(slug).exists();
        if let Some(exact) = name.parse().ok().filter(is_live) {
            return Ok(exact);
        }
        if let Some(slug) = planned.iter().rfind(|slug| slug.bare() == name) {
            return Ok((*slug).clone());
        }
        let stored = self.all()?;
        let all = || stored.iter().chain(planned.iter().copied());
        let newest = |is_meant: &dyn Fn(&Slug) -> bool| {
            all().filter(|slug| is_meant(slug)).max_by_key(|slug| (slug.number(), *slug)).cloned()
        };
        newest(&|slug| slug.as_str() == name)
            .or_else(|| newest(&|slug| slug.bare() == name))
            .or_else(|| newest(&|slug| slug.number().is_some_and(|own| name.parse() == Ok(own))))
            .ok_or_else(|| unresolved(name, all()))
    }

    fn all(&mut self) -> Result<&BTreeSet<Slug>> {
        let all = match self.all.take() {
            Some(all) => all,
            None => {
                let mut all: BTreeSet<Slug> = self.project.job_slugs()?.into_iter().collect();
                self.project.scan_history(|job| all.extend([job.slug]))?;
                all
            }
        };
        Ok(self.all.insert(all))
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
    Err(match Known::new(project.clone()).newest(name, &[])? {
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
