//! Whether a job is confined, and what its workspace needs inside the sandbox.
//!
//! `Prepare` chooses, and the row remembers. So whoever runs git in the room later confines it too.
//! Nothing here is read from the room, which the agent may have changed.

use std::fs::{self, File};
use std::num::NonZero;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::Result;
use itertools::Itertools;

use super::git::{Repo, common_dir};
use super::provision::neighbours::{self, Neighbours};
use super::provision::share::link_targets;
use super::shell::Shell;
use crate::config::{Config, Land, Project, SandboxConfig, SandboxMode, expand_home, is_inside};
use crate::job::{Cause, Grants, Job, Reason};
use crate::policy::schedule::place::is_in_place;
use crate::sandbox::prepared::real;
use crate::sandbox::{Access, Needs, Policy, backend, entry};
use crate::store::Store;
use crate::util::error::warn;

/// Provides what the job needs outside its workspace. Returns what it may reach in the sandbox, or
/// `None` if the config does not confine it. Fails if the config demands a sandbox that this system
/// can't provide.
pub fn sandbox_grants(
    store: &Store,
    job: &Job,
    settings: &Project,
    agent_folders: Vec<PathBuf>,
) -> Result<Option<Grants>> {
    let has_room = !is_in_place(job, job.workspace(), settings);
    let Neighbours { readable: neighbours, private } =
        neighbours::provide(store, job, settings, has_room)?;

    if !is_confined(settings, job.slug.as_str())? {
        return Ok(None);
    }
    let linked = link_targets(settings, [job.own_checkout(), job.project()]);
    Ok(Some(Grants {
        linked,
        neighbours,
        private,
        agent_folders,
        ..grants(settings, job.project())
    }))
}

/// The grants that any process in `project` gets.
pub fn grants(settings: &Project, project: &Path) -> Grants {
    let asked = settings.sandbox_config().anchored(project);
    let repo = Repo::open(project);
    // A job outside git does not need git. Any other reports a config that can't be read.
    let (Ok(config), Ok(mut hooks)) = (repo.config(), repo.hooks_dir()) else {
        return Grants { asked, ..Grants::default() };
    };
    let hook_programs = programs_named_in(&hooks);
    // Husky's hooks are in `_`, and each runs its namesake in the directory above.
    if hooks.ends_with("_") {
        hooks.pop();
    }
    let repository = common_dir(project);
    let is_needed = |path: &PathBuf| !path.starts_with(&repository) && !project.starts_with(path);
    let git_files = config
        .files()
        .chain([hooks])
        .chain(repo.local_sources().unwrap_or_default())
        .filter(is_needed)
        .unique()
        .collect();
    let hides_logins = settings.land == Land::Pr && config.logins().next().is_some();
    Grants {
        asked,
        git_files,
        hook_programs,
        hides_logins,
        signs: config.signs_anywhere(),
        ..Grants::default()
    }
}

/// A runner such as pre-commit writes its own path into the hooks that it installs, and may well lie
/// in the checkout's virtual environment.
fn programs_named_in(hooks: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(hooks).into_iter().flatten().flatten().map(|entry| entry.path());
    let installed = files.filter(|file| file.extension().is_none());
    let texts = Vec::from_iter(installed.flat_map(fs::read_to_string));
    let words = texts
        .iter()
        .flat_map(|text| text.split(|c: char| c.is_whitespace() || "\"'=!;()".contains(c)));
    let is_program = |word: &&str| word.starts_with('/') && which::which(word).is_ok();
    words.filter(is_program).unique().map(PathBuf::from).collect()
}

fn is_confined(settings: &Project, who: &str) -> Result<bool> {
    Ok(match settings.sandbox {
        SandboxMode::Off => false,
        SandboxMode::On => entry::check()
            .map(|()| true)
            .map_err(|why| Cause::trouble(Reason::NoSandbox, format!("{why}; {}", cures())))?,
        SandboxMode::Auto => entry::check()
            .inspect_err(|why| warn(format_args!("{who} runs unconfined: {why}")))
            .is_ok(),
    })
}

/// What a person can do about a system that can't confine.
pub fn cures() -> String {
    let remedy = entry::remedy();
    format!(
        "{remedy}. To go without a sandbox, add `sandbox = false` under [project] in the config"
    )
}

/// How many of a project's gates may run at once. Unless the config says, that is one for each core
/// where each gate has ports of its own and shares no service, and otherwise one.
pub fn gates_at_once(config: &Config, project: &Path) -> usize {
    let settings = config.project(project);
    if let Some(slots) = settings.gate_slots {
        return slots.get().into();
    }
    let asked = settings.sandbox_config().anchored(project);
    let is_socket = |path: &PathBuf| path.metadata().is_ok_and(|it| it.file_type().is_socket());
    let shares_a_service = asked.is_open()
        || asked.network.iter().any(|entry| entry.local_port().is_some())
        || asked.write.iter().any(is_socket);
    let is_fenced = match settings.sandbox {
        SandboxMode::Auto => entry::check().is_ok(),
        mode => mode == SandboxMode::On,
    };
    if !is_fenced || shares_a_service || !backend::HAS_OWN_PORTS {
        return 1;
    }
    thread::available_parallelism().map_or(1, NonZero::get).min(config.schedule.slots.max(2))
}

