//! The records of a JSON plan, each with its line. Agents write these files, so types vary.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Source;
use crate::util::error::refusal;

pub type Members<'a> = BTreeMap<String, &'a RawValue>;

pub struct Record {
    pub place: String,
    pub value: Value,
}

/// Parses a file as one JSON value or as JSON Lines.
pub fn values(source: &Source) -> Result<Vec<&RawValue>> {
    let values = serde_json::Deserializer::from_str(&source.text).into_iter::<&RawValue>();
    values.collect::<Result<_, _>>().map_err(|error| {
        refusal(format!("{} is not JSON: {error}", source.name), "correct it, then try again")
    })
}

/// The members of an object. Empty for any other value.
pub fn members(value: &RawValue) -> Members<'_> {
    serde_json::from_str(value.get()).unwrap_or_default()
}

/// The elements of an array, or `None` for any other value.
pub fn elements(value: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(value.get()).ok()
}

/// Parses each value as a task with a title, and finds its line. `values` must be slices of the
/// source's text, in order.
pub fn records(source: &Source, values: &[&RawValue]) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    let mut line = 1;
    let mut counted = 0;
    for value in values {
        let offset = value.get().as_ptr().addr() - source.text.as_ptr().addr();
        line += source.text[counted..offset].matches('\n').count();
        counted = offset;
        let place = source.place(line);
        let value: Value = serde_json::from_str(value.get())
            .map_err(|error| refusal(format!("{place}: {error}"), "correct it, then try again"))?;
        if text(&value["title"]).is_empty() {
            return Err(refusal(format!("{place}: this task has no `title`"), "give it one"));
        }
        records.push(Record { place, value });
    }
    Ok(records)
}

/// Any value as text, a list's items each on a line.
pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.replace('\0', "").replace("\r\n", "\n").trim().to_owned(),
        Value::Array(_) => texts(value).join("\n"),
        // `3.0` is the id 3.
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}

/// A list's items as text. A lone value is a list of one.
pub fn texts(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().map(text).filter(|item| !item.is_empty()).collect()
}
