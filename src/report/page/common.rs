//! What the lists and the charts of the page share.

use crate::job::Status;

/// How many jobs any one part of the page shows.
pub const MOST: usize = 200;

pub fn each<T>(items: impl IntoIterator<Item = T>, write: impl FnMut(T) -> String) -> String {
    items.into_iter().map(write).collect()
}

pub fn colour_of(status: Status) -> &'static str {
    match status {
        Status::Failed => "red",
        Status::NeedsReview | Status::Quarantined => "yellow",
        Status::Completed => "green",
        Status::Running | Status::Investigating => "blue",
        Status::Pending | Status::Skipped | Status::Cancelled => "grey",
    }
}

pub fn left_out(total: usize) -> String {
    match total.saturating_sub(MOST) {
        0 => String::new(),
        rest => format!("<p class=\"note\">and {rest} more</p>\n"),
    }
}
