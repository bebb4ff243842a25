//! JSON in and out. Output is JSON Lines; input is anything that a shell is likely to send.
//!
//! Only this module writes to stdout, so a closed pipe is recognised in one place.

mod frame;
mod input;

use std::fmt;
use std::io::{self, BufWriter, Write};

use anyhow::{Error, Result};
use serde::Serialize;

pub use input::{Object, Record, decode, read, read_stdin};

/// The reader of stdout has closed it. The shared `main` treats this as success.
#[derive(Debug)]
pub struct ClosedPipe;

impl fmt::Display for ClosedPipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("stdout is closed")
    }
}

impl std::error::Error for ClosedPipe {}

/// Prints one JSON line, at once.
pub fn print(record: &impl Serialize) -> Result<()> {
    print_all([record])
}

/// Prints a JSON line for each record.
pub fn print_all<T: Serialize>(records: impl IntoIterator<Item = T>) -> Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let written = records.into_iter().try_for_each(|record| {
        serde_json::to_writer(&mut out, &record)?;
        out.write_all(b"\n")
    });
    written.and_then(|()| out.flush()).map_err(stdout_error)
}

/// Prints text unchanged. The caller must have escaped it.
pub fn print_text(text: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_ref()).and_then(|()| out.flush()).map_err(stdout_error)
}

fn stdout_error(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => ClosedPipe.into(),
        _ => Error::new(error).context("cannot write to stdout"),
    }
}
