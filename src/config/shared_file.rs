//! `.sm.toml`: the `[project]` keys that a team commits.
//!
//! The file names commands to run, so we use only the copy that the user trusted, which is kept
//! beside their config. `queue::trust` compares that with the file on each job's base.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::paths::Paths;
use super::project::Overrides;
use crate::util::error::{Hint, refusal};
use crate::util::text;

pub const SHARED_FILE: &str = ".sm.toml";
/// The command that every message about a `.sm.toml` suggests.
pub const TRUST_COMMAND: &str = "sm setup trust";
const MAX_BYTES: u64 = 1 << 20;
const HIDE: &str = "sandbox_hide";

/// The `.sm.toml` files that the user has trusted, by project.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Trusted(pub BTreeMap<PathBuf, TrustedCopy>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrustedCopy {
    pub file: PathBuf,
    pub text: String,
    /// The branch that had this text when it was trusted, if it was committed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

/// What the user can do about a `.sm.toml` that is not the one they trusted.
#[derive(Clone, Debug, PartialEq)]
pub enum TrustChange {
    Renew,
    /// The trusted file is uncommitted in `checkout`, which is on the base.
    Commit {
        checkout: Box<Path>,
    },
    /// The trusted file is in `checkout`, which is on another branch.
    Merge {
        checkout: Box<Path>,
    },
    Revoke,
}

impl Trusted {
    pub fn path() -> Result<PathBuf> {
        Ok(Paths::from_env()?.config.with_file_name("trusted.json"))
    }

    pub fn load() -> Result<Trusted> {
        let path = Trusted::path()?;
        let read = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Trusted::default()),
            read => read.map_err(anyhow::Error::from),
        };
        (read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)))
            .with_context(|| path.display().to_string())
            .hint(format!("remove it, and run `{TRUST_COMMAND}` in each project again"))
    }
}

/// The text of a `.sm.toml`, if there is one.
pub fn read_shared_file(file: &Path) -> Result<Option<String>> {
    let read = || match file.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(it) if !it.is_file() || it.len() > MAX_BYTES => {
            Err(refusal("it is no plain file of up to 1 MiB", "replace it with one"))
        }
        _ => shared_text(&fs::read(file)?).map(Some),
    };
    read().with_context(|| file.display().to_string())
}

/// The text of a `.sm.toml`, which is the same whether it is read from a commit or a checkout.
pub fn shared_text(bytes: &[u8]) -> Result<String> {
    Ok(text::decode(bytes)?.replace("\r\n", "\n"))
}

/// The keys of a `.sm.toml`'s `[project]`. Fails on any other table, and on a key that loosens the
/// sandbox.
pub fn shared_keys(text: &str) -> Result<Table> {
    let mut tables: Table = text.parse()?;
    let keys: Table =
        tables.remove("project").and_then(|keys| keys.try_into().ok()).unwrap_or_default();
    if let Some(other) = tables.keys().next() {
        let what = format!("`{other}` is outside [project], which is all that it can hold");
        return Err(refusal(what, "move it under [project], or to your own config"));
    }
    match keys.iter().find(|(key, value)| loosens(key, value)) {
        Some((key, _)) => Err(refusal(
            format!("its `{key}` would loosen the sandbox, which only your own config can"),
            "move that key there",
        )),
        None => Ok(keys),
    }
}

fn loosens(key: &str, value: &Value) -> bool {
    let allows_something = value.as_array().is_none_or(|items| !items.is_empty());
    match key {
        "sandbox" => value.as_bool() != Some(true),
        "isolation" => value.as_str() == Some("none"),
        "landing_hooks" => value.as_bool() == Some(true),
        // Writes through a link would reach the user's checkout.
        "link" | "network" | "pass_env" => allows_something,
        key => key.starts_with("sandbox_") && key != HIDE && allows_something,
    }
}

/// A project whose `.sm.toml` has been trusted.
#[derive(Clone, Debug)]
pub(super) struct SharedSettings {
    /// The user's table for the project, plus the trusted keys that the user's config doesn't set.
    pub overrides: Overrides,
    /// The trusted keys that the user's config doesn't set.
    pub applied: Vec<String>,
    /// The trusted keys that the user's config overrides.
    pub overruled: Vec<String>,
    pub copy: TrustedCopy,
    /// Why the trusted text can't be used, which holds the project's jobs.
    pub fault: Option<String>,
}

impl SharedSettings {
    /// `all` is the user's `[project]`, and `own` their table for this project.
    pub fn of(copy: &TrustedCopy, all: &Table, own: &Table) -> Result<SharedSettings> {
        // An earlier release may have trusted a key that this one refuses.
        let trusted = shared_keys(&copy.text)
            .and_then(|keys| Ok(Overrides::deserialize(keys.clone()).map(|_| keys)?));
        let fault = trusted.as_ref().err().map(|why| {
            let (file, why) = (copy.file.display(), text::one_line(&why.to_string()));
            format!("{file}: {why}; change it, then run `{TRUST_COMMAND}` there")
        });
        let mut keys = own.clone();
        let (mut applied, mut overruled) = (Vec::new(), Vec::new());
        for (key, value) in trusted.unwrap_or_default() {
            match own.get(&key).or(all.get(&key)) {
                _ if key == HIDE => {
                    let both = [&value].into_iter().chain(own.get(HIDE)).flat_map(items);
                    keys.insert(key, Value::Array(both.collect()));
                }
                Some(theirs) => overruled.extend((*theirs != value).then_some(key)),
                None => {
                    applied.push(key.clone());
                    keys.insert(key, value);
                }
            }
        }
        let overrides = Overrides::deserialize(keys)?;
        Ok(SharedSettings { overrides, applied, overruled, copy: copy.clone(), fault })
    }
}

fn items(list: &Value) -> Vec<Value> {
    match list {
        Value::String(lines) => lines.lines().map(Value::from).collect(),
        list => list.as_array().cloned().unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_allows_nothing_is_not_refused() {
        for key in ["network", "pass_env", "link", "sandbox_read", "sandbox_write"] {
            assert!(shared_keys(&format!("project.{key} = []")).is_ok(), "{key}");
            let error = shared_keys(&format!("project.{key} = ['x']")).unwrap_err();
            assert!(error.to_string().contains(&format!("`{key}` would loosen")), "{error}");
        }
    }
}
