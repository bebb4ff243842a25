//! A project's `history.jsonl`: the rows of archived jobs. For each slug, the last line wins.
//!
//! A row is appended before its job's file goes, so a job is always in one place or in both.

mod index;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::listing::read_job;
use super::{ProjectDir, Store, Txn, file};
use crate::job::{Job, JobId, Slug};
use crate::util::error::{refusal, warn};
use crate::util::text;

impl ProjectDir {
    /// Shows `visit` every row, oldest first.
    pub fn scan_history(&self, mut visit: impl FnMut(Job)) -> Result<()> {
        let path = self.history_file();
        let Some(history) = file::optional(File::open(&path), &path)? else { return Ok(()) };
        let mut number = 0;
        let scanned = each_line(&history, 0, |_, line| {
            number += 1;
            match file::parse_json(line) {
                Ok(job) => visit(job),
                Err(_) if is_torn(line) => {}
                Err(error) => warn(format_args!("{}, line {number}: {error}", path.display())),
            }
        });
        scanned.with_context(|| format!("cannot read {}", path.display()))
    }

    /// The last row of each archived job whose slug or bare name is one of `names`.
    /// The cost doesn't grow with the history.
    pub fn archived(&self, names: &BTreeSet<&str>) -> Result<Vec<Job>> {
        self.last_rows(names, |slug| names.contains(slug.as_str()) || names.contains(slug.bare()))
    }

    /// The last row of each archived job that `fits`, among those whose slug, bare name or number
    /// is `name`.
    pub fn archived_as(&self, name: &str, fits: impl Fn(&Slug) -> bool) -> Result<Vec<Job>> {
        let number = name.parse::<u64>().ok().map(|number| number.to_string());
        let names = [name].into_iter().chain(number.as_deref()).collect();
        let mut jobs = self.last_rows(&names, fits)?;
        for job in &mut jobs {
            // Archiving moves the PRD after the row is written, so the row has the old path.
            let moved = self.archived_prd_file(&job.slug);
            if !self.prd_file(&job.slug).exists() && moved.exists() {
                job.prd = Some(moved);
            }
        }
        Ok(jobs)
    }

    /// A job's live row, or else its last one in history.
    pub fn find(&self, slug: &Slug) -> Result<Option<Job>> {
        match read_job(&self.job_file(slug))? {
            Some(job) => Ok(Some(job)),
            None => Ok(self.archived_as(slug.as_str(), |other| other == slug)?.pop()),
        }
    }

    fn last_rows(&self, names: &BTreeSet<&str>, fits: impl Fn(&Slug) -> bool) -> Result<Vec<Job>> {
        let path = self.history_file();
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let Some(history) = file::optional(File::open(&path), &path)? else { return Ok(vec![]) };
        let mut last = BTreeMap::new();
        let mut keep = |line: &[u8]| {
            if let Some(slug) = slug_of(line).filter(&fits) {
                last.insert(slug, line.to_vec());
            }
        };
        index::candidates(&history, &self.path.join("history.index"), names, &mut keep)
            .with_context(|| format!("cannot read {}", path.display()))?;
        // If a job's last line is damaged, an earlier line must not be used in its place.
        let parse = |(slug, line): (Slug, Vec<u8>)| {
            file::parse_json(&line).map_err(|error| {
                let what = format!("the row of {slug} in {} is damaged: {error}", path.display());
                refusal(what, "it has been left as it is: repair that line in an editor")
            })
        };
        last.into_iter().map(parse).collect()
    }
}

impl Store {
    /// The job, live or archived, whose worktree this is.
    pub fn job_of_worktree(&self, worktree: &Path) -> Result<Option<Job>> {
        let slug = worktree.file_name().and_then(|name| name.to_str()?.parse().ok());
        let is_its = |project: &ProjectDir| {
            project.path.file_name() == worktree.parent().and_then(Path::file_name)
        };
        let project = self.projects()?.into_iter().find(is_its);
        project.zip(slug).map_or(Ok(None), |(project, slug)| project.find(&slug))
    }
}

impl Txn<'_> {
    /// Moves finished jobs of one project, read under this lock, to its history. It can be repeated.
    pub fn move_to_history(&self, jobs: &[Job]) -> Result<()> {
        let Some(project) = jobs.first().map(|job| self.project(job.project())) else {
            return Ok(());
        };
        let slugs: BTreeSet<&str> = jobs.iter().map(|job| job.slug.as_str()).collect();
        let last = project.last_rows(&slugs, |slug| slugs.contains(slug.as_str()))?;
        let last: HashMap<_, _> = last.iter().map(|job| (&job.slug, job.ending())).collect();
        let new: Vec<_> = jobs.iter().filter(|j| last.get(&j.slug) != Some(&j.ending())).collect();
        if !new.is_empty() {
            file::append(&project.history_file(), new)?;
        }
        jobs.iter().try_for_each(|job| file::remove(&project.job_file(&job.slug)))
    }

    /// Moves a job's PRD to the archive, unless the job is live or has none. True if it did.
    pub fn archive_prd(&self, JobId { project, slug }: &JobId) -> Result<bool> {
        let project = self.project(project);
        let from = project.prd_file(slug);
        let to = project.archived_prd_file(slug);
        if project.job_file(slug).exists() || !from.exists() {
            return Ok(false);
        }
        // A job that was reset and edited has been archived before. Keep both versions of its PRD.
        if let Some(earlier) = file::read(&to)? {
            file::rename(&to, &to.with_extension(format!("{}.md", &text::digest(earlier)[..8])))?;
        }
        file::rename(&from, &to).map(|()| true)
    }
}

