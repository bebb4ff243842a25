//! Names the dependents that a `cancel` leaves waiting.

use anyhow::Result;

use crate::job::{Job, Status};
use crate::queue::kin::Kin;
use crate::queue::list::with_dependencies;
use crate::store::Store;
use crate::util::error::say;
use crate::util::paths::list;
use crate::util::text::shell_word;

/// Tells the person of the jobs that can't start now that these are cancelled.
pub fn name_those_held_up(store: &Store, dropped: &[Job]) -> Result<()> {
    let jobs = with_dependencies(store, store.jobs()?.jobs)?;
    if jobs.iter().all(|job| job.depends_on.is_empty()) {
        return Ok(());
    }
    let kin = Kin::new(&jobs);
    for job in dropped.iter().filter(|job| job.status != Status::Completed) {
        let held = kin.dependents(&[job.id()], |other| !other.status.is_finished());
        let held: Vec<&str> = held.iter().map(|other| other.slug.as_str()).collect();
        if !held.is_empty() {
            let name = shell_word(job.slug.as_str());
            say(format_args!(
                "{name} holds up {}\nhint: cancel those too, or let them go on with `sm-queue archive {name} --done`",
                list(&held)
            ));
        }
    }
    Ok(())
}
