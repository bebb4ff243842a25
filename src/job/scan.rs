//! The result of scanning a job's commits for secrets and conflict markers.

use serde::{Deserialize, Serialize};

use super::json::unset;
use super::{Range, Reason, Why};

/// What one range of commits adds that must not land unseen. It says nothing about other commits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scan {
    pub range: Range,
    #[serde(default, skip_serializing_if = "unset")]
    pub leaks: Vec<Leak>,
}

/// A committed secret or conflict marker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leak {
    /// `SecretCommitted` or `ConflictMarkers`.
    pub reason: Reason,
    /// The file, the line and the kind of leak. Never the secret itself.
    pub place: String,
    /// A digest of the file's name and the offending text. It leaves out line numbers and commit
    /// ids, so a rebase does not change it.
    pub fingerprint: String,
}

/// The most leaks that one message names. The rest stay unwaived until a later message names them.
const MOST_NAMED: usize = 50;

impl Scan {
    /// The leaks to name next, given the fingerprints that are already waived.
    pub fn unwaived<'a>(&'a self, waived: &'a [String]) -> impl Iterator<Item = &'a Leak> {
        self.leaks.iter().filter(|leak| !waived.contains(&leak.fingerprint)).take(MOST_NAMED)
    }

    /// Names each of [`Scan::unwaived`], or returns `None` if there are none.
    pub fn objection(&self, waived: &[String]) -> Option<Why> {
        let kinds = [
            (Reason::SecretCommitted, "it commits a secret"),
            (Reason::ConflictMarkers, "it commits conflict markers"),
        ];
        let objections = kinds.into_iter().filter_map(|(reason, what)| {
            let leaks = self.unwaived(waived).filter(|leak| leak.reason == reason);
            let places: Vec<&str> = leaks.map(|leak| &*leak.place).collect();
            (!places.is_empty()).then(|| Why::new(reason, format!("{what}: {}", places.join(", "))))
        });
        objections.reduce(|first, next| Why { detail: format!("{first}; {next}"), ..first })
    }
}
