//! Starts a review, and acts on the reviewer's answer.

use itertools::Itertools;

use super::{LaunchResult, Rules, escalation, moves, scrutiny};
use crate::job::{
    Approval, Cause, Check, CheckResult, Classification, Commit, Criterion, CriterionResult, Goal,
    Job, LaunchRecord, Outcome, Purpose, Range, Reason, Rejection, ResumePoint, Review, Stage,
    Stop, Verdict,
};
use crate::policy::{repetition, review_answer};
use crate::util::text::{abridge, clip, one_line, printable, unpunctuated};

/// The most characters of a text in a job's `error`, in a criterion, in its evidence, and in a prompt.
const LONGEST_LINE: usize = 300;
const LONGEST_CRITERION: usize = 1000;
const LONGEST_EVIDENCE: usize = 2000;
const LONGEST_PROSE: usize = 6000;

const MOST_CRITERIA: usize = 100;
const MOST_REJECTIONS: usize = 5;

/// The text of a criterion that the task does not have.
const UNASKED: &str = "(added by the reviewer)";

/// Has a reviewer judge `work`, with what the checks found in it.
pub fn begin(
    job: &mut Job,
    approval: &Approval,
    work: Range,
    findings: String,
    rules: Rules,
) -> Stage {
    let review =
        Review { approval: approval.of_commit(&work.to), work, findings, log: job.log.clone() };
    moves::launch(job, Purpose::Review(Box::new(review)), rules.limits)
}

/// Numbers the criteria that a reviewer is about to be asked.
pub fn unchecked(texts: &[String], is_goal: bool) -> Vec<Criterion> {
    let criterion = |(text, number): (&String, usize)| Criterion {
        number,
        text: line(text, LONGEST_CRITERION),
        result: CriterionResult::Unchecked,
        detail: String::new(),
        is_goal,
    };
    texts.iter().zip(1..=MOST_CRITERIA).map(criterion).collect()
}

/// What a review that ran to its end comes to.
struct Judgement {
    /// Inconclusive if the reviewer gave no answer.
    result: CheckResult,
    /// The reason on the verdict's line.
    why: String,
    prose: String,
    criteria: Vec<Criterion>,
    is_again: bool,
}

impl Judgement {
    /// `None` if the reviewer did not finish.
    fn of(job: &Job, ended: &LaunchResult) -> Option<Judgement> {
        let run = &ended.run;
        let has_finished = run.outcome == Outcome::Success && !ended.flooded;
        let answer = review_answer::read(run.reply.as_deref().filter(|_| has_finished)?);
        let answered = |asked: &Criterion| {
            let said = answer.criteria.get(&asked.number).copied();
            let (result, words) = said.unwrap_or((CriterionResult::Unchecked, ""));
            Criterion { result, detail: line(words, LONGEST_CRITERION), ..asked.clone() }
        };
        let mut criteria = Vec::from_iter(job.criteria.iter().map(answered));
        // A reviewer may split the goal, or miscount. Its objection stands all the same.
        let unasked = answer.criteria.keys().filter(|it| !(1..=job.criteria.len()).contains(it));
        let added = |number: &usize| Criterion {
            number: *number,
            text: UNASKED.into(),
            result: CriterionResult::Unchecked,
            detail: String::new(),
            is_goal: true,
        };
        let unasked = unasked.sorted().map(|number| answered(&added(number)));
        criteria.extend(unasked.filter(is_unmet).take(MOST_CRITERIA));
        let has_words = [answer.why, &answer.prose].concat().contains(char::is_alphanumeric);
        let result = match answer.approves {
            Some(_) if criteria.iter().any(is_unmet) => CheckResult::Failed,
            // A command that exits with an error has approved nothing, whatever it printed.
            Some(true) if run.verdict != Some(Verdict::Fail) => CheckResult::Passed,
            // An author could do nothing with a bare rejection.
            Some(false) if has_words || (answer.is_again && !job.work.rejections.is_empty()) => {
                CheckResult::Failed
            }
            _ => CheckResult::Inconclusive,
        };
        let is_overruled = answer.approves == Some(true) && result != CheckResult::Passed;
        Some(Judgement {
            result,
            why: if is_overruled { String::new() } else { line(answer.why, LONGEST_CRITERION) },
            prose: abridge(&printable(&answer.prose), LONGEST_PROSE),
            criteria,
            is_again: answer.is_again,
        })
    }

    fn unmet(&self) -> impl Iterator<Item = &Criterion> {
        self.criteria.iter().filter(|it| is_unmet(it))
    }

    /// The verdict's reason, or else the first criterion that is not met.
    fn headline(&self) -> String {
        match self.unmet().next().filter(|_| self.why.is_empty()) {
            Some(Criterion { number, text, detail, .. }) => {
                let why = if detail.is_empty() { text } else { detail };
                format!("criterion {number} is not met: {why}")
            }
            None => self.why.clone(),
        }
    }

    fn rejection(&self) -> Rejection {
        let told = |Criterion { number, text, detail, .. }: &Criterion| {
            format!("Criterion {number} is not met: {text}\n{detail}")
        };
        let unmet = clip(&paragraphs(self.unmet().map(told)), LONGEST_PROSE).into_owned();
        let headline = Some(self.headline()).filter(|it| !it.is_empty());
        Rejection {
            complaint: line(headline.as_ref().unwrap_or(&self.prose), LONGEST_CRITERION),
            words: paragraphs([self.why.clone(), unmet, self.prose.clone()]),
            unmet: self.unmet().filter(|it| !it.is_goal).map(|it| it.text.clone()).collect(),
            ..Rejection::default()
        }
    }
}

