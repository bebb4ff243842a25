//! Finds the job that a person means. A name that could mean two is refused, never guessed.
//!
//! Among the jobs that a name fits, the current directory's project comes first, then an exact
//! slug, then, within one project, a live job over an archived one. Every project has the same
//! numbers, so inside a repository a number never means a job of another.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result};
use itertools::Itertools;

use crate::config::expand_home;
use crate::job::{Job, Row, Slug};
use crate::repo::{Checkout, project_root};
use crate::store::{ProjectDir, Store};
use crate::util::error::{or_report, refusal};
use crate::util::text::{self, shell_word};

#[derive(clap::Args, Clone, Debug)]
pub struct Names {
    /// A slug (07-add-csv), a bare name (add-csv) or a number (7); `-` reads job rows from stdin
    #[arg(value_name = "JOB", required = true)]
    pub jobs: Vec<String>,
    /// Look only in the project that holds this directory
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    pub cwd: Option<PathBuf>,
}

impl Names {
    /// The stored jobs, live or archived, once each. A name that means none or several is reported.
    pub fn resolve(&self, store: &Store) -> Result<Vec<Job>> {
        let finder = Finder::new(store, self.cwd.as_deref());
        let mut jobs = Vec::new();
        for name in &self.jobs {
            if name == "-" {
                let rows = Row::read_stdin("sm queue list | sm queue show -")?;
                jobs.extend(rows.iter().filter_map(|row| or_report(finder.row(&row.job))));
            } else {
                jobs.extend(or_report(finder.name(name)));
            }
        }
        Ok(jobs.into_iter().unique_by(Job::id).collect())
    }
}

#[derive(clap::Args)]
pub struct Name {
    /// A slug (07-add-csv), a bare name (add-csv) or a number (7)
    job: String,
    /// Look only in the project that holds this directory
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    cwd: Option<PathBuf>,
}

impl Name {
    pub fn resolve(&self, store: &Store) -> Result<Job> {
        one(store, &self.job, self.cwd.as_deref())
    }
}

/// The one job, live or archived, that `name` means. `cwd` confines the search to its project.
fn one(store: &Store, name: &str, cwd: Option<&Path>) -> Result<Job> {
    Finder::new(store, cwd).name(name)
}

/// The stored job that a row means.
pub fn of_row(store: &Store, row: &Job) -> Result<Job> {
    Finder::new(store, None).row(row)
}

/// The `slugs` that occur in several projects, live or archived. A command for such a job needs
/// `--cwd`.
pub fn in_several_projects<'a>(
    projects: &[ProjectDir],
    slugs: impl IntoIterator<Item = &'a Slug>,
) -> HashSet<Slug> {
    if projects.len() < 2 {
        return HashSet::new();
    }
    let slugs: HashSet<&Slug> = slugs.into_iter().collect();
    let names = slugs.iter().map(|slug| slug.as_str()).collect();
    let in_project = |project: &ProjectDir| {
        // A history that can't be read is for its readers to report.
        let archived = project.archived(&names).unwrap_or_default();
        let archived: HashSet<Slug> = archived.into_iter().map(|job| job.slug).collect();
        let is_there = |slug: &&Slug| archived.contains(*slug) || project.job_file(slug).exists();
        slugs.iter().copied().filter(is_there).collect_vec()
    };
    projects.iter().flat_map(in_project).duplicates().cloned().collect()
}

/// The project that holds `cwd`, or else every project.
pub fn projects(store: &Store, cwd: Option<&Path>) -> Result<Vec<ProjectDir>> {
    match cwd {
        Some(cwd) => Ok(vec![project_of(store, cwd)?]),
        None => store.projects(),
    }
}

/// The root of the project that holds `directory`, whether or not it has had a job.
pub fn root_of(store: &Store, directory: &Path) -> Result<PathBuf> {
    let known = project_of(store, directory)?.root()?;
    known.map_or_else(|| project_root(&expand_home(directory)), Ok)
}

fn project_of(store: &Store, directory: &Path) -> Result<ProjectDir> {
    let directory = std::path::absolute(expand_home(directory))?;
    // A project's jobs outlive its directory.
    let known = store.project(&directory);
    if known.path.is_dir() {
        return Ok(known);
    }
    let root = project_root(&directory)?;
    // Outside git, a project is the directory that its jobs were created in.
    let mut above = root.ancestors().map(|root| store.project(root));
    let enclosing = above.find(|project| project.path.is_dir());
    Ok(enclosing.filter(|_| !root.join(".git").exists()).unwrap_or_else(|| store.project(&root)))
}

struct Finder<'a> {
    store: &'a Store,
    /// Confines the search to its project.
    cwd: Option<&'a Path>,
    /// Each project, with the slugs of its live jobs.
    projects: OnceCell<Vec<(ProjectDir, Vec<Slug>)>>,
    here: OnceCell<Option<ProjectDir>>,
    repository: OnceCell<Option<PathBuf>>,
}

struct Match<'a> {
    project: &'a ProjectDir,
    slug: Slug,
    archived: Option<Job>,
}

impl<'a> Finder<'a> {
    fn new(store: &'a Store, cwd: Option<&'a Path>) -> Self {
        let (projects, here, repository) = Default::default();
        Finder { store, cwd, projects, here, repository }
    }

