//! Computes the policy for a process from what it needs.
//!
//! Anything may be read but secrets and the store. Nothing may be written but what is named here.

use std::path::{Path, PathBuf};

use super::Access::{self, Hidden, Read, Write};
use super::Policy;
use super::known::{self, DEVICES, Variables};
use crate::config::SandboxPaths;

/// Every path is absolute.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// The directories that the process works in.
    pub own: Vec<PathBuf>,
    /// Paths that must be readable but not writable, even inside a hidden directory.
    pub inputs: Vec<PathBuf>,
    /// The user's paths that the process may write, unless they are secrets or start-up files.
    pub shared: Vec<PathBuf>,
    /// An agent's own files, its login among them.
    pub state: Vec<PathBuf>,
    /// The login files of the config's agents. Each is hidden, unless it is in `state`.
    pub logins: Vec<PathBuf>,
    pub store: Option<PathBuf>,
    pub asked: SandboxPaths,
}

/// The facts about a machine.
pub struct Host<'a> {
    pub variables: &'a Variables,
    /// The process's `TMPDIR`. Those of other sandboxes are beside it.
    pub temporary: &'a Path,
    /// Resolves the symbolic links in the part of a path that exists.
    pub real: &'a dyn Fn(&Path) -> PathBuf,
}

pub fn plan(needs: &Needs, host: &Host) -> Policy {
    let Needs { own, inputs, shared, state, logins, store, asked } = needs;
    let real = |paths: &[PathBuf]| paths.iter().map(|path| (host.real)(path)).collect::<Vec<_>>();
    let known = |list| real(&known::places(list, host.variables).collect::<Vec<_>>());
    let caches: Vec<_> = known::caches(host.variables).into_iter().map(|it| it.path).collect();
    let writable = real(&[&own[..], shared, state, &caches, &asked.write].concat());
    let trusted = |paths: &[PathBuf]| {
        let paths = paths.iter().filter(|path| !is_redirected(path, &writable, host));
        paths.map(|path| (host.real)(path)).collect::<Vec<_>>()
    };
    let own = trusted(own);
    let state = trusted(state);
    let asked_write = trusted(&asked.write);

    // If two rules name the same path, the later one wins.
    let mut policy = Policy::default();
    set(&mut policy, Read, ["/".into()]);
    let secrets = [real(&known::secrets(host.variables)), real(logins)].concat();
    set(&mut policy, Hidden, secrets.into_iter().filter(|path| !is_in(path, &state)));
    set(&mut policy, Hidden, store.as_deref().map(host.real));
    let neighbours = host.temporary.parent().map(host.real);
    set(&mut policy, Hidden, neighbours.filter(|path| !is_in(path, &asked_write)));
    set(&mut policy, Hidden, real(&asked.hide));
    set(&mut policy, Read, trusted(inputs));

    // A project's own `.venv/bin` may be on PATH, and is still the project's.
    let home = known("~");
    let projects: Vec<_> =
        own.iter().filter(|own| !home.iter().any(|it| it.starts_with(own))).cloned().collect();
    let mut guarded =
        [real(&known::startup_files(host.variables)), real(&search_path(host.variables))].concat();
    guarded.retain(|path| !is_in(path, &projects) && !is_in(path, &state));
    let mut shared = trusted(shared);
    shared.retain(|path| !is_in(path, &guarded));
    for (access, mut paths) in [(Write, trusted(&caches)), (Write, shared), (Read, guarded)] {
        paths.retain(|path| policy.access(path) != Hidden);
        set(&mut policy, access, paths);
    }

    set(&mut policy, Write, own.into_iter().chain(state));
    set(&mut policy, Read, trusted(&asked.read));
    set(&mut policy, Write, asked_write);
    set(&mut policy, Hidden, real(&asked.hide));
    set(&mut policy, Write, known(DEVICES).into_iter().chain([(host.real)(host.temporary)]));
    without_repeats(&policy)
}

fn set(policy: &mut Policy, access: Access, paths: impl IntoIterator<Item = PathBuf>) {
    policy.rules.extend(paths.into_iter().map(|path| (path, access)));
}

fn is_in(path: &Path, places: &[PathBuf]) -> bool {
    places.iter().any(|place| path.starts_with(place))
}

/// Whether `path` goes through a symbolic link that a confined process could have created.
fn is_redirected(path: &Path, writable: &[PathBuf], host: &Host) -> bool {
    let real = (host.real)(path);
    let leaves_from = |above: &Path| {
        let start = (host.real)(above);
        is_in(&start, writable) && path.strip_prefix(above).is_ok_and(|way| start.join(way) != real)
    };
    real != path && path.ancestors().skip(1).any(leaves_from)
}

fn search_path(variables: &Variables) -> Vec<PathBuf> {
    let entries = variables.get("PATH").into_iter().flat_map(std::env::split_paths);
    entries.filter(|entry| entry.is_absolute()).collect()
}

/// Drops the rules that only repeat the access inherited from a parent directory.
fn without_repeats(policy: &Policy) -> Policy {
    let mut short = policy.clone();
    short.rules.retain(|path, access| path.parent().is_none_or(|up| policy.access(up) != *access));
    short
}
