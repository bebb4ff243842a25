//! The commits that take landed jobs back.

use anyhow::Result;

use crate::job::{Commit, Job, Range, Status};
use crate::policy::lifecycle::refuse;
use crate::repo;
use crate::repo::room::saves;
use crate::util::text;

/// What one job is to land.
pub struct Reversal<'a> {
    /// Of the jobs that it takes back, the one that landed first.
    pub root: &'a Job,
    pub above: Vec<&'a Job>,
    /// One for each job.
    pub commits: Range,
    pub goal: String,
}

pub fn landed(job: &Job) -> Result<Range> {
    job.landed().filter(|_| job.status == Status::Completed).ok_or_else(|| {
        let what = format!("is {}, and has no landed commits to take back", job.status);
        refuse(job, &what, "`sm-status show JOB` says where it stands")
    })
}

pub fn title(job: &Job) -> String {
    format!("Revert \"{}\"", text::subject(job.title()))
}

impl<'a> Reversal<'a> {
    pub fn of(job: &'a Job) -> Result<Self> {
        let landed = landed(job)?;
        let goal = format!("Take back the commits {landed}, which {} landed.", job.slug);
        let to = commit(job, &goal, &landed.to, &format!("{}^{{tree}}", landed.from))?;
        Ok(Reversal { root: job, above: Vec::new(), commits: Range { from: landed.to, to }, goal })
    }

    /// As few as conflicts allow, since the gate may be red with only part of a chain taken back.
    /// `jobs` has the last landed first.
    pub fn of_chain(jobs: Vec<&'a Job>) -> Result<Vec<Self>> {
        let mut reversals: Vec<Reversal> = Vec::new();
        for job in jobs {
            let next = Reversal::of(job)?;
            if !reversals.last_mut().map_or(Ok(false), |last| last.add(&next))? {
                reversals.push(next);
            }
        }
        Ok(reversals)
    }

    /// False if `next` can't go on top of it.
    fn add(&mut self, next: &Reversal<'a>) -> Result<bool> {
        let job = next.root;
        let repo = repo::repository(job);
        let is_below = (job.project(), &job.base) == (self.root.project(), &self.root.base)
            && repo.is_ancestor(&next.commits.from, &self.commits.from)?;
        let merge = || repo.merge_tree(&self.commits.to, &next.commits.to);
        let Some(tree) = is_below.then(merge).transpose()?.flatten() else {
            return Ok(false);
        };
        self.commits.to = commit(job, &next.goal, &self.commits.to, &tree)?;
        self.goal.extend(["\n", &next.goal]);
        self.above.push(std::mem::replace(&mut self.root, job));
        Ok(true)
    }
}

fn commit(job: &Job, goal: &str, parent: &Commit, tree: &str) -> Result<Commit> {
    let repo = repo::repository(job);
    let message = format!("{}\n\n{goal}\n", title(job));
    let commit = repo.commit_tree(tree, &[parent], message, repo.config()?.signs_commits())?;
    saves::keep(&repo, job, &commit)?;
    Ok(commit)
}
