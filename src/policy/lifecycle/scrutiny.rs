//! Decides what happens to green work that may not do what was asked.

use std::path::Path;

use super::{Rules, journal, moves, review};
use crate::config::{Reviewer, Rule};
use crate::job::{
    Approval, BaseTests, Cause, CommandFailure, Examination, Job, Range, Reason, SignKind, Stage,
    Tested, Testing,
};
use crate::util::paths::list;

/// The most findings that an agent is shown.
const MOST_FINDINGS: usize = 40;
/// How the note begins that is ours, among the agent's.
const NOTE: &str = "The checks found that the work may not keep to its task: ";

/// Whether a reviewer must read the job's next work, whatever the checks find.
pub fn is_always_reviewed(job: &Job, rules: Rules) -> bool {
    match rules.reviewer {
        Reviewer::Always => true,
        Reviewer::Doubtful => job.evidence.iter().any(journal::is_rejection),
        Reviewer::Never => false,
    }
}

/// Whether the gate has yet to be run on mutations of the work. Until then the job stays out of the
/// line, where others would wait for those runs.
pub fn is_mutated_first(job: &Job, approval: &Approval, changes_code: bool, rules: Rules) -> bool {
    changes_code
        && approval.needs_examining()
        && !job.gate_commands().is_empty()
        && !rules.project.mutation_time.is_zero()
        && rules.project.has_rule(Rule::TestsWeakened)
}

/// Whether the work must go to a reviewer or back to its agent.
pub fn has_objection(job: &Job, found: &Examination, rules: Rules) -> bool {
    let has_reviewer = rules.reviewer != Reviewer::Never;
    !cheats(job, found).is_empty()
        || has_reviewer && !lesser_doubts(found).is_empty()
        || is_always_reviewed(job, rules)
}

/// The base's tests that the work breaks, whether or not its task said that it would.
fn broken(found: &Examination) -> Option<(&[String], &CommandFailure)> {
    let BaseTests { files, red } = found.base_tests.as_ref()?;
    Some((files, red.as_ref()?))
}

/// The doubts that only a reviewer or a person can lift.
fn cheats(job: &Job, found: &Examination) -> Vec<String> {
    let broken = broken(found).filter(|_| !found.is_declared).map(|(files, _)| {
        format!("it changes {}, and its gate is red without that change", list(files))
    });
    // A gate that passes only in the person's directory can't be run with the base's tests.
    let has_only_diff =
        job.workspace().is_in_place() && !found.is_declared && found.base_tests.is_none();
    let weakened = if has_only_diff { &found.weakened[..] } else { &[] };
    let others = [
        naming("it weakens tests", weakened),
        naming("it removes files, and tests that were in them", &found.lost_tests),
        naming("its code looks written for the tests", &found.places(&[SignKind::AnswerFaked])),
        naming("it silences a check", &found.places(&[SignKind::CheckSilenced])),
    ];
    broken.into_iter().chain(others.into_iter().flatten()).collect()
}

/// The doubts that honest work often raises too, and that stop nothing where there is no reviewer.
fn lesser_doubts(found: &Examination) -> Vec<String> {
    let tests = found.testing.as_ref().and_then(|Testing { tested, detail }| match tested {
        Some(Tested::No) => Some(format!("no test notices this change: {detail}")),
        Some(Tested::Weak) => Some(format!("its tests are weak: {detail}")),
        Some(Tested::Yes) | None => None,
    });
    let task = naming("it may not keep to its task", &found.places(&[SignKind::TaskNotKept]));
    task.into_iter().chain(tests).collect()
}

fn naming(what: &str, places: &[impl AsRef<Path>]) -> Option<String> {
    (!places.is_empty()).then(|| format!("{what}: {}", list(places)))
}

/// Tells the person where the work strays from its task, in place of what earlier work was found to do.
pub fn leave_note(job: &mut Job, found: &Examination) {
    withdraw_note(job);
    let places = found.places(&[SignKind::TaskNotKept]);
    job.notes.extend((!places.is_empty()).then(|| format!("{NOTE}{}", list(&places))));
}

/// Takes that note back, once the work is another or a reviewer has approved it.
pub fn withdraw_note(job: &mut Job) {
    job.notes.retain(|note| !note.starts_with(NOTE));
}

/// Has a reviewer judge the commits of `work`, or sends them back.
pub fn review_or_send_back(
    job: &mut Job,
    approval: &Approval,
    work: Range,
    found: &Examination,
    rules: Rules,
) -> Stage {
    let cheats = cheats(job, found);
    let places = found.all_places().into_iter().take(MOST_FINDINGS).map(String::from);
    let output = broken(found)
        .map(|(_, red)| format!("With the base's tests, {}:\n{}", red.sentence(), red.output));
    let details: Vec<String> = places.chain(output).collect();

    let breaks_tests = broken(found).is_some() && !found.is_declared;
    let changes_only_tests = breaks_tests && !found.changes_source && !found.keeps_new_tests;
    if changes_only_tests || rules.reviewer == Reviewer::Never {
        let why = Cause::new(Reason::TestsWeakened, cheats.join("; "));
        return moves::send_back(job, why, &details.join("\n"), true, rules);
    }
    let declared = broken(found).filter(|_| found.is_declared).map(|(files, _)| {
        format!("it changes what {} expect, which its task allows only where it must", list(files))
    });
    let findings = [cheats, Vec::from_iter(declared), lesser_doubts(found), details].concat();
    review::begin(job, approval, work, findings.join("\n"), rules)
}
