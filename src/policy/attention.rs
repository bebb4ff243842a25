//! Which events and holds need a person, for those who want to hear of nothing else.

use serde::{Deserialize, Serialize};

use super::advice::remedy::needs_person;
use crate::job::{Event, EventKind, Reason, Status};
use crate::util::time::Time;

/// What the last digest covered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DigestMark {
    pub at: Time,
    /// A stable name for each job or problem that needed a person then.
    pub needs: Vec<String>,
}

/// Whether a wait for this reason needs a person, who did not ask for it themselves.
pub fn is_stuck(reason: &Reason) -> bool {
    needs_person(reason) && *reason != Reason::Paused
}

/// Whether a job has stopped for a person, who is not already at work on it.
pub fn awaits_person(status: Status, reason: Option<&Reason>) -> bool {
    status.is_parked() && reason != Some(&Reason::Taken)
}

pub fn is_call_for_person(event: &Event) -> bool {
    let reason = event.reason.as_ref();
    match (event.event, event.to) {
        (EventKind::Status, Some(Status::Pending)) | (EventKind::Held, _) => {
            reason.is_some_and(is_stuck)
        }
        (EventKind::Status, Some(status)) => awaits_person(status, reason),
        (EventKind::Checked, _) => reason == Some(&Reason::GateRed),
        // A new pull request waits for its review.
        (kind, _) => kind == EventKind::Opened,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_will_not_move_by_itself_calls_for_a_person() {
        use {Reason::*, Status::*};
        for (kind, to, reason, calls) in [
            (EventKind::Status, Some(NeedsReview), Some(Question), true),
            (EventKind::Status, Some(Failed), None, true),
            (EventKind::Status, Some(Pending), Some(SetupFailed), true),
            (EventKind::Status, Some(Pending), Some(Transient), false),
            (EventKind::Status, Some(NeedsReview), Some(Taken), false),
            (EventKind::Status, Some(Completed), Some(Landed), false),
            (EventKind::Held, None, Some(Auth), true),
            (EventKind::Held, None, Some(RateLimited), false),
            (EventKind::Checked, None, Some(GateRed), true),
            (EventKind::Checked, None, None, false),
            (EventKind::Opened, None, None, true),
        ] {
            let event = Event { to, reason, ..Event::new(kind, Time(jiff::Timestamp::UNIX_EPOCH)) };
            assert_eq!(is_call_for_person(&event), calls, "{event:?}");
        }
    }
}
