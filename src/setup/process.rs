//! Running the machine's own programs.

use std::process::{Command, Output, Stdio};

use crate::util::text;

/// Runs a program for what it says, in English.
pub fn capture(command: &mut Command) -> std::io::Result<Output> {
    command.env("LC_ALL", "C").stdin(Stdio::null()).output()
}

/// A failed program's own words, on one line.
pub fn complaint(output: &Output) -> String {
    let said = text::one_line(&String::from_utf8_lossy(&output.stderr));
    if said.is_empty() { output.status.to_string() } else { text::clip(&said, 300).into_owned() }
}
