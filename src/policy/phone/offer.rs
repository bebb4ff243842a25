//! Which buttons a parked job gets: those that would work, and that are safe without a diff.

use super::reply::Verb;
use crate::job::{Commit, Job, Reason};
use crate::policy::lifecycle::{Input, Request, advance, check_as_shown};
use crate::util::time::Time;

/// A job's work, as git and the store have it.
pub struct Work<'a> {
    /// Its latest commit.
    pub tip: &'a Commit,
    /// The unapproved work that would land with it.
    pub below: &'a [Job],
    /// Whether a check has failed on it, or on the work below.
    pub has_failed_check: bool,
    pub has_remote_base: bool,
}

/// Whether the work is finished, and only waits for a yes. Anything that the checks have held against
/// it needs a look at the diff, since an `accept` would overrule them.
pub fn may_accept(job: &Job, work: &Work, now: Time) -> bool {
    let is_plain = |job: &Job| {
        !job.changes_settings()
            && job.work.leaks_shown.is_empty()
            && allows(job, Request::Accept { force: false, has_work: true }, now)
    };
    job.finished_work() == Some(work.tip)
        && !work.has_remote_base
        && !work.has_failed_check
        && work.below.iter().chain([job]).all(is_plain)
        && check_as_shown(job, work.below, Some(work.tip)).is_ok()
}

pub fn verbs(job: &Job, may_accept: bool, now: Time) -> Vec<Verb> {
    // With no answer, the agent would only ask again.
    let may_retry = job.reason != Some(Reason::Question)
        && allows(job, Request::Reset { message: None, fresh: false, force: false }, now);
    let may_cancel = allows(job, Request::Cancel, now);
    let offers = [(Verb::Accept, may_accept), (Verb::Retry, may_retry), (Verb::Cancel, may_cancel)];
    offers.into_iter().filter_map(|(verb, works)| works.then_some(verb)).collect()
}

fn allows(job: &Job, request: Request, now: Time) -> bool {
    advance(job, Input::Person(request), now).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::{Cause, Message, Parked, Room, Shown, Status, Workspace};

    const NOW: Time = Time(jiff::Timestamp::UNIX_EPOCH);

    fn parked(reason: Reason) -> Job {
        let mut job = Job::new("01-a".parse().unwrap(), Status::Pending);
        let (offered, fork) = (Some(Commit::new("tip")), Some(Commit::new("fork")));
        job.set_workspace(Workspace::Room(Room { offered, fork, ..Room::default() }));
        job.into_parked(&Parked { has_work: true, why: Some(Cause::new(reason, "")) })
    }

    fn accepts(job: &Job, change: impl FnOnce(Work) -> Work) -> bool {
        let tip = &Commit::new("tip");
        let work = Work { tip, below: &[], has_failed_check: false, has_remote_base: false };
        may_accept(job, &change(work), NOW)
    }

    #[test]
    fn each_reason_gets_the_buttons_that_suit_it() {
        use {Reason::*, Verb::*};
        for (reason, expected) in [
            (AwaitingApproval, &[Accept, Retry, Cancel][..]),
            (NoGate, &[Accept, Retry, Cancel]),
            (Question, &[Cancel]),
            (GateRed, &[Retry, Cancel]),
            (SecretCommitted, &[Retry, Cancel]),
            (SettingsChanged, &[Retry, Cancel]),
            (TestsWeakened, &[Retry, Cancel]),
            (ReviewRejected, &[Retry, Cancel]),
            (SubmoduleChanged, &[Retry, Cancel]),
        ] {
            let job = parked(reason.clone());
            assert_eq!(verbs(&job, accepts(&job, |work| work), NOW), expected, "{reason}");
        }
    }

    #[test]
    fn finished_work_is_not_accepted_blindly_if_anything_speaks_against_it() {
        let green = || parked(Reason::AwaitingApproval);
        assert!(!accepts(&green(), |work| Work { has_failed_check: true, ..work }));
        assert!(!accepts(&green(), |work| Work { has_remote_base: true, ..work }));
        let spoilers: [fn(&mut Job); 3] = [
            |job| job.work.leaks_shown.push("a key".into()),
            |job| job.messages.push(Message { at: NOW, text: "wait".into(), read: false }),
            |job| job.work.shown = Some(Shown { commit: Commit::new("tip"), is_outdated: true }),
        ];
        for spoil in spoilers {
            let mut job = green();
            spoil(&mut job);
            assert!(!accepts(&job, |work| work));
        }

        let (mut low, tip) = ([green()], &Commit::new("tip"));
        let on = |tip, below: &[Job]| {
            let work = Work { tip, below, has_failed_check: false, has_remote_base: false };
            may_accept(&green(), &work, NOW)
        };
        let later = Commit::new("later");
        assert!(on(tip, &low) && !on(&later, &low));
        low[0].work.leaks_shown.push("a key".into());
        assert!(!on(tip, &low));
    }
}
