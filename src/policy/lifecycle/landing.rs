//! The transitions that take approved work to the base.

use super::advance::add_names;
use super::after_run::fault_in;
use super::{Rules, StepOutcome, WorkspaceState, blame, moves, scrutiny};
use crate::config::{Land, Project, SHARED_FILE};
use crate::job::{
    Approval, Approver, BuiltOn, Candidate, Cause, Cleared, Completion, Fault, Goal, Interrupt,
    Job, Landing, Purpose, Range, Reason, RequestState, ResumePoint, Room, Stage, Uncleared,
    Workspace,
};
use crate::util::paths::list;

/// How many times one run tries to land before the job backs off.
const MAX_TRIES: u32 = 3;

/// Starts the landing of approved work.
pub fn begin(job: &mut Job, approval: Approval, found: &WorkspaceState, rules: Rules) -> Stage {
    job.work.gate_reruns = 0;
    match (job.workspace(), &found.head) {
        (Workspace::InPlace(_), _) if approval.needs(job.gate_commands()) => {
            Stage::CheckInPlace(approval)
        }
        (Workspace::InPlace(_), _) => examine_in_place(job, approval, rules),
        (workspace, head) => {
            let Some((from, to)) = workspace.fork().cloned().zip(head.clone()) else {
                let why = Cause::new(Reason::GitFailed, "where its work began is not known");
                return moves::park(why, true);
            };
            Stage::Rebase { approval, own: Range { from, to }, tries: 0, is_rebuild: false }
        }
    }
}

/// Resumes the landing of work that has waited. An approval covers only the commit that it was
/// given for.
pub fn resume_landing(
    job: &mut Job,
    approval: Approval,
    mut found: WorkspaceState,
    rules: Rules,
) -> Stage {
    let names_commit = approval.commit.is_some();
    let has_new_commit = names_commit && approval.commit != found.head;
    if approval.is_by_person() {
        found.missing_artifacts.clear();
        if has_new_commit || (names_commit && !found.uncommitted.is_empty()) {
            let detail = "its worktree has changed since you accepted it";
            return moves::park(Cause::new(Reason::Taken, detail), true);
        }
    } else if has_new_commit {
        return moves::launch(job, Purpose::Work, rules.limits);
    }
    match fault_in(&found) {
        Some(why) => blame::reject(job, &approval, why, &found.commit_error, rules),
        None => begin(job, approval, &found, rules),
    }
}

