//! Installs our post-commit hook alongside any that the user has.
//!
//! Our hook is a separate file, which one line of `post-commit` calls. Hook managers depend on their
//! script's name and path, so an existing shell script stays in place and gains that line. Any other
//! hook, such as a link that repositories share, is moved aside unchanged and called after ours.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::change::ChangeKind::{Install, Remove};
use super::change::{Change, Installed, Part};
use super::unattended::{self, MARK, word};
use crate::repo::{Checkout, Repo};
use crate::sandbox::prepared::real;
use crate::store::file;
use crate::util::error::{refusal, warn};

const SCRIPT: &str = include_str!("../../scripts/post-commit");
const HOOK: &str = "post-commit";
const OURS: &str = "sm-post-commit";
const ASIDE: &str = "post-commit.before-sm";
/// The `post-commit` that we write if the user has no shell script to add our line to.
const HOST: &str = "#!/bin/sh\n[ ! -x \"$0.before-sm\" ] || exec \"$0.before-sm\" \"$@\"\n";

/// Where git looks for the hooks of the repository that holds `dir`. `None` outside git.
pub(super) fn directory(dir: &Path) -> Result<Option<PathBuf>> {
    let Some(checkout) = Checkout::of(&dir.canonicalize()?)? else { return Ok(None) };
    Ok(Some(real(&Repo::open(checkout.top).hooks_dir()?)))
}

/// The line that calls our hook. It sets PATH and the store, because an editor may run git without them.
fn call() -> Result<String> {
    let programs = word(&crate::util::paths::own_directory()?)?;
    let store = unattended::store_variables()?;
    Ok(format!("PATH={programs}:\"$PATH\" {store}\"$(dirname \"$0\")/{OURS}\" || true {MARK}\n"))
}

fn without_call(script: &[u8]) -> Vec<u8> {
    let ending = format!("/{OURS}\" || true {MARK}");
    let lines = script.split_inclusive(|byte| *byte == b'\n');
    let theirs = lines.filter(|line| !line.trim_ascii_end().ends_with(ending.as_bytes()));
    theirs.flatten().copied().collect()
}

/// `script` with the call as its second line, above any `exit`. `None` if it isn't a shell script.
fn with_call(script: &[u8], call: &str) -> Option<Vec<u8>> {
    let script = without_call(script);
    let (first, rest) = script.split_at(memchr::memchr(b'\n', &script)? + 1);
    let mut words = str::from_utf8(first).ok()?.strip_prefix("#!")?.split([' ', '\t', '/', '\n']);
    let is_shell = words.any(|word| ["sh", "bash", "dash", "ksh", "zsh"].contains(&word));
    is_shell.then(|| [first, call.as_bytes(), rest].concat())
}

pub fn install(dir: &Path) -> Result<Change> {
    let hooks = directory(dir)?.ok_or_else(|| {
        let what = format!("{} is not in a git repository", dir.display());
        refusal(what, "run this in the repository whose commits are to make jobs")
    })?;
    if let Some(shared) = Repo::new(dir).config()?.get("core.hookspath") {
        warn(format!("core.hooksPath is {shared}: whatever shares or tracks it gets the hook too"));
    }
    let hook = hooks.join(HOOK);
    let aside = hooks.join(ASIDE);
    let call = call()?;
    let detail = "a commit with the trailer `SM-Task: title` makes a job";
    let mut change = Change::new(Part::GitHook, Install, detail).at(&hook);
    let mut installed = Installed::load()?;
    if installed.git_hooks.insert(hooks.clone()) {
        change.then(move || installed.save());
    }
    change.write(&hooks.join(OURS), SCRIPT, 0o755)?;

    let existing = hook.symlink_metadata().ok();
    let runs =
        existing.as_ref().is_some_and(|m| m.is_file() && m.permissions().mode() & 0o100 != 0);
    let script = if runs { file::read(&hook)? } else { None };
    if let Some(script) = script.and_then(|script| with_call(&script, &call)) {
        change.write(&hook, script, 0o755)?;
        return Ok(change);
    }
    if existing.is_some() {
        if aside.symlink_metadata().is_ok() {
            let what = format!("{} is in the way of moving {HOOK} aside", aside.display());
            return Err(refusal(what, "remove whichever of the two you no longer use"));
        }
        change.then(move || file::rename(&hooks.join(HOOK), &aside));
    }
    change.overwrite(hook, with_call(HOST.as_bytes(), &call).unwrap_or_default(), 0o755);
    Ok(change)
}

pub(super) fn uninstall(hooks: &Path) -> Result<Change> {
    let hook = hooks.join(HOOK);
    let aside = hooks.join(ASIDE);
    let mut change = Change::new(Part::GitHook, Remove, "our hook").at(&hook);
    match file::read(&hook)?.as_deref().map(without_call) {
        None => {}
        Some(rest) if rest != HOST.as_bytes() => change.write(&hook, rest, 0o755)?,
        Some(_) if aside.symlink_metadata().is_err() => change.remove(hook),
        Some(_) => change.then(move || file::rename(&aside, &hook)),
    }
    change.remove(hooks.join(OURS));
    Ok(change)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_shell_script_takes_our_line() {
        for shebang in ["#!/bin/sh\n", "#!/usr/bin/env bash\n", "#! /bin/zsh -e\n"] {
            assert!(with_call(shebang.as_bytes(), "").is_some(), "{shebang}");
        }
        for other in ["#!/usr/bin/env python3\n", "#!/usr/bin/fish\n", "\x7fELF\n", "#!/bin/sh", ""]
        {
            assert!(with_call(other.as_bytes(), "").is_none(), "{other}");
        }
    }
}
