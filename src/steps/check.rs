//! `Rebase` and the checks: makes a candidate, and runs the gate.

use anyhow::Result;

use super::Run;
use crate::base::error::warn;
use crate::git::{Base, changed};
use crate::job::{Approval, Candidate, Range, Room};
use crate::lifecycle::Report;
use crate::site::rebase::{self, Rebased};
use crate::site::{self, base_gate, clean, examine};

pub fn rebase(
    run: &mut Run,
    room: &mut Room,
    approval: &Approval,
    own: &Range,
    tries: u32,
) -> Result<Report> {
    run.take_landing_lock()?;
    let tree = run.worktree(room);
    if tries > 0 {
        clean::restore(&tree, room, &own.to)?;
    }
    let base = Base::fetched(&run.repo, &run.job)?;
    let rebased = rebase::rebase(&tree, room, own, &base, &run.settings())?;
    let Base { name, tip: onto, is_remote } = base;
    Ok(match rebased {
        Rebased::Conflict(paths) => Report::Conflict { base: name, onto, paths },
        Rebased::Done(tip) => {
            let range = Range { from: onto.clone(), to: tip.clone() };
            if approval.needs_examining()
                && let Some(why) = examine::leaks(&run.repo, &range, &run.settings())?
            {
                return Ok(Report::Leaks { onto, tip, why });
            }
            let is_empty = changed(&run.repo, &onto, &tip)?.is_empty();
            Report::Rebased { onto, tip, is_empty, is_remote }
        }
    })
}

pub fn gate(run: &Run, room: &mut Room, candidate: &Candidate) -> Result<Report> {
    let tree = run.worktree(room);
    run.with_shell(|shell| site::gate::run(&tree, room, candidate, &run.settings(), shell))
        .map(Report::Ran)
}

pub fn examine(run: &Run, room: &Room, candidate: &Candidate) -> Result<Report> {
    let tree = run.worktree(room);
    let found =
        run.with_shell(|shell| examine::tests(&tree, room, candidate, &run.settings(), shell))?;
    Ok(Report::Examined(Box::new(found)))
}

pub fn gate_in_place(run: &Run) -> Result<Report> {
    run.with_shell(|shell| shell.lines("gate", run.job.gate_commands(), run.job.cwd()))
        .map(Report::Ran)
}

/// The job can go on without the answer, so nothing but a person may stop it here.
pub fn gate_on_base(run: &Run) -> Result<Report> {
    match run.with_shell(|shell| base_gate::run(run.store, &run.job, &run.settings(), shell)) {
        Ok(checked) => Ok(Report::Ran(checked.red)),
        Err(error) => {
            run.may_go_on()?;
            warn(format_args!("cannot run the gate on the base: {error:#}"));
            Ok(Report::Ran(None))
        }
    }
}
