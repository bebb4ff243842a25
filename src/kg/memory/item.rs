//! One result of a context query, as JSON and as text.

use std::fmt::Write;

use serde::Serialize;

use super::summary::JobSummary;
use crate::util::text;
use crate::util::time::Time;

/// How many of a job's files the text names.
const FILES_SHOWN: usize = 5;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Item {
    Job(JobSummary),
    Prompt {
        ts: Time,
        prompt: String,
    },
    /// A file that was changed by `commits` out of `of` related commits.
    File {
        path: String,
        commits: usize,
        of: usize,
    },
}

impl Item {
    /// The item as text. Every line starts with a fixed label, so stored text can't forge a line.
    pub fn text(&self) -> String {
        let mut lines = String::new();
        let mut line = |start: &str, rest: &str| {
            let _ = writeln!(lines, "{start}{}", text::subject(rest));
        };
        match self {
            Item::Job(job) => {
                let date = job.ts.local().date();
                line("job ", &format!("{}, {date}, {}: {}", job.slug, job.ending(), job.title));
                if !job.goal.is_empty() && job.goal != job.title {
                    line("  task: ", &job.goal);
                }
                if !job.changed.is_empty() {
                    let (shown, rest) = job.changed.split_at(job.changed.len().min(FILES_SHOWN));
                    let more = (!rest.is_empty()).then(|| format!(" and {} more", rest.len()));
                    line("  changed: ", &(shown.join(", ") + &more.unwrap_or_default()));
                }
                job.lessons.iter().for_each(|it| line(&format!("  {}: ", it.from), &it.text));
            }
            Item::Prompt { ts, prompt } => line(&format!("asked {}: ", ts.local().date()), prompt),
            Item::File { path, commits, of } => {
                line("file ", &format!("{path} changed in {commits} of {of} related commits"));
            }
        }
        lines
    }
}

/// Concatenates the items in order, skipping any that would exceed `max_bytes`.
pub fn within(items: &[Item], max_bytes: usize, write: impl Fn(&Item) -> String) -> String {
    let mut all = String::new();
    for written in items.iter().map(write) {
        if all.len() + written.len() <= max_bytes {
            all += &written;
        }
    }
    all
}
