//! The body of a provider's HTTP error, which Codex and OpenCode both pass on.

use std::time::Duration;

use super::event::{ErrorReport, LimitRejection};
use super::field::{Field, fields, first};
use crate::util::time::Time;

fields!("snake_case" Body {
    error, detail, status, message, r#type, code, resets_at, resets_in_seconds,
});

/// Returns `None` if `body` is not JSON. `at` is when the response arrived.
pub fn read(body: &str, at: Option<Time>) -> Option<ErrorReport> {
    let outer: Body = first(body)?;
    let error: Body = outer.error.or_default();
    let wait = error.resets_in_seconds.get().map(Duration::from_secs);
    let resets_at = error.resets_at.time().or_else(|| Some(at?.plus(wait?)));
    let words = [error.message, outer.detail, outer.message, outer.error];
    Some(ErrorReport {
        text: words.into_iter().find_map(Field::text).unwrap_or_else(|| body.to_owned()),
        status: outer.status.get(),
        codes: [error.r#type, error.code].into_iter().filter_map(Field::text).collect(),
        rejection: resets_at.map(|at| LimitRejection { resets_at: Some(at), limit_type: None }),
    })
}
