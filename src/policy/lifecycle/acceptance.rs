//! Refuses a person's command if the work has changed since they could have meant it.

use anyhow::Result;

use super::refuse;
use crate::job::{Commit, Job, Reason, Status};
use crate::util::text::shell_word;

/// Refuses to accept `job` unless it, and the work `below` it, is what the person has seen. `named`
/// is the commit that they gave, which the caller has found to be the job's latest.
pub fn check_as_shown(job: &Job, below: &[Job], named: Option<&Commit>) -> Result<()> {
    let stack = || below.iter().chain([job]);
    let is_reworked = |other: &&Job| {
        let Some(shown) = other.work.shown.as_ref().filter(|shown| shown.is_outdated) else {
            return false;
        };
        // An agent may have changed only uncommitted files, of which a commit says nothing.
        named.is_none_or(|named| *named == shown.commit && other.slug == job.slug)
    };
    // A job's commit stands for the work that it was built on, and for no later version of that.
    let is_replaced = |lower: &&Job| {
        let mut built_on = stack().flat_map(|upper| upper.workspace().below());
        built_on.any(|it| it.slug == lower.slug && Some(&it.commit) != lower.offer())
    };
    let replaced = || below.iter().find(is_replaced).filter(|_| named.is_some());
    let Some(changed) = stack().find(is_reworked).or_else(replaced) else { return Ok(()) };
    let what = match changed.slug == job.slug {
        true => "has been reworked since you saw it".to_owned(),
        false => format!("is built on {}, which has been reworked since you saw it", changed.slug),
    };
    let name = shell_word(changed.slug.as_str());
    Err(refuse(job, &what, &format!("read `sm diff {name}`, then `sm accept JOB`")))
}

/// Refuses to revive a reversal that was called off, if its `original` has moved on. The original
/// would then count as landed, with its work taken out.
pub fn check_may_reverse(reversal: &Job, original: &Job) -> Result<()> {
    let is_called_off = matches!(reversal.status, Status::Cancelled | Status::Skipped);
    let is_awaited = match &original.reversal {
        Some(slug) => *slug == reversal.slug && original.status != Status::Completed,
        None => original.reason == Some(Reason::Reverted),
    };
    if is_awaited || !is_called_off {
        return Ok(());
    }
    let what = format!("was called off, and {} has moved on since", original.slug);
    let name = shell_word(original.slug.as_str());
    Err(refuse(reversal, &what, &format!("`sm revert {name}` takes back what it has landed")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::{Below, Room, Shown, Workspace};

    /// A job that offers `commit`, on top of the commit `low` of 01-low.
    fn offering(slug: &str, commit: &str, low: Option<&str>) -> Job {
        let mut job = Job::new(slug.parse().unwrap(), Status::NeedsReview);
        job.reason = Some(Reason::AwaitingApproval);
        let below =
            low.map(|it| Below { slug: "01-low".parse().unwrap(), commit: Commit::new(it) });
        let (offered, below) = (Some(Commit::new(commit)), Vec::from_iter(below));
        job.set_workspace(Workspace::Room(Room { offered, below, ..Room::default() }));
        job
    }

    fn seen(mut job: Job, commit: &str, is_outdated: bool) -> Job {
        job.work.shown = Some(Shown { commit: Commit::new(commit), is_outdated });
        job
    }

    fn allows(job: &Job, below: &[Job], named: Option<&str>) -> bool {
        check_as_shown(job, below, named.map(Commit::new).as_ref()).is_ok()
    }

    #[test]
    fn reworked_work_is_accepted_only_by_its_new_commit() {
        let job = || offering("01-low", "new", None);
        assert!(allows(&job(), &[], None));
        assert!(allows(&seen(job(), "rebased", false), &[], None));
        assert!(!allows(&seen(job(), "old", true), &[], None));
        assert!(allows(&seen(job(), "old", true), &[], Some("new")));
        assert!(!allows(&seen(job(), "new", true), &[], Some("new")));
    }

    #[test]
    fn the_work_below_counts_as_shown_work() {
        let low = [seen(offering("01-low", "new", None), "old", true)];
        let top = |built_on| offering("02-top", "top", Some(built_on));
        assert!(!allows(&top("new"), &low, None));
        assert!(allows(&top("new"), &low, Some("top")));
        assert!(!allows(&top("old"), &low, Some("top")));
    }

    #[test]
    fn a_reversal_that_was_called_off_returns_only_while_its_job_waits_for_it() {
        let may = |own, status, awaited: Option<&str>| {
            let mut original = Job::new("01-a".parse().unwrap(), status);
            original.reversal = awaited.map(|slug| slug.parse().unwrap());
            check_may_reverse(&Job::new("02-r".parse().unwrap(), own), &original).is_ok()
        };
        assert!(may(Status::Cancelled, Status::Cancelled, Some("02-r")));
        assert!(may(Status::Cancelled, Status::Pending, Some("02-r")));
        assert!(may(Status::NeedsReview, Status::Completed, Some("02-r")));
        assert!(!may(Status::Cancelled, Status::Completed, Some("02-r")));
        assert!(!may(Status::Cancelled, Status::Running, None));
        assert!(!may(Status::Cancelled, Status::Cancelled, Some("03-r")));
    }
}
