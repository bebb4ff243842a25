//! The report on one job or one log: what happened, and what to do next.
//!
//! A report is needed most when things are broken, so an unreadable file is skipped and is not an
//! error.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::changes::{Changes, Diffstat, has_work};
use super::document::{Document, Part};
use super::log::tail;
use super::phrases::{self, cautions, dollars, why};
use super::{checks, review};
use crate::config::AgentKind;
use crate::intake::create;
use crate::job::{Check, CheckResult, Classification, Evidence, Job, Status, Workspace, word};
use crate::policy::advice::diagnosis::{Diagnosis, diagnose};
use crate::policy::advice::remedy::Remedy;
use crate::store::{RunDir, Store, file};
use crate::util::text::{clip, plain_output, shell_word};
use crate::util::time::{Time, brief};

const LAST_LINES: usize = 30;
const NEXT_STEPS: &str = "What you can do";

/// Writes a parked job's report in the directory of its latest run.
pub fn write_for(store: &Store, job: &Job) -> Result<PathBuf> {
    let run = job.run_id.as_ref().with_context(|| format!("{} has never run", job.slug))?;
    let path = store.run(run).report_file();
    file::write(&path, of_job(store, job)?.markdown().as_bytes())?;
    Ok(path)
}

/// The report on a job as it stands now, with its `hold` if it has one.
pub fn of_job(store: &Store, job: &Job) -> Result<Document> {
    // A `command` agent's log is plain text with no session, so it is not diagnosed.
    let log =
        job.log.as_deref().and_then(AgentKind::read_log).filter(|log| log.session_id.is_some());
    let mut report = opening(job);
    let unread = Classification::default();
    let diagnosis = diagnose(log.as_ref().unwrap_or(&unread), job.reason.as_ref());
    let advice = job.reason.as_ref().and_then(checks::advice).filter(|_| job.status.is_parked());
    let diagnosis = Some(diagnosis).filter(|_| job.status.is_parked() && advice.is_none());
    report.parts.extend(advice.map(|advice| Part::Sentence(advice.to_owned())));
    report.parts.extend(diagnosis.as_ref().and_then(|it| it.hint.clone()).map(Part::Sentence));
    report.parts.extend(cautions(job).into_iter().map(Part::Sentence));
    report.parts.extend(phrases::skipped_hooks([job]).map(Part::Sentence));
    report.parts.extend(withheld_work(store, job).map(Part::Sentence));
    let (stat, paths) = changed(store, job).unzip();
    report.parts.push(facts(job, stat, diagnosis.as_ref()));
    offer_installs(&mut report, job, paths);
    let unread = job.unread_messages().map(|message| format!("{}\n", message.text));
    report
        .quote("What you have told it, and it has yet to answer", Some(unread.collect::<String>()));
    quote_remarks(&mut report, job);
    let evidence: String = checks::in_order(job).into_iter().map(|it| check(job, it)).collect();
    report.prose("The checks", Some(evidence));
    quote_review(&mut report, job);

    match &log {
        // Skip the summary of a report job, which only repeats the start of its findings.
        _ if job.findings.is_some() && job.status == Status::Completed => {}
        Some(log) => quote_log(&mut report, log, job.summary.as_deref()),
        None => {
            let lines = job.log.as_deref().and_then(last_lines);
            report.quote("The agent's last lines", lines.or(job.summary.clone()));
        }
    }
    // After an investigation, the latest run is not the one that did the work.
    let worked = job.log.as_deref().and_then(Path::parent).map(|path| RunDir { path: path.into() });
    let runs: Vec<_> = job.run_id.iter().map(|id| store.run(id)).chain(worked).collect();
    report.quote("The gate's last lines", runs.iter().find_map(|run| last_lines(&run.gate_log())));
    let cause = runs.iter().find_map(|run| fs::read(run.cause_file()).ok());
    report.prose("What the investigation found", cause.as_deref().map(String::from_utf8_lossy));

    report.quote("Its launches", Some(phrases::launches(&job.launches)));
    report.quote("Its story", Some(phrases::story(&job.story)));
    report.commands(NEXT_STEPS, super::waits::of_job(store, job)?);
    Ok(report)
}

