//! The transitive dependencies and dependents of jobs.

use std::collections::HashSet;

use crate::job::{Job, JobId, Status};
use crate::policy::schedule::dependencies::Graph;

pub struct DependencyClosure<'a> {
    jobs: Vec<&'a Job>,
    /// For each row, the rows that its `dependsOn` names.
    needs: Vec<Vec<usize>>,
    needed_by: Vec<Vec<usize>>,
}

impl<'a> DependencyClosure<'a> {
    pub fn new(jobs: &'a [Job]) -> Self {
        let jobs: Vec<&Job> = jobs.iter().collect();
        let graph = Graph::new(&jobs);
        let mut needs = vec![Vec::new(); jobs.len()];
        let mut needed_by = needs.clone();
        for &row in graph.current() {
            needs[row] = graph.dependencies(row);
            needs[row].iter().for_each(|other| needed_by[*other].push(row));
        }
        DependencyClosure { jobs, needs, needed_by }
    }

    /// The jobs that must complete before `of` can start.
    pub fn awaited(&self, of: &[JobId]) -> Vec<&'a Job> {
        self.reach(of, &self.needs, |job| job.status != Status::Completed)
    }

    /// The dependencies of `of`, following only jobs that have landed nothing.
    pub fn below(&self, of: &[JobId]) -> Vec<&'a Job> {
        self.reach(of, &self.needs, |job| job.landed().is_none())
    }

    /// Every job that `of` depend on, however indirectly.
    pub fn all_dependencies(&self, of: &[JobId]) -> Vec<&'a Job> {
        self.reach(of, &self.needs, |_| true)
    }

    /// The dependents of `of`, following only jobs that `count`.
    pub fn dependents(&self, of: &[JobId], count: impl Fn(&Job) -> bool) -> Vec<&'a Job> {
        self.reach(of, &self.needed_by, count)
    }

    /// The jobs that `edges` lead to, in row order and without the starting jobs.
    fn reach(
        &self,
        from: &[JobId],
        edges: &[Vec<usize>],
        counts: impl Fn(&Job) -> bool,
    ) -> Vec<&'a Job> {
        let from: HashSet<_> = from.iter().map(|id| (&*id.project, &id.slug)).collect();
        let is_start =
            |row: &usize| from.contains(&(self.jobs[*row].project(), &self.jobs[*row].slug));
        let mut open: Vec<usize> = (0..self.jobs.len()).filter(is_start).collect();
        let mut seen: HashSet<usize> = open.iter().copied().collect();
        let mut found = Vec::new();
        while let Some(row) = open.pop() {
            for &next in &edges[row] {
                if counts(self.jobs[next]) && seen.insert(next) {
                    open.push(next);
                    found.push(next);
                }
            }
        }
        found.sort_unstable();
        found.into_iter().map(|row| self.jobs[row]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kin_are_found_through_chains_and_rings_but_not_through_what_is_done() {
        let job = |slug: &str, status, needs: &[&str]| Job {
            depends_on: needs.iter().map(ToString::to_string).collect(),
            ..Job::new(slug.parse().unwrap(), status)
        };
        let jobs = [
            job("01-old", Status::Cancelled, &[]),
            job("02-done", Status::Completed, &["old"]),
            job("03-a", Status::Pending, &["done", "c"]),
            job("04-b", Status::Pending, &["03-a"]),
            job("05-c", Status::Pending, &["b"]),
            job("06-other", Status::Pending, &["nothing"]),
        ];
        let closure = DependencyClosure::new(&jobs);
        let names = |found: Vec<&Job>| Vec::from_iter(found.iter().map(|job| job.slug.to_string()));
        assert_eq!(names(closure.awaited(&[jobs[4].id()])), ["03-a", "04-b"]);
        let waits = |job: &Job| job.status == Status::Pending;
        assert_eq!(names(closure.dependents(&[jobs[0].id()], waits)), [""; 0]);
        assert_eq!(names(closure.dependents(&[jobs[1].id()], waits)), ["03-a", "04-b", "05-c"]);
    }
}
