//! Our own prompt log: the hook that appends to it, and its rotation.
//!
//! Both hold one lock, so no prompt is appended between the check that a log is all ingested and
//! its rotation.

use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::journal::INGEST_LOCK;
use super::log::{Log, Offsets};
use crate::config;
use crate::store::{Lock, Store, file};
use crate::util::error::warn;
use crate::util::time::Time;
use crate::util::{mask, text};

const APPEND_LOCK: &str = "prompts";

/// The longest prompt that is logged. Even fully escaped, its line stays under the ingest's line
/// limit.
const MAX_CHARS: usize = 100_000;
const MAX_PAYLOAD: usize = 64 << 20;

/// The fields that are kept from the hook's payload.
#[derive(Serialize, Deserialize)]
struct HookRecord {
    #[serde(skip_deserializing, default = "Time::now")]
    ts: Time,
    cwd: PathBuf,
    prompt: String,
    session_id: Option<String>,
}

/// Appends the prompt in a `UserPromptSubmit` payload, unless no person typed it.
pub fn record(payload: impl Read) -> Result<()> {
    let mut bytes = Vec::new();
    payload.take(MAX_PAYLOAD as u64 + 1).read_to_end(&mut bytes)?;
    anyhow::ensure!(bytes.len() <= MAX_PAYLOAD, "stdin is over the limit of 64 MiB for a prompt");
    if is_headless() {
        return Ok(());
    }
    let mut entry: HookRecord = serde_json::from_str(&String::from_utf8_lossy(&bytes))
        .context("stdin is not the payload of a UserPromptSubmit hook")?;
    entry.prompt = text::clip(&mask::secrets(&entry.prompt), MAX_CHARS).into_owned();
    append(&Store::open()?, entry)
}

fn append(store: &Store, entry: HookRecord) -> Result<()> {
    store.create()?;
    let _appending = Lock::take(&store.lock_file(APPEND_LOCK))?;
    file::append(&store.prompt_log(), [entry])
}

fn is_headless() -> bool {
    let value = |name| env::var(name).unwrap_or_default();
    !value("SM_KG_INTERNAL").is_empty()
        || !value("SM_RUN_ID").is_empty()
        || value("CLAUDE_CODE_ENTRYPOINT").starts_with("sdk-")
        || value("CLAUDE_CODE_SESSION_ATTENDED") == "0"
}

/// The hook's log once it has recorded a prompt; until then Claude Code's own history.
pub fn default_log(store: &Store) -> Option<PathBuf> {
    const QUIET: Duration = Duration::from_secs(7 * 24 * 60 * 60);
    let directory = config::variable("CLAUDE_CONFIG_DIR")
        .or_else(|| Some(config::home().ok()?.join(".claude")));
    let written = |path: PathBuf| Some((Time::from(path.metadata().ok()?.modified().ok()?), path));
    let history = directory.and_then(|directory| written(directory.join("history.jsonl")));
    if let (Some((ours, _)), Some((theirs, history))) = (written(store.prompt_log()), &history)
        && theirs.since(ours) > QUIET
    {
        warn(format!(
            "the hook has recorded nothing for over a week; if it is gone, pass `--log {}`",
            text::shell_word(&history.to_string_lossy())
        ));
    }
    written(store.prompt_log()).or(history).map(|(_, path)| path)
}

/// Rotates the prompt log if it has at least `min_bytes` and is fully ingested, and returns its
/// size. Without `apply` this is a dry run.
pub fn rotate_prompt_log(store: &Store, min_bytes: u64, apply: bool) -> Result<Option<u64>> {
    let path = store.prompt_log();
    if file::optional(path.metadata(), &path)?.is_none_or(|log| log.len() < min_bytes.max(1)) {
        return Ok(None);
    }
    let Some(_ingesting) = Lock::take_within(&store.lock_file(INGEST_LOCK), Duration::ZERO)? else {
        return Ok(None);
    };
    let _appending = Lock::take(&store.lock_file(APPEND_LOCK))?;
    let log = Log::open(&path)?;
    let mut offsets = Offsets::load(store)?;
    if !offsets.is_at_end_of(&log) {
        return Ok(None);
    }
    if apply {
        // Link and then truncate, so that the log always exists. Without it, an ingest would read
        // the history.
        let rotated = path.with_extension("jsonl.1");
        file::remove(&rotated)?;
        fs::hard_link(&path, &rotated)
            .or_else(|_| fs::copy(&path, &rotated).map(drop))
            .with_context(|| format!("cannot write {}", rotated.display()))?;
        file::write(&path, b"")?;
        offsets.forget(&log)?;
    }
    Ok(log.size())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(number: usize) -> HookRecord {
        HookRecord {
            ts: Time::now(),
            cwd: "/a".into(),
            prompt: number.to_string(),
            session_id: None,
        }
    }

    /// Moves the offset to the end, as an ingest does, and gives the number of new lines.
    fn read_on(store: &Store) -> usize {
        let mut log = Log::open(&store.prompt_log()).unwrap();
        let mut offsets = Offsets::load(store).unwrap();
        log.resume(&offsets).unwrap();
        let lines = std::iter::from_fn(|| log.next().unwrap()).count();
        let end = log.position();
        log.close(end, &mut offsets).unwrap();
        lines
    }

    #[test]
    fn only_a_large_log_that_is_all_ingested_is_rotated() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::at(directory.path().into()).unwrap();
        let rotate = |min_bytes, apply| rotate_prompt_log(&store, min_bytes, apply).unwrap();
        assert_eq!(rotate(0, true), None);
        append(&store, entry(1)).unwrap();
        let log = fs::read(store.prompt_log()).unwrap();
        let size = log.len() as u64;
        assert_eq!(rotate(0, true), None);
        read_on(&store);
        assert_eq!([rotate(size + 1, true), rotate(size, false)], [None, Some(size)]);
        assert_eq!([rotate(size, true), rotate(0, true)], [Some(size), None]);
        assert_eq!(fs::read(directory.path().join("prompts.jsonl.1")).unwrap(), log);
        assert_eq!(fs::read(store.prompt_log()).unwrap(), b"");
    }

    #[test]
    fn no_prompt_is_lost_to_a_rotation() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::at(directory.path().into()).unwrap();
        append(&store, entry(0)).unwrap();
        let mut lines = 0;
        std::thread::scope(|scope| {
            let hook = scope.spawn(|| (1..200).for_each(|n| append(&store, entry(n)).unwrap()));
            while !hook.is_finished() {
                lines += read_on(&store);
                rotate_prompt_log(&store, 1, true).unwrap();
            }
        });
        assert_eq!(lines + read_on(&store), 200);
    }
}
