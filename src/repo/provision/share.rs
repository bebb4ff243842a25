//! The files of the person's checkout that git would not bring to a room: copied, or linked.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::files::copy;
use super::{installs, venv};
use crate::config::{Project, patterns, toolchains};
use crate::job::Room;
use crate::repo::Worktree;
use crate::repo::git::Repo;

/// The files from which an agent reads a project's instructions, in any of its directories.
const INSTRUCTIONS: [&str; 5] =
    ["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/rules"];
const AGENT_SETTINGS: &str = ".claude/settings*.json";

pub fn share(tree: &Worktree, room: &mut Room, settings: &Project) -> Result<()> {
    let commands = installs::commands(settings, tree.top(), &room.subdir);
    let checkouts = [tree.job.checkout(&room.subdir), tree.job.project()];
    let expand = |entries: &[PathBuf]| -> Vec<PathBuf> {
        let found = |entry| checkouts.iter().flat_map(move |top| patterns::expand(entry, top));
        entries.iter().map(PathBuf::as_path).flat_map(found).collect()
    };
    let environments: Vec<_> =
        room.subdir.ancestors().flat_map(|dir| [dir.join(".venv"), dir.join("venv")]).collect();
    let by_default = if commands.is_empty() { &environments[..] } else { &[] };
    let copies = expand(settings.copy).into_iter().map(|path| (path, false));
    let links = expand(settings.link.unwrap_or(by_default)).into_iter().map(|path| (path, true));
    let mut unasked = venv::on_path(checkouts[0]);
    unasked.retain(|path| !installs::makes_environment(&commands, path));
    unasked.extend(ignored_but_wanted(&tree.repo.at(checkouts[0]), &room.subdir)?);

    for (path, is_link) in copies.chain(links).chain(unasked.into_iter().map(|path| (path, false)))
    {
        let source = checkouts.into_iter().find(|top| top.join(&path).exists());
        let to = tree.top().join(&path);
        // A symbolic link in the job's own commits could lead anywhere, so none is written through.
        let is_free = to.symlink_metadata().is_err()
            && !path.ancestors().any(|above| tree.top().join(above).is_symlink());
        let Some(checkout) = source.filter(|_| is_free) else { continue };
        let from = checkout.join(&path);
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        let cannot = |what| format!("cannot {what} {}", from.display());
        if is_link && starts_empty(&from) {
            fs::create_dir(&to)?;
        } else if is_link && is_linked(&from) {
            check_linkable(&from, tree.top(), &commands)?;
            symlink(&from, &to).with_context(|| cannot("link"))?;
        } else {
            copy(&from, &to).with_context(|| cannot("copy"))?;
            if venv::is_virtualenv(&to) {
                venv::repoint(&to, &[(&from.canonicalize()?, &to), (checkout, tree.top())])?;
            }
        }
        room.foreign.push(path);
    }
    Ok(())
}

/// The ignored files that are meant for an agent, or that `.worktreeinclude` lists.
pub fn ignored_but_wanted(checkout: &Repo, subdir: &Path) -> Result<Vec<PathBuf>> {
    let top = &checkout.dir;
    if !top.join(".git").exists() {
        return Ok(Vec::new());
    }
    let ignored = checkout.ignored_paths(None)?;
    let is_instructions = |path: &&PathBuf| INSTRUCTIONS.iter().any(|name| path.ends_with(name));
    let mut wanted: Vec<PathBuf> = ignored.iter().filter(is_instructions).cloned().collect();
    // Git lists an ignored directory without what is in it.
    let with_claude = ignored.iter().filter(|path| path.ends_with(".claude"));
    for folder in subdir.ancestors().chain(with_claude.filter_map(|path| path.parent())) {
        let names = INSTRUCTIONS.into_iter().chain([AGENT_SETTINGS]);
        wanted.extend(names.flat_map(|name| patterns::expand(&folder.join(name), top)));
    }
    if top.join(".worktreeinclude").is_file() {
        wanted.extend(checkout.ignored_paths(Some(".worktreeinclude"))?);
    }
    // Either list may name a directory that holds what the other names.
    let narrower = |a: &PathBuf, b: &PathBuf| {
        if a.starts_with(b) { Some(a.clone()) } else { b.starts_with(a).then(|| b.clone()) }
    };
    let pairs = wanted.iter().cartesian_product(&ignored);
    Ok(pairs.filter_map(|(wanted, ignored)| narrower(wanted, ignored)).collect())
}

/// Refuses a link that set-up would install through, as that empties the person's own directory.
fn check_linkable(path: &Path, worktree: &Path, commands: &[String]) -> Result<()> {
    let locks = [path.with_file_name("pnpm-lock.yaml"), worktree.join("pnpm-lock.yaml")];
    let is_pnpms = path.join(".pnpm").exists() || locks.iter().any(|lock| lock.exists());
    ensure!(
        !(path.ends_with(toolchains::NODE_MODULES) && is_pnpms),
        "pnpm's node_modules cannot be linked, as an install would empty yours; take it out of `link`"
    );
    ensure!(
        !installs::fills(commands, path),
        "set-up would install through the link to {} and empty it; take it out of `link`, or set `setup = []`",
        path.display()
    );
    Ok(())
}

/// Through a link to one of these, one job's products would pass another's gate.
const BUILD_FOLDERS: [&str; 5] = ["build", "_build", ".build", "dist", ".next"];

/// Whether a room really links to this `link` path. It gets its own copy of the others.
pub fn is_linked(path: &Path) -> bool {
    let is_build_folder = path.is_dir() && BUILD_FOLDERS.iter().any(|name| path.ends_with(name));
    !starts_empty(path) && !venv::is_virtualenv(path) && !is_build_folder
}

/// Cargo's `target` may be very large, and CMake's folder has its own path in it.
pub fn starts_empty(path: &Path) -> bool {
    let signs = [".rustc_info.json", "CMakeCache.txt"];
    path.is_dir() && (path.ends_with("target") || signs.iter().any(|sign| path.join(sign).exists()))
}

/// Where the links that the config asks for lead, in these checkouts.
pub fn link_targets(settings: &Project, checkouts: [&Path; 2]) -> Vec<PathBuf> {
    let asked = settings.link.unwrap_or_default().iter().cartesian_product(checkouts);
    let targets = asked
        .flat_map(|(entry, top)| patterns::expand(entry, top).into_iter().map(|it| top.join(it)));
    targets.filter(|path| path.exists() && is_linked(path)).sorted().dedup().collect()
}
