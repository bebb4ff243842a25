//! The steps of `Publish`, `Route`, `Land` and `Cleanup`.

use anyhow::Result;

use super::supervisor::Handoff;
use super::{Run, stack};
use crate::job::{Cleared, Landing, ResumePoint, Room, Route, StepResult, Workspace};
use crate::policy::lifecycle::{Observation, StepOutcome};
use crate::policy::machine::base_health;
use crate::repo::land::{self, Hooks, Moved};
use crate::repo::provision::warm;
use crate::repo::room::{clean, retire};
use crate::repo::{Base, Entered, left_by};
use crate::util::error::{or_report, warn};
use crate::util::paths::names;
use crate::util::text;
use crate::verify::base_gate::note_green;

pub fn publish(run: &Run, room: &Room, cleared: &Cleared) -> StepResult<StepOutcome> {
    let tree = run.worktree(room);
    let base = Base::known(&run.repo, run.job())?;
    let branch = tree.branch();
    let title = text::subject(run.job().title());
    let variables = [("SM_BRANCH", &*branch), ("SM_BASE", &base.name), ("SM_TITLE", &title)];
    // The command runs outside the sandbox, so its git must not run the room's hooks.
    tree.enter()?;
    let hooks = run.repo.hooks_dir()?.display().to_string();
    let trusted = [
        ("GIT_CONFIG_COUNT", "1"),
        ("GIT_CONFIG_KEY_0", "core.hooksPath"),
        ("GIT_CONFIG_VALUE_0", &hooks),
    ];
    let variables = [variables, trusted].concat();
    let command = run.settings().publish;
    let red = run.with_shell(|shell| shell.program("publish", command, tree.top(), &variables))?;
    clean::restore(&tree, room, &cleared.candidate().tip)?;
    Ok(StepOutcome::Ran(red))
}

pub fn route(run: &mut Run, cleared: &Cleared) -> StepResult<StepOutcome> {
    run.take_landing_lock()?;
    stack::check_none_reverted(run, &stack::dependencies(run)?)?;
    let range = cleared.range();
    let base = Base::known(&run.repo, run.job())?;
    if base.tip != range.from {
        return Ok(StepOutcome::BaseMoved);
    }
    if cleared.candidate().is_empty {
        return Ok(StepOutcome::NothingToLand);
    }
    land::sync_objects(&run.repo, &range)?;
    let route = land::route(&run.repo, &base, &range).or_else(|blocked| {
        if !recover_other_landings(run)? {
            return Err(blocked);
        }
        land::route(&run.repo, &base, &range)
    })?;
    if let Route::Checkout(top) = &route {
        let hooks = Hooks::of(&run.repo.at(top), &range)?;
        run.observe(Observation::HooksChanged(names(hooks.changed)));
    }
    run.handoff = Some(Handoff::Base(base));
    Ok(StepOutcome::Routed { route, trace: run.dir.path.join("landing.trace") })
}

/// Recovers other jobs' half-made fast-forwards, which can block this one after a reboot. We hold
/// the landing lock, so no supervisor is working on them. Returns whether there were any.
fn recover_other_landings(run: &Run) -> Result<bool> {
    let mut any = false;
    for other in run.store.project(run.job().project()).jobs()?.jobs {
        let Some(ResumePoint::Land(landing)) = other.stage().resume_point() else { continue };
        let has_live_git = other.run_id.as_ref().is_some_and(|id| !left_by(id).is_empty());
        if other.slug != run.job().slug && !has_live_git {
            // If recovery fails, that job's own next run reports why.
            any |= land::recover(&run.repo, &other, &landing).is_ok();
        }
    }
    Ok(any)
}

pub fn land(run: &mut Run, landing: &Landing) -> StepResult<StepOutcome> {
    let Some(Handoff::Base(base)) = run.handoff.take() else {
        run.take_landing_lock()?;
        let has_landed = land::recover(&run.repo, run.job(), landing)?;
        return Ok(if has_landed { landed(run, landing) } else { StepOutcome::NotLanded });
    };
    Ok(match land::fast_forward(&run.repo, run.job(), &base, landing)? {
        Moved::Yes => landed(run, landing),
        Moved::Overtaken => StepOutcome::BaseMoved,
        Moved::NotYet(why) => StepOutcome::TryAgain(why),
    })
}

fn landed(run: &Run, Landing { cleared, .. }: &Landing) -> StepOutcome {
    let settings = run.settings();
    if cleared.is_verified() && base_health::covers_project_gate(run.job(), &settings) {
        or_report(note_green(run.store, run.job(), &settings, cleared.range().to));
    }
    StepOutcome::Landed
}

/// The work has landed, so failing to remove the room is only a warning.
pub fn clean_up(run: &Run, workspace: &mut Workspace) -> StepOutcome {
    if let Workspace::Room(room) = workspace {
        // The checkout now has the job's hooks, which we don't run either.
        let mut tree = run.worktree(room);
        if !run.job().skipped_hooks.is_empty() {
            tree.repo = tree.repo.without_hooks();
        }
        let kept =
            tree.artifacts(room).keep(&room.stale_artifacts, &run.dir.path.join("artifacts"));
        let (settings, min_disk_mb) = (run.settings(), run.config.machine.min_disk_mb);
        let leave =
            |git: &Entered, status: &_| warm::leave(git, status, room, &settings, min_disk_mb);
        match kept.and_then(|()| retire::retire(&tree, room, leave)) {
            Ok(()) => room.path = None,
            Err(error) => warn(format_args!("the worktree is kept: {error:#}")),
        }
    }
    StepOutcome::CleanedUp
}
