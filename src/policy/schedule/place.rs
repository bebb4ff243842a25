//! Whether a job has a room of its own.

use crate::config::{Isolation, Project};
use crate::job::{Job, Site};

/// Whether the job works in the person's directory, or will once it starts.
pub fn is_in_place(job: &Job, site: &Site, settings: &Project) -> bool {
    match site {
        Site::InPlace(_) => true,
        Site::Apart(_) => false,
        Site::Unchosen => job.in_place || settings.isolation == Isolation::None,
    }
}
