//! Installs the tools into a person's machine, checks them there, and takes them out again.
//!
//! Each part first plans its [`Change`]s from what it finds, touching nothing. So a plan can be
//! shown before it is applied, a refusal leaves nothing half done, and a second run has no steps.

mod change;
pub mod claude_hook;
pub mod cron;
pub mod doctor;
pub mod git_hook;
pub mod init;
mod installed;
pub mod log;
pub mod shell;
pub mod systemd;
mod unattended;
pub mod uninstall;

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::Result;

use crate::base::error::refusal;
use crate::base::text;
use crate::config::home;
use crate::exec::child;
pub use change::apply;
use change::{Action, Change, Part, Step};

/// Ends each line that we add to a file of the person's, so that we can find it again.
const MARK: &str = "# sm-tools";

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn xdg(name: &str, default: &str) -> Result<PathBuf> {
    variable(name).filter(|path| path.is_absolute()).map_or_else(|| Ok(home()?.join(default)), Ok)
}

fn config_home() -> Result<PathBuf> {
    xdg("XDG_CONFIG_HOME", ".config")
}

/// A path as one word of a one-line shell command.
fn word(path: &Path) -> Result<String> {
    match path.to_str().filter(|text| !text.contains(char::is_control)) {
        Some(text) => Ok(text::shell_word(text).into_owned()),
        None => Err(refusal(
            format!("{path:?} holds a control character, or is not UTF-8"),
            "rename it: it has to fit on one line of text",
        )),
    }
}

/// One of our programs, as a word of a shell command.
fn program(name: &str) -> Result<String> {
    word(&child::own_directory()?.join(name))
}

/// Runs a program for what it says, in English.
fn capture(command: &mut Command) -> std::io::Result<Output> {
    command.env("LC_ALL", "C").stdin(Stdio::null()).output()
}

/// A failed program's own words, on one line.
fn complaint(output: &Output) -> String {
    let said = text::one_line(&String::from_utf8_lossy(&output.stderr));
    if said.is_empty() { output.status.to_string() } else { text::clip(&said, 300).into_owned() }
}
