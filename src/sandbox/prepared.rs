//! A sandbox made ready on this machine: its policy, its caches and its private `TMPDIR`.

use std::env;
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::unistd::geteuid;

use super::{Cache, Host, Needs, Policy, Variables};
use crate::sandbox;
use crate::util::{text, tree};

/// The longest TMPDIR that we nest ours in. A socket's path is limited to about 100 bytes, and
/// programs need most of them.
const LONGEST_PARENT: usize = 24;

#[derive(Debug)]
pub struct Sandbox {
    pub policy: Policy,
    pub temporary: PathBuf,
}

impl Sandbox {
    /// `temporary` must be kept for as long as anything runs in it.
    pub fn open(needs: &Needs, temporary: &Temporary) -> Result<Sandbox> {
        let temporary = temporary.0.clone();
        make_temporary(&temporary)?;
        let variables = variables();
        let host = Host { variables: &variables, temporary: &temporary, real: &real };
        let policy = sandbox::plan(needs, &host);
        // Only existing paths can be granted. If one can't be created, the error shows where it is
        // used.
        let is_writable = |path: &Path| policy.access(&real(path)) == sandbox::Access::Write;
        for path in needs.asked.write.iter().chain(&needs.state) {
            if !path.exists() && is_writable(path) {
                let _ = private_directories().create(path);
            }
        }
        for cache in sandbox::caches(&variables) {
            if !cache.path.exists() && is_writable(&cache.path) {
                make_cache(&cache);
            }
        }
        Ok(Sandbox { policy, temporary })
    }

    /// Explains what the sandbox denied, from the output of a command that failed in `directory`.
    pub fn explain(&self, output: &str, directory: &Path) -> Option<String> {
        sandbox::explain(output, &self.policy, &|path| real(&directory.join(path)), &Path::exists)
    }
}

/// The path of a private `TMPDIR`. Whatever is there is removed when this is dropped.
pub struct Temporary(PathBuf);

impl Temporary {
    /// The same `key` gives the same path, so that a process that takes over a run can remove it.
    pub fn of(key: &str) -> Temporary {
        let usual = Some(env::temp_dir()).filter(|path| path.is_absolute() && path.is_dir());
        // Inside another sandbox, `/tmp` is closed.
        let is_only_choice = |path: &Path| path.ancestors().any(|it| it.ends_with(parent_name()));
        let usual =
            usual.filter(|path| path.as_os_str().len() <= LONGEST_PARENT || is_only_choice(path));
        let parent = usual.unwrap_or_else(|| "/tmp".into()).join(parent_name());
        Temporary(parent.join(&text::digest(key)[..10]))
    }

    pub fn unique() -> Temporary {
        Temporary::of(&uuid::Uuid::new_v4().to_string())
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if self.0.parent().is_some_and(is_private) {
            let _ = tree::remove(&self.0);
        }
    }
}

fn parent_name() -> String {
    format!("sm-{}", geteuid())
}

/// Creates the directory of a [`Temporary`]. Checks its parent, which another user could have
/// created first.
pub fn make_temporary(path: &Path) -> Result<()> {
    let make = |path: &Path| {
        private_directories()
            .create(path)
            .with_context(|| format!("cannot make {}", path.display()))
    };
    let parent = path.parent().unwrap_or(path);
    make(parent)?;
    ensure!(
        is_private(parent),
        "{} is not a directory that only you can use; remove it, or set TMPDIR",
        parent.display()
    );
    make(path)
}

fn is_private(directory: &Path) -> bool {
    directory.symlink_metadata().is_ok_and(|found| {
        found.is_dir() && found.uid() == geteuid().as_raw() && found.mode() & 0o077 == 0
    })
}

fn private_directories() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.recursive(true).mode(0o700);
    builder
}

fn make_cache(cache: &Cache) {
    if which::which(cache.program).is_err() {
        return;
    }
    let _ = if cache.is_file {
        File::create_new(&cache.path).map(drop)
    } else {
        fs::create_dir_all(&cache.path)
    };
}

pub fn variables() -> Variables {
    let set = env::vars_os().filter(|(_, value)| !value.is_empty());
    set.filter_map(|(name, value)| Some((name.into_string().ok()?, value.into()))).collect()
}

/// Resolves the symbolic links in the part of `path` that exists.
pub fn real(path: &Path) -> PathBuf {
    let resolved = |known: &Path| {
        let rest = path.strip_prefix(known).ok()?.components();
        Some(known.canonicalize().ok()?.components().chain(rest).collect())
    };
    path.ancestors().find_map(resolved).unwrap_or_else(|| path.to_owned())
}
