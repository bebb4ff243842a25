//! Removes what `sm-setup` installed and, on request, the store.
//!
//! Unmerged work is listed first and is always kept: its branch, its saved refs and its worktree. If
//! one part can't be removed, the error is reported and the other parts are still removed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::change::ChangeKind::{Keep, Remove};
use super::change::{self, Change, Installed, Part, apply};
use super::shell::{self, Asset};
use super::{claude_hook, cron, git_hook, launchd, log, phone, skill, systemd};
use crate::config::{Config, Paths, home};
use crate::repo::room::retire;
use crate::repo::{Repo, confine};
use crate::retention::{has_landed, is_repository, slugs_by_folder};
use crate::store::{ProjectDir, Store, file, names_in};
use crate::util::error::{has_failed, or_report, refusal};
use crate::util::tree;
use crate::verify::withhold;

pub fn run(purge: bool, dry_run: bool, generated: Vec<Asset>) -> Result<()> {
    let store = Store::open()?;
    if purge {
        check_purge(&store)?;
    }
    let mut unmerged = Vec::new();
    for project in store.projects()? {
        unmerged.extend(or_report(unmerged_refs(&project)).into_iter().flatten());
    }
    let mut spare = Vec::new();
    for worktree in among_rooms(&store)?.into_iter().filter(|it| !it.is_symlink()) {
        match reason_to_keep(&store, &worktree) {
            Some(why) => unmerged.push(Change::new(Part::Work, Keep, why).at(worktree)),
            None => spare.push(worktree),
        }
    }
    for folder in children(&store.withheld_dir())?.iter().map(|it| children(it)).flatten_ok() {
        unmerged.push(Change::new(Part::Work, Keep, "commits that hold a secret").at(folder?));
    }
    apply(unmerged, dry_run)?;

    let Installed { mut git_hooks, claude_settings, mut skills } =
        or_report(Installed::load()).unwrap_or_default();
    git_hooks.extend(env::current_dir().ok().and_then(|here| git_hook::directory(&here).ok()?));
    let mut settings = BTreeMap::from([(claude_hook::settings_file()?, Some("{}\n".to_owned()))]);
    settings.extend(claude_settings);

    let mut plans = vec![cron::uninstall(), systemd::uninstall(), launchd::uninstall()];
    plans.extend(git_hooks.iter().map(|hooks| git_hook::uninstall(hooks)));
    plans.extend(settings.iter().map(|(path, text)| claude_hook::uninstall(path, text.as_deref())));
    skills.insert(skill::path()?);
    plans.extend(skills.iter().map(|path| skill::uninstall(path)));
    plans.push(phone::uninstall());
    plans.extend(shell::plan(Remove, generated)?.into_iter().map(Ok));
    for plan in plans {
        or_report(plan.and_then(|change| apply([change], dry_run)));
    }
    if has_failed() {
        let what = if purge { "the store was not purged" } else { "not everything was removed" };
        return Err(refusal(what, "mend what is named above, then run this again"));
    }
    if !dry_run {
        file::remove(&Installed::path()?)?;
    }

    let mut rest = Vec::new();
    if purge && store.exists() {
        // A tick may have started a job before the scheduler's entry was removed.
        check_purge(&store)?;
        let mut change = Change::new(Part::Store, Remove, "the queue").at(store.root());
        change.then(move || {
            for worktree in &spare {
                let job =
                    store.job_of_worktree(worktree)?.context("its job is not in the store")?;
                // This first saves any work that exists only in the worktree.
                retire::of_job(&store, &job)?;
                let config = Config::load().unwrap_or_default();
                withhold::stopped_job(&store, &config, &job, &Repo::open(job.project()));
            }
            remove_store(&store)
        });
        rest.push(change);
    } else if store.exists() {
        rest.push(Change::new(Part::Store, Keep, "the queue; --purge removes it").at(store.root()));
    }
    let config = Paths::from_env()?.config;
    rest.extend(
        config.exists().then(|| Change::new(Part::Config, Keep, "your settings").at(config)),
    );
    apply(rest, dry_run)
}

fn check_purge(store: &Store) -> Result<()> {
    // In a home or a repository, a directory called `backups` or `runs` may be the user's own.
    let root = store.root().canonicalize().unwrap_or_else(|_| store.root().to_owned());
    if home()?.canonicalize().is_ok_and(|home| home.starts_with(&root))
        || root.join(".git").exists()
    {
        let what = format!("the store {} is also a home or a repository", root.display());
        return Err(refusal(what, "uninstall without --purge, and remove its files by hand"));
    }

    let is_alive = |name: &String| name.parse().is_ok_and(|id| store.run(&id).is_alive());
    if names_in(&store.runs_dir())?.iter().any(is_alive) {
        return Err(refusal("a job is still running", "stop it with `sm pause --now`"));
    }
    Ok(())
}

