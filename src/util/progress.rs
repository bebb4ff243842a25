//! The line that shows a long command at work.

use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

/// `None` unless stderr is a terminal.
pub fn spinner() -> Option<ProgressBar> {
    let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}").ok()?;
    let bar = io::stderr().is_terminal().then(ProgressBar::new_spinner)?.with_style(style);
    bar.enable_steady_tick(Duration::from_millis(200));
    Some(bar)
}
