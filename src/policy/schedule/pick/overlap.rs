//! Keeps two jobs that declare the same files from being at work together, as they would conflict.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::job::{Hold, Job, Next, Reason};
use crate::policy::declared;
use crate::policy::schedule::dependencies::blocked_by;

type Owners<'a> = HashMap<(&'a Path, PathBuf), &'a Job>;

/// The files that running or waiting jobs have reserved, in each project.
#[derive(Default)]
pub struct Files<'a> {
    declared: Owners<'a>,
    /// The ancestor directories of the reserved paths.
    above: Owners<'a>,
}

/// Whether the job already has work, so that waiting would avoid no conflict.
pub fn has_begun(job: &Job) -> bool {
    job.status.is_active()
        || job.next() != Next::Agent
        || job.site().room().is_some_and(|room| room.path.is_some() && !room.discard)
}

impl<'a> Files<'a> {
    pub fn take(&mut self, job: &'a Job) {
        for path in declared(job) {
            for folder in path.ancestors().skip(1) {
                self.above.entry((job.project(), folder.to_owned())).or_insert(job);
            }
            self.declared.entry((job.project(), path)).or_insert(job);
        }
    }

    pub fn hold(&self, job: &Job, config: &Config) -> Option<Hold> {
        if job.work.files.is_empty() || job.work.urgent || has_begun(job) {
            return None;
        }
        let (path, other) = declared(job).find_map(|path| {
            let key = |path: &Path| (job.project(), path.to_owned());
            let around = path.ancestors().find_map(|start| self.declared.get(&key(start)));
            let other = around.or_else(|| self.above.get(&key(&path)))?;
            Some((path, *other))
        })?;
        let detail = format!("it waits for {}, which also changes {}", other.slug, path.display());
        let is_wanted = config.project(job.project()).avoid_overlap;
        is_wanted.then(|| blocked_by(other, Reason::Overlap, detail))
    }
}

/// The job's declared paths, relative to the project's root. A glob stands for the folder that
/// contains it.
fn declared(job: &Job) -> impl Iterator<Item = PathBuf> {
    let subdir = job.cwd().strip_prefix(job.project()).unwrap_or(Path::new(""));
    let is_literal = |part: &&OsStr| !part.as_encoded_bytes().contains(&b'*');
    let paths = job.work.files.iter().filter_map(move |entry| {
        let likeliest = declared::paths(entry, job.project(), subdir).into_iter().next()?;
        Some(likeliest.iter().take_while(is_literal).collect::<PathBuf>())
    });
    paths.filter(|path| !path.as_os_str().is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::Status;

    fn job(cwd: &str, file: &str) -> Job {
        let job = Job::new("a".parse().unwrap(), Status::Pending);
        let mut job = Job { project: Some("/p".into()), cwd: Some(cwd.into()), ..job };
        job.work.files = vec![file.into()];
        job
    }

    #[test]
    fn files_overlap_however_they_are_spelt() {
        let table = [
            ("/p", "./web/a.ts", true),
            ("/p", "/p/web/a.ts", true),
            ("/p", "web/", true),
            ("/p", "web/**/*.ts", true),
            ("/p/web", "a.ts", true),
            ("/p/web", "web/a.ts", true),
            ("/p/api", "../web/a.ts", true),
            ("/p/api", "a.ts", false),
            ("/p", "web/a.tsx", false),
            ("/p", "we", false),
            ("/p", "*.md", false),
        ];
        let one = job("/p", "web/a.ts");
        for (cwd, file, overlaps) in table {
            let other = job(cwd, file);
            for (first, second) in [(&one, &other), (&other, &one)] {
                let mut files = Files::default();
                files.take(first);
                assert_eq!(files.hold(second, &Config::default()).is_some(), overlaps, "{file}");
            }
        }
    }
}
