//! What a new session is told of the work that it takes over.

use anyhow::{Context, Result};
use itertools::Itertools;

use super::Run;
use crate::config::AgentKind;
use crate::job::{Commit, Job, Purpose, StoryEvent};
use crate::repo::room::saves;
use crate::repo::{StatusScope, git_dir, operation};
use crate::util::error::or_report;
use crate::util::mask;
use crate::util::text::{clip, fenced, one_line};
use crate::verify::withhold;

/// The most characters in each section.
const LONGEST_SECTION: usize = 3000;

/// For a session that follows one which was cut off or lost.
pub fn from_last_session(run: &Run, is_another_agent: bool) -> String {
    let who = if is_another_agent { "Another agent" } else { "An earlier session" };
    let last_words = last_words(run.job()).or_else(|| run.job().summary.clone());
    format!(
        "{who} began this task. Its work is in this directory: look it over, keep what is right, and finish the task.\n{}{}",
        work_so_far(run),
        section("Its last words", last_words)
    )
}

/// For the agent that a job has moved up to. The earlier agent's words are left out, as they would lead
/// this one into the same mistakes. Its work is saved first, so that this one may throw it away.
pub fn from_lower_step(run: &Run) -> String {
    let job = run.job();
    let saved = or_report(save(run).context("cannot save the last agent's work")).flatten();
    let fork = job.workspace().fork().filter(|_| job.work.forge.theirs.is_none());
    let start_over = match saved.zip(fork) {
        Some((saved, fork)) => format!(
            " That work is saved as commit {saved:.12}, so you may also start over from {fork:.12}, where it began."
        ),
        None => String::new(),
    };
    format!(
        "Another agent tried this task, and failed. Whatever it did is in this directory. Don't trust it: keep only what you find to be right.{start_over}\n{}{}",
        work_so_far(run),
        section("What failed", Some(failures(job)))
    )
}

/// Returns the commit that holds the room's files, or `None` if there is no work or no room. In the middle
/// of a rebase no one commit holds the work, which was saved as that began.
fn save(run: &Run) -> Result<Option<Commit>> {
    let Some(room) = run.job().workspace().room().filter(|_| unfinished_command(run).is_none())
    else {
        return Ok(None);
    };
    let tree = run.worktree(room);
    let git = tree.enter()?;
    let work = saves::snapshot(&git, room, &git.status(StatusScope::Untracked)?);
    // The commits can be saved even if some file can't.
    let kept = work.as_ref().cloned().or_else(|_| git.head())?;
    if room.fork.as_ref() != Some(&kept) {
        saves::keep_from_room(&tree, &kept)?;
        withhold::running_job(run.store, run.config, run.job(), &run.repo);
    }
    Ok(Some(work?).filter(|work| room.fork.as_ref() != Some(work)))
}

fn unfinished_command(run: &Run) -> Option<&'static str> {
    operation(&git_dir(run.job().worktree.as_ref()?))
}

/// Whatever can't be read is left out, since the work itself is in the workspace.
fn work_so_far(run: &Run) -> String {
    let workspace = run.job().workspace();
    let tree = workspace.room().map(|room| run.worktree(room));
    let git = tree.as_ref().and_then(|tree| tree.enter().ok());
    let Some((git, fork)) = git.zip(workspace.fork()) else { return String::new() };
    let commits = match unfinished_command(run) {
        Some(command) => format!("\nIt left a `git {command}` unfinished.\n"),
        None => section("Its commits", git.short_log(fork).ok()),
    };
    commits + &section("Not yet committed", git.short_status().ok())
}

fn section(heading: &str, text: Option<String>) -> String {
    let Some(text) = text.filter(|text| !text.trim().is_empty()) else { return String::new() };
    format!("\n{heading}:\n\n{}\n", fenced(&clip(&mask::configured_values(&text), LONGEST_SECTION)))
}

/// A line for each time that the work has come back since the job's last reset.
fn failures(job: &Job) -> String {
    let since_reset = job.story.rsplit(|entry| entry.event.is_reset()).next().unwrap_or_default();
    let lines = since_reset.iter().filter_map(|entry| match &entry.event {
        StoryEvent::SentBack { detail, .. } => Some(one_line(detail)),
        _ => None,
    });
    lines.unique().join("\n")
}

/// The agent's last message. The latest launches may have failed before saying anything, so several
/// are tried.
fn last_words(job: &Job) -> Option<String> {
    let logs = job.story.iter().rev().filter_map(|entry| match &entry.event {
        StoryEvent::Launched { purpose, log, .. } if purpose == Purpose::Work.name() => Some(log),
        _ => None,
    });
    logs.take(5)
        .find_map(|log| AgentKind::read_log(log).and_then(|it| it.last_words.or(it.summary)))
}
