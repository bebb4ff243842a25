//! What follows each step from approved work to the base.

use super::after_run::fault_in;
use super::{Findings, Red, Report, Rules, moves, scrutiny};
use crate::base::paths::list;
use crate::config::Land;
use crate::job::{
    Approval, Approver, Candidate, Cleared, Commit, Completion, Errand, Goal, Job, Landing,
    Purpose, Range, Reason, Site, Stage, Why,
};

/// How often one run tries to land before the job backs off.
const TRIES: u32 = 3;

/// Sets approved work on its way.
pub fn begin(job: &mut Job, approval: Approval, found: &Findings, rules: Rules) -> Stage {
    match (job.site(), &found.head) {
        (Site::InPlace(_), _) if approval.needs(job.gate_commands()) => {
            Stage::CheckInPlace(approval)
        }
        (Site::InPlace(_), _) => finish_in_place(job, &approval, rules),
        (site, head) => match site.fork().cloned().zip(head.clone()) {
            Some((from, to)) => Stage::Rebase { approval, own: Range { from, to }, tries: 0 },
            None => {
                moves::park(Why::new(Reason::GitFailed, "where its work began is not known"), true)
            }
        },
    }
}

/// Approved work has waited. An approval covers the commit that it was given for, and no later work.
pub fn after_waiting(
    job: &mut Job,
    approval: Approval,
    mut found: Findings,
    rules: Rules,
) -> Stage {
    let is_bound = approval.commit.is_some();
    let has_new_commit = is_bound && approval.commit != found.head;
    if approval.is_by_person() {
        found.missing_artifacts.clear();
        if has_new_commit || (is_bound && !found.uncommitted.is_empty()) {
            let detail = "its worktree has changed since you accepted it";
            return moves::park(Why::new(Reason::Taken, detail), true);
        }
    } else if has_new_commit {
        return moves::launch(job, Purpose::Work, rules.limits);
    }
    match fault_in(&found) {
        Some(why) => reject(job, &approval, why, &found.complaint, rules),
        None => begin(job, approval, &found, rules),
    }
}

/// `None` where the report is not one that this stage's step can give.
pub fn after(job: &mut Job, stage: Stage, report: Report, rules: Rules) -> Option<Stage> {
    Some(match (stage, report) {
        (
            Stage::Rebase { approval, own, tries },
            Report::Rebased { onto, tip, is_empty, is_remote },
        ) => {
            set_fork(job, &onto);
            clear(job, approval, Candidate { own, onto, tip, is_empty, is_remote, tries }, rules)
        }
        (Stage::Rebase { approval, .. }, Report::Leaks { onto, why, .. }) => {
            set_fork(job, &onto);
            reject(job, &approval, why, "", rules)
        }
        (Stage::Rebase { approval, own, .. }, Report::Conflict { base, onto, paths }) => {
            let detail = format!("it conflicts with {base} in {}", list(&paths));
            let command = format!("git rebase --no-update-refs --onto {onto} {}", own.from);
            reject(job, &approval, Why::new(Reason::MergeConflict, detail), &command, rules)
        }

        (Stage::Check { approval, candidate }, Report::Ran(None)) => {
            let approval = approval.with_green(&candidate.tip, job.gate_commands());
            clear(job, approval, candidate, rules)
        }
        (Stage::Check { approval, candidate }, Report::Ran(Some(red))) => {
            gate_red(job, approval, Some(candidate), red, rules)
        }
        (Stage::Examine { approval, candidate }, Report::Examined(found)) => {
            scrutiny::after_examining(job, &approval, &candidate, &found, rules).unwrap_or_else(
                || clear(job, Approval { is_examined: true, ..approval }, candidate, rules),
            )
        }
        (Stage::CheckInPlace(approval), Report::Ran(None)) => {
            finish_in_place(job, &approval, rules)
        }
        (Stage::CheckInPlace(approval), Report::Ran(Some(red))) => {
            gate_red(job, approval, None, red, rules)
        }
        (Stage::CheckBase { approval, mut why, output, .. }, Report::Ran(red)) => {
            if why.reason == Reason::GateBroken {
                if let Some(red) = red.as_ref().filter(|red| red.cannot_run) {
                    let detail =
                        format!("its gate cannot run, even on the base: {}", red.with_last_line());
                    return Some(moves::park(Why::new(why.reason, detail), true));
                }
                why.reason = Reason::GateRed;
            }
            why.detail.extend(red.map(|_| "; it is red on base too"));
            reject(job, &approval, why, &output, rules)
        }

        (Stage::Publish { why, .. }, Report::Ran(None)) => moves::park(why, true),
        (Stage::Publish { .. }, Report::Ran(Some(red))) => {
            let detail = format!("it is finished, but {}", red.with_last_line());
            moves::park(Why::new(Reason::PublishFailed, detail), true)
        }

        (Stage::Route(cleared), Report::Routed { route, trace })
            if !cleared.candidate().is_empty =>
        {
            Stage::Land(Landing { cleared, route, trace })
        }
        (Stage::Route(cleared), Report::NothingToLand) if cleared.candidate().is_empty => {
            clean_up(job, &cleared)
        }
        (Stage::Route(cleared) | Stage::Land(Landing { cleared, .. }), Report::BaseMoved) => {
            let Candidate { own, tries, .. } = cleared.candidate().clone();
            if tries + 1 >= TRIES {
                let detail = format!("its base moved {TRIES} times while it was being gated");
                return Some(give_up(&cleared, Why::new(Reason::BaseBusy, detail)));
            }
            // From the job's own commits: the last rebase dropped whatever the base had then, which
            // it may have lost since.
            set_fork(job, &own.from);
            Stage::Rebase { approval: cleared.approval().clone(), own, tries: tries + 1 }
        }
        (Stage::Land(Landing { cleared, .. }), Report::TryAgain(why)) => {
            if cleared.candidate().tries + 1 >= TRIES {
                return Some(give_up(&cleared, why));
            }
            Stage::Route(cleared.after_a_try())
        }
        (Stage::Land(landing), Report::NotLanded) => Stage::Prepare(start_over(&landing.cleared)),
        (Stage::Land(landing), Report::Landed) => clean_up(job, &landing.cleared),
        (Stage::Cleanup(completion), Report::CleanedUp) => moves::complete(job, completion, ""),
        _ => return None,
    })
}

