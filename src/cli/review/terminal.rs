//! Reads a key or some text from the terminal, and hands the terminal to a pager or another
//! program.
//!
//! Nothing is read ahead, as the next bytes may be for the pager or for a session. The terminal is
//! changed only while we wait, and Ctrl-C then comes as a byte, so it is always put back.

use std::io::{self, Seek, Write};
use std::process::Command;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::termios::SpecialCharacterIndices::{VEOL, VMIN, VTIME};
use nix::sys::termios::{LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};
use unicode_width::UnicodeWidthStr;

use crate::exec::{child, foreground};
use crate::util::stream;
use crate::util::text::plain_output;

const CTRL_C: u8 = 3;
const CTRL_D: u8 = 4;
/// The escape sequences around pasted text, in bracketed paste mode.
const PASTE: [&str; 2] = ["\x1b[200~", "\x1b[201~"];

/// Puts the terminal back when it is dropped.
struct Mode(Termios);

impl Mode {
    fn set(change: impl FnOnce(&mut Termios)) -> Result<Mode> {
        let before = tcgetattr(io::stdin())?;
        let mut changed = before.clone();
        changed.local_flags.remove(LocalFlags::ISIG);
        change(&mut changed);
        tcsetattr(io::stdin(), SetArg::TCSANOW, &changed)?;
        Ok(Mode(before))
    }
}

impl Drop for Mode {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), SetArg::TCSANOW, &self.0);
    }
}

/// Reads keys until `choose` accepts one. `None` after Ctrl-C, Ctrl-D or the end of input.
pub fn read_key<T>(question: &str, choose: impl Fn(u8) -> Option<T>) -> Result<Option<T>> {
    let _mode = Mode::set(|terminal| {
        terminal.local_flags.remove(LocalFlags::ICANON | LocalFlags::ECHO);
        terminal.control_chars[VMIN as usize] = 1;
        terminal.control_chars[VTIME as usize] = 0;
    })?;
    stream::print_text(question)?;
    // A Ctrl-D that was typed before we asked comes as a zero.
    let mut keys = bytes().take_while(|key| ![0, CTRL_C, CTRL_D].contains(key));
    Ok(keys.find_map(choose))
}

/// A line, or all the lines of a paste, which must not be taken for keys. `None` if it is empty.
pub fn read_text(question: &str) -> Result<Option<String>> {
    let _mode = Mode::set(|terminal| {
        terminal.local_flags.remove(LocalFlags::ECHOCTL);
        terminal.control_chars[VEOL as usize] = CTRL_C;
    })?;
    stream::print_text(format!("\x1b[?2004h{question}"))?;
    let mut typed = Vec::new();
    let mut is_pasting = false;
    for byte in bytes() {
        match byte {
            CTRL_C => typed.clear(),
            _ => typed.push(byte),
        }
        let [begins, ends] = PASTE.map(|mark| typed.ends_with(mark.as_bytes()));
        is_pasting = begins || (is_pasting && !ends);
        if byte == CTRL_C || (byte == b'\n' && !is_pasting) {
            break;
        }
    }
    stream::print_text("\x1b[?2004l")?;
    let text =
        PASTE.iter().fold(String::from_utf8_lossy(&typed).replace('\0', ""), |text, mark| {
            text.replace(mark, "")
        });
    Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
}

/// The bytes of stdin, unbuffered, until the input ends or the terminal hangs up.
fn bytes() -> impl Iterator<Item = u8> {
    std::iter::from_fn(|| {
        let mut byte = [0];
        loop {
            match nix::unistd::read(io::stdin(), &mut byte) {
                Ok(1) => return Some(byte[0]),
                Err(Errno::EINTR) => {}
                _ => return None,
            }
        }
    })
}

/// Splits off the lines of `text` that fit on the screen above `kept` rows.
pub fn screenful(text: &str, kept: usize) -> (&str, &str) {
    match terminal_size::terminal_size() {
        Some((columns, rows)) => {
            split_rows(text, usize::from(rows.0).saturating_sub(kept), usize::from(columns.0))
        }
        None => (text, ""),
    }
}

/// Splits off as many lines as take `rows` when they are wrapped, and at least one.
fn split_rows(text: &str, rows: usize, columns: usize) -> (&str, &str) {
    let (mut used, mut end) = (0, 0);
    for line in text.split_inclusive('\n') {
        let shown = plain_output(line).replace('\t', "        ");
        used += shown.trim_end().width().div_ceil(columns.max(1)).max(1);
        if used > rows && end > 0 {
            break;
        }
        end += line.len();
    }
    text.split_at(end)
}

/// Shows text in the pager, or prints it if there is none.
pub fn page(text: &str) -> Result<()> {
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
    match foreground::lend_terminal(&mut command).context("cannot run /bin/sh")? {
        126 | 127 => stream::print_text(text),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_takes_the_rows_that_it_wraps_to() {
        let text = "\x1b[1mabcd\x1b[0m\n\nabcde\nz\n";
        assert_eq!(split_rows(text, 3, 4), ("\x1b[1mabcd\x1b[0m\n\n", "abcde\nz\n"));
        assert_eq!(split_rows(text, 5, 4), (text, ""));
        assert_eq!(split_rows("abcde\nz\n", 0, 4), ("abcde\n", "z\n"));
    }
}
