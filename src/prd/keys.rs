//! The keys of the front matter: their value types, their likely misspellings, and how their fields
//! become a spec.

use serde::Deserialize;
use serde_json::{Number, Value};

use super::Finding;
use super::front::{Document, Field};
use super::gate::gate_of;
use super::spec::Spec;
use super::value::{self, ListKind};
use crate::util::stream::Object;
use crate::util::text::clip;

#[derive(Clone, Copy, PartialEq)]
pub enum ValueType {
    /// Anything at all, `#` included.
    Text,
    /// A name that is passed to another program, so a comment can't be part of it.
    Word,
    Deliverable,
    Minutes,
    Integer,
    Flag,
    List,
    Gate,
}

/// Every key, in the order in which they are written.
pub const KEYS: [(&str, ValueType); 23] = [
    ("title", ValueType::Text),
    ("cwd", ValueType::Text),
    ("base", ValueType::Word),
    ("branch", ValueType::Word),
    ("estimateMinutes", ValueType::Minutes),
    ("parallelGroup", ValueType::Integer),
    ("dependsOn", ValueType::List),
    ("quietMachine", ValueType::Flag),
    ("tag", ValueType::Text),
    ("agent", ValueType::Word),
    ("agentType", ValueType::Word),
    ("model", ValueType::Word),
    ("effort", ValueType::Word),
    ("gate", ValueType::Gate),
    ("changesTests", ValueType::Flag),
    ("report", ValueType::Flag),
    ("deliverable", ValueType::Deliverable),
    ("artifactPaths", ValueType::List),
    ("isFixPlan", ValueType::Flag),
    ("sourcePromptId", ValueType::Text),
    ("sourceTabId", ValueType::Text),
    ("createdVia", ValueType::Text),
    ("issuedAt", ValueType::Text),
];

/// Other tools' names for keys that would be harmful to ignore, separated by spaces.
const SYNONYMS: [(&str, &str); 3] = [
    ("after blockedby dependencies dependency depends deps needs requires", "dependsOn"),
    ("gatecommands", "gate"),
    ("basebranch branch targetbranch", "base"),
];

/// Keys that may be another tool's own, or may be meant for ours.
const LOOKALIKES: [(&str, &str); 4] = [
    ("check checks test tests validate verify", "gate"),
    ("dir directory project repo repository workdir workingdirectory", "cwd"),
    ("into onto target", "base"),
    ("blockers prerequisites waitfor", "dependsOn"),
];

fn is_among(names: &str, word: &str) -> bool {
    names.split(' ').any(|name| folded(word).eq(name.chars()))
}

pub fn value_type(key: &str) -> Option<ValueType> {
    KEYS.iter().find(|(name, _)| *name == key).map(|(_, value_type)| *value_type)
}

/// The known key that `key` equals, misspells or is a synonym of.
pub fn intended(key: &str) -> Option<&'static str> {
    let ours = KEYS.iter().map(|(name, _)| (*name, *name));
    let is_meant = |names: &str| names.split(' ').any(|name| is_near(key, name));
    SYNONYMS.into_iter().chain(ours).find(|(names, _)| is_meant(names)).map(|(_, key)| key)
}

/// The text's letters and digits, in lower case.
pub fn folded(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
}

/// Whether two names are equal apart from case, punctuation and one or two typos. A short name must
/// keep its first letter, so `date` is not near `gate`.
pub fn is_near(word: &str, name: &str) -> bool {
    let is_long = name.len() >= 8;
    word.len().abs_diff(name.len()) <= 5
        && (is_long || folded(word).next() == folded(name).next())
        && strsim::osa_distance(&String::from_iter(folded(word)), &String::from_iter(folded(name)))
            <= 1 + usize::from(is_long)
}

pub fn read_spec(document: &Document, findings: &mut Vec<Finding>) -> Spec {
    findings.extend(document.fault.clone());
    for (line, text) in &document.stray_lines {
        let message = format!("`{}` is not `key: value`", clip(text, 60));
        findings.push(Finding::error(*line, "bad-front-matter", message));
    }
    let mut object = Object::new();
    for entry in &document.entries {
        let Field { line, key, value: written, .. } = *entry;
        let Some(value_type) = value_type(key) else {
            findings.extend(foreign(entry));
            continue;
        };
        let value = read_value(value_type, entry).unwrap_or_else(|fault| {
            findings.push(Finding::error(line, "bad-value", format!("{key}: {fault}")));
            Value::Null
        });
        if value_type == ValueType::Flag && value.is_null() && !["", "false"].contains(&written) {
            let message = format!("{key} is off: only `true` turns it on");
            findings.push(Finding::warning(line, "ignored-value", message));
        }
        if object.insert(key.to_owned(), value).is_some() {
            let message = format!("`{key}` is given twice; keep one");
            findings.push(Finding::error(line, "duplicate-key", message));
        }
    }
    object.retain(|_, value| !value.is_null());
    Spec::deserialize(object).unwrap_or_else(|error| {
        findings.push(Finding::error(1, "bad-value", error.to_string()));
        Spec::default()
    })
}

