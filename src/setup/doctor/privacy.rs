//! Warns of a store or a project in a folder that macOS keeps from background programs.
//!
//! The person's terminal has been granted these folders, so no trial from here would fail.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{Finding, Scheduler};
use crate::config::home;
use crate::sandbox::prepared::real;
use crate::store::Store;
use crate::util::error::refusal;

/// The folders of the home that need the person's consent. The last is iCloud Drive.
const PROTECTED: [&str; 4] = ["Documents", "Desktop", "Downloads", "Library/Mobile Documents"];

pub(super) fn finding(scheduler: Option<Scheduler>) -> Option<Finding> {
    let scheduler = scheduler.filter(|_| cfg!(target_os = "macos"))?;
    let store = Store::open().ok()?;
    let projects = store.projects().into_iter().flatten().filter_map(|it| it.root().ok()?);
    let places = projects.chain([store.root().to_owned()]).map(|place| real(&place));
    warning(scheduler, &real(&home().ok()?), &Vec::from_iter(places))
}

/// `home` and `places` are canonical.
fn warning(scheduler: Scheduler, home: &Path, places: &[PathBuf]) -> Option<Finding> {
    // macOS asks for the consent of the program that the system started.
    let program = match scheduler {
        Scheduler::Launchd => "/bin/sh",
        Scheduler::Cron => "/usr/sbin/cron",
        Scheduler::Systemd => return None,
    };
    let is_protected =
        |place: &&PathBuf| PROTECTED.iter().any(|folder| place.starts_with(home.join(folder)));
    let closed = places.iter().filter(is_protected).map(|place| place.display()).join(", ");
    let what = format!("macOS keeps what {scheduler} starts from reading {closed}");
    let fix = format!(
        "use a folder outside Documents, Desktop, Downloads and iCloud Drive, or give {program} \
         Full Disk Access in System Settings (this check can't see if you have)"
    );
    (!closed.is_empty()).then(|| Finding::mild("privacy", Err(refusal(what, fix))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::setup::doctor::Level;

    #[test]
    fn only_places_in_a_protected_folder_are_named() {
        let warn = |scheduler, places: &[&str]| {
            warning(scheduler, Path::new("/h"), &Vec::from_iter(places.iter().map(PathBuf::from)))
        };
        let open = ["/h/code/app", "/h/Documents-old/app", "/h/code/Desktop", "/Documents"];
        assert!(warn(Scheduler::Launchd, &open).is_none());

        let closed =
            ["/h/Documents/a", "/h/Desktop", "/h/Downloads/b", "/h/Library/Mobile Documents/c/d"];
        assert!(warn(Scheduler::Systemd, &closed).is_none());
        for (scheduler, program) in [(Scheduler::Launchd, "/bin/sh"), (Scheduler::Cron, "/cron")] {
            let Finding { level, detail, fix, .. } =
                warn(scheduler, &[open, closed].concat()).unwrap();
            assert_eq!(level, Level::Warning);
            assert!(detail.ends_with(&format!("reading {}", closed.join(", "))), "{detail}");
            assert!(fix.unwrap().contains(program));
        }
    }
}
