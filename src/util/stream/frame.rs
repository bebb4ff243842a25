//! Cuts a byte stream into JSON values without parsing them, so that the limits on size and nesting
//! hold before any memory or stack is spent. The elements of a top-level array are values too.
//!
//! serde_json's own stream reader takes an array as one value, and can't bound a value's size.

use std::io::{BufRead, Take};

use anyhow::{Error, Result};

use crate::util::error::{misuse, refusal};
use crate::util::text::HOLDS_A_NUL;

const MAX_VALUE_BYTES: usize = 64 << 20;
const MAX_DEPTH: usize = 128;

/// How much one input may hold in all.
#[derive(Clone, Copy)]
pub struct Limits {
    pub mebibytes: u64,
    pub values: usize,
}

/// One value's text.
pub struct Frame {
    pub line: usize,
    pub bytes: Vec<u8>,
}

/// Gives `take` each value of `input`, up to the first error.
pub fn split(
    input: impl BufRead,
    limits: Limits,
    mut take: impl FnMut(Frame) -> Result<()>,
) -> Result<()> {
    let too_much = |what: String| {
        let hint = "send it in parts, and check that the command before this one ends";
        refusal(format!("the input is over the limit of {what}"), hint)
    };
    let input = input.take((limits.mebibytes << 20) + 1);
    let mut splitter = Splitter { input, place: ArrayState::Top, line: 1 };
    let mut count = 0;
    loop {
        let next = splitter.next();
        if splitter.input.limit() == 0 {
            return Err(too_much(format!("{} MiB", limits.mebibytes)));
        }
        let Some(frame) = next? else { return Ok(()) };
        if count == limits.values {
            return Err(too_much(format!("{} records", limits.values)));
        }
        count += 1;
        take(frame)?;
    }
}

/// Where the reader stands between two values.
#[derive(Clone, Copy, PartialEq)]
enum ArrayState {
    Top,
    ArrayStart,
    AfterElement,
    AfterComma,
}

struct Splitter<R> {
    input: Take<R>,
    place: ArrayState,
    line: usize,
}

impl<R: BufRead> Splitter<R> {
    fn next(&mut self) -> Result<Option<Frame>> {
        if !self.seek_value()? {
            return Ok(None);
        }
        let line = self.line;
        let mut scanner = Scanner::default();
        let mut bytes = Vec::new();
        loop {
            let chunk = self.input.fill_buf()?;
            let end = scanner.scan(chunk).map_err(|how| over(line, how))?;
            let taken = end.unwrap_or(chunk.len());
            let is_whole = end.is_some() || chunk.is_empty();
            bytes.extend_from_slice(&chunk[..taken]);
            self.input.consume(taken);
            if bytes.len() > MAX_VALUE_BYTES {
                return Err(over(line, "is larger than 64 MiB"));
            }
            if is_whole {
                self.line += memchr::memchr_iter(b'\n', &bytes).count();
                bytes.shrink_to_fit();
                return Ok(Some(Frame { line, bytes }));
            }
        }
    }

    /// Skips white space and an array's punctuation. Returns false at the end of the input.
    fn seek_value(&mut self) -> Result<bool> {
        use ArrayState::{AfterComma, AfterElement, ArrayStart, Top};
        loop {
            let chunk = self.input.fill_buf()?;
            let mut width = 1;
            match (chunk, self.place) {
                ([], Top) => return Ok(false),
                ([], _) => return Err(not_json(self.line, "the array is never closed")),
                ([b'\n', ..], _) => self.line += 1,
                ([b' ' | b'\t' | b'\r', ..], _) => {}
                ([0xef, 0xbb, 0xbf, ..], Top) => width = 3,
                ([b'[', ..], Top) => self.place = ArrayStart,
                ([b']', ..], ArrayStart | AfterElement) => self.place = Top,
                ([b',', ..], AfterElement) => self.place = AfterComma,
                ([0, ..], _) => return Err(holds_a_nul(self.line)),
                (_, AfterElement) => return Err(not_json(self.line, "expected `,` or `]`")),
                ([b'{' | b'[' | b'"' | b'-' | b'0'..=b'9' | b't' | b'f' | b'n', ..], place) => {
                    self.place = if place == Top { Top } else { AfterElement };
                    return Ok(true);
                }
                // Box drawing, or the ASCII that stands in for it.
                ([0xe2, 0x94 | 0x95, ..] | [b'+' | b'|' | 0x1b, ..], Top) => {
                    let hint = "in Nushell, put `| to json` before this command";
                    return Err(misuse("the input is a drawn table, not JSON", hint));
                }
                _ => return Err(not_json(self.line, "expected an object")),
            }
            self.input.consume(width);
        }
    }
}

#[derive(Default)]
struct Scanner {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Scanner {
    /// Where in `chunk` the value ends, if it does.
    fn scan(&mut self, chunk: &[u8]) -> Result<Option<usize>, &'static str> {
        let mut next = 0;
        loop {
            if self.in_string && !self.escaped {
                next += memchr::memchr2(b'"', b'\\', &chunk[next..]).unwrap_or(chunk.len() - next);
            }
            let (at, Some(byte)) = (next, chunk.get(next)) else { return Ok(None) };
            next += 1;
            match (self.in_string, byte) {
                (true, _) if self.escaped => self.escaped = false,
                (true, b'\\') => self.escaped = true,
                (_, b'"') => self.in_string = !self.in_string,
                (_, b'{' | b'[') if self.depth == MAX_DEPTH => return Err("nests deeper than 128"),
                (_, b'{' | b'[') => self.depth += 1,
                (_, b',' | b']' | b'}' | ..=b' ') if self.depth == 0 => return Ok(Some(at)),
                (_, b'}' | b']') if self.depth == 1 => return Ok(Some(at + 1)),
                (_, b'}' | b']') => self.depth -= 1,
                _ => {}
            }
        }
    }
}

pub fn not_json(line: usize, why: &str) -> Error {
    let hint = "send JSON objects, one a line or in an array; `jq .` checks them";
    misuse(format!("line {line} is not JSON: {why}"), hint)
}

pub fn holds_a_nul(line: usize) -> Error {
    misuse(format!("line {line} is not JSON: it {HOLDS_A_NUL}"), "send it as UTF-8")
}

fn over(line: usize, how: &str) -> Error {
    refusal(format!("the record at line {line} {how}"), "send smaller records, one a line")
}
