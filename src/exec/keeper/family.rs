//! Finds all that a keeper's child has started.
//!
//! On Linux that is whatever is below the keeper, which adopts orphans. Elsewhere an orphan is known
//! by the keeper's session, or by a mark in its environment.

use std::process::Command;
use std::sync::LazyLock;

use nix::unistd::Pid;

use crate::exec::sys::own::can_adopt;
use crate::exec::sys::procs::{self, Process, Stat};

const MARK: &str = "SM_KEEPER_ID";

static OWN: LazyLock<String> = LazyLock::new(|| uuid::Uuid::new_v4().to_string());

pub fn mark(child: &mut Command) {
    if !can_adopt() {
        child.env(MARK, &*OWN);
    }
}

pub fn members() -> Vec<Process> {
    let this = Pid::this().as_raw();
    let is_orphan =
        |stat: &Stat| stat.session == this || stat.process.variable(MARK).as_ref() == Some(&OWN);
    let table = procs::all();
    let found =
        procs::trees(&table, |stat| stat.parent == this || (!can_adopt() && is_orphan(stat)));
    found.iter().map(|stat| stat.process).collect()
}

pub fn end() {
    procs::end(members);
}
