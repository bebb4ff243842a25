//! The installs that the person's checkout needs, once a job has landed a change to a lock file.

use std::path::PathBuf;

use crate::job::{Job, Status};
use crate::policy::advice::remedy::Remedy;
use crate::repo::install_for;
use crate::util::text::shell_word;

/// `changed` are paths from the top of the repository. An agent that ran in place has installed there.
pub fn needed(job: &Job, changed: &[PathBuf]) -> Vec<Remedy> {
    if job.status != Status::Completed || job.site().is_in_place() {
        return Vec::new();
    }
    let install = |path: &PathBuf| {
        let command = install_for(path.file_name()?.to_str()?)?;
        // One that the job removed needs nothing.
        let lock = Some(job.own_checkout().join(path)).filter(|lock| lock.exists())?;
        Some(Remedy {
            command: format!("cd {} && {command}", shell_word(&lock.parent()?.to_string_lossy())),
            does: "it changed a lock file",
        })
    };
    changed.iter().filter_map(install).collect()
}
