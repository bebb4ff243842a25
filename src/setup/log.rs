//! The log of what cron runs: dated lines, in two files of bounded size.

use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::config::Paths;
use crate::store::{Lock, file};
use crate::util::error::misuse;
use crate::util::text;
use crate::util::time::Time;

pub(super) const FILE: &str = "cron.log";
const OLDER_FILE: &str = "cron.log.1";
const LARGEST_FILE: u64 = 1 << 20;
const LONGEST_LINE: u64 = 16 << 10;

/// Reads stdin to its end even if the log can't be written: a closed pipe would stop the tick.
pub fn keep(dry_run: bool) -> Result<()> {
    let mut input = io::stdin().lock();
    if input.is_terminal() {
        return Err(misuse("expects text on stdin", "try `sm-tick 2>&1 | sm-setup log`"));
    }
    // Avoid `Store::open`, whose errors are among the things to log.
    let store = Paths::from_env()?.store;
    let mut line = Vec::new();
    let mut result = Ok(());
    while input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? > 0 {
        if result.is_ok() && !dry_run {
            result = append(&store, &String::from_utf8_lossy(&line));
        }
        line.clear();
    }
    result.with_context(|| format!("cannot write {}", store.join(FILE).display()))
}

fn append(store: &Path, line: &str) -> Result<()> {
    let line = format!("{} {}\n", Time::now(), text::printable(line.trim_end()));
    let _lock = Lock::take(&store.join("locks").join(FILE))?;
    let path = store.join(FILE);
    if path.metadata().is_ok_and(|log| log.len() + line.len() as u64 > LARGEST_FILE) {
        file::rename(&path, &store.join(OLDER_FILE))?;
    }
    Ok(file::private().append(true).open(path)?.write_all(line.as_bytes())?)
}