/// What a process needs of `project`, wherever it works. It can read the repository, but not the
/// checkout.
pub fn in_project(store: &Store, project: &Path, grants: &Grants) -> Needs {
    let mut asked = grants.asked.clone();
    let sources = store.project(project).package_sources().ok().flatten();
    asked.network.extend(sources.into_iter().flat_map(|sources| sources.hosts));
    Needs {
        inputs: [&[common_dir(project)], &*grants.git_files, &*grants.neighbours].concat(),
        private: store
            .worktree_dirs()
            .chain([store.root().to_owned(), project.to_owned()])
            .chain(grants.private.clone())
            .chain(grants.hides_logins.then(|| common_dir(project).join("config")))
            .collect(),
        agent_folders: grants.agent_folders.clone(),
        programs: grants.hook_programs.clone(),
        caches: Some(store.caches(project)),
        stops_signing: grants.signs,
        asked,
        ..Needs::default()
    }
}

/// For a planner, which reads its `copy` of `project`. `None` if that project's jobs are not confined.
pub fn for_planning(
    store: &Store,
    settings: &Project,
    project: &Path,
    copy: &Path,
) -> Result<Option<Needs>> {
    if !is_confined(settings, "the planner")? {
        return Ok(None);
    }
    let mut needs = in_project(store, project, &grants(settings, project));
    needs.inputs.push(copy.to_owned());
    Ok(Some(Needs {
        asked: SandboxConfig { write: Vec::new(), ..needs.asked },
        caches: None,
        ..needs
    }))
}

/// For a job's own workspace. `None` if it is not confined.
pub fn needs(store: &Store, job: &Job) -> Option<Needs> {
    if job.workspace().is_in_place() {
        return in_place(store, job);
    }
    in_room(store, job, &job.worktree.clone().unwrap_or_else(|| store.worktree(&job.id())))
}

pub fn in_room(store: &Store, job: &Job, top: &Path) -> Option<Needs> {
    let mut needs = anywhere(store, job)?;
    needs.own = vec![top.to_owned(), store.room_of(top)];
    needs.private.push(job.own_checkout().into());
    // In a linked worktree, this file leads `git fetch "$SM_PROJECT"` to the repository.
    needs.inputs.extend([job.project(), job.own_checkout()].map(|top| top.join(".git")));

    needs.shared.extend(job.work.grants.linked.iter().cloned());
    Some(needs)
}

/// `git`, confined as a job in the person's own checkout is.
pub fn git_in_place(store: &Store, job: &Job, git: &Repo) -> Repo {
    git.clone().in_sandbox(in_place(store, job))
}

/// The person's checkout is the job's, with its repository.
pub fn in_place(store: &Store, job: &Job) -> Option<Needs> {
    let mut needs = anywhere(store, job)?;
    needs.own = vec![job.checkout(job.workspace().subdir()).to_owned()];
    needs.shared.push(common_dir(job.project()));
    needs.inputs.retain(|input| !input.starts_with(&needs.own[0]));
    // Nothing would sign the commits that such a job makes on the person's branch.
    needs.stops_signing &= job.in_place;
    Some(needs)
}

fn anywhere(store: &Store, job: &Job) -> Option<Needs> {
    (job.sandboxed == Some(true)).then(|| Needs {
        shared: outside_artifacts(job),
        slot: job.slot(),
        network_log: job.run_id.as_ref().map(|run| Shell::network_log(&store.run(run).path)),
        ..in_project(store, job.project(), &job.work.grants)
    })
}

fn outside_artifacts(job: &Job) -> Vec<PathBuf> {
    let names = job.work.artifacts.iter().map(|name| expand_home(Path::new(name)));
    names.filter(|name| !is_inside(name)).map(|name| job.cwd().join(name)).collect()
}

/// Only a file that exists can be granted, so an artifact outside the workspace starts as an empty one.
pub fn reserve_artifacts(job: &Job, policy: &Policy) {
    for path in outside_artifacts(job).iter().map(|path| real(path)) {
        if policy.rules.0.get(&path) == Some(&Access::Write) {
            let _ = path.parent().map(fs::create_dir_all);
            let _ = File::create_new(path);
        }
    }
}

/// Removes those that are still empty.
pub fn release_artifacts(job: &Job) {
    for path in outside_artifacts(job) {
        if path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() == 0) {
            let _ = fs::remove_file(path);
        }
    }
}