/// The finding, if any, for an unknown key.
fn foreign(entry: &Field) -> Option<Finding> {
    let Field { line, key, value, .. } = *entry;
    let error = |advice: &str| {
        Finding::error(line, "misspelt-key", format!("`{key}` is not a key; {advice}"))
    };
    let warning = |advice: &str| {
        let message = format!("`{key}` is not a key, and is ignored; {advice}");
        Finding::warning(line, "ignored-value", message)
    };
    if let Some(intended) = intended(key) {
        let advice = format!("did you mean `{intended}`?");
        // Other tools' tasks have keys such as `agents`.
        return Some(if intended == "agent" { warning(&advice) } else { error(&advice) });
    }
    let value = value::uncommented(value);
    let is_off =
        is_among("false no off 0 null none never", value) || folded(value).next().is_none();
    let is_draft = (is_among("draft isdraft disabled hold paused", key) && !is_off)
        || (is_among("skip", key) && is_among("true yes on 1", value))
        || (is_among("enabled", key) && is_among("false no off 0", value));
    // `status: draft` and `skip: slow tests` may mean something else.
    let may_be_draft = (is_among("skip", key) && !is_off)
        || (is_among("status state", key) && is_among("draft", value));
    Some(if is_draft {
        error("to keep the job from running, remove it and use `sm add --draft`")
    } else if may_be_draft {
        warning("only `sm add --draft` keeps a job from running")
    } else if is_among("land", key) && !is_among("auto", value) && !is_off {
        error("remove it, and set `land = \"review\"` for the project in the config")
    } else if is_among("isolation setup copy publish", key) {
        warning("set it for the project in the config")
    } else {
        let (_, ours) = LOOKALIKES.iter().find(|(names, _)| is_among(names, key))?;
        warning(&format!("did you mean `{ours}`?"))
    })
}

/// Parses a field into the JSON value that a spec has for it. Null means absent.
pub fn read_value(value_type: ValueType, entry: &Field) -> Result<Value, String> {
    let first = entry.value;
    let continuation = &entry.continuation[..];
    if continuation.is_empty()
        && (first == "null" || (first == "~" && value_type != ValueType::Text))
    {
        return Ok(Value::Null);
    }
    let text = match value_type {
        ValueType::List => {
            value::check_no_name_is_a_comment(first, continuation)?;
            let items = value::read_list(first, continuation, ListKind::Names)?;
            return Ok(if items.is_empty() { Value::Null } else { items.into() });
        }
        ValueType::Gate => {
            let gate = gate_of(&value::read_commands(entry)?)?;
            return serde_json::to_value(gate).map_err(|error| error.to_string());
        }
        ValueType::Text => value::text(first, continuation),
        ValueType::Word if value::is_numbered_comment(first) => {
            return Err(value::taken_for_a_comment(first));
        }
        _ if value::unquoted(first) != first => value::text(first, continuation),
        _ => value::text(value::uncommented(first), continuation),
    };
    let not = |what: &str| format!("`{}` is not {what}", clip(&text, 60));
    let number = text.parse().ok().filter(|number: &f64| number.abs() < 1e15);
    let whole = number.filter(|number| number.fract() == 0.0).map(|number| number as i64);
    match value_type {
        _ if text.trim().is_empty() => Ok(Value::Null),
        ValueType::Flag => Ok(if text == "true" { true.into() } else { Value::Null }),
        ValueType::Deliverable
            if is_near(&text, "artifact") && !text.eq_ignore_ascii_case("artifact") =>
        {
            Err(format!("did you mean `artifact`, not `{text}`?"))
        }
        ValueType::Integer => whole.map(Value::from).ok_or_else(|| not("a whole number")),
        ValueType::Minutes => (number.filter(|minutes| *minutes >= 0.0))
            .and_then(|minutes| whole.map(Number::from).or(Number::from_f64(minutes)))
            .map(Value::from)
            .ok_or_else(|| not("a number of minutes, such as 15")),
        _ => Ok(text.into()),
    }
}
