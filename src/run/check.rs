//! `Rebase` and the checks: makes a candidate, and runs the gate.

use anyhow::{Error, Result};

use super::line::{self, Lookout, Overtaken};
use super::{Run, base, stack};
use crate::job::{Approval, Candidate, Footing, Range, Reason, Room, Why};
use crate::policy::lifecycle::{Report, Rules, lands_unasked};
use crate::policy::merge_queue::Exit;
use crate::repo::git::{Base, changed};
use crate::repo::room::clean;
use crate::repo::room::rebase::{self, Rebased};
use crate::repo::shell::Shell;
use crate::util::time::Time;
use crate::verify::examine;
use crate::verify::scan::scan;

// FOLLOW-UP: delete `examine::leaks`, which `scan` replaces, and this line.
const _: fn(&crate::repo::git::Repo, &Range, &crate::config::Project) -> Result<Option<Why>> =
    examine::leaks;

pub fn rebase(
    run: &mut Run,
    room: &mut Room,
    approval: &Approval,
    own: &Range,
    is_again: bool,
) -> Result<Report> {
    if is_again {
        clean::restore(&run.worktree(room), room, &own.to)?;
    }
    let (base, footing) = ground(run, room, approval)?;
    run.built_at = Some(Time::now());
    let rebased = rebase::rebase(&run.worktree(room), room, own, &base, &run.settings())?;
    let Base { name, tip: onto, is_remote } = base;
    let tip = match rebased {
        Rebased::Done(tip) => tip,
        Rebased::Conflict(paths) => {
            let below = room.below.last().filter(|_| footing == Footing::Stack);
            let base = below.map_or(name, |below| below.slug.to_string());
            return Ok(Report::Conflicted { onto, footing, base, paths });
        }
    };
    let scan = scan(&run.repo, Range { from: onto.clone(), to: tip.clone() }, &run.settings())?;
    let is_empty = changed(&run.repo, &onto, &tip)?.is_empty();
    Ok(Report::Rebased { onto, tip, is_empty, is_remote, footing, scan })
}

/// Waits for the job's turn, and returns its base with the commit to build on for a tip.
fn ground(run: &mut Run, room: &mut Room, approval: &Approval) -> Result<(Base, Footing)> {
    stack::check_none_reverted(run)?;
    let below = stack::foundation(run, room)?;
    let settings = run.settings();
    let rules = Rules::new(run.config, &settings, &run.job);
    let joins = below.is_none() && lands_unasked(&run.job, approval, rules);
    let ahead = line::take_turn(run, joins)?;
    base::check_not_held(run)?;
    let base = Base::fetched(&run.repo, &run.job)?;
    if base.is_remote {
        line::leave(run, Exit::Aside)?;
    }
    Ok(match (below, ahead) {
        (Some(tip), _) => (Base { tip, ..base }, Footing::Stack),
        (None, Some(tip)) if !base.is_remote => (Base { tip, ..base }, Footing::Line),
        _ => (base, Footing::Base),
    })
}

pub fn gate(run: &mut Run, room: &mut Room, candidate: &Candidate) -> Result<Report> {
    run.take_gate_slots(run.job.work.gate_reruns > 0)?;
    let tree = run.worktree(room);
    let gate =
        |shell: &Shell| crate::verify::gate::run(&tree, room, candidate, &run.settings(), shell);
    match while_it_stands(run, candidate, gate) {
        // A job ahead may have broken set-up, so that counts only once those have landed.
        Err(error) if candidate.footing == Footing::Line && is_of_set_up(&error) => {
            run.gate_slots.release();
            let is_at_front = matches!(line::wait(run, candidate)?, Report::AtFront);
            Err(if is_at_front { error } else { Overtaken.into() })
        }
        ran => ran.map(Report::Ran),
    }
}

fn is_of_set_up(error: &Error) -> bool {
    error.downcast_ref().is_some_and(|why: &Why| why.reason == Reason::SetupFailed)
}

pub fn examine(run: &Run, room: &Room, candidate: &Candidate) -> Result<Report> {
    let tree = run.worktree(room);
    let tests = |shell: &Shell| examine::tests(&tree, room, candidate, &run.settings(), shell);
    Ok(Report::Examined(Box::new(while_it_stands(run, candidate, tests)?)))
}

/// A gate is stopped as soon as its candidate can no longer land.
fn while_it_stands<T>(
    run: &Run,
    candidate: &Candidate,
    work: impl FnOnce(&Shell) -> Result<T>,
) -> Result<T> {
    let lookout = Lookout::new(run, candidate);
    run.with_shell(|shell| work(&Shell { may_go_on: &|| lookout.check().map(drop), ..*shell }))
}

pub fn gate_in_place(run: &Run) -> Result<Report> {
    run.with_shell(|shell| shell.lines("gate", run.job.gate_commands(), run.job.cwd()))
        .map(Report::Ran)
}