    fn projects(&self) -> Result<&[(ProjectDir, Vec<Slug>)]> {
        if let Some(known) = self.projects.get() {
            return Ok(known);
        }
        let listed = |project: ProjectDir| project.job_slugs().map(|slugs| (project, slugs));
        let all = projects(self.store, self.cwd)?.into_iter().map(listed).collect::<Result<_>>()?;
        Ok(self.projects.get_or_init(|| all))
    }

    /// The project of the repository that we are in, unless another was named.
    fn repository(&self) -> Option<&Path> {
        let find = || Some(Checkout::of(&std::env::current_dir().ok()?).ok()??.project);
        self.repository.get_or_init(|| self.cwd.is_none().then(find).flatten()).as_deref()
    }

    /// A row's slug is a name like any other, looked for in the row's project if it has one. The
    /// rest of the row may be stale or edited.
    fn row(&self, row: &Job) -> Result<Job> {
        if row.project().as_os_str().is_empty() {
            return self.name(row.slug.as_str());
        }
        let exact = self.store.project(row.project()).find(&row.slug)?;
        exact.map_or_else(|| one(self.store, row.slug.as_str(), Some(row.project())), Ok)
    }

    fn name(&self, name: &str) -> Result<Job> {
        let mut matches = Vec::new();
        for (project, live) in self.projects()? {
            let fitting: Vec<&Slug> = live.iter().filter(|slug| fits(slug, name)).collect();
            let archived = project.archived_as(name, |slug| fits(slug, name))?;
            for job in archived.into_iter().filter(|job| !fitting.contains(&&job.slug)) {
                matches.push(Match { project, slug: job.slug.clone(), archived: Some(job) });
            }
            let live = |slug: &Slug| Match { project, slug: slug.clone(), archived: None };
            matches.extend(fitting.into_iter().map(live));
        }
        if let Some(root) = is_number(name).then(|| self.repository()).flatten() {
            let here = self.store.project(root);
            let (own, others) = matches.into_iter().partition(|found| *found.project == here);
            matches = own;
            if matches.is_empty() && !others.is_empty() {
                return Err(elsewhere(name, root, &others));
            }
        }
        let spans_projects = |all: &[Match]| !all.iter().map(|found| found.project).all_equal();
        if spans_projects(&matches) {
            let here = self.here.get_or_init(|| project_of(self.store, Path::new(".")).ok());
            prefer(&mut matches, |found| Some(found.project) == here.as_ref());
        }
        prefer(&mut matches, |found| found.slug.as_str() == name);
        if !spans_projects(&matches) {
            prefer(&mut matches, |found| found.archived.is_none());
        }
        match &matches[..] {
            [] => Err(self.unknown(name)),
            [Match { archived: Some(job), .. }] => Ok(job.clone()),
            [Match { project, slug, .. }] => {
                project.find(slug)?.with_context(|| format!("{slug} has just left the store"))
            }
            _ => Err(ambiguous(name, &matches)),
        }
    }

    fn unknown(&self, name: &str) -> Error {
        let slugs = self.projects.get().into_iter().flatten().flat_map(|(_, slugs)| slugs);
        let spelling = if Slug::split(name).0.is_some() { Slug::as_str } else { Slug::bare };
        let near =
            text::nearest(name, slugs.map(spelling)).into_iter().dedup().take(3).collect_vec();
        let hint = match &near[..] {
            [] => "`sm queue list` and `sm queue history` show the jobs".into(),
            near => format!("did you mean {}?", near.join(" or ")),
        };
        refusal(format!("there is no job {}", shell_word(name)), hint)
    }
}

fn is_number(name: &str) -> bool {
    name.parse::<u64>().is_ok()
}

fn fits(slug: &Slug, name: &str) -> bool {
    let same_number = slug.number().is_some() && slug.number() == name.parse().ok();
    slug.as_str() == name || slug.bare() == name || same_number
}

/// Keeps the matches that are `better`, if there are any.
fn prefer(matches: &mut Vec<Match>, better: impl Fn(&Match) -> bool) {
    if matches.iter().any(&better) {
        matches.retain(better);
    }
}

fn ambiguous(name: &str, matches: &[Match]) -> Error {
    let what = format!("{} could be any of {} jobs:", shell_word(name), matches.len());
    refusal(what + &listed(matches), "name one as it is written there")
}

fn elsewhere(number: &str, root: &Path, matches: &[Match]) -> Error {
    let what = format!("there is no job {number} in {}; elsewhere there is:", root.display());
    refusal(what + &listed(matches), "if you mean that, name it as it is written there")
}

fn listed(matches: &[Match]) -> String {
    const SHOWN: usize = 20;
    let mut lines = String::new();
    for Match { project, slug, .. } in matches.iter().take(SHOWN) {
        let root = project.root().ok().flatten().unwrap_or_else(|| project.path.clone());
        let root = root.to_string_lossy();
        lines += &format!("\n  {} --cwd {}", shell_word(slug.as_str()), shell_word(&root));
    }
    if matches.len() > SHOWN {
        lines += "\n  ...";
    }
    lines
}
