//! Running the machine's own programs.

use std::process::{Command, Output, Stdio};

use crate::util::text;

/// Runs a program in the C locale, so that its messages can be matched, and captures its output.
pub fn capture(command: &mut Command) -> std::io::Result<Output> {
    command.env("LC_ALL", "C").stdin(Stdio::null()).output()
}

/// A failed program's stderr on one line, or else its exit status.
pub fn error_text(output: &Output) -> String {
    let said = text::one_line(&String::from_utf8_lossy(&output.stderr));
    if said.is_empty() { output.status.to_string() } else { text::clip(&said, 300).into_owned() }
}
