//! Shortens output that is too long to keep to its head and its tail.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};

use memchr::{memchr, memrchr};

/// Returns all of `file` or, if it is long, about `each` bytes from either end with a note between
/// them. Cuts fall between lines where possible, so that JSON lines stay whole.
pub fn ends(file: &File, each: u64) -> io::Result<Vec<u8>> {
    let length = file.metadata()?.len();
    let read = |from: u64, count: u64| -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; usize::try_from(count).map_err(io::Error::other)?];
        file.read_exact_at(&mut bytes, from).map(|()| bytes)
    };
    if length <= 2 * each {
        return read(0, length);
    }
    let head = read(0, each)?;
    let head = &head[..memrchr(b'\n', &head).unwrap_or(head.len())];
    let tail = read(length - each, each)?;
    let tail = &tail[memchr(b'\n', tail.trim_ascii_end()).map_or(0, |end| end + 1)..];
    let left_out = length - (head.len() + tail.len()) as u64;
    let note = format!("\n[sm-tools left out {left_out} bytes of output here]\n");
    Ok([head, note.as_bytes(), tail].concat())
}

/// Truncates a log to its [`ends`], in place because the disk may be full. `log` must be open to
/// read and append, and have no other writer.
pub fn shorten(mut log: &File, each: u64) -> io::Result<()> {
    let kept = ends(log, each)?;
    log.set_len(0)?;
    log.write_all(&kept)
}

/// The most stderr to accept from a short-lived child, such as git with its hooks. It is held in
/// memory.
pub const MAX_STDERR_MB: u64 = 64;
const KEPT_END: u64 = 256 << 10;

/// Returns whether a child has printed too much, and if so drops all but the head while it keeps
/// writing.
pub fn spill(said: &File) -> bool {
    // Count blocks, not length: after a truncation the writer continues at its old offset, past a
    // hole.
    let is_flood = said.metadata().is_ok_and(|file| file.blocks() * 512 > MAX_STDERR_MB << 20);
    if is_flood {
        let _ = said.set_len(KEPT_END);
    }
    is_flood
}

/// A child's output, shortened for use in a message.
pub fn said(file: &File) -> io::Result<String> {
    // The part that `spill` dropped reads as NULs.
    Ok(String::from_utf8_lossy(&ends(file, KEPT_END)?).replace('\0', ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends_of(text: &str) -> String {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        String::from_utf8(ends(&file, 6).unwrap()).unwrap()
    }

    #[test]
    fn the_ends_are_whole_lines_where_there_are_any() {
        let note = |count| format!("\n[sm-tools left out {count} bytes of output here]\n");
        assert_eq!(ends_of("one\ntwo\nsix\n"), "one\ntwo\nsix\n");
        assert_eq!(ends_of("one\ntwo\nsix\nten\n"), format!("one{}ten\n", note(9)));
        assert_eq!(ends_of("abcdefghijklmnop\n"), format!("abcdef{}lmnop\n", note(5)));
    }
}
