//! Builds the prompts that agents are given.

mod review;

pub use review::review;

use crate::job::{Below, Job, Message, Range, Reason, SchedulerState, StoryEvent, TaskVersion};
use crate::policy::lifecycle::quotes_person;
use crate::util::paths::{list, names};
use crate::util::text::{digest, fenced, one_line, subject};

const VERDICT: &str = "End your last message with exactly one of these, on a line of its own:

SCHEDULER_VERDICT: PASS
SCHEDULER_VERDICT: FAIL <why, in one line>
SCHEDULER_VERDICT: QUESTION <what only the person can decide, in one line>
";

const WORK: &str = "\
- Commit your work on the branch that is checked out, and leave nothing of yours uncommitted.
- Do not push, switch branch, or move any other branch. The queue lands your commits.
";

const REPORT: &str = "\
- This task is a report. Change no file, leave none behind, and commit nothing.
- Your last message is the report: put all of your findings in it. Say PASS once you have looked, whatever you found.
";

const EDITS: &str = "\
- Leave your changes in the files. The queue commits and lands them.
- Your tools are limited, so do what they allow. That you could not run the tests or commit is no reason to say FAIL.
";

/// The context that a new session gets in addition to its task.
#[derive(Default)]
pub struct Setting<'a> {
    pub dependencies: &'a [Job],
    /// A summary of the work of earlier sessions.
    pub so_far: Option<String>,
    /// A section on earlier work in the same files.
    pub history: Option<String>,
    pub has_protocol: bool,
}

pub fn version(job: &Job, body: &str) -> TaskVersion {
    let SchedulerState { artifacts, changes_tests, is_report, .. } = &*job.work;
    let parts = (job.title(), body.trim(), artifacts, changes_tests, is_report);
    let request = digest(serde_json::to_string(&parts).unwrap_or_default());
    TaskVersion { request, gate: digest(job.gate_commands().join("\0")) }
}

/// The full prompt for a new session. The text never starts with `/`, which an agent would read as
/// a slash command.
pub fn task(job: &Job, body: &str, setting: &Setting) -> String {
    let Setting { dependencies, so_far, history, has_protocol } = setting;
    let mut text = format!("# Task: {}\n\n{}\n", subject(job.title()), body.trim());
    if job.work.is_rewritten {
        text += "\nThis is the task as it stands now. It replaces any earlier text: undo whatever work it no longer asks for.\n";
    }
    if !dependencies.is_empty() {
        let verb = if job.is_stacked() { "did" } else { "landed" };
        text += &format!("\n# What the jobs before this one {verb}\n\n");
    }
    for done in *dependencies {
        let name = done.id().name_from(job.project());
        let summary = one_line(done.summary.as_deref().unwrap_or_default());
        text += &format!("- {name}: {}. {summary}\n", commits_of(done, job));
        if let Some(findings) = &done.findings {
            text += &format!("\nIts findings:\n\n{}\n\n", fenced(findings));
        }
    }
    text += history.as_deref().unwrap_or_default();
    if let Some(so_far) = so_far {
        text += &format!("\n# The work so far\n\n{so_far}");
    }
    text += &advice(job);
    if let Some(feedback) = &job.work.feedback {
        text += &format!(
            "\n# From an earlier attempt, whose work is in this directory\n\n{feedback}\n"
        );
    }
    text += &messages(job.messages.iter());
    text += shared_branch(job);
    if *has_protocol {
        text += &protocol(job);
    }
    text
}

/// Describes where `job` can find the commits of its dependency `done`.
fn commits_of(done: &Job, job: &Job) -> String {
    let is_it = |below: &&Below| (done.project(), &done.slug) == (job.project(), &below.slug);
    if let Some(Below { commit: to, .. }) = job.workspace().below().iter().find(is_it) {
        let from = done.workspace().room().and_then(|room| room.fork.as_ref());
        let commits = match from.filter(|_| done.offer() == Some(to)) {
            Some(from) => format!("{from:.12}..{to:.12}"),
            None => format!("up to {to:.12}"),
        };
        return format!("commits {commits}, which your branch is built on");
    }
    match done.landed() {
        Some(Range { from, to }) => format!("commits {from:.12}..{to:.12}"),
        None => "no commits".into(),
    }
}

/// The messages given with `sm-queue reset` since the work began, each with the question that it
/// answered. Messages that the job's `feedback` already quotes are skipped.
fn advice(job: &Job) -> String {
    let mut said = String::new();
    let mut question = None;
    for entry in &job.story {
        match &entry.event {
            StoryEvent::Became { reason: Some(Reason::Question), detail, .. } => {
                question = detail.as_ref()
            }
            StoryEvent::Steered { message, .. } => {
                if entry.event.is_by(StoryEvent::FRESH_RESET) {
                    said.clear();
                }
                let feedback = job.work.feedback.as_deref().unwrap_or_default();
                let is_in_feedback = |it: &&String| quotes_person(feedback, it);
                if let Some(message) = message.as_ref().filter(|it| !is_in_feedback(it)) {
                    if let Some(asked) = question.take() {
                        said += &format!("\nAn agent asked:\n\n{}\n", fenced(asked));
                    }
                    said += &format!("\n{}\n", message.trim());
                }
            }
            _ => {}
        }
    }
    if said.is_empty() {
        return said;
    }
    format!("\n# What the person has said of this task so far\n{said}")
}

/// The prompt section for messages sent with `sm-queue tell`.
fn messages<'a>(messages: impl Iterator<Item = &'a Message>) -> String {
    let said: String = messages.map(|message| format!("\n{}\n", message.text.trim())).collect();
    if said.is_empty() {
        return said;
    }
    format!(
        "\n# From the person who queued this task\n\nThis corrects the task, and outranks it.\n{said}"
    )
}

