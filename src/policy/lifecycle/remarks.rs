//! Keeps on the row what an agent had to tell the person. A later launch adds to it, as one that is
//! sent back answers only what it was sent back for.

use crate::job::Classification;
use crate::job::Job;
use crate::util::text::clip;

const MOST_NOTES: usize = 20;
/// In characters. The launch's log has the rest.
const LONGEST_FINDINGS: usize = 50_000;

pub fn keep(job: &mut Job, run: &Classification) {
    job.read_at = None;
    for note in run.notes() {
        if !job.notes.contains(&note) && job.notes.len() < MOST_NOTES {
            job.notes.push(note);
        }
    }
    if job.work.is_report {
        let earlier = job.findings.take().filter(|_| !job.work.is_rewritten);
        job.findings = added(earlier.unwrap_or_default(), run.prose());
    }
}

fn added(earlier: String, new: String) -> Option<String> {
    let both = if new.contains(&earlier) { new } else { format!("{earlier}\n\n{new}") };
    Some(clip(both.trim(), LONGEST_FINDINGS).into_owned()).filter(|text| !text.is_empty())
}
