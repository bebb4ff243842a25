//! Reads the files of live jobs. Every tick reads them all, so this is where a long queue costs.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::thread;

use anyhow::{Error, Result};
use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;

use super::{ProjectDir, Store, file};
use crate::job::{Job, JobId, Machine, Slug};
use crate::util::error::{refusal, report};

/// With this many jobs in a project, a second thread reads half of them.
const SHARED_FROM: usize = 400;

/// The jobs that could be read, and an error for each file that couldn't.
#[derive(Debug, Default)]
pub struct Listing {
    pub jobs: Vec<Job>,
    pub damaged: Vec<Error>,
}

impl Listing {
    /// The jobs, after reporting each damaged file.
    pub fn reported(self) -> Vec<Job> {
        self.damaged.iter().for_each(report);
        self.jobs
    }
}

impl Store {
    pub fn machine(&self) -> Result<Machine> {
        Ok(file::read_json(&self.machine_file())?.unwrap_or_default())
    }

    /// A live job: one that has a file in `jobs/`.
    pub fn job(&self, id: &JobId) -> Result<Option<Job>> {
        read_job(&self.project(&id.project).job_file(&id.slug))
    }

    /// A live job that must exist.
    pub fn existing(&self, id: &JobId) -> Result<Job> {
        self.job(id)?.ok_or_else(|| {
            let what = format!("there is no job {} in {}", id.slug, id.project.display());
            refusal(what, "`sm queue list` shows the jobs")
        })
    }

    /// Whether the job's run has ended since this row was read. Ask after finding the run's lock
    /// free, since a supervisor that exits normally has stored its job by then.
    pub fn has_ended_since(&self, job: &Job) -> bool {
        let stored = self.job(&job.id()).ok().flatten();
        stored.is_some_and(|stored| !stored.is_active_in(job.run_id.as_ref()))
    }

    /// Every live job, by project and then by number.
    pub fn jobs(&self) -> Result<Listing> {
        self.jobs_where(|_| true)
    }

    /// The jobs that hold a slot or its number: running ones, stopped ones whose processes may be
    /// alive, and unfinished ones that have a room.
    /// Damaged files are for a full listing to report.
    pub fn jobs_in_slots(&self) -> Result<Vec<Job>> {
        let words =
            ["running", "investigating", "runtime", "\"slot\""].map(memchr::memmem::Finder::new);
        let mut jobs = self.jobs_where(|row| words.iter().any(|it| it.find(row).is_some()))?.jobs;
        jobs.retain(|job| job.status.is_active() || job.runtime.is_some() || job.slot().is_some());
        Ok(jobs)
    }

    fn jobs_where(&self, may_matter: impl Fn(&[u8]) -> bool + Sync) -> Result<Listing> {
        let mut listing = Listing::default();
        for project in self.projects()? {
            if let Err(error) = project.list_into(&mut listing, &may_matter) {
                listing.damaged.push(error);
            }
        }
        Ok(listing)
    }
}

impl ProjectDir {
    /// The project's live jobs, by number.
    pub fn jobs(&self) -> Result<Listing> {
        let mut listing = Listing::default();
        self.list_into(&mut listing, |_| true).map(|()| listing)
    }

    /// `may_matter` looks at a file's raw bytes, and returns false if the file need not be parsed.
    fn list_into(
        &self,
        listing: &mut Listing,
        may_matter: impl Fn(&[u8]) -> bool + Sync,
    ) -> Result<()> {
        let mut slugs = self.job_slugs()?;
        slugs.sort_by_cached_key(|slug| slug.order().0);
        listing.jobs.reserve(slugs.len());
        if slugs.len() < SHARED_FROM {
            self.read_into(listing, &slugs, &may_matter);
            return Ok(());
        }
        let (first, second) = slugs.split_at(slugs.len() / 2);
        let mut rest = Listing { jobs: Vec::with_capacity(second.len()), damaged: Vec::new() };
        thread::scope(|scope| {
            let read_rest = || self.read_into(&mut rest, second, &may_matter);
            thread::Builder::new().spawn_scoped(scope, read_rest)?;
            self.read_into(listing, first, &may_matter);
            anyhow::Ok(())
        })?;
        listing.jobs.append(&mut rest.jobs);
        listing.damaged.append(&mut rest.damaged);
        Ok(())
    }

    fn read_into(&self, listing: &mut Listing, slugs: &[Slug], may_matter: impl Fn(&[u8]) -> bool) {
        let directory = File::open(self.jobs_dir()).ok();
        let mut buffer = [0; 4096];
        for slug in slugs {
            // Fast path for a short file as we wrote it. Any other file is read again by
            // `read_job`.
            let bytes =
                directory.as_ref().and_then(|it| read_small(it, slug.as_str(), &mut buffer));
            if bytes.is_some_and(|bytes| bytes.ends_with(b"}\n") && !may_matter(bytes)) {
                continue;
            }
            let text = bytes.and_then(|bytes| str::from_utf8(bytes).ok());
            match text.and_then(|text| serde_json::from_str::<Job>(text).ok()) {
                Some(job) if job.slug == *slug && job.hold.is_none() => listing.jobs.push(job),
                _ => match read_job(&self.job_file(slug)) {
                    Ok(job) => listing.jobs.extend(job),
                    Err(error) => listing.damaged.push(error),
                },
            }
        }
    }
}

/// Reads a job's file if it fits in `buffer`, in three system calls and with no path look-up.
fn read_small<'a>(directory: &File, slug: &str, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let name = [slug, ".json"].concat();
    let opened = openat(directory, &*name, OFlag::O_RDONLY | OFlag::O_CLOEXEC, Mode::empty());
    let length = File::from(opened.ok()?).read(buffer).ok()?;
    (length < buffer.len()).then(|| &buffer[..length])
}

pub(super) fn read_job(path: &Path) -> Result<Option<Job>> {
    let Some(mut job) = file::read_json::<Job>(path)? else { return Ok(None) };
    if path.file_stem().is_none_or(|stem| stem != job.slug.as_str()) {
        let what = format!("{} holds the job {}", path.display(), job.slug);
        return Err(refusal(what, "give the file its job's name, or move it out of the store"));
    }
    job.hold = None;
    Ok(Some(job))
}
