//! `copy`, `link` and `setup`: what a fresh worktree needs before anything can run in it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::shell::{Red, Shell};
use super::status::Kind;
use super::{Workspace, persons_checkout, trouble};
use crate::base::text;
use crate::config::Project;
use crate::job::Reason;

/// A lock file, and the install that changes nothing in it.
struct Install {
    lock: &'static str,
    command: &'static str,
    /// The directory that it fills, and may first empty.
    into: &'static str,
}

const INSTALLS: [Install; 5] = [
    Install { lock: "pnpm-lock.yaml", command: "pnpm install --frozen-lockfile", into: NODE },
    Install { lock: "package-lock.json", command: "npm ci", into: NODE },
    Install { lock: "npm-shrinkwrap.json", command: "npm ci", into: NODE },
    Install { lock: "yarn.lock", command: "yarn install --frozen-lockfile", into: NODE },
    Install { lock: "uv.lock", command: "uv sync --frozen", into: PYTHON },
];
const NODE: &str = "node_modules";
const PYTHON: &str = ".venv";

/// A project's own set-up is also run again when one of these changes.
const OTHER_LOCKS: [&str; 7] = [
    "bun.lock",
    "Cargo.lock",
    "composer.lock",
    "Gemfile.lock",
    "go.sum",
    "poetry.lock",
    "requirements.txt",
];

/// Past this many, what set-up left is remembered by directory.
const MAX_FOREIGN: usize = 200;

