//! `copy`, `link` and `setup`: what a fresh worktree needs before anything can run in it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result};

use super::files::remove;
use super::share::share;
use super::{installs, products, venv, warm};
use crate::config::Project;
use crate::job::{Cause, CommandFailure, Installed, Job, Range, Reason, Room, StepResult};
use crate::repo::Worktree;
use crate::repo::git::{Checkout, PathState, StatusScope};
use crate::repo::room::{RoomContext, clean};
use crate::util::paths::{is_under, storable};

/// If set-up leaves more paths than this, we store their directories instead.
const MAX_FOREIGN: usize = 200;

impl RoomContext<'_> {
    /// Copies, links and sets up a new worktree. `work` is the job's own commits in it. If those
    /// break set-up, the room is set up as it would be without them, so that an agent can repair them.
    pub fn provision(&self, room: &mut Room, work: Option<&Range>) -> StepResult<()> {
        let RoomContext { tree, settings, .. } = *self;
        room.subdir = subdir(tree.job, tree.top())?;
        room.foreign.clear();
        room.setup_digest = None;
        fs::create_dir_all(tree.top().join(&room.subdir))?;
        share(tree, room, settings)
            .map_err(|error| Cause::trouble(Reason::SetupFailed, format!("{error:#}")))?;
        let shared = room.foreign.len();
        let Plan { commands, tracked, mut recipe } = Plan::of(tree, room, settings)?;
        let inherited = warm::inherit(tree, settings, &recipe);
        let warm_commands = installs::in_warm_room(&commands, settings, &inherited);
        let mut red = self.run_set_up(room, &warm_commands, &recipe)?;
        if red.is_some() && !inherited.is_empty() {
            inherited.iter().try_for_each(|folder| remove(folder))?;
            red = self.run_set_up(room, &commands, &recipe)?;
        }
        if let Some(red) = red {
            let work = work.filter(|work| work.from != work.to).ok_or_else(|| failed(&red))?;
            remove_set_up_output(tree, room)?;
            self.try_without(room, work)?;
            // This install does not match the job's files, so no other room may inherit it as if it did.
            recipe.clear();
        }
        let (shared, made) = room.foreign.split_at(shared);
        let mut folders = products::installs(tree.top(), made);
        folders.retain(|folder, _| {
            let mut others = shared.iter().chain(&tracked);
            !is_under(folder, shared) && !others.any(|path| path.starts_with(folder))
        });
        room.installed =
            if folders.is_empty() { Installed::default() } else { Installed { recipe, folders } };
        Ok(())
    }

    /// Brings set-up up to date in a clean tree that is at the end of `work`. Returns `Some` for a
    /// failure that may be the job's fault, and `Err` for any other.
    pub fn set_up_for_gate(
        &self,
        room: &mut Room,
        work: &Range,
    ) -> StepResult<Option<CommandFailure>> {
        let Some(red) = self.set_up(room)? else { return Ok(None) };
        // The work may well be at fault if it changes an input. `CheckBase` then tries the base in a new
        // worktree, because a failed install can leave this one unfit for the trial.
        let commands = installs::commands(self.settings, self.tree.top(), &room.subdir);
        let changed = self.tree.repo.changed_paths(&work.from, &work.to)?;
        if !installs::inputs(&commands, changed).is_empty() {
            return Ok(Some(red));
        }
        if work.from == work.to || !self.tree.is_whole() {
            return Err(failed(&red).into());
        }
        // Set-up may have failed on the job's source, or on a passing network error. To tell which, run
        // it without the job's work and then with it again.
        self.try_without(room, work)?;
        fs::create_dir_all(self.tree.top().join(&room.subdir))?;
        self.set_up(room)
    }

    /// Runs set-up without the commits of `work`. A failure is then not the job's fault, so it is an error.
    fn try_without(&self, room: &mut Room, work: &Range) -> StepResult<()> {
        clean::restore(self.tree, room, &work.to)?;
        // The job's branch stays where it is.
        let git = self.tree.enter()?;
        git.detach_head(&work.from)?;
        git.reset_hard("HEAD")?;
        git.update_submodules()?;
        let without = self.set_up(room)?;
        room.setup_digest = None;
        clean::restore(self.tree, room, &work.to)?;
        without.map_or(Ok(()), |red| Err(failed(&red).into()))
    }

    /// Runs set-up in a clean tree, unless it has run for these inputs.
    fn set_up(&self, room: &mut Room) -> StepResult<Option<CommandFailure>> {
        let Plan { commands, recipe, .. } = Plan::of(self.tree, room, self.settings)?;
        if room.setup_digest.as_ref() == Some(&recipe) {
            return Ok(None);
        }
        // `pip install` removes no package that has left its list, and `uv venv` refuses what is there.
        if installs::always_makes_environment(&commands) {
            let top = self.tree.top();
            let installed = Vec::from_iter(room.installed.folders.keys().cloned());
            let folders =
                products::install_folders(top, &installed).into_iter().map(|it| top.join(it));
            folders.filter(|it| venv::is_virtualenv(it)).try_for_each(|it| remove(&it))?;
        }
        self.run_set_up(room, &commands, &recipe)
    }

    /// Runs `commands`, and records in `room` the paths that they leave.
    fn run_set_up(
        &self,
        room: &mut Room,
        commands: &[String],
        recipe: &str,
    ) -> StepResult<Option<CommandFailure>> {
        let top = self.tree.top();
        if commands.is_empty() {
            return Ok(None);
        }
        room.setup_digest = None;
        // The links were made before the lock file came, if the job or the base has just added it.
        for path in room.foreign.iter().map(|path| top.join(path)) {
            if path.is_symlink() && installs::fills(commands, &path) {
                fs::remove_file(path)?;
            }
        }
        let red = self.shell.lines("setup", commands, top)?;
        if red.is_none() {
            record_set_up_output(self.tree, room)?;
            room.setup_digest = Some(recipe.to_owned());
        }
        Ok(red.map(|red| CommandFailure { in_setup: true, ..red }))
    }
}