/// The transitions of the stages from `Rebase` to `Land`.
pub fn after_step(
    job: &mut Job,
    stage: Stage,
    outcome: StepOutcome,
    rules: Rules,
) -> Option<Stage> {
    use StepOutcome::*;
    Some(match (stage, outcome) {
        (
            Stage::Rebase { approval, own, tries, .. },
            Rebased { onto, tip, is_empty, is_remote, built_on, scan },
        ) => {
            let candidate = Candidate { own, onto, tip, is_empty, is_remote, tries, built_on };
            job.work.scan = Some(scan);
            job.work.gate_failure = None;
            job.work.gate_reruns = 0;
            set_fork_point(job, &candidate);
            next_check(job, approval, candidate, rules)
        }
        (
            Stage::Rebase { approval, own, tries, .. },
            Conflicted { onto, built_on, base, paths, turn },
        ) => {
            let tip = own.to.clone();
            let candidate =
                Candidate { own, onto, tip, is_empty: false, is_remote: false, tries, built_on };
            let fault = Fault::Conflict { base, paths, turn: Some(turn) };
            handle_fault(job, approval, candidate, fault, rules)
        }
        (Stage::Rebase { .. }, MergedFromAbove { range, own }) => Stage::Cleanup(Completion {
            reason: Reason::Merged,
            range: Some(range),
            own,
            verified: false,
        }),

        (Stage::Check { approval, candidate }, Ran(None)) => {
            let approval = approval.with_green(&candidate.tip, job.gate_commands());
            next_check(job, approval, candidate, rules)
        }
        (Stage::Check { approval, candidate }, Ran(Some(red))) => {
            handle_fault(job, approval, candidate, Fault::Red(red), rules)
        }
        (Stage::CheckInPlace(approval), Ran(None)) => examine_in_place(job, approval, rules),
        (Stage::ExamineInPlace { approval, work }, Examined(found)) => match found.leak.clone() {
            // No agent can take a secret out of the history of the person's branch.
            Some(why) if why.reason == Reason::SecretCommitted => moves::park(why, true),
            Some(why) => blame::reject(job, &approval, why, "", rules),
            None if scrutiny::has_objection(job, &found, rules) => {
                scrutiny::review_or_send_back(job, &approval, work, &found, rules)
            }
            None => finish_in_place(job, &approval, rules),
        },
        (Stage::CheckInPlace(approval), Ran(Some(red))) => {
            blame::red_gate(job, approval, None, red, rules)
        }
        (Stage::CheckBase { approval, candidate, why, output, in_setup, .. }, outcome) => {
            match outcome {
                // A base that was red under the candidate may have been repaired since.
                BaseMoved | RanOnOldBase(Some(_)) => rebuild(job, approval, candidate),
                BaseUnusable(cause) if blame::is_the_bases_fault(&cause, in_setup) => {
                    let approval = approval.of_commit(candidate.restore_point());
                    moves::wait(ResumePoint::to_land(approval), cause)
                }
                Ran(on_base) => {
                    blame::after_base_check(job, &approval, why, &output, on_base, rules)
                }
                RanOnOldBase(None) | BaseUnusable(_) => {
                    blame::after_base_check(job, &approval, why, &output, None, rules)
                }
                _ => return None,
            }
        }

        (Stage::Examine { approval, candidate }, Examined(found)) => {
            if scrutiny::has_objection(job, &found, rules) {
                handle_fault(job, approval, candidate, Fault::Doubt(found), rules)
            } else if candidate.built_on == BuiltOn::Line {
                // A change that a job ahead also makes is missing from this job's diff, so the
                // examination counts only once that job has landed.
                Stage::Wait { approval, candidate, fault: None }
            } else {
                join_line_or_go_on(job, approval, candidate, rules)
            }
        }
        (Stage::Wait { approval, candidate, fault }, AtFront) => {
            let candidate = Candidate { built_on: BuiltOn::Base, ..candidate };
            if let Some(fault) = fault {
                return Some(handle_fault(job, approval, candidate, fault, rules));
            }
            set_fork_point(job, &candidate);
            let is_examined =
                approval.is_examined || (approval.needs_examining() && !candidate.is_empty);
            next_check(job, Approval { is_examined, ..approval }, candidate, rules)
        }

        (Stage::Publish { why, .. }, Ran(None)) => moves::park(why, true),
        (Stage::Publish { .. }, Ran(Some(red))) => {
            let detail = format!("it is finished, but {}", red.with_last_line());
            moves::park(Cause::new(Reason::PublishFailed, detail), true)
        }
        (Stage::Route(cleared), Routed { .. }) if rules.is_paused => {
            land_later(&cleared, Cause::new(Reason::Paused, Interrupt::Stopped.to_string()))
        }
        (Stage::Route(cleared), Routed { route, trace }) if !cleared.candidate().is_empty => {
            Stage::Land(Landing { cleared, route, trace })
        }
        (Stage::Route(cleared), NothingToLand) if cleared.candidate().is_empty => {
            clean_up(job, &cleared)
        }
        (Stage::Land(landing), Landed) => clean_up(job, &landing.cleared),
        (Stage::Land(landing), NotLanded) => Stage::Prepare(start_over(&landing.cleared)),
        (Stage::Land(Landing { cleared, .. }), TryAgain(why)) => {
            let has_a_try = cleared.candidate().tries + 1 < MAX_TRIES;
            if has_a_try {
                Stage::Route(cleared.with_try_counted())
            } else {
                land_later(&cleared, why)
            }
        }

        (
            Stage::Check { approval, candidate }
            | Stage::Examine { approval, candidate }
            | Stage::Wait { approval, candidate, .. },
            BaseMoved,
        ) => rebuild(job, approval, candidate),
        (Stage::Route(cleared) | Stage::Land(Landing { cleared, .. }), BaseMoved) => {
            rebuild(job, cleared.approval().clone(), cleared.candidate().clone())
        }
        _ => return None,
    })
}

/// The goal that lands a cleared candidate in a later run. The room is clean at the candidate's
/// tip.
pub fn start_over(cleared: &Cleared) -> Goal {
    let approval = cleared.approval().of_commit(&cleared.candidate().tip);
    Goal::Land { approval, is_disturbed: false }
}

fn land_later(cleared: &Cleared, why: Cause) -> Stage {
    moves::wait(ResumePoint::Prepare(start_over(cleared)), why)
}

/// Goes back to `Rebase`. This spends a try only if a person moved the base, not if the line
/// changed.
fn rebuild(job: &mut Job, approval: Approval, candidate: Candidate) -> Stage {
    let Candidate { own, tip, tries, built_on, .. } = candidate;
    let tries = tries + u32::from(built_on != BuiltOn::Line);
    if tries >= MAX_TRIES {
        let detail = format!("its base moved {MAX_TRIES} times while it was being gated");
        let resume_point = ResumePoint::to_land(approval.of_commit(&tip));
        return moves::wait(resume_point, Cause::new(Reason::BaseBusy, detail));
    }
    // Start from the job's original commits. The last rebase dropped changes that the base already
    // had, and the base may have lost those since.
    change_room(job, |room| room.fork = Some(own.from.clone()));
    Stage::Rebase { approval, own, tries, is_rebuild: true }
}