/// The report for `sm-review`: everything needed to judge a job's work, except the diff. The task,
/// which the person knows, comes after the news.
pub fn for_review(store: &Store, job: &Job, blocking: Option<String>) -> Result<Document> {
    let mut report = opening(job);
    report.parts.extend(blocking.into_iter().chain(cautions(job)).map(Part::Sentence));
    report.prose("The agent's summary", job.summary.as_deref().filter(|_| job.findings.is_none()));
    quote_remarks(&mut report, job);
    let evidence = checks::in_order(job).into_iter().map(|it| checks::finding(job, it) + "\n");
    report.prose("The checks", Some(evidence.collect::<String>()));
    quote_review(&mut report, job);
    let is_red =
        job.evidence.iter().any(|it| it.check == Check::Gate && it.result != CheckResult::Passed);
    let gate_log = job.run_id.as_ref().filter(|_| is_red).map(|run| store.run(run).gate_log());
    report.quote("The gate's last lines", gate_log.as_deref().and_then(last_lines));
    let task =
        create::read_prd_of(store, job).map_or_else(|error| format!("{error:#}"), |prd| prd.body);
    report.prose("The task", Some(task.trim()));
    offer_installs(&mut report, job, changed(store, job).map(|(_, paths)| paths));
    if job.status == Status::Pending {
        report.commands(NEXT_STEPS, super::waits::of_job(store, job)?);
    }
    Ok(report)
}

fn changed(store: &Store, job: &Job) -> Option<(Diffstat, Vec<PathBuf>)> {
    has_work(job).then(|| Changes::of(store, job)?.stat())?.ok()
}

fn offer_installs(report: &mut Document, job: &Job, changed: Option<Vec<PathBuf>>) {
    let needed = super::waits::installs(job, &changed.unwrap_or_default());
    report.commands("Your checkout needs", needed);
}

fn opening(job: &Job) -> Document {
    let title = [job.slug.as_str()].into_iter().chain(job.title.as_deref()).join(": ");
    let reason = job.hold.as_ref().map(|hold| &hold.reason).or(job.reason.as_ref());
    let why = phrases::because(reason, why(job, Time::now()).as_deref());
    let request = job.pull_request.as_ref().map(|it| format!("{} ({})", it.url, word(&it.state)));
    let link = request.map(|request| Part::Facts(vec![("Request", request)]));
    let status = Part::Sentence(format!("{}{why}", job.status));
    Document { title, parts: [status].into_iter().chain(link).collect() }
}

fn quote_remarks(report: &mut Document, job: &Job) {
    let notes: String = job.notes.iter().map(|note| format!("- {note}\n")).collect();
    report.prose("Its notes", Some(notes));
    report.prose("Its findings", job.findings.as_deref());
}

fn quote_review(report: &mut Document, job: &Job) {
    let criteria = review::criteria(job).iter().map(review::line).join("\n");
    report.prose("The criteria", Some(criteria));
    report.prose("Both sides", review::dispute(job));
}

/// The report on a log that may belong to no job.
pub fn of_log(name: &str, log: &Classification) -> Document {
    let verdict = match log.verdict {
        Some(verdict) => format!("the verdict {}", word(&verdict).to_uppercase()),
        None => "no verdict".to_owned(),
    };
    let ending = format!("The run ended as {}, with {verdict}.", word(&log.outcome));
    let mut report = Document { title: name.to_owned(), parts: vec![Part::Sentence(ending)] };
    let diagnosis = diagnose(log, None);
    report.parts.extend(diagnosis.hint.clone().map(Part::Sentence));
    let facts = present([
        ("Diagnosis", class(&diagnosis)),
        ("Limit", log.limit_type.clone()),
        ("Resets", log.resets_at.map(|time| time.to_string())),
        ("In the way", Some(log.foreign_wip_paths.join(", "))),
        ("Model", log.model.clone()),
        ("Turns", log.turns.map(|turns| turns.to_string())),
        ("Cost", log.cost_usd.filter(|_| !log.is_cost_guessed).map(dollars)),
        ("Tokens", log.tokens.map(|tokens| tokens.to_string())),
        ("Session", log.session_id.clone()),
    ]);
    report.parts.extend((!facts.is_empty()).then_some(Part::Facts(facts)));
    quote_log(&mut report, log, None);
    let kind = log.writer.unwrap_or_default();
    let resume =
        log.session_id.as_deref().filter(|_| log.replied).zip(kind.profile().resume_argument);
    let resume = resume.map(|(session, argument)| Remedy {
        command: format!("{} {argument} {}", kind.profile().program, shell_word(session)),
        does: "open its session",
    });
    report.commands(NEXT_STEPS, Vec::from_iter(resume));
    report
}

