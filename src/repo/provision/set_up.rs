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
use crate::repo::git::{Checkout, PathState, RefEdits, StatusScope};
use crate::repo::room::clean;
use crate::repo::shell::Shell;
use crate::util::paths::{is_under, storable};

/// If set-up leaves more paths than this, we store their directories instead.
const MAX_FOREIGN: usize = 200;

/// Copies, links and sets up a new worktree. `work` is the job's own commits in it. If those
/// break set-up, the room is set up as it would be without them, so that an agent can repair them.
pub fn provision(
    tree: &Worktree,
    room: &mut Room,
    work: Option<&Range>,
    settings: &Project,
    shell: &Shell,
) -> StepResult<()> {
    room.subdir = subdir(tree.job, tree.top())?;
    room.foreign.clear();
    room.setup_digest = None;
    fs::create_dir_all(tree.top().join(&room.subdir))?;
    share(tree, room, settings)
        .map_err(|error| Cause::trouble(Reason::SetupFailed, format!("{error:#}")))?;
    let shared = room.foreign.len();
    let commands = installs::commands(settings, tree.top(), &room.subdir);
    let tracked = tracked(tree, &commands)?;
    let mut recipe = installs::recipe(&commands, tree.top(), &room.subdir, &tracked);
    let inherited = warm::inherit(tree, settings, &recipe);
    let warm_commands = installs::in_warm_room(&commands, settings, &inherited);
    let mut red = run_set_up(tree, room, &warm_commands, &recipe, shell)?;
    if red.is_some() && !inherited.is_empty() {
        inherited.iter().try_for_each(|folder| remove(folder))?;
        red = run_set_up(tree, room, &commands, &recipe, shell)?;
    }
    if let Some(red) = red {
        let work = work.filter(|work| work.from != work.to).ok_or_else(|| failed(&red))?;
        remove_set_up_output(tree, room)?;
        try_without(tree, room, work, settings, shell)?;
        // This install does not match the job's files, so no other room may inherit it as if it did.
        recipe.clear();
    }
    let mut folders = products::installs(tree.top(), &room.foreign[shared..]);
    let holds_more = |folder: &Path| {
        let mut others = room.foreign[..shared].iter().chain(&tracked);
        is_under(folder, &room.foreign[..shared]) || others.any(|path| path.starts_with(folder))
    };
    folders.retain(|folder, _| !holds_more(folder));
    room.installed =
        if folders.is_empty() { Installed::default() } else { Installed { recipe, folders } };
    Ok(())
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

/// Runs set-up in a clean tree, unless it has run for these inputs. The paths that it leaves go in `room`.
pub fn set_up(
    tree: &Worktree,
    room: &mut Room,
    settings: &Project,
    shell: &Shell,
) -> StepResult<Option<CommandFailure>> {
    let commands = installs::commands(settings, tree.top(), &room.subdir);
    let recipe = recipe(tree, room, &commands)?;
    if commands.is_empty() || room.setup_digest.as_ref() == Some(&recipe) {
        return Ok(None);
    }
    // `pip install` removes no package that has left its list, and `uv venv` refuses what is there.
    if installs::always_makes_environment(&commands) {
        let folders = products::install_folders(tree.top(), room.installed.folders.keys());
        let folders = folders.iter().map(|folder| tree.top().join(folder));
        folders
            .filter(|folder| venv::is_virtualenv(folder))
            .try_for_each(|folder| remove(&folder))?;
    }
    run_set_up(tree, room, &commands, &recipe, shell)
}

/// Runs set-up without the commits of `work`. A failure is then not the job's fault, so it is an error.
pub fn try_without(
    tree: &Worktree,
    room: &mut Room,
    work: &Range,
    settings: &Project,
    shell: &Shell,
) -> StepResult<()> {
    clean::restore(tree, room, &work.to)?;
    // The job's branch stays where it is.
    let git = tree.enter()?;
    git.update_refs(RefEdits::default().detach_head(&work.from))?;
    git.reset_hard("HEAD")?;
    git.update_submodules()?;
    let without = set_up(tree, room, settings, shell)?;
    room.setup_digest = None;
    clean::restore(tree, room, &work.to)?;
    without.map_or(Ok(()), |red| Err(failed(&red).into()))
}

/// Whether set-up last ran for the inputs that are in the room now.
pub fn is_set_up(tree: &Worktree, room: &Room, settings: &Project) -> Result<bool> {
    let commands = installs::commands(settings, tree.top(), &room.subdir);
    if commands.is_empty() || room.setup_digest.is_none() {
        return Ok(false);
    }
    Ok(room.setup_digest == Some(recipe(tree, room, &commands)?))
}

fn recipe(tree: &Worktree, room: &Room, commands: &[String]) -> Result<String> {
    Ok(installs::recipe(commands, tree.top(), &room.subdir, &tracked(tree, commands)?))
}

/// The tracked files, which only a room with set-up commands needs.
fn tracked(tree: &Worktree, commands: &[String]) -> Result<Vec<PathBuf>> {
    if commands.is_empty() { Ok(Vec::new()) } else { tree.enter()?.tracked_files() }
}

fn run_set_up(
    tree: &Worktree,
    room: &mut Room,
    commands: &[String],
    recipe: &str,
    shell: &Shell,
) -> StepResult<Option<CommandFailure>> {
    let top = tree.top();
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
    if let Some(red) = shell.lines("setup", commands, top)? {
        return Ok(Some(CommandFailure { in_setup: true, ..red }));
    }
    record_set_up_output(tree, room)?;
    room.setup_digest = Some(recipe.to_owned());
    Ok(None)
}

/// Removes what a failed first set-up left. Caches go too, as a half-made environment can look like one.
fn remove_set_up_output(tree: &Worktree, room: &Room) -> Result<()> {
    for (state, path) in tree.enter()?.status(StatusScope::IgnoredByDirectory)?.entries {
        let mut shared = room.foreign.iter();
        if state != PathState::Changed
            && !shared.any(|it| it.starts_with(&path) || path.starts_with(it))
        {
            remove(&tree.top().join(path).components().collect::<PathBuf>())?;
        }
    }
    Ok(())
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

pub fn failed(red: &CommandFailure) -> Error {
    Cause::trouble(Reason::SetupFailed, format!("set-up failed: {}", red.with_last_line()))
}