/// Makes `onto` the room's fork point, unless `onto` belongs to a job in line and may never land.
fn set_fork_point(job: &mut Job, candidate: &Candidate) {
    if candidate.built_on != BuiltOn::Line {
        change_room(job, |room| room.fork = Some(candidate.onto.clone()));
    }
}

fn change_room(job: &mut Job, change: impl FnOnce(&mut Room)) {
    if let Workspace::Room(mut room) = job.workspace().clone() {
        change(&mut room);
        job.set_workspace(Workspace::Room(room));
    }
}

/// Handles a fault. A job ahead in line may have caused it, so blame waits until those jobs have
/// landed.
fn handle_fault(
    job: &mut Job,
    approval: Approval,
    candidate: Candidate,
    fault: Fault,
    rules: Rules,
) -> Stage {
    if candidate.built_on == BuiltOn::Line {
        return Stage::Wait { approval, candidate, fault: Some(fault) };
    }
    if !matches!(fault, Fault::Conflict { .. }) {
        set_fork_point(job, &candidate);
    }
    match fault {
        Fault::Conflict { base, paths, turn } => {
            job.work.turn = turn;
            let detail = format!("it conflicts with {base} in {}", list(&paths));
            let why = Cause::new(Reason::MergeConflict, detail);
            add_names(&mut job.conflicts, paths);
            let Candidate { onto, own, .. } = candidate;
            let command = match job.work.forge.theirs {
                Some(_) => format!("git merge --no-edit {onto}"),
                None => format!("git rebase --no-update-refs --onto {onto} {}", own.from),
            };
            blame::conflict(job, &approval, why, &command, own.from, rules)
        }
        Fault::Leak(why) => blame::reject(job, &approval, why, "", rules),
        Fault::Red(red) => blame::red_gate(job, approval, Some(candidate), red, rules),
        Fault::Doubt(found) => {
            let work = Range { from: candidate.onto, to: candidate.tip };
            scrutiny::review_or_send_back(job, &approval, work, &found, rules)
        }
    }
}

/// Moves on with work that has passed its examination. If that was made beside the line, it joins now.
fn join_line_or_go_on(
    job: &mut Job,
    approval: Approval,
    candidate: Candidate,
    rules: Rules,
) -> Stage {
    let changes_code = job.work.scan.as_ref().is_some_and(|scan| scan.changes_code);
    let was_beside = scrutiny::is_mutated_first(job, &approval, changes_code, rules);
    let approval = Approval { is_examined: true, ..approval };
    let joins = candidate.built_on == BuiltOn::Base
        && !candidate.is_remote
        && lands_automatically(job, &approval, rules);
    if was_beside && joins {
        let own = Range { from: candidate.onto, to: candidate.tip };
        return Stage::Rebase { approval, own, tries: 0, is_rebuild: false };
    }
    next_check(job, approval, candidate, rules)
}

/// Returns the stage of the next check that the candidate has yet to pass, or else of its landing.
fn next_check(job: &mut Job, approval: Approval, candidate: Candidate, rules: Rules) -> Stage {
    let scan = job.work.scan.as_ref();
    let cleared = match Cleared::new(&approval, &candidate, job.gate_commands(), scan) {
        Ok(cleared) => cleared,
        Err(Uncleared::NotScanned) => return rebuild(job, approval, candidate),
        Err(Uncleared::NotGated) => return Stage::Check { approval, candidate },
        Err(Uncleared::Leaks(why)) => {
            let leaks = scan.into_iter().flat_map(|scan| scan.unwaived(&approval.waived));
            job.work.leaks_to_show = leaks.map(|leak| leak.fingerprint.clone()).collect();
            return handle_fault(job, approval, candidate, Fault::Leak(why), rules);
        }
    };
    let Candidate { is_remote, is_empty, built_on, .. } = candidate;
    if approval.needs_examining() && !is_empty {
        return Stage::Examine { approval, candidate };
    }
    let why = match built_on {
        BuiltOn::Line => return Stage::Wait { approval, candidate, fault: None },
        BuiltOn::Stack => no_gate(job, &approval).or_else(|| Some(above_unapproved_work(job))),
        BuiltOn::Base => needs_a_person(job, &approval, is_remote, is_empty, rules)
            .or_else(|| changed_settings(job, &approval)),
    };
    let Some(why) = why else {
        // A job that made only artifacts has nothing to land, so the base's state doesn't matter.
        let is_delivered = is_empty && !job.work.artifacts.is_empty();
        return if is_delivered { clean_up(job, &cleared) } else { Stage::Route(cleared) };
    };
    let is_for_review = why.reason == Reason::AwaitingApproval || is_remote;
    let is_offered = !is_remote || rules.project.land == Land::Pr;
    change_room(job, |room| room.offered = is_offered.then_some(candidate.tip));
    // New work needs a new request.
    job.pull_request.take_if(|request| request.state != RequestState::Open);
    if is_for_review && !rules.project.publish.is_empty() {
        return Stage::Publish { cleared, why };
    }
    moves::park(why, true)
}

