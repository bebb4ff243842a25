//! The dependencies of a job that is being made or edited.

use std::collections::BTreeSet;

use anyhow::{Error, Result};

use crate::base::error::refusal;
use crate::base::text;
use crate::job::Slug;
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

fn unresolved<'a>(name: &str, slugs: impl Iterator<Item = &'a Slug>) -> Error {
    let by_bare_name: std::collections::BTreeMap<&str, &str> =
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