impl Workspace<'_> {
    pub(super) fn furnish(&mut self, settings: &Project, shell: &Shell) -> Result<()> {
        (self.state.foreign, self.state.setup_digest) = (Vec::new(), None);
        self.share(settings).map_err(|error| trouble(Reason::SetupFailed, format!("{error:#}")))?;
        match self.set_up(settings, shell)? {
            Some(red) => Err(failed(&red)),
            None => Ok(()),
        }
    }

    fn share(&mut self, settings: &Project) -> Result<()> {
        let environments = [".venv", "venv"].map(PathBuf::from);
        let by_default =
            if self.setup_commands(settings).is_empty() { &environments[..] } else { &[] };
        let links = settings.link.unwrap_or(by_default).iter().map(|path| (path, true));
        for (path, is_link) in settings.copy.iter().map(|path| (path, false)).chain(links) {
            let path: PathBuf = path.components().filter(|part| part.as_os_str() != ".").collect();
            let checkouts = [persons_checkout(&self.job, &self.state), self.job.project()];
            let from = checkouts.map(|top| top.join(&path)).into_iter().find(|from| from.exists());
            let to = self.top().join(&path);
            let Some(from) = from.filter(|_| to.symlink_metadata().is_err()) else { continue };
            to.parent().map_or(Ok(()), fs::create_dir_all)?;
            if is_link {
                self.check_linkable(&from, settings)?;
                symlink(&from, &to).with_context(|| format!("cannot link {}", from.display()))?;
            } else {
                copy(&from, &to).with_context(|| format!("cannot copy {}", from.display()))?;
            }
            self.state.foreign.push(path);
        }
        Ok(())
    }

    /// An install through a link empties the person's own directory.
    fn check_linkable(&self, path: &Path, settings: &Project) -> Result<()> {
        let signs_of_pnpm = [
            path.join(".pnpm"),
            path.with_file_name("pnpm-lock.yaml"),
            self.top().join("pnpm-lock.yaml"),
        ];
        ensure!(
            !(path.ends_with(NODE) && signs_of_pnpm.iter().any(|sign| sign.exists())),
            "pnpm's node_modules cannot be linked, as an install would empty yours; take it out of `link`"
        );
        ensure!(
            !installs_into(&self.setup_commands(settings), path),
            "set-up would install through the link to {} and empty it; take it out of `link`, or set `setup = []`",
            path.display()
        );
        Ok(())
    }

    /// `cwd` and the directories above it, from the top of the worktree, nearest first.
    fn lock_directories(&self) -> impl Iterator<Item = &Path> {
        self.state.subdir.ancestors()
    }

    fn setup_commands(&self, settings: &Project) -> Vec<String> {
        if let Some(commands) = settings.setup {
            return commands.to_vec();
        }
        // One install for JavaScript and one for Python, each from the nearest lock file.
        let nearest = |into: &str| {
            self.lock_directories().find_map(|dir| {
                let mut installs = INSTALLS.iter().filter(|install| install.into == into);
                let Install { command, .. } =
                    installs.find(|install| self.top().join(dir).join(install.lock).exists())?;
                Some(match dir.to_string_lossy() {
                    name if name.is_empty() => (*command).to_owned(),
                    name => format!("cd ./{} && {command}", text::shell_word(&name)),
                })
            })
        };
        [NODE, PYTHON].into_iter().filter_map(nearest).collect()
    }

    pub(super) fn lock_files(&self) -> Vec<PathBuf> {
        let names = || INSTALLS.iter().map(|install| install.lock).chain(OTHER_LOCKS);
        self.lock_directories().flat_map(|dir| names().map(|name| dir.join(name))).collect()
    }

    /// Runs set-up in a clean tree, unless it has run for these lock files. What it leaves is noted.
    pub(super) fn set_up(&mut self, settings: &Project, shell: &Shell) -> Result<Option<Red>> {
        let commands = self.setup_commands(settings);
        if commands.is_empty() {
            return Ok(None);
        }
        let locks =
            self.lock_files().into_iter().filter_map(|path| fs::read(self.top().join(path)).ok());
        let digest = Some(text::digest(locks.map(text::digest).collect::<String>()));
        if self.state.setup_digest == digest {
            return Ok(None);
        }
        self.state.setup_digest = None;
        // The links were made before the lock file came, if the job or the base has just added it.
        for path in self.state.foreign.iter().map(|path| self.top().join(path)) {
            if path.is_symlink() && installs_into(&commands, &path) {
                fs::remove_file(path)?;
            }
        }
        if let Some(red) = shell.lines("setup", &commands, self.top())? {
            return Ok(Some(red));
        }
        let mut left = self.status(&["--ignored=matching"])?;
        if left.entries.len() > MAX_FOREIGN {
            left = self.status(&["--ignored=matching", "-unormal"])?;
        }
        if left.has_changes() {
            self.tree.run(["reset", "--quiet", "--hard"])?;
        }
        for (kind, path) in left.entries {
            if kind != Kind::Changed && !self.is_foreign(&path) && !self.is_artifact(&path) {
                self.state.foreign.push(storable(path));
            }
        }
        let is_empty = |dir: &PathBuf| {
            fs::read_dir(self.top().join(dir)).is_ok_and(|mut entries| entries.next().is_none())
        };
        let empty = self.untracked_directories()?.into_iter().filter(is_empty);
        self.state.empty_dirs = empty.map(storable).collect();
        self.state.setup_digest = digest;
        Ok(None)
    }

    pub(super) fn is_foreign(&self, path: &Path) -> bool {
        let path = storable(path.to_owned());
        self.state.foreign.iter().any(|foreign| path.starts_with(foreign))
    }
}

/// Whether one of `commands` is an install that fills a directory of this name.
fn installs_into(commands: &[String], directory: &Path) -> bool {
    let runs = |install: &Install| commands.iter().any(|line| line.contains(install.command));
    INSTALLS.iter().any(|install| directory.ends_with(install.into) && runs(install))
}

pub(super) fn failed(red: &Red) -> anyhow::Error {
    trouble(Reason::SetupFailed, format!("set-up failed: {}", red.with_last_line()))
}

/// A path that JSON can hold.
pub(super) fn storable(path: PathBuf) -> PathBuf {
    path.to_string_lossy().into_owned().into()
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    if from.is_file() {
        return Ok(fs::copy(from, to).map(drop)?);
    }
    fs::create_dir(to)?;
    for entry in WalkDir::new(from).min_depth(1) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        match entry.file_type() {
            kind if kind.is_dir() => fs::create_dir(target)?,
            kind if kind.is_symlink() => symlink(fs::read_link(entry.path())?, target)?,
            kind if kind.is_file() => drop(fs::copy(entry.path(), target)?),
            _ => {}
        }
    }
    Ok(())
}