/// A job's branch that has been pushed doesn't count as merged.
fn unmerged_commits(git: &Repo, revision: &str) -> Result<usize> {
    git.count_only_under(revision, "sm-job/")
}

fn unmerged_refs(project: &ProjectDir) -> Result<Vec<Change>> {
    let Some(root) = project.root()?.filter(|root| is_repository(root)) else {
        return Ok(Vec::new());
    };
    // If the history can't be read, every save is reported as possibly unmerged.
    let owners = slugs_by_folder(project).unwrap_or_default();
    // A landed job's saves are only earlier versions of its work, such as its tip before a rebase.
    let is_superseded = |name: &&str| {
        let slug = name.match_indices('/').find_map(|(end, _)| owners.get(&name[..end]));
        let job = slug.and_then(|slug| project.find(slug).ok()?);
        job.is_some_and(|job| has_landed(&job))
    };
    let git = Repo::new(&root);
    let names = git.list_refs(&["refs/heads/sm-job", "refs/sm"])?;
    let mut found = Vec::new();
    for name in names.iter().map(|it| &*it.name).filter(|name| !is_superseded(name)) {
        let count = unmerged_commits(&git, name)?;
        let plural = if count == 1 { "" } else { "s" };
        let name = name.strip_prefix("refs/heads/").unwrap_or(name);
        let detail = format!("{name} has {count} unmerged commit{plural}");
        found.extend((count > 0).then(|| Change::new(Part::Work, Keep, detail).at(&root)));
    }
    Ok(found)
}

fn children(directory: &Path) -> Result<Vec<PathBuf>> {
    Ok(names_in(directory)?.iter().map(|name| directory.join(name)).collect())
}

/// The rooms, and the links to neighbours that lie beside them and beside their projects' folders.
fn among_rooms(store: &Store) -> Result<Vec<PathBuf>> {
    let outer: Vec<_> = store.worktree_dirs().map(|it| children(&it)).flatten_ok().try_collect()?;
    let inner = |it: PathBuf| if it.is_symlink() { Ok(vec![it]) } else { children(&it) };
    outer.into_iter().map(inner).flatten_ok().try_collect()
}

/// Returns why a worktree must be kept, if it must. A worktree that can't be read is kept.
fn reason_to_keep(store: &Store, worktree: &Path) -> Option<&'static str> {
    let state = || -> Result<_> {
        let job = store.job_of_worktree(worktree)?.context("it is no job's")?;
        let git = Repo::new(worktree).in_sandbox(confine::in_room(store, &job, worktree));
        let repo = Repo::new(job.project());
        // A commit that the project lacks is only in the room.
        let head = repo.commit(&git.head()?)?;
        Ok((git.dirty_paths()?, head.map_or(Ok(1), |head| unmerged_commits(&repo, &head))?))
    };
    Some(match worktree.join(".git").exists().then(state) {
        Some(Ok((changes, _))) if !changes.is_empty() => "a worktree with uncommitted changes",
        Some(Ok((_, 1..))) => "a worktree with unmerged commits",
        Some(Ok(_)) if worktree.join(".gitmodules").exists() => "a worktree with submodules",
        Some(Ok(_)) => return None,
        _ => "a worktree that git cannot read",
    })
}

/// Removes the store's own files by name, so that the config and the user's other files stay.
fn remove_store(store: &Store) -> Result<()> {
    let root = store.root();
    let projects = store.projects()?.into_iter().filter(|p| matches!(p.root(), Ok(Some(_))));
    let trees = [
        store.runs_dir(),
        store.graphs_dir(),
        store.backups_dir(),
        store.warm_dir(),
        store.caches_dir(),
    ];
    for top in projects.map(|project| project.path).chain(trees).chain([root.join("locks")]) {
        file::optional(tree::remove(&top), &top).context("cannot purge the store")?;
    }
    let files = [
        store.machine_file(),
        store.events_file(),
        store.prompt_log(),
        store.last_tick_file(),
        store.last_digest_file(),
    ];
    let own = [log::FILE, change::INSTALLED_FILE, "format"].map(|name| root.join(name));
    for path in files.into_iter().chain(own) {
        let mut rotated = path.clone().into_os_string();
        rotated.push(".1");
        file::remove(rotated.as_ref())?;
        file::remove(&path)?;
    }
    among_rooms(store)?.iter().filter(|it| it.is_symlink()).try_for_each(|it| file::remove(it))?;
    let mut emptied = Vec::new();
    for top in store.worktree_dirs().chain([store.rooms_dir(), store.withheld_dir()]) {
        emptied.extend(children(&top)?);
        emptied.push(top);
    }
    for directory in emptied.into_iter().chain([root.join("projects"), root.to_owned()]) {
        // A directory that is not empty stays.
        let _ = fs::remove_dir(directory);
    }
    Ok(())
}
