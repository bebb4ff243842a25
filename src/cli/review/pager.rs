//! Gives the terminal to the person's pager, or to another program.

use std::io::{self, Seek, Write};
use std::process::Command;

use anyhow::{Context, Result};
use nix::sys::signal::SigSet;

use crate::exec::{child, foreground};
use crate::util::stream;

/// With no pager, or one that the shell can't find, the text is simply printed.
pub fn show(text: &str) -> Result<()> {
    let pager = std::env::var("PAGER").unwrap_or_else(|_| "less".into());
    if pager.trim().is_empty() || (pager == "less" && which::which("less").is_err()) {
        return stream::print_text(text);
    }
    let mut input = child::scratch_file()?;
    input.write_all(text.as_bytes())?;
    input.rewind()?;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &pager]).stdin(input);
    // As git does: show colours, keep the screen, and don't page what fits.
    if std::env::var_os("LESS").is_none() {
        command.env("LESS", "FRX");
    }
    match in_foreground(&mut command).context("cannot run /bin/sh")? {
        126 | 127 => stream::print_text(text),
        _ => Ok(()),
    }
}

/// Its exit status. A Ctrl-C meanwhile is the program's, and doesn't end the review.
pub fn in_foreground(command: &mut Command) -> io::Result<i32> {
    let mask = SigSet::thread_get_mask()?;
    let status = foreground::run(command);
    mask.thread_set_mask()?;
    status
}
