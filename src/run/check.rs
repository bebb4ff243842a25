//! The steps of `Rebase`, `Check` and `CheckInPlace`.

use std::time::Instant;

use anyhow::Error;

use super::line::{self, BaseWatcher};
use super::{Run, base, stack, turn};
use crate::job::{
    Approval, BuiltOn, Candidate, Cause, Halt, Interrupt, Range, Reason, Room, StepResult,
};
use crate::policy::lifecycle::{
    Observation, Rules, StepOutcome, is_mutated_first, lands_automatically,
};
use crate::policy::merge_queue::Exit;
use crate::repo::Base;
use crate::repo::land::edited::keep_own_unless_same;
use crate::repo::room::rebase::{self, Rebased, Secrets};
use crate::repo::room::resolve::Conflict;
use crate::repo::room::shared_branch::{self, Shared};
use crate::repo::room::{RoomContext, clean};
use crate::repo::shell::Shell;
use crate::util::time::Time;
use crate::verify::diff::holds_secret;
use crate::verify::scan::{changes_code, changes_settings, has_secret_in_history, scan};
use crate::verify::{gate, withhold};

pub fn rebase(
    run: &mut Run,
    room: &mut Room,
    approval: &Approval,
    own: &Range,
    is_rebuild: bool,
) -> StepResult<StepOutcome> {
    if is_rebuild {
        clean::restore(&run.worktree(room), room, &own.to)?;
    }
    let (base, built_on) = rebase_target(run, room, approval, own)?;
    if approval.is_by_person()
        && room.offered.is_some()
        && base.tip != own.from
        && let Some(range) = stack::merged_from_above(run, own)?
    {
        line::leave(run, Exit::Aside)?;
        let own = keep_own_unless_same(&run.repo, run.job(), own, &range)?;
        return Ok(StepOutcome::MergedFromAbove { range, own });
    }
    turn::give_way(run, approval, own)?;
    run.built_at = Some(Time::now());
    let in_history = has_secret_in_history(&run.repo, own, &run.settings())?;
    let secrets = Secrets { in_history, in_message: holds_secret };
    let (tree, settings) = (run.worktree(room), run.settings());
    let (base, rebased) = match &run.job().work.forge.theirs {
        Some(theirs) => {
            let work = Shared { own, theirs, is_stacked: built_on == BuiltOn::Stack };
            shared_branch::merge(&tree, room, work, base, secrets, &settings)?
        }
        None => (base.clone(), rebase::rebase(&tree, room, own, &base, secrets, &settings)?),
    };
    let Base { name, tip: onto, is_remote } = base;
    let tip = match rebased {
        Rebased::Done(tip) => tip,
        Rebased::Conflict(Conflict { paths, only_added }) => {
            run.observe(Observation::UnionCandidates(only_added));
            // Another job may have been sent back with the same files during the rebase.
            turn::give_way(run, approval, own)?;
            let turn = turn::of(run, own, &paths)?;
            let is_with_theirs = run.job().work.forge.theirs.as_ref() == Some(&onto);
            let below = room.below.last().filter(|_| built_on == BuiltOn::Stack && !is_with_theirs);
            let base = below.map_or(name, |below| below.slug.to_string());
            return Ok(StepOutcome::Conflicted { onto, built_on, base, paths, turn });
        }
    };
    let scan = scan(&run.repo, Range { from: onto.clone(), to: tip.clone() }, &run.settings())?;
    if in_history || !scan.leaks.is_empty() {
        withhold::running_job(run.store, run.config, run.job(), &run.repo);
    }
    let is_empty = run.repo.changeset(&scan.range)?.files.is_empty();
    Ok(StepOutcome::Rebased { onto, tip, is_empty, is_remote, built_on, scan })
}

/// Waits for the job's turn at the gate. Returns its base, with `tip` set to the commit to rebase on.
fn rebase_target(
    run: &mut Run,
    room: &mut Room,
    approval: &Approval,
    own: &Range,
) -> StepResult<(Base, BuiltOn)> {
    let dependencies = stack::dependencies(run)?;
    let below = stack::stack_base(run, room, &dependencies)?;
    let settings = run.settings();
    let rules = Rules::new(run.config, &settings, run.job());
    let joins = below.is_none()
        && lands_automatically(run.job(), approval, rules)
        && (approval.is_by_person() || !changes_settings(&run.repo, own)?)
        && !is_mutated_first(run.job(), approval, changes_code(&run.repo, own)?, rules);
    let ahead = line::take_turn(run, joins)?;
    base::check_not_held(run)?;
    let base = Base::latest(&run.repo, run.job(), &run.settings())?;
    if base.is_remote {
        line::leave(run, Exit::Aside)?;
    }
    Ok(match (below, ahead) {
        (Some(tip), _) => (Base { tip, ..base }, BuiltOn::Stack),
        (None, Some(tip)) if !base.is_remote => (Base { tip, ..base }, BuiltOn::Line),
        _ => (base, BuiltOn::Base),
    })
}

pub fn gate(run: &mut Run, room: &mut Room, candidate: &Candidate) -> StepResult<StepOutcome> {
    // Another gate may have made this one red, or have filled the disk under it.
    run.take_gate_slots(run.job().work.gate_reruns > 0 || run.job().work.full_disks > 0)?;
    let began = Instant::now();
    let ran = while_it_can_land(run, room, candidate, gate::run);
    run.observe(Observation::GateTook(began.elapsed()));
    match ran {
        // A job ahead may have broken set-up, so the failure counts only once those jobs have
        // landed.
        Err(Halt::Failed(error))
            if candidate.built_on == BuiltOn::Line && is_setup_failure(&error) =>
        {
            run.gate_slots.release();
            let is_at_front = matches!(line::wait(run, candidate)?, StepOutcome::AtFront);
            Err(if is_at_front { error.into() } else { Interrupt::BaseMoved.into() })
        }
        ran => ran.map(StepOutcome::Ran),
    }
}

fn is_setup_failure(error: &Error) -> bool {
    Cause::reason_of(error) == Reason::SetupFailed
}

/// Runs `check` on the candidate's commits, and interrupts it as soon as they can no longer land.
pub fn while_it_can_land<T>(
    run: &Run,
    room: &mut Room,
    candidate: &Candidate,
    check: impl FnOnce(&RoomContext, &mut Room, &Range) -> StepResult<T>,
) -> StepResult<T> {
    let (tree, settings) = (&run.worktree(room), &run.settings());
    let work = Range { from: candidate.onto.clone(), to: candidate.tip.clone() };
    let watcher = BaseWatcher::new(run, candidate);
    run.with_shell(|shell| {
        let shell = &Shell { check_interrupt: &|| watcher.check().map(drop), ..*shell };
        check(&RoomContext { tree, settings, shell }, room, &work)
    })
}

pub fn gate_in_place(run: &mut Run) -> StepResult<StepOutcome> {
    let began = Instant::now();
    let red =
        run.with_shell(|shell| shell.lines("gate", run.job().gate_commands(), run.job().cwd()))?;
    run.observe(Observation::GateTook(began.elapsed()));
    Ok(StepOutcome::Ran(red))
}
