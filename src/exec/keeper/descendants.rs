//! Finds every descendant of a keeper's child.
//!
//! On Linux the keeper adopts orphans, so they stay below it. Elsewhere an orphan is recognised by
//! the keeper's session id, or by a variable in its environment.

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

pub fn find() -> Vec<Process> {
    let this = Pid::this().as_raw();
    let is_orphan =
        |stat: &Stat| stat.session == this || stat.process.variable(MARK).as_ref() == Some(&OWN);
    let table = procs::all();
    let found =
        procs::trees(&table, |stat| stat.parent == this || (!can_adopt() && is_orphan(stat)));
    found.iter().map(|stat| stat.process).collect()
}

pub fn end() {
    procs::end(find);
}
