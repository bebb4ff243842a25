//! A backup: one JSON array of job rows, each on its own line and with the text of its PRD.
//!
//! It holds every live job, and the history rows that they depend on.

use anyhow::Result;

use crate::job::Job;
use crate::queue::list;
use crate::store::{Store, file};
use crate::util::text;

pub(super) const PRD_TEXT: &str = "prdText";

pub fn render(store: &Store, live: Vec<Job>) -> Result<Vec<u8>> {
    let mut bytes = b"[".to_vec();
    for (place, mut job) in list::with_dependencies(store, live)?.into_iter().enumerate() {
        let project = store.project(job.project());
        let usual = [project.prd_file(&job.slug), project.archived_prd_file(&job.slug)];
        if let Some(path) = usual.iter().chain(&job.prd).find(|path| path.is_file())
            && let Some(prd) = file::read(path)?
        {
            let prd = text::decode(&prd).unwrap_or_else(|_| String::from_utf8_lossy(&prd).into());
            job.extra.insert(PRD_TEXT.into(), prd.into());
        }
        job.hold = None;
        bytes.extend(if place == 0 { "\n" } else { ",\n" }.bytes());
        serde_json::to_writer(&mut bytes, &job)?;
    }
    bytes.extend(b"\n]\n");
    Ok(bytes)
}