/// What set-up would do with the files that are in a room now.
#[derive(Default)]
struct Plan {
    commands: Vec<String>,
    /// Not listed if there are no commands.
    tracked: Vec<PathBuf>,
    recipe: String,
}

impl Plan {
    fn of(tree: &Worktree, room: &Room, settings: &Project) -> Result<Plan> {
        let commands = installs::commands(settings, tree.top(), &room.subdir);
        if commands.is_empty() {
            return Ok(Plan::default());
        }
        let tracked = tree.enter()?.tracked_files()?;
        let recipe = installs::recipe(&commands, tree.top(), &room.subdir, &tracked);
        Ok(Plan { commands, tracked, recipe })
    }
}

/// Whether set-up last ran for the inputs that are in the room now.
pub fn is_set_up(tree: &Worktree, room: &Room, settings: &Project) -> bool {
    let is_current =
        |digest| Plan::of(tree, room, settings).is_ok_and(|plan| plan.recipe == digest);
    room.setup_digest.as_deref().is_some_and(is_current)
}

/// Where `cwd` is in its checkout, which may be a linked worktree of the person's.
fn subdir(job: &Job, worktree: &Path) -> Result<PathBuf> {
    let cwd = job.cwd();
    if cwd == job.project() {
        return Ok(PathBuf::new());
    }
    let checkout = if cwd.is_dir() { Checkout::of(cwd)? } else { None };
    let known = checkout.and_then(|checkout| cwd.strip_prefix(checkout.top).ok());
    // If `cwd` has gone, with a branch or a checkout, use its longest suffix that the worktree has.
    let likeliest = || {
        let ends = cwd.ancestors().filter_map(|top| cwd.strip_prefix(top).ok());
        ends.filter(|end| worktree.join(end).is_dir()).last()
    };
    Ok(known.or_else(likeliest).map(Path::to_owned).unwrap_or_default())
}

/// Removes what a failed first set-up left. Caches go too, as a half-made environment can look like one.
fn remove_set_up_output(tree: &Worktree, room: &Room) -> Result<()> {
    let is_shared =
        |path: &Path| room.foreign.iter().any(|it| it.starts_with(path) || path.starts_with(it));
    let status = tree.enter()?.status(StatusScope::IgnoredByDirectory)?;
    let left = status.paths(|state, path| state != PathState::Changed && !is_shared(path));
    left.iter().try_for_each(|path| remove(&tree.top().join(path)))
}

fn record_set_up_output(tree: &Worktree, room: &mut Room) -> Result<()> {
    let git = tree.enter()?;
    let mut left = git.status(StatusScope::Ignored)?;
    if left.entries.len() > MAX_FOREIGN {
        left = git.status(StatusScope::IgnoredByDirectory)?;
    }
    if left.has_changes() {
        git.reset_hard("HEAD")?;
    }
    for (state, path) in left.entries {
        let is_known = is_under(&path, &room.foreign) || tree.artifacts(room).includes(&path);
        if state != PathState::Changed && !is_known {
            room.foreign.push(storable(&path));
        }
    }
    room.empty_dirs =
        clean::empty_directories(tree, room)?.iter().map(|dir| storable(dir)).collect();
    Ok(())
}

fn failed(red: &CommandFailure) -> Error {
    Cause::trouble(Reason::SetupFailed, format!("set-up failed: {}", red.with_last_line()))
}
