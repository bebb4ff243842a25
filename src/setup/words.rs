//! Quoting and marking for the shell lines that we install.

use std::path::Path;

use anyhow::Result;

use crate::util::error::refusal;
use crate::util::text;

/// Ends each line that we add to one of the user's files, so that we can find it again.
pub const MARK: &str = "# sm-tools";

/// A path as one word of a one-line shell command.
pub fn word(path: &Path) -> Result<String> {
    match path.to_str().filter(|text| !text.contains(char::is_control)) {
        Some(text) => Ok(text::shell_word(text).into_owned()),
        None => Err(refusal(
            format!("{path:?} holds a control character, or is not UTF-8"),
            "rename it: it has to fit on one line of text",
        )),
    }
}

/// One of our programs, as a word of a shell command.
pub fn program(name: &str) -> Result<String> {
    word(&crate::util::paths::own_directory()?.join(name))
}
