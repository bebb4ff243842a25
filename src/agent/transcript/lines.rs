//! Splits chunks of a log into lines, in bounded memory.
//!
//! A line over [`LIMIT`] loses the middle of its long strings and stays valid JSON. Both ends of
//! each string are kept, because a verdict is the last line of a reply of any length.

use memchr::{memchr, memchr2};

const LIMIT: usize = 1 << 20;
/// How much of each end of a long string is kept.
const KEEP: usize = 32 << 10;
const GAP: &[u8] = "…".as_bytes();

#[derive(Default)]
pub struct Lines {
    pending: Vec<u8>,
    /// Shortening freed too little space, so the rest of this line is dropped.
    full: bool,
}

impl Lines {
    /// Calls `each` with every line that `chunk` completes.
    pub fn feed(&mut self, mut chunk: &[u8], mut each: impl FnMut(&[u8])) {
        while let Some(end) = memchr(b'\n', chunk) {
            if self.pending.is_empty() && end <= LIMIT {
                each(&chunk[..end]);
            } else {
                self.push(&chunk[..end]);
                self.flush(&mut each);
            }
            chunk = &chunk[end + 1..];
        }
        self.push(chunk);
    }

    /// Calls `each` with the line that no newline has ended yet, if there is one.
    pub fn flush(&mut self, mut each: impl FnMut(&[u8])) {
        if !self.pending.is_empty() {
            each(&self.pending);
        }
        self.pending.clear();
        self.full = false;
    }

    fn push(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() && !self.full {
            if self.pending.len() == LIMIT {
                self.pending = shorten(&self.pending);
                self.full = self.pending.len() > LIMIT / 4 * 3;
                continue;
            }
            let (fits, rest) = bytes.split_at(bytes.len().min(LIMIT - self.pending.len()));
            self.pending.extend_from_slice(fits);
            bytes = rest;
        }
    }
}

/// Removes the middle of each long string from a partial JSON line. The last string may still be
/// open.
fn shorten(mut json: &[u8]) -> Vec<u8> {
    let mut short = Vec::new();
    while let Some(quote) = memchr(b'"', json) {
        let (before, rest) = json.split_at(quote + 1);
        let (string, rest) = rest.split_at(string_length(rest));
        short.extend_from_slice(before);
        if string.len() > 3 * KEEP {
            let head = boundary(string, KEEP);
            let tail = head + boundary(&string[head..], string.len() - KEEP - head);
            short.extend([&string[..head], GAP, &string[tail..]].concat());
        } else {
            short.extend_from_slice(string);
        }
        let (close, rest) = rest.split_at(rest.len().min(1));
        short.extend_from_slice(close);
        json = rest;
    }
    short.extend_from_slice(json);
    short
}

/// How many bytes come before the closing quote.
fn string_length(string: &[u8]) -> usize {
    let mut at = 0;
    while let Some(found) = string.get(at..).and_then(|rest| memchr2(b'"', b'\\', rest)) {
        if string[at + found] == b'"' {
            return at + found;
        }
        at += found + 2;
    }
    string.len()
}

/// The first offset from `least` on that is not inside an escape. Six more bytes must follow.
fn boundary(string: &[u8], least: usize) -> usize {
    let mut at = 0;
    while let Some(found) = string.get(at..least).and_then(|rest| memchr(b'\\', rest)) {
        at += found + if string.get(at + found + 1) == Some(&b'u') { 6 } else { 2 };
    }
    at.max(least)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_any_length_takes_bounded_memory() {
        for filler in ["text ", r#"\\\"\u00e9"#, r#"",""#] {
            let mut lines = Lines::default();
            let mut seen = Vec::new();
            lines.feed(br#"[""#, |_| ());
            for _ in 0..40 {
                lines.feed(filler.repeat(20_001).as_bytes(), |_| ());
                assert!(lines.pending.len() <= LIMIT);
            }
            lines.feed(b"end\"]\nnext\n", |line| seen.push(line.to_vec()));
            assert_eq!(seen[1], b"next");
            let parsed = serde_json::from_slice::<[String; 1]>(&seen[0]);
            assert_eq!(parsed.is_ok_and(|[text]| text.ends_with("end")), !filler.contains(','));
        }
    }
}
