//! Finds the places in the store that we could not write to, without writing.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};

use super::{Store, names_in};

#[derive(Debug)]
pub struct Unwritable {
    pub path: PathBuf,
    pub error: io::Error,
}

impl fmt::Display for Unwritable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot write to {}: {}", self.path.display(), self.error)
    }
}

impl Store {
    /// An unwritable folder is listed without its contents. Single worktrees and runs are not
    /// checked.
    pub fn unwritable(&self) -> Vec<Unwritable> {
        let mut found: Vec<Unwritable> = Vec::new();
        for path in self.places_written() {
            if found.iter().any(|outer| path.starts_with(&outer.path)) {
                continue;
            }
            let search = if path.is_dir() { AccessFlags::X_OK } else { AccessFlags::empty() };
            match access(&path, AccessFlags::W_OK | search) {
                Ok(()) | Err(Errno::ENOENT) => {}
                Err(errno) => found.push(Unwritable { path, error: errno.into() }),
            }
        }
        found
    }

    /// The folders, and the files that are written in place and not replaced. Outermost first.
    fn places_written(&self) -> Vec<PathBuf> {
        let root = self.root();
        let mut places =
            vec![root.ancestors().find(|path| path.exists()).unwrap_or(root).to_owned()];
        places.extend([self.runs_dir(), self.graphs_dir(), self.backups_dir(), self.events_file()]);
        for folder in
            [self.locks_dir(), self.worktrees_dir(), self.rooms_dir(), self.projects_dir()]
        {
            let inner = entries(&folder);
            places.push(folder);
            places.extend(inner);
        }
        for project in self.projects().unwrap_or_default() {
            places.extend(entries(&project.path).into_iter().filter(|path| path.is_dir()));
            places.extend([project.history_file(), project.landing_lock()]);
            places.push(project.worktree_lock());
        }
        places
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    names_in(folder).unwrap_or_default().iter().map(|name| folder.join(name)).collect()
}