/// To land a cleared candidate some other time. The room is clean at its tip.
pub fn start_over(cleared: &Cleared) -> Goal {
    let commit = Some(cleared.candidate().tip.clone());
    Goal::Land { approval: Approval { commit, ..cleared.approval().clone() }, is_disturbed: false }
}

fn give_up(cleared: &Cleared, why: Why) -> Stage {
    moves::wait(Errand::Prepare(start_over(cleared)), why)
}

fn set_fork(job: &mut Job, fork: &Commit) {
    if let Site::Apart(mut room) = job.site().clone() {
        room.fork = Some(fork.clone());
        job.set_site(Site::Apart(room));
    }
}

/// Takes a candidate to the next check that it has yet to pass.
fn clear(job: &Job, approval: Approval, candidate: Candidate, rules: Rules) -> Stage {
    let Some(cleared) = Cleared::new(&approval, &candidate, job.gate_commands()) else {
        return Stage::Check { approval, candidate };
    };
    let Candidate { is_remote, is_empty, .. } = candidate;
    if approval.needs_examining() && !is_empty {
        return Stage::Examine { approval, candidate };
    }
    let Some(why) = needs_a_person(job, &approval, is_remote, is_empty, rules) else {
        // Artifacts are delivered whatever becomes of the base.
        let is_delivered = is_empty && !job.work.artifacts.is_empty();
        return if is_delivered { clean_up(job, &cleared) } else { Stage::Route(cleared) };
    };
    let is_for_review = why.reason == Reason::AwaitingApproval || is_remote;
    if is_for_review && !rules.project.publish.is_empty() {
        return Stage::Publish { cleared, why };
    }
    moves::park(why, true)
}

/// Why green work must wait for a person, if it must.
fn needs_a_person(
    job: &Job,
    approval: &Approval,
    is_remote: bool,
    is_empty: bool,
    rules: Rules,
) -> Option<Why> {
    let waits =
        |detail: &str| Why::new(Reason::AwaitingApproval, format!("it is finished, {detail}"));
    if !approval.is_by_person() && job.own_gate().is_none() {
        Some(Why::new(Reason::NoGate, "it is finished, but has no gate to check it"))
    } else if is_empty {
        None
    } else if is_remote {
        let base = job.base.as_deref().unwrap_or_default();
        Some(waits(&format!("and waits to be merged into {base}")))
    } else if !approval.is_by_person() && rules.project.land == Land::Review {
        Some(waits("and waits for your review"))
    } else {
        None
    }
}

fn clean_up(job: &Job, cleared: &Cleared) -> Stage {
    let mut range = cleared.range();
    if cleared.candidate().is_empty {
        range.to = range.from.clone();
    }
    let has_artifacts = !job.work.artifacts.is_empty();
    Stage::Cleanup(Completion::of(Some(range), has_artifacts, cleared.is_verified()))
}

/// The work is already where it belongs, so the gate could only say whether it is good.
fn finish_in_place(job: &mut Job, approval: &Approval, rules: Rules) -> Stage {
    let is_empty = approval.by == Approver::IdleAgent;
    if let Some(why) = needs_a_person(job, approval, false, is_empty, rules) {
        return moves::park(why, true);
    }
    let range = match job.site() {
        Site::InPlace(place) => place.commits.clone(),
        _ => None,
    };
    let verified = approval.needs(job.gate_commands());
    moves::complete(job, Completion::of(range, !job.work.artifacts.is_empty(), verified), "")
}

fn gate_red(
    job: &mut Job,
    approval: Approval,
    candidate: Option<Candidate>,
    red: Red,
    rules: Rules,
) -> Stage {
    if approval.by == Approver::IdleAgent {
        return moves::silent_no_op(", and its gate is red");
    }
    let why = Why::new(Reason::GateRed, format!("the gate is red: {}", red.sentence()));
    let will_park =
        approval.is_by_person() || moves::no_attempt_left(job, &why, rules.limits).is_some();
    match candidate.filter(|_| will_park || red.cannot_run) {
        // The base shows whether that is the agent's doing.
        Some(candidate) if red.cannot_run => {
            let why = Why::new(Reason::GateBroken, why.detail);
            Stage::CheckBase { approval, candidate, why, output: red.output }
        }
        Some(candidate) => Stage::CheckBase { approval, candidate, why, output: red.output },
        None => reject(job, &approval, why, &red.output, rules),
    }
}

/// What a person has accepted is not changed again behind their back.
fn reject(job: &mut Job, approval: &Approval, why: Why, evidence: &str, rules: Rules) -> Stage {
    if approval.is_by_person() {
        return moves::turn_down(job, why, evidence, true);
    }
    moves::send_back(job, why, evidence, true, rules.limits)
}
