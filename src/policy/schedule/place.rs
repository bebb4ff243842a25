//! Whether a job has a room of its own.

use crate::config::{Isolation, Project};
use crate::job::{Job, Workspace};

/// Whether the job works in the person's directory, or will once it starts.
pub fn is_in_place(job: &Job, workspace: &Workspace, settings: &Project) -> bool {
    match workspace {
        Workspace::InPlace(_) => true,
        Workspace::Room(_) => false,
        Workspace::Unchosen => job.in_place || settings.isolation == Isolation::None,
    }
}
