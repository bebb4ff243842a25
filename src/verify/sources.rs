//! Learns a project's package sources, which are the hosts that its sandboxed jobs may reach.
//!
//! The project's package managers are asked what they are set to. Then its own set-up and gate run
//! with empty caches, behind a proxy that lets them out and logs each host. All that happens on a
//! commit from before any job's work, so that no job can add a host.

use std::cell::{Cell, RefCell};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::base_gate::BaseGate;
use crate::config::toolchains::{TOOLCHAINS, Toolchain};
use crate::config::{Config, Destination, Project, SandboxMode};
use crate::job::{Cause, Commit, Halt, Job, Reason, StepResult};
use crate::policy::schedule::place::is_in_place;
use crate::repo::room::RoomContext;
use crate::repo::shell::Shell;
use crate::repo::{self, Base, TRAILER};
use crate::sandbox::fence::{self, Attempt};
use crate::sandbox::{Needs, entry};
use crate::store::{PackageSources, Store, file};
use crate::util::time::Time;
use crate::util::{text, tree};

/// How long each job tries again while a host can't be reached, before we make do with what was seen.
/// That outlasts a night's outage.
const PATIENCE: Duration = Duration::from_secs(24 * 3600);

fn is_due(store: &Store, settings: &Project, job: &Job) -> Result<bool> {
    if settings.sandbox == SandboxMode::Off || settings.sandbox_config().is_open() {
        return Ok(false);
    }
    let known = store.project(job.project()).package_sources()?;
    Ok(known.is_none_or(|it| !it.recipes.contains(&recipe(settings, job)))
        && entry::check().is_ok())
}

/// The same commands may need other hosts in another directory of the project.
fn recipe(settings: &Project, job: &Job) -> String {
    text::digest(format!("{:?}", (settings.gate, settings.setup, job.subdir())))
}

/// Learns the sources of a fenced project, once for each [`recipe`].
pub fn learn_if_due(store: &Store, config: &Config, job: &Job, shell: &Shell) -> StepResult<()> {
    let settings = &config.project(job.project());
    let project = store.project(job.project());
    if !is_due(store, settings, job)? {
        return Ok(());
    }
    let base = BaseGate::open(store, config, job, shell)?;
    // Another job may have learned them while we waited.
    if !is_due(store, settings, job)? {
        return Ok(());
    }
    let known = project.package_sources()?;
    let mut sources = known.clone().unwrap_or_default();
    let trial = Trial::new(store)?;
    let is_first = !has_had_a_job(store, job)?;
    let has_plans = !settings.gate.is_empty()
        || settings.setup.is_some_and(|setup| !setup.is_empty())
        || tools_in(&[job.own_checkout(), job.cwd()]).next().is_some();
    if is_in_place(job, job.workspace(), settings) {
        // The directory is the person's own only until a job has worked in it.
        let is_theirs = known.map_or(is_first, |it| it.learned_at.is_none());
        base.in_place(|shell| trial.in_place(shell, job, settings.gate, is_theirs))?;
    } else {
        let commit = sources.commit.take().map_or_else(|| commit_before_jobs(job, settings), Ok)?;
        // No room can be checked out without these, so they are allowed first.
        let submodules = repo::repository(job).missing_submodules(&commit)?;
        if !submodules.is_empty() {
            sources.add(submodules.iter().filter_map(|url| Destination::of_url(url)));
            project.save_package_sources(&PackageSources {
                commit: Some(commit.clone()),
                ..sources.clone()
            })?;
        }
        if has_plans {
            base.in_scratch_room(Some(&commit), |context, room| {
                let directory = context.tree.top().join(job.subdir());
                trial.ask(context.shell, &[context.tree.top(), &directory], None)?;
                let needs = trial.needs(context.shell);
                let shell = &trial.shell(context.shell, needs.as_ref());
                // Warm products and the targets of links hold what earlier jobs wrote.
                let mut settings = Project::clone(context.settings);
                settings.warm_rooms = 0;
                settings.link = settings.link.map(|links| if is_first { links } else { &[] });
                let context = RoomContext { shell, settings: &settings, ..*context };
                match context.provision(room, None) {
                    // The job's own set-up will fail in the same way, and report it.
                    Err(Halt::Failed(error)) if Cause::reason_of(&error) == Reason::SetupFailed => {
                        trial.end_step(true);
                        Ok(())
                    }
                    set_up => set_up.and_then(|()| trial.run(shell, settings.gate, &directory)),
                }
            })?;
        }
        sources.commit = Some(commit);
    }

    let (hosts, is_cut_short) = trial.finish(store, job);
    sources.add(hosts);
    let now = Time::now();
    sources.failing_since = sources.failing_since.or(Some(now)).filter(|_| is_cut_short);
    if sources.failing_since.is_none_or(|since| now.since(since) >= PATIENCE) {
        sources.recipes.push(recipe(settings, job));
    }
    Ok(project.save_package_sources(&sources)?)
}

/// The newest commit of the base that holds no job's work.
fn commit_before_jobs(job: &Job, project: &Project) -> Result<Commit> {
    let repo = repo::repository(job);
    let tip = Base::latest(&repo, job, project)?.tip;
    Ok(repo.last_commit_without(&tip, &format!("^{TRAILER}"))?.unwrap_or(tip))
}

fn has_had_a_job(store: &Store, job: &Job) -> Result<bool> {
    let project = store.project(job.project());
    let has_run = |other: &Job| other.log.is_some();
    Ok(project.history_file().exists() || project.jobs()?.jobs.iter().any(has_run))
}