fn class(diagnosis: &Diagnosis) -> Option<String> {
    let class = diagnosis.failure_class?;
    Some(format!("{}; recovery: {}", word(&class), word(&diagnosis.recovery_action)))
}

fn time(time: Time) -> String {
    time.local().strftime("%a %-d %b %H:%M %Z").to_string()
}

fn short(commit: &str) -> &str {
    commit.get(..10).unwrap_or(commit)
}

/// A check's result, with the whole of what it found indented below.
fn check(job: &Job, evidence: &Evidence) -> String {
    let commit = evidence.commit.as_deref().map(|commit| format!(" on {}", short(commit)));
    let (name, result) = (checks::name(evidence.check), checks::result(job, evidence));
    let finding = checks::finding(job, evidence).replace('\n', "\n  ");
    format!("{name}: {result}{}, {}\n  {finding}\n", commit.unwrap_or_default(), time(evidence.at))
}

fn withheld_work(store: &Store, job: &Job) -> Option<String> {
    let folder = Some(store.withheld(&job.id())).filter(|folder| folder.exists())?;
    Some(format!(
        "Its commits that hold a secret are on no ref of your repository, but in git bundles in {}",
        folder.display()
    ))
}

fn facts(job: &Job, stat: Option<Diffstat>, diagnosis: Option<&Diagnosis>) -> Part {
    let path = |path: &Path| path.display().to_string();
    let branch = job.branch.as_ref().filter(|_| job.landed_commit.is_none());
    let branch = match job.workspace() {
        Workspace::InPlace(place) => {
            branch.and(place.commits.as_ref()).filter(|it| it.from != it.to).map(|it| {
                format!(
                    "it ran in place, so {}..{} is already on your branch",
                    short(&it.from),
                    short(&it.to)
                )
            })
        }
        _ => branch.zip(job.base.as_ref()).map(|(own, base)| format!("{own}, for {base}")),
    };
    let landed = job.landed_commit.as_deref().map(|commit| {
        let checked = checks::assurance(job);
        let base = job.base.as_ref().map(|base| format!(" on {base}")).unwrap_or_default();
        format!("{}{base}, {checked}", short(commit))
    });
    let spent = Duration::try_from_secs_f64(job.agent_seconds).ok().filter(|time| !time.is_zero());
    Part::Facts(present([
        ("Diagnosis", diagnosis.and_then(class)),
        ("Project", Some(path(job.project()))),
        ("Agent", phrases::author(job)),
        ("Tokens", (job.tokens > 0).then(|| job.tokens.to_string())),
        ("Branch", branch),
        ("Landed", landed),
        ("Changed", stat.map(|stat| stat.to_string())),
        ("Gate", job.gate.as_ref().map(phrases::gate)),
        ("Depends on", Some(job.depends_on.join(", "))),
        ("Finished", job.finished_at.map(time)),
        ("Attempts", (job.attempts > 0).then(|| job.attempts.to_string())),
        ("Agent time", spent.map(brief)),
        ("Cost", job.cost_usd.map(|cost| format!("{} at API prices", dollars(cost)))),
        ("Task", job.prd.as_deref().map(path)),
        ("Worktree", job.worktree.as_deref().filter(|path| path.exists()).map(path)),
        ("Log", job.log.as_deref().map(path)),
    ]))
}

fn present<const N: usize>(facts: [(&str, Option<String>); N]) -> Vec<(&str, String)> {
    let known = facts.into_iter().filter_map(|(name, fact)| Some((name, fact?)));
    known.filter(|(_, fact)| !fact.is_empty()).collect()
}

fn quote_log(report: &mut Document, log: &Classification, summary: Option<&str>) {
    report.prose("The agent's reason", log.verdict_reason.as_deref());
    report.prose("The agent's summary", summary.or(log.summary.as_deref()));
    report.quote("The error", log.error.as_deref());
    let notes =
        log.annotations.iter().map(|note| format!("{}: {}\n", word(&note.kind), note.detail));
    report.quote("Seen in the log", Some(notes.collect::<String>()));
}

/// The end of a file of any size.
fn last_lines(path: &Path) -> Option<String> {
    let bytes = tail(path)?;
    let text = plain_output(&String::from_utf8_lossy(&bytes));
    let mut lines = text.trim_end().lines().tail(LAST_LINES).map(|line| clip(line, 400));
    Some(lines.join("\n")).filter(|text| !text.is_empty())
}
