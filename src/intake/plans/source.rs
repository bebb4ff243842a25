//! Reads one file of a plan.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use anyhow::{Context, Result};

use crate::prd::plans::Source;
use crate::util::error::{misuse, refusal};
use crate::util::text;

/// A large project's `tasks.json` has one or two.
const MOST_MEBIBYTES: u64 = 16;

/// `-` is stdin.
pub fn read(path: &Path) -> Result<Source> {
    let is_stdin = path == Path::new("-");
    let name = if is_stdin { "stdin".into() } else { path.display().to_string() };
    if is_stdin && io::stdin().is_terminal() {
        return Err(misuse("expects a plan on stdin", "name a file instead of `-`"));
    }
    let mut bytes = Vec::new();
    let mut read =
        |input: &mut dyn Read| input.take((MOST_MEBIBYTES << 20) + 1).read_to_end(&mut bytes);
    let done = match is_stdin {
        true => read(&mut io::stdin()),
        false => File::open(path).and_then(|mut file| read(&mut file)),
    };
    if done.with_context(|| format!("cannot read {name}"))? as u64 > MOST_MEBIBYTES << 20 {
        let what = format!("{name} is larger than {MOST_MEBIBYTES} MiB, the limit for a plan");
        return Err(refusal(what, "split it into smaller plans"));
    }
    of(name, &bytes)
}

pub fn of(name: String, bytes: &[u8]) -> Result<Source> {
    let text = text::decode(bytes).with_context(|| name.clone())?;
    // Text that was copied from a web page has no-break spaces.
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    Ok(Source { name, text, is_background: false })
}