/// Whether the line is an append that was cut short. It is safe to skip, because a job's file is
/// removed only after a whole append.
pub fn is_torn(line: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(line.trim_ascii_end()).is_err_and(|error| error.is_eof())
}

/// Shows `visit` each line from the offset `from` on, with its own offset and its newline.
pub fn each_line(mut file: &File, from: u64, mut visit: impl FnMut(u64, &[u8])) -> io::Result<()> {
    let mut offset = file.seek(SeekFrom::Start(from))?;
    let mut reader = BufReader::with_capacity(64 << 10, file);
    let mut line = Vec::new();
    while reader.read_until(b'\n', &mut line)? > 0 {
        visit(offset, &line);
        offset += line.len() as u64;
        line.clear();
    }
    Ok(())
}

fn slug_of(line: &[u8]) -> Option<Slug> {
    #[derive(Deserialize)]
    struct Named {
        slug: Slug,
    }
    file::parse_json::<Named>(line).ok().map(|named| named.slug)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::job::Status;

    fn row(slug: &str, status: Status) -> Job {
        Job::new(slug.parse().unwrap(), status)
    }

    /// A project whose history is long enough to be indexed.
    fn long_history() -> (tempfile::TempDir, ProjectDir) {
        let directory = tempfile::tempdir().unwrap();
        let project = ProjectDir { path: directory.path().to_owned() };
        let rows = (0..2000).map(|n| row(&format!("{n:02}-j{}", n % 1000), Status::Completed));
        file::append(&project.history_file(), rows).unwrap();
        assert_eq!(found(&project, "j7"), "07-j7 completed, 1007-j7 completed");
        assert!(project.path.join("history.index").exists());
        (directory, project)
    }

    fn found(project: &ProjectDir, name: &str) -> String {
        let jobs = project.archived(&BTreeSet::from([name])).unwrap();
        jobs.iter().map(|job| format!("{} {}", job.slug, job.status)).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn the_last_line_wins_whether_or_not_the_index_has_caught_up() {
        let (_directory, project) = long_history();
        file::append(&project.history_file(), [row("07-j7", Status::Failed)]).unwrap();
        assert_eq!(found(&project, "07-j7"), "07-j7 failed");
        let more = (0..2000).map(|n| row(&format!("more{n}"), Status::Skipped));
        file::append(&project.history_file(), more).unwrap();
        assert_eq!(found(&project, "j7"), "07-j7 failed, 1007-j7 completed");
        assert_eq!(found(&project, "more1999"), "more1999 skipped");
        assert_eq!(found(&project, "j1000"), "");
        assert_eq!(project.archived_as("007", |slug| slug.number() == Some(7)).unwrap().len(), 1);
    }

    #[test]
    fn a_history_that_a_person_edited_is_indexed_again() {
        let (_directory, project) = long_history();
        let path = project.history_file();
        let edited = fs::read_to_string(&path).unwrap().replace("\"07-j7\"", "\"07-renamed\"");
        fs::write(&path, edited).unwrap();
        assert_eq!(found(&project, "renamed"), "07-renamed completed");
        assert_eq!(found(&project, "j7"), "1007-j7 completed");
    }

    #[test]
    fn a_damaged_or_unwritable_index_changes_no_answer() {
        let (_directory, project) = long_history();
        let path = project.path.join("history.index");
        let whole = fs::read(&path).unwrap();
        let scrambled = [&whole[..48], &[0xff; 64], &whole[112..]].concat();
        for damaged in [&[][..], &whole[..whole.len() - 16], &scrambled] {
            fs::write(&path, damaged).unwrap();
            assert_eq!(found(&project, "1999-j999"), "1999-j999 completed");
            assert_eq!(fs::read(&path).unwrap(), whole);
        }
        fs::remove_file(&path).and_then(|()| fs::create_dir(&path)).unwrap();
        assert_eq!(found(&project, "1999-j999"), "1999-j999 completed");
    }

    #[test]
    fn a_torn_line_is_passed_over_but_a_damaged_row_is_an_error() {
        let (_directory, project) = long_history();
        let mut text = fs::read_to_string(project.history_file()).unwrap();
        text +=
            "{\"slug\":\"07-j7\",\"status\":\"fail\n{\"slug\":\"08-j8\",\"status\":\"faild\"}\n";
        fs::write(project.history_file(), text).unwrap();
        assert_eq!(found(&project, "07-j7"), "07-j7 completed");
        let error = project.archived(&BTreeSet::from(["08-j8"])).unwrap_err();
        assert!(error.to_string().contains("history.jsonl is damaged"), "{error}");
    }
}