/// Whether this work is expected to land as soon as it is green. Only such work joins the line.
pub fn lands_automatically(job: &Job, approval: &Approval, rules: Rules) -> bool {
    let is_reviewed = approval.needs_examining() && scrutiny::is_always_reviewed(job, rules);
    !is_reviewed && needs_a_person(job, approval, false, false, rules).is_none()
}

fn above_unapproved_work(job: &Job) -> Cause {
    let below: Vec<&str> =
        job.workspace().below().iter().map(|below| below.slug.as_str()).collect();
    let detail = format!("it is finished on top of {}, and waits for your review", list(&below));
    Cause::new(Reason::AwaitingApproval, detail)
}

fn no_gate(job: &Job, approval: &Approval) -> Option<Cause> {
    // Only work that a person has accepted is pushed without a gate.
    let is_accepted = approval.is_by_person() || job.request_in(RequestState::Open).is_some();
    (!is_accepted && job.own_gate().is_none())
        .then(|| Cause::new(Reason::NoGate, "it is finished, but has no gate to check it"))
}

/// Once new settings are on the base, every job there waits until the person trusts them.
fn changed_settings(job: &Job, approval: &Approval) -> Option<Cause> {
    let waits = job.changes_settings() && !approval.is_by_person();
    let detail = || format!("it is finished, but changes the project's settings in {SHARED_FILE}");
    waits.then(|| Cause::new(Reason::SettingsChanged, detail()))
}

/// Why green work must wait for a person, if it must.
fn needs_a_person(
    job: &Job,
    approval: &Approval,
    is_remote: bool,
    is_empty: bool,
    rules: Rules,
) -> Option<Cause> {
    let waits = !is_empty && waits_for_review(rules.project, is_remote, approval.is_by_person());
    let detail = || match job.base.as_deref().unwrap_or_default() {
        base if is_remote && rules.project.land == Land::Pr => {
            format!("it is finished, and waits to be pushed for a pull request to {base}")
        }
        base if is_remote => format!("it is finished, and waits to be merged into {base}"),
        _ => "it is finished, and waits for your review".to_owned(),
    };
    no_gate(job, approval).or_else(|| waits.then(|| Cause::new(Reason::AwaitingApproval, detail())))
}

/// Whether green work that changes its base will wait for a person, instead of landing.
pub fn waits_for_review(project: &Project, has_remote_base: bool, is_accepted: bool) -> bool {
    has_remote_base || (!is_accepted && project.land != Land::Auto)
}

fn clean_up(job: &Job, cleared: &Cleared) -> Stage {
    let mut range = cleared.range();
    if cleared.candidate().is_empty {
        range.to = range.from.clone();
    }
    let has_artifacts = !job.work.artifacts.is_empty();
    Stage::Cleanup(Completion::of(Some(range), has_artifacts, cleared.is_verified()))
}

/// Outside git there are no commits to examine.
fn examine_in_place(job: &mut Job, approval: Approval, rules: Rules) -> Stage {
    match commits_in_place(job).filter(|work| approval.needs_examining() && work.from != work.to) {
        Some(work) => Stage::ExamineInPlace { approval, work },
        None => finish_in_place(job, &approval, rules),
    }
}

fn commits_in_place(job: &Job) -> Option<Range> {
    match job.workspace() {
        Workspace::InPlace(place) => place.commits.clone(),
        _ => None,
    }
}

/// Ends a job that ran in place. Its work is already on the branch, so there is nothing to land.
fn finish_in_place(job: &mut Job, approval: &Approval, rules: Rules) -> Stage {
    let is_empty = approval.by == Approver::IdleAgent;
    if let Some(why) = needs_a_person(job, approval, false, is_empty, rules) {
        return moves::park(why, true);
    }
    let range = commits_in_place(job);
    let verified = approval.needs(job.gate_commands());
    moves::complete(job, Completion::of(range, !job.work.artifacts.is_empty(), verified), "")
}
