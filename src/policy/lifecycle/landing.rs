//! What follows each step from approved work to the base.

use super::after_run::fault_in;
use super::{Findings, Report, Rules, blame, moves, scrutiny};
use crate::config::Land;
use crate::job::{
    Approval, Approver, Candidate, Cleared, Completion, Errand, Fault, Footing, Goal, Job, Landing,
    Purpose, Range, Reason, Room, Site, Stage, Uncleared, Why,
};
use crate::util::paths::list;

/// How often one run tries to land before the job backs off.
const TRIES: u32 = 3;

/// Sets approved work on its way.
pub fn begin(job: &mut Job, approval: Approval, found: &Findings, rules: Rules) -> Stage {
    job.work.gate_reruns = 0;
    match (job.site(), &found.head) {
        (Site::InPlace(_), _) if approval.needs(job.gate_commands()) => {
            Stage::CheckInPlace(approval)
        }
        (Site::InPlace(_), _) => finish_in_place(job, &approval, rules),
        (site, head) => match site.fork().cloned().zip(head.clone()) {
            Some((from, to)) => {
                Stage::Rebase { approval, own: Range { from, to }, tries: 0, is_again: false }
            }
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
        Some(why) => blame::reject(job, &approval, why, &found.complaint, rules),
        None => begin(job, approval, &found, rules),
    }
}

/// `None` where the report is not one that this stage's step can give.
pub fn after(job: &mut Job, stage: Stage, report: Report, rules: Rules) -> Option<Stage> {
    Some(match (stage, report) {
        (
            Stage::Rebase { approval, own, tries, .. },
            Report::Rebased { onto, tip, is_empty, is_remote, footing, scan },
        ) => {
            job.work.scan = Some(scan);
            let candidate = Candidate { own, onto, tip, is_empty, is_remote, tries, footing };
            job.work.gate_reruns = 0;
            settle_on(job, &candidate);
            clear(job, approval, candidate, rules)
        }
        (
            Stage::Rebase { approval, own, tries, .. },
            Report::Conflicted { onto, footing, base, paths },
        ) => {
            let (tip, fault) = (own.to.clone(), Fault::Conflict { base, paths });
            let candidate =
                Candidate { own, onto, tip, is_empty: false, is_remote: false, tries, footing };
            at_fault(job, approval, candidate, fault, rules)
        }

        (Stage::Check { approval, candidate }, Report::Ran(None)) => {
            let approval = approval.with_green(&candidate.tip, job.gate_commands());
            clear(job, approval, candidate, rules)
        }
        (Stage::Check { approval, candidate }, Report::Ran(Some(red))) => {
            at_fault(job, approval, candidate, Fault::Red(red), rules)
        }
        (Stage::Examine { approval, candidate }, Report::Examined(found)) => {
            if scrutiny::objects(job, &found, rules) {
                return Some(at_fault(job, approval, candidate, Fault::Doubt(found), rules));
            }
            // A change that a job ahead makes too is missing from this one's diff, so what was
            // found counts only once that job has landed.
            if candidate.footing == Footing::Line {
                return Some(Stage::Wait { approval, candidate, fault: None });
            }
            clear(job, Approval { is_examined: true, ..approval }, candidate, rules)
        }
        (Stage::Wait { approval, candidate, fault }, Report::AtFront) => {
            let candidate = Candidate { footing: Footing::Base, ..candidate };
            if let Some(fault) = fault {
                return Some(at_fault(job, approval, candidate, fault, rules));
            }
            settle_on(job, &candidate);
            let is_examined =
                approval.is_examined || (approval.needs_examining() && !candidate.is_empty);
            clear(job, Approval { is_examined, ..approval }, candidate, rules)
        }
        (Stage::CheckInPlace(approval), Report::Ran(None)) => {
            finish_in_place(job, &approval, rules)
        }
        (Stage::CheckInPlace(approval), Report::Ran(Some(red))) => {
            blame::red_gate(job, approval, None, red, rules)
        }
        (Stage::CheckBase { approval, why, output, .. }, Report::Ran(on_base)) => {
            blame::after_the_base(job, &approval, why, &output, on_base, rules)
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
            rebuild(job, cleared.approval().clone(), cleared.candidate().clone())
        }
        (
            Stage::Check { approval, candidate }
            | Stage::Examine { approval, candidate }
            | Stage::Wait { approval, candidate, .. }
            | Stage::CheckBase { approval, candidate, .. },
            Report::BaseMoved,
        ) => rebuild(job, approval, candidate),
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

/// It costs a try only where a person moved the base. The line's own changes cost nothing.
fn rebuild(job: &mut Job, approval: Approval, candidate: Candidate) -> Stage {
    let Candidate { own, tip, tries, footing, .. } = candidate;
    let tries = tries + u32::from(footing != Footing::Line);
    if tries >= TRIES {
        let detail = format!("its base moved {TRIES} times while it was being gated");
        let errand = Errand::to_land(Approval { commit: Some(tip), ..approval });
        return moves::wait(errand, Why::new(Reason::BaseBusy, detail));
    }
    // From the job's own commits: the last rebase dropped whatever the base had then, which it may
    // have lost since.
    change_room(job, |room| room.fork = Some(own.from.clone()));
    Stage::Rebase { approval, own, tries, is_again: true }
}

/// From here the job's own commits are those after `onto`, unless that may never land.
fn settle_on(job: &mut Job, candidate: &Candidate) {
    if candidate.footing != Footing::Line {
        change_room(job, |room| room.fork = Some(candidate.onto.clone()));
    }
}

fn change_room(job: &mut Job, change: impl FnOnce(&mut Room)) {
    if let Site::Apart(mut room) = job.site().clone() {
        change(&mut room);
        job.set_site(Site::Apart(room));
    }
}

/// The fault may be that of a job ahead, so nobody pays for it until those have landed.
fn at_fault(
    job: &mut Job,
    approval: Approval,
    candidate: Candidate,
    fault: Fault,
    rules: Rules,
) -> Stage {
    if candidate.footing == Footing::Line {
        return Stage::Wait { approval, candidate, fault: Some(fault) };
    }
    if !matches!(fault, Fault::Conflict { .. }) {
        settle_on(job, &candidate);
    }
    blame::fault(job, approval, candidate, fault, rules)
}

/// Takes a candidate to the next check that it has yet to pass.
fn clear(job: &mut Job, approval: Approval, candidate: Candidate, rules: Rules) -> Stage {
    let scan = job.work.scan.as_ref();
    let cleared = match Cleared::new(&approval, &candidate, job.gate_commands(), scan) {
        Ok(cleared) => cleared,
        Err(Uncleared::NotScanned) => return rebuild(job, approval, candidate),
        Err(Uncleared::NotGated) => return Stage::Check { approval, candidate },
        Err(Uncleared::Leaks(why)) => {
            let leaks = scan.into_iter().flat_map(|scan| scan.unwaived(&approval.waived));
            job.work.leaks_to_show = leaks.map(|leak| leak.fingerprint.clone()).collect();
            return at_fault(job, approval, candidate, Fault::Leak(why), rules);
        }
    };
    let Candidate { is_remote, is_empty, footing, .. } = candidate;
    if approval.needs_examining() && !is_empty {
        return Stage::Examine { approval, candidate };
    }
    let why = match footing {
        Footing::Line => return Stage::Wait { approval, candidate, fault: None },
        Footing::Stack => no_gate(job, &approval).or_else(|| Some(above_unapproved_work(job))),
        Footing::Base => needs_a_person(job, &approval, is_remote, is_empty, rules),
    };
    let Some(why) = why else {
        // Artifacts are delivered whatever becomes of the base.
        let is_delivered = is_empty && !job.work.artifacts.is_empty();
        return if is_delivered { clean_up(job, &cleared) } else { Stage::Route(cleared) };
    };
    let is_for_review = why.reason == Reason::AwaitingApproval || is_remote;
    change_room(job, |room| room.offered = (!is_remote).then_some(candidate.tip));
    if is_for_review && !rules.project.publish.is_empty() {
        return Stage::Publish { cleared, why };
    }
    moves::park(why, true)
}

/// Whether this work is expected to land as soon as it is green. Only such work joins the line.
pub fn lands_unasked(job: &Job, approval: &Approval, rules: Rules) -> bool {
    let is_reviewed = approval.needs_examining() && scrutiny::is_always_reviewed(job, rules);
    !is_reviewed && needs_a_person(job, approval, false, false, rules).is_none()
}

fn above_unapproved_work(job: &Job) -> Why {
    let below: Vec<&str> = job.site().below().iter().map(|below| below.slug.as_str()).collect();
    let detail = format!("it is finished on top of {}, and waits for your review", list(&below));
    Why::new(Reason::AwaitingApproval, detail)
}

fn no_gate(job: &Job, approval: &Approval) -> Option<Why> {
    (!approval.is_by_person() && job.own_gate().is_none())
        .then(|| Why::new(Reason::NoGate, "it is finished, but has no gate to check it"))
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
    if let Some(why) = no_gate(job, approval) {
        Some(why)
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
