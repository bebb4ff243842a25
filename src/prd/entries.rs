//! Converts the front matter's fields to a spec, by the value type of each key.

use serde::Deserialize;
use serde_json::{Number, Value};

use super::finding::Finding;
use super::front::{Document, Field, Header, MAX_KEYS};
use super::gate::gate_of;
use super::keys::{Intent, ValueType, intended, intent, is_near, lookalike, value_type};
use super::list::{self, ListKind};
use super::spec::Spec;
use super::value;
use crate::util::stream::Object;
use crate::util::text::clip;

pub fn read(document: &Document, findings: &mut Vec<Finding>) -> Spec {
    match document.header {
        Header::Unclosed => {
            let message = "the front matter is never closed; end it with a line of `---`";
            findings.push(Finding::error(1, "bad-front-matter", message));
        }
        Header::Overlong(line) => {
            let message = format!(
                "the front matter is over the limit of {MAX_KEYS} keys; move the data below its closing `---`"
            );
            findings.push(Finding::error(line, "bad-front-matter", message));
        }
        Header::Absent | Header::Closed(_) => {}
    }
    for (line, text) in &document.stray_lines {
        let message = format!("`{}` is not `key: value`", clip(text, 60));
        findings.push(Finding::error(*line, "bad-front-matter", message));
    }
    let mut object = Object::new();
    for entry in &document.entries {
        let Field { line, key, .. } = *entry;
        let Some(value_type) = value_type(key) else {
            findings.extend(foreign(entry));
            continue;
        };
        let value = read_value(value_type, entry).unwrap_or_else(|fault| {
            findings.push(Finding::error(line, "bad-value", format!("{key}: {fault}")));
            Value::Null
        });
        if value_type == ValueType::Flag && value.is_null() && !["", "false"].contains(&entry.value)
        {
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
        Finding::warning(
            line,
            "ignored-value",
            format!("`{key}` is not a key, and is ignored; {advice}"),
        )
    };
    if let Some(intended) = intended(key) {
        let advice = format!("did you mean `{intended}`?");
        // Other tools' tasks have keys such as `agents`.
        return Some(if intended == "agent" { warning(&advice) } else { error(&advice) });
    }
    Some(match intent(key, value::uncommented(value)) {
        Some(Intent::Draft) => {
            error("to keep the job from running, remove it and use `sm-prd-create --draft`")
        }
        Some(Intent::MaybeDraft) => {
            warning("only `sm-prd-create --draft` keeps a job from running")
        }
        Some(Intent::Review) => {
            error("remove it, and set `land = \"review\"` for the project in the config")
        }
        Some(Intent::Setting) => warning("set it for the project in the config"),
        None => warning(&format!("did you mean `{}`?", lookalike(key)?)),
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
            list::check_no_name_is_a_comment(first, continuation)?;
            let items = list::read(first, continuation, ListKind::Names)?;
            return Ok(if items.is_empty() { Value::Null } else { items.into() });
        }
        ValueType::Gate => {
            let gate = gate_of(&list::commands(first, continuation, entry.below)?)?;
            return serde_json::to_value(gate).map_err(|error| error.to_string());
        }
        ValueType::Text => value::text(first, continuation),
        ValueType::Word if list::is_numbered_comment(first) => {
            return Err(list::taken_for_a_comment(first));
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

/// The opposite of [`read_value`].
pub fn write_value(value: &Value) -> String {
    match value {
        Value::String(text) => value::write_text(text),
        Value::Array(items) => value::write_list(items.iter().filter_map(Value::as_str)),
        other => other.to_string(),
    }
}