/// Each tool that one of `directories` uses, with the last such directory.
fn tools_in<'a>(directories: &'a [&Path]) -> impl Iterator<Item = (&'static Toolchain, &'a Path)> {
    TOOLCHAINS.iter().filter_map(|tool| {
        Some((tool, *directories.iter().rfind(|directory| tool.is_used_in(directory))?))
    })
}

/// One attempt at learning.
struct Trial {
    /// Holds the logs, which may quote a registry's password, and the empty caches.
    scratch: tempfile::TempDir,
    /// The sources that the package managers have named.
    named: RefCell<Vec<Destination>>,
    /// How long the network log was when the last step ended.
    logged: Cell<u64>,
    /// A step has failed while a host could not be reached, so it may have had more to reach.
    is_cut_short: Cell<bool>,
}

impl Trial {
    fn new(store: &Store) -> Result<Trial> {
        file::make_dir(&store.caches_dir())?;
        let scratch =
            tempfile::Builder::new().prefix(".learning-").tempdir_in(store.caches_dir())?;
        Ok(Trial {
            scratch,
            named: RefCell::default(),
            logged: Cell::new(0),
            is_cut_short: Cell::new(false),
        })
    }

    fn caches(&self) -> PathBuf {
        self.scratch.path().join("caches")
    }

    fn needs(&self, shell: &Shell) -> Option<Needs> {
        let mut needs =
            Needs { is_learning: true, caches: Some(self.caches()), ..shell.needs?.clone() };
        needs.asked.network.extend(self.named.borrow().iter().cloned());
        Some(needs)
    }

    fn shell<'a>(&'a self, shell: &Shell<'a>, needs: Option<&'a Needs>) -> Shell<'a> {
        Shell { needs, dir: self.scratch.path(), prefix: "", ..*shell }
    }

    fn log(&self) -> PathBuf {
        Shell::network_log(self.scratch.path())
    }

    fn end_step(&self, has_failed: bool) {
        let start = self.logged.replace(self.log().metadata().map_or(0, |file| file.len()));
        let attempts = fence::attempts(&self.log(), start);
        if has_failed && attempts.iter().any(|it| matches!(it, Attempt::Unreachable(_))) {
            self.is_cut_short.set(true);
        }
    }

    /// A line that follows a red one has its own hosts, which a job that repairs the gate will need.
    fn run(&self, shell: &Shell, lines: &[String], directory: &Path) -> StepResult<()> {
        self.end_step(shell.all_lines("gate", lines, directory)?.is_some());
        Ok(())
    }

    /// Asks the tools that `directories` use, there or else `elsewhere`.
    fn ask(
        &self,
        shell: &Shell,
        directories: &[&Path],
        elsewhere: Option<&Path>,
    ) -> StepResult<()> {
        for (tool, directory) in tools_in(directories) {
            for line in tool.sources {
                let needs = self.needs(shell);
                let shell = self.shell(shell, needs.as_ref());
                // Only what a line prints on stdout names a source.
                let quiet = format!("{{ {line}; }} 2>/dev/null");
                let red = shell.lines("sources", &[quiet], elsewhere.unwrap_or(directory))?;
                self.end_step(red.is_some());
                let log = fs::read(self.scratch.path().join("sources.log"))?;
                let log = String::from_utf8_lossy(&log);
                self.named.borrow_mut().extend(log.lines().skip(1).flat_map(urls_in));
            }
        }
        Ok(())
    }

    fn in_place(
        &self,
        shell: &Shell,
        job: &Job,
        gate: &[String],
        is_theirs: bool,
    ) -> StepResult<()> {
        self.ask(shell, &[job.own_checkout(), job.cwd()], (!is_theirs).then_some(Path::new("/")))?;
        let needs = self.needs(shell);
        self.run(&self.shell(shell, needs.as_ref()), if is_theirs { gate } else { &[] }, job.cwd())
    }

    /// Returns the sources, and whether some may be missing because a host could not be reached.
    /// What was downloaded becomes the project's caches, if it has none.
    fn finish(self, store: &Store, job: &Job) -> (Vec<Destination>, bool) {
        let mut hosts = self.named.take();
        for attempt in fence::attempts(&self.log(), 0) {
            if let Attempt::Reached(host) | Attempt::Unreachable(host) = attempt {
                hosts.push(host);
            }
        }
        let _ = fs::rename(self.caches(), store.caches(job.project()));
        let _ = tree::remove(self.scratch.path());
        (hosts, self.is_cut_short.get())
    }
}

fn urls_in(line: &str) -> impl Iterator<Item = Destination> {
    let words = line.split(|c: char| c.is_whitespace() || "\"'<>,|=".contains(c));
    words.filter_map(Destination::of_url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_are_read_from_what_package_managers_print() {
        for (line, expected) in [
            ("https://a.example/", "a.example:443"),
            ("@me:registry = \"http://localhost:4873/npm/\"", "localhost:4873"),
            (
                ":env:.extra-index-url='https://me:pw@a.example/x http://b.example'",
                "a.example:443 b.example:80",
            ),
            ("registry = 'sparse+https://a.example:8443/index/'", "a.example:8443"),
            ("https://a.example|https://b.example,direct", "a.example:443 b.example:443"),
            ("<url>https://a.example/maven2", "a.example:443"),
            ("undefined file:///wheels ssh://git@a.example", ""),
        ] {
            let found: Vec<_> = urls_in(line).map(|it| it.to_string()).collect();
            assert_eq!(found.join(" "), expected, "{line}");
        }
    }
}
