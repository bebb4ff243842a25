//! The policy for what a process needs, on one machine.
//!
//! Anything may be read but secrets and the store. Nothing may be written but what is named here.

use std::path::{Path, PathBuf};

use super::known::{self, DEVICES, Variables};
use super::policy::Access::{self, Hidden, Read, Write};
use super::policy::Policy;
use crate::config::SandboxPaths;

/// Every path is absolute.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// Where it works.
    pub own: Vec<PathBuf>,
    /// What it must be able to read and not change, wherever that is.
    pub inputs: Vec<PathBuf>,
    /// What it may write of the person's, unless that is a secret or something that they run.
    pub shared: Vec<PathBuf>,
    /// An agent's own files, its login among them.
    pub state: Vec<PathBuf>,
    /// Where the config's agents keep their logins. Each is a secret, unless it is in `state`.
    pub logins: Vec<PathBuf>,
    pub store: Option<PathBuf>,
    pub asked: SandboxPaths,
}

/// The facts about a machine.
pub struct Host<'a> {
    pub variables: &'a Variables,
    /// The process's `TMPDIR`. Those of other sandboxes are beside it.
    pub temporary: &'a Path,
    /// A path with no symbolic link in as much of it as exists.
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

    // Of two rules for one path, the later holds.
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

/// Whether the way to `path` takes a symbolic link that a confined process could have made.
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

/// The same policy, less the rules that say what the one above them does.
fn without_repeats(policy: &Policy) -> Policy {
    let mut short = policy.clone();
    short.rules.retain(|path, access| path.parent().is_none_or(|up| policy.access(up) != *access));
    short
}
