//! Hands a file to the person's editor.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::foreground;
use crate::util::error::refusal;

/// The shell command in `VISUAL` or `EDITOR`.
pub fn chosen() -> Option<String> {
    let named = |name| std::env::var(name).ok().filter(|editor| !editor.trim().is_empty());
    named("VISUAL").or_else(|| named("EDITOR"))
}

pub fn open(editor: &str, path: &Path) -> Result<()> {
    // Our stdin may have been job rows, and our stdout is for job rows alone.
    let keyboard = File::open("/dev/tty").ok().filter(|_| !io::stdin().is_terminal());
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("{editor} \"$@\""), editor]).arg(path);
    command.stdin(keyboard.map_or_else(Stdio::inherit, Stdio::from)).stdout(io::stderr());
    match foreground::lend_terminal(&mut command).context("cannot run /bin/sh")? {
        0 => Ok(()),
        status => {
            let what = format!(
                "the editor `{editor}` failed (exit status: {status}), so nothing was changed"
            );
            Err(refusal(what, "check VISUAL and EDITOR"))
        }
    }
}
