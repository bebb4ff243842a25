//! A project may keep its git hooks among its files. A fast-forward runs hooks after it has written
//! those files, so it would run what the agent wrote, with all of the person's rights.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use tempfile::TempDir;

use crate::job::Range;
use crate::repo::Repo;
use crate::util::text::shell_word;

/// The hooks that a fast-forward can run.
const AT_LANDING: [&str; 3] = ["post-merge", "post-index-change", "reference-transaction"];

/// How githooks(5) starts the names of hooks.
const HOOK_NAMES: [&str; 6] =
    ["pre-", "post-", "prepare-", "commit-msg", "applypatch-", "reference-"];

/// Programs that a hook hands over to, and the files that tell them what to run.
const RUNNERS: [(&str, &[&str]); 3] = [
    ("lefthook", &["lefthook.", "lefthook-local.", ".lefthook", ".config/lefthook"]),
    ("pre-commit", &[".pre-commit-config."]),
    ("overcommit", &[".overcommit.", ".git-hooks/"]),
];

pub struct Hooks {
    directory: PathBuf,
    /// The files of hooks that the landing changes, from the top of the checkout.
    pub changed: Vec<PathBuf>,
    /// Those of [`AT_LANDING`] that are untouched.
    trusted: Vec<&'static str>,
}

impl Hooks {
    pub fn of(checkout: &Repo, range: &Range) -> Result<Hooks> {
        let top = checkout.dir.canonicalize()?;
        let directory = checkout.hooks_dir()?;
        let inside = |path: &Path| {
            let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
            Some(lower_case(real.strip_prefix(&top).ok()?)).filter(|path| !path.starts_with(".git"))
        };
        // Husky's hooks are in `_`, and each runs its namesake in the directory above.
        let home = if directory.ends_with("_") { directory.parent() } else { Some(&*directory) };
        let folder = home.and_then(inside).filter(|folder| *folder != Path::new(""));
        let targets = AT_LANDING.map(|name| inside(&directory.join(name)));
        let texts = AT_LANDING.map(|name| {
            let files = [Some(&*directory), home].into_iter().flatten().map(|it| it.join(name));
            files.filter_map(|file| fs::read_to_string(file).ok()).join("\n").to_lowercase()
        });
        let mut hooks = Hooks { directory, changed: Vec::new(), trusted: AT_LANDING.into() };
        let is_in_tree = folder.is_some() || targets.iter().any(Option::is_some);
        if !is_in_tree && texts.iter().all(String::is_empty) {
            return Ok(hooks);
        }
        for spelt in checkout.changeset(range)?.paths() {
            let path = lower_case(spelt);
            let is_among_hooks =
                folder.as_ref().is_some_and(|it| path.starts_with(it) || it.starts_with(&path));
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            // Any hook may read a file beside it that is no hook itself.
            let is_shared = !HOOK_NAMES.iter().any(|start| name.starts_with(start));
            let runs = |&index: &usize| {
                targets[index].as_ref() == Some(&path)
                    || (is_among_hooks && (is_shared || AT_LANDING[index] == name))
                    || hands_over_to(&texts[index], &path)
            };
            let tainted: Vec<_> =
                (0..AT_LANDING.len()).filter(runs).map(|index| AT_LANDING[index]).collect();
            hooks.trusted.retain(|hook| !tainted.contains(hook));
            if is_among_hooks || !tainted.is_empty() {
                hooks.changed.push(spelt.into());
            }
        }
        Ok(hooks)
    }

    /// A directory for `core.hooksPath` that runs only the untouched hooks, if any was touched.
    pub fn untouched(&self) -> Result<Option<TempDir>> {
        if self.trusted.len() == AT_LANDING.len() {
            return Ok(None);
        }
        let stand_in = tempfile::Builder::new().prefix("sm-hooks-").tempdir()?;
        for name in &self.trusted {
            let hook = shell_word(&self.directory.join(name).to_string_lossy()).into_owned();
            let path = stand_in.path().join(name);
            fs::write(&path, format!("#!/bin/sh\n[ ! -x {hook} ] || exec {hook} \"$@\"\n"))?;
            fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
        }
        Ok(Some(stand_in))
    }
}

/// Where the file system ignores case, `.HUSKY/Post-Merge` overwrites `.husky/post-merge`.
fn lower_case(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}

/// Whether a hook's text gives the path of this file, or names a runner that it configures. A bare
/// name such as `package.json` is only looked for in the diff, unless it is a shell script's.
fn hands_over_to(hook: &str, file: &Path) -> bool {
    let name = file.to_string_lossy();
    let configures = |(runner, starts): &(&str, &[&str])| {
        starts.iter().any(|start| name.starts_with(start)) && hook.contains(runner)
    };
    let mut words = hook.split(|c: char| c.is_whitespace() || "\"'`;&|()".contains(c));
    let is_path = |word: &str| word.contains('/') || word.ends_with(".sh");
    RUNNERS.iter().any(configures)
        || (hook.contains(&*name)
            && words.any(|word| is_path(word) && Path::new(word).ends_with(file)))
}