fn shared_branch(job: &Job) -> &'static str {
    let warning = "\nOthers have pushed commits to your branch. Keep their changes, and only add commits: never rebase, amend or reset.\n";
    if job.work.forge.theirs.is_some() { warning } else { "" }
}

fn protocol(job: &Job) -> String {
    let mut text = String::from(
        "\n# How to finish\n\n\
         You are running unattended, from a queue.\n\n\
         - Nobody will answer you now. Where a sensible choice exists, make it. Say QUESTION only if a wrong guess would waste the work or do harm: it then waits for the person.\n\
         - Put each guess that matters, and each thing that the person must do, on a line of your last message that starts `SCHEDULER_NOTE:`. Most tasks need none.\n\
         - Bound every command with a time limit. Start nothing in the background, and never poll or wait for later.\n\
         - Do this task and nothing extra. Do not queue or schedule it, or any part of it.\n\
         - Never delete, skip or loosen a test, or special-case it in the code, to get a pass. Change tests only as the task requires.\n\
         - If the task cannot be done properly, say FAIL and why. That is a good outcome; a false PASS is not.\n",
    );
    text += match (job.only_reports(), job.work.has_few_tools) {
        (true, _) => REPORT,
        (false, true) => EDITS,
        (false, false) => WORK,
    };
    if !job.work.artifacts.is_empty() {
        let files = job.work.artifacts.join(", ");
        text += &format!("- Write these files, which need not be committed: {files}.\n");
    }
    if job.work.changes_tests {
        text += "- This task is expected to change what existing tests expect.\n";
    }
    if job.sandboxed == Some(true) {
        text += "- You are in a sandbox: write only in this repository and in $TMPDIR. Its network may reach only the project's package sources. If it denies you what the task needs, say which path or host.\n";
    }
    let is_in_place = job.workspace().is_in_place();
    let foreign = names(job.workspace().foreign());
    if !foreign.is_empty() && !is_in_place {
        text += &format!("- Never commit what was put here for you: {}.\n", list(&foreign));
    }
    if !job.gate_commands().is_empty() && !job.only_reports() {
        let gate = fenced(&job.gate_commands().join("\n"));
        let when = if job.work.has_few_tools { "if your tools allow" } else { "before you finish" };
        text += &format!(
            "- Run this gate {when}. It must pass again on your commit alone, as in a fresh clone after set-up: nothing else that you install, patch or build will be there.\n\n{gate}\n"
        );
    }
    if !foreign.is_empty() && is_in_place {
        text += &format!(
            "\nThis is a person's own checkout, and these paths were dirty before you began. Never stage, commit, stash, reset or remove them.\n\n{}\n\n\
             If they alone keep you from passing, end instead with the line `SCHEDULER_VERDICT: BLOCKED_BY_FOREIGN_WIP` and then \
             the line `FOREIGN_WIP_PATHS: a, b`, naming those that are in the way.\n",
            fenced(&foreign.join("\n"))
        );
    }
    text + "\n" + VERDICT
}

/// The prompt that resumes a session which has already seen the full task.
pub fn follow_up(job: &Job) -> String {
    let news = match (&job.work.feedback, job.unread_messages().next()) {
        (Some(feedback), _) => feedback,
        (None, Some(_)) => {
            "There is a message for you. Act on it, keep the work that it leaves standing, and finish the task."
        }
        (None, None) => "You were cut off. Look at what is already done, then finish the task.",
    };
    let told = messages(job.unread_messages()) + shared_branch(job);
    format!("Carry on with the same task, under the same rules.\n\n{news}\n{told}\n{VERDICT}")
}

/// The prompt that asks why a job failed.
pub fn investigation(body: &str, report: &str, log: Option<&std::path::Path>) -> String {
    let log = log
        .map(|log| format!("The failed run's whole log is {}.\n", log.display()))
        .unwrap_or_default();
    format!(
        "Find out why an unattended coding job failed. Its work is in this directory. Read, and change nothing.\n{log}\n\
         # The task that it was given\n\n{}\n\n# The report on its failure\n\n{}\n\n# Your answer\n\n\
         Give the root cause between <RCA> and </RCA>. Then, between <PLAN> and </PLAN>, write a task that another agent can follow, \
         starting from this work, so that the same gate passes. Leave the plan out if only a person can put this right.\n",
        fenced(body),
        fenced(report)
    )
}

/// Extracts the root cause and the plan from an investigation's answer.
pub fn findings(answer: &str) -> (Option<&str>, Option<&str>) {
    let block = |tag: &str| {
        let (before, after) = answer.rsplit_once(&format!("</{tag}>"))?;
        Some((before.rsplit_once(&format!("<{tag}>"))?.1.trim(), after.trim()))
    };
    let (cause, after_cause) = block("RCA").unzip();
    let plan = block("PLAN").map(|(plan, _)| plan).or(after_cause);
    (cause, plan.filter(|plan| !plan.is_empty() && !plan.starts_with("SCHEDULER_VERDICT")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_is_its_block_or_else_what_follows_the_cause() {
        assert_eq!(findings("x <RCA> a </RCA> y <PLAN>b</PLAN>"), (Some("a"), Some("b")));
        assert_eq!(findings("<RCA>a</RCA>\n# Plan\nb"), (Some("a"), Some("# Plan\nb")));
        assert_eq!(findings("<RCA>a</RCA>\n"), (Some("a"), None));
        assert_eq!(findings("no idea"), (None, None));
    }
}
