//! Suggests `union_paths` for the files that keep conflicting, though jobs only add lines to them.

use std::path::Path;

use glob::Pattern;
use itertools::Itertools;

use super::phrases::count;
use super::trouble::Trouble;
use crate::config::{Config, Project};
use crate::job::{Hold, Job, Reason};
use crate::policy::advice::remedy::{self, Context, Remedy};
use crate::policy::union::is_union_path;
use crate::util::paths::list;

/// How many jobs a file must conflict for before it is reported.
const OFTEN: usize = 2;

pub fn warning(
    project: &Path,
    jobs: &[&Job],
    config: &Config,
    context: Context,
) -> Option<Trouble> {
    let settings = config.project(project);
    let counts = jobs.iter().flat_map(|job| &job.union_candidates).counts();
    let often = counts.into_iter().filter(|(_, jobs)| *jobs >= OFTEN).map(|(path, _)| &**path);
    let paths: Vec<&str> =
        often.filter(|path| !is_union_path(Path::new(path), &settings)).sorted().collect();
    if paths.is_empty() {
        return None;
    }
    let is_hit = |job: &&&Job| job.union_candidates.iter().any(|path| paths.contains(&&**path));
    let detail = format!(
        "{} conflicted in {}, where both sides only added lines; to keep both, set union_paths = {}",
        count(jobs.iter().filter(is_hit).count(), "job"),
        list(&paths),
        union_paths_with(&paths, &settings),
    );
    let subject = format!("Jobs in {} keep conflicting", project.display());
    let edit = remedy::for_queue(&Hold::new(Reason::ConfigMismatch, ""), context).into_iter();
    let does = "add that line to the project's table";
    Some(Trouble::other("conflicts", subject, detail).with(edit.map(|it| Remedy { does, ..it })))
}

/// The value of `union_paths` that adds `paths` to the project's.
pub fn union_paths_with(paths: &[&str], project: &Project) -> toml::Value {
    let named = project.union_paths.iter().map(|glob| glob.0.to_string());
    Vec::from_iter(named.chain(paths.iter().map(|path| Pattern::escape(path)))).into()
}