fn is_unmet(criterion: &Criterion) -> bool {
    criterion.result == CriterionResult::Unmet
}

fn line(text: &str, longest: usize) -> String {
    clip(&one_line(&printable(text)), longest).into_owned()
}

fn paragraphs(texts: impl IntoIterator<Item = String>) -> String {
    texts.into_iter().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()).join("\n\n")
}

/// A review's result and its words, for the row's evidence. `None` if the reviewer did not finish.
pub fn evidence(job: &Job, ended: &LaunchResult) -> Option<(CheckResult, String)> {
    let judgement = Judgement::of(job, ended)?;
    let words = paragraphs([judgement.headline(), judgement.prose]);
    Some((judgement.result, abridge(&words, LONGEST_EVIDENCE)))
}

/// The reviewer's answer in one word, if it gave one.
pub fn outcome(job: &Job, ended: &LaunchResult) -> Option<&'static str> {
    let result = Judgement::of(job, ended)?.result;
    (result != CheckResult::Inconclusive)
        .then(|| LaunchRecord::answer(result == CheckResult::Passed))
}

/// Acts on a reviewer's answer. Outages and stops by a person have already been handled. `stop` is
/// why we stopped the reviewer, if we did.
pub fn after_review(
    job: &mut Job,
    review: Review,
    ended: &LaunchResult,
    stop: Option<Stop>,
    rules: Rules,
) -> Stage {
    match Judgement::of(job, ended) {
        Some(Judgement { result: CheckResult::Passed, criteria, .. }) => {
            job.criteria = criteria;
            job.work.rejections.clear();
            scrutiny::withdraw_note(job);
            let approval = Approval { is_examined: true, ..review.approval };
            Stage::Prepare(Goal::Land { approval, is_disturbed: false })
        }
        Some(judgement) if judgement.result == CheckResult::Failed => reject(job, judgement, rules),
        _ if stop == Some(Stop::JobUsd) || ended.run.outcome == Outcome::Budget => {
            let detail = "it is finished, but reached limits.job_usd during its review";
            moves::park(Cause::new(Reason::JobUsd, detail), true)
        }
        _ if job.interruptions < rules.limits.interruptions => {
            job.interruptions += 1;
            let again = Purpose::Review(Box::new(review));
            // The reviewer's agent may be failing every job. Backing off gives other jobs time to
            // show that.
            let is_false_start = ended.run.outcome == Outcome::Failed && !ended.run.worked;
            match ended.run.error.as_ref().filter(|_| is_false_start) {
                Some(words) => {
                    let why =
                        Cause::new(Reason::AgentError, format!("the reviewer failed: {words}"));
                    moves::wait(ResumePoint::to_launch(again), why)
                }
                None => moves::launch(job, again, rules.limits),
            }
        }
        _ => {
            let spent = rules.limits.interruptions;
            let detail =
                format!("the reviewer gave no answer; limits.interruptions ({spent}) is spent");
            moves::park(Cause::new(Reason::ReviewRejected, detail), true)
        }
    }
}

/// Sends the work back. If it has been rejected for the same thing before, another round would
/// settle nothing, so the next agent of the ladder tries, or else a person decides.
fn reject(job: &mut Job, judgement: Judgement, rules: Rules) -> Stage {
    let new = judgement.rejection();
    let mut counted = job.work.rejections.iter().rev().filter(|it| !it.is_before_reset);
    let same = counted.find(|it| judgement.is_again || repetition::is_same(it, &new));
    let complaint = line(&new.complaint, LONGEST_LINE);
    let dispute = same.map(|earlier| {
        let complaint = if complaint.is_empty() { &earlier.complaint } else { &complaint };
        let reply = match line(&earlier.reply, LONGEST_LINE) {
            reply if reply.is_empty() => "gave no reply".to_owned(),
            reply => format!("replied: {reply}"),
        };
        let complaint = unpunctuated(complaint);
        format!(
            "the reviewer rejected it twice for the same thing: {complaint}; the author {reply}"
        )
    });
    let words = new.words.clone();
    job.criteria = judgement.criteria;
    if job.work.rejections.len() >= MOST_REJECTIONS {
        job.work.rejections.remove(0);
    }
    job.work.rejections.push(new);
    let why = |detail| Cause::new(Reason::ReviewRejected, detail);
    let rejected = why(format!("the reviewer rejected it: {complaint}"));
    match dispute {
        None => moves::send_back(job, rejected, &words, true, rules),
        // The next agent must not get the author's side.
        Some(_) if escalation::next_step(job, rules).is_some() => {
            moves::give_up(job, rejected, &words, true, rules)
        }
        Some(detail) => moves::park_with_feedback(job, why(detail), &words, true),
    }
}

/// Keeps what the author says after a rejection, for the next reviewer and for the person. An author
/// that is then sent back for something else answers only that, so each launch adds to the reply.
pub fn note_reply(job: &mut Job, run: &Classification) {
    if let Some(last) = job.work.rejections.last_mut() {
        let both = paragraphs([last.reply.clone(), printable(&run.prose()).into_owned()]);
        last.reply = abridge(&both, LONGEST_PROSE);
    }
}

/// Forgets the criteria if a person has accepted other work than they were checked on.
pub fn note_accepted(job: &mut Job, head: Option<&Commit>) {
    let reviewed = job.evidence.iter().find(|it| it.check == Check::Review);
    let reviewed = reviewed.and_then(|it| it.commit.as_ref());
    // What was offered is the reviewed work, on a newer base.
    let offered = job.workspace().room().and_then(|room| room.offered.as_ref());
    if ![reviewed, offered].contains(&head) {
        job.criteria.clear();
    }
}
