//! Summarises a job's work so far, for a new session that takes it over.

use std::fmt::Write;
use std::fs::File;

use super::Run;
use crate::agent::transcript;
use crate::job::{Happening, Purpose};
use crate::util::mask;
use crate::util::text::{clip, fenced};
use crate::util::time::Time;

/// The most characters in each section.
const LONGEST_LIST: usize = 3000;

/// Sections that can't be read are left out, since the work itself is in the workspace.
pub fn summary(run: &Run, is_another_agent: bool) -> String {
    let who = if is_another_agent { "Another agent" } else { "An earlier session" };
    let mut text = format!(
        "{who} began this task. Its work is in this directory: look it over, keep what is right, and finish the task.\n"
    );
    let mut add = |heading: &str, part: Option<String>| {
        if let Some(part) = part.filter(|part| !part.trim().is_empty()) {
            let part = mask::configured_values(&part);
            let _ = write!(text, "\n{heading}:\n\n{}\n", fenced(&clip(&part, LONGEST_LIST)));
        }
    };
    let job = run.job();
    let git = job.site().room().and_then(|room| run.worktree(room).git().ok());
    if let Some((git, fork)) = git.zip(job.site().fork()) {
        let range = format!("{fork}..HEAD");
        add(
            "Its commits",
            git.run(["log", "--no-show-signature", "--format=%h %s", &range, "--"]).ok(),
        );
        add("Not yet committed", git.run(["status", "--short"]).ok());
    }
    add("Its last words", last_words(run).or_else(|| job.summary.clone()));
    text
}

/// The agent's last message. The latest launches may have failed before saying anything, so several
/// are tried.
fn last_words(run: &Run) -> Option<String> {
    let logs = run.job().story.iter().rev().filter_map(|chapter| match &chapter.event {
        Happening::Launched { purpose, log, .. } if purpose == Purpose::Work.name() => Some(log),
        _ => None,
    });
    logs.take(5).find_map(|log| {
        let read = transcript::classify(File::open(log).ok()?, &Time::now().local()).ok()?;
        read.last_words.or(read.summary)
    })
}
