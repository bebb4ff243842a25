//! Writes a spec as a file, and changes the keys of a file while keeping every other line.

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::Value;

use super::front::{Document, Field};
use super::keys::{self, KEYS, read_value};
use super::sections::{Section, quoted};
use super::{Spec, parse, value};
use crate::job::Gate;
use crate::util::error::{misuse, refusal};
use crate::util::text;

/// A new file for a [tidied](Spec::tidied) spec.
pub fn render(spec: &Spec) -> Result<String> {
    let list =
        |bullet, items: &[String]| items.iter().map(|it| format!("{bullet} {it}")).join("\n");
    let prose = |text: Option<&str>| text.map(quoted).unwrap_or_default().into_owned();
    let gate = match &spec.gate {
        Some(Gate::Commands(commands)) => {
            text::fenced(&commands.join("\n")).replacen('\n', "gate\n", 1)
        }
        _ => String::new(),
    };
    let sections = [
        // The agent is shown only the body, so that must say what to do.
        (Section::Goal, prose(spec.goal.as_deref().or(Some(&spec.title)))),
        (Section::Criteria, list("- [ ]", &spec.acceptance_criteria)),
        (Section::Files, list("-", &spec.files)),
        (Section::Notes, prose(spec.implementation_notes.as_deref())),
        (Section::OutOfScope, list("-", &spec.out_of_scope)),
        (Section::Gate, gate),
    ];
    let mut file = String::from("---\n---\n");
    for (section, content) in sections.iter().filter(|(_, content)| !content.is_empty()) {
        file += &format!("\n# {section}\n\n{content}\n");
    }
    with_keys(&file, spec)
}

/// Updates the keys of `file` that differ from `spec`.
pub fn with_keys(file: &str, spec: &Spec) -> Result<String> {
    let mut old = parse(file.as_bytes())?.spec;
    if Document::split(file).field("title").is_none() {
        old.title.clear();
    }
    let old = serde_json::to_value(old)?;
    let new = serde_json::to_value(spec)?;
    let changed = KEYS.iter().filter(|(key, _)| old[key] != new[key]);
    let file = changed.fold(file.to_owned(), |file, (key, _)| put(&file, key, &new[key]));
    // Parse the result now, so that a file that can't be read back is refused before its job runs.
    let read = parse(file.as_bytes()).context("the PRD")?.spec;
    if read.cwd != spec.cwd {
        return Err(refusal("a PRD cannot hold that cwd", "rename the directory"));
    }
    Ok(file)
}

/// Sets `key` in `file` to a value in front matter syntax. An empty value removes the key.
pub fn set(file: &str, key: &str, value: &str) -> Result<String> {
    // Allow any key to be removed, since an unknown key may be what makes the file invalid.
    if value.trim().is_empty() && Document::split(file).field(key).is_some() {
        return Ok(put(file, key, &Value::Null));
    }
    let Some(value_type) = keys::value_type(key) else {
        let names = KEYS.map(|(name, _)| name);
        let hint = match keys::intended(key).or(text::nearest(key, names).first().copied()) {
            Some(intended) => format!("did you mean `{intended}`?"),
            None => format!("the keys are {}", names.join(", ")),
        };
        return Err(refusal(format!("`{key}` is not a key of the front matter"), hint));
    };
    if value.contains(['\n', '\r']) {
        return Err(misuse(format!("the value of {key} has several lines"), "write it on one"));
    }
    let value = read_value(value_type, &Field::alone(value.trim()))
        .map_err(|fault| refusal(format!("{key}: {fault}"), "correct the value"))?;
    Ok(put(file, key, &value))
}

fn put(file: &str, key: &str, value: &Value) -> String {
    let is_crlf = file.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
    let end = if is_crlf { "\r\n" } else { "\n" };
    let mut line = match value {
        Value::Null => String::new(),
        value => format!("{key}: {}{end}", value::write(value)),
    };
    let document = Document::split(file);
    let Some(close) = document.close else {
        return if line.is_empty() { file.into() } else { format!("---{end}{line}---{end}{file}") };
    };
    let own = document.entries.iter().filter(|entry| entry.key == key);
    let mut changed = String::new();
    let mut kept = 0;
    for bytes in own.map(|entry| entry.bytes.clone()).chain(std::iter::once(close..close)) {
        changed.extend([&file[kept..bytes.start], &std::mem::take(&mut line)]);
        kept = bytes.end;
    }
    changed + &file[kept..]
}
