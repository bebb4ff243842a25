//! Reads YAML as a tree, with its aliases and merge keys resolved. Every scalar is a string.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser};
use serde_json::{Map, Value};

const MOST_DEPTH: usize = 64;
/// The most that a document may hold once its aliases are expanded, counted roughly in bytes.
const MOST_SIZE: usize = 4 << 20;
const NODE_SIZE: usize = 32;

/// A collection that has not ended yet.
struct Open {
    is_mapping: bool,
    anchor: usize,
    /// The document's size where the collection began.
    size_before: usize,
    /// Of a mapping: keys and values in turn.
    items: Vec<Value>,
}

/// The first document of `text`, or why it can't be read.
pub fn parse(text: &str) -> Result<Value, String> {
    let mut open: Vec<Open> = Vec::new();
    let mut anchors: HashMap<usize, (Value, usize)> = HashMap::new();
    let mut size = 0;
    for event in Parser::new_from_str(text.trim_start_matches('\u{feff}')) {
        let (event, _) = event.map_err(|error| {
            format!("it is not valid YAML at line {}: {}", error.marker().line(), error.info())
        })?;
        let (value, anchor, size_before) = match event {
            Event::MappingStart(anchor, ..) | Event::SequenceStart(anchor, ..) => {
                let is_mapping = matches!(event, Event::MappingStart(..));
                open.push(Open { is_mapping, anchor, size_before: size, items: Vec::new() });
                if open.len() > MOST_DEPTH {
                    return Err("it is nested too deeply".into());
                }
                continue;
            }
            Event::MappingEnd | Event::SequenceEnd => {
                let Some(Open { is_mapping, anchor, size_before, items }) = open.pop() else {
                    break;
                };
                (if is_mapping { mapping(items) } else { Value::Array(items) }, anchor, size_before)
            }
            Event::Scalar(text, _, anchor, _) => {
                size += text.len();
                (Value::from(&*text), anchor, size - text.len())
            }
            Event::Alias(anchor) => {
                let (value, its_size) = anchors.get(&anchor).cloned().unwrap_or_default();
                if open.len() + depth(&value) > MOST_DEPTH {
                    return Err("it is nested too deeply".into());
                }
                size += its_size;
                (value, 0, size)
            }
            _ => continue,
        };
        size += NODE_SIZE;
        if size > MOST_SIZE {
            return Err("it is too large once its aliases are expanded".into());
        }
        if anchor != 0 {
            anchors.insert(anchor, (value.clone(), size - size_before));
        }
        match open.last_mut() {
            Some(parent) => parent.items.push(value),
            None => return Ok(value),
        }
    }
    Ok(Value::Null)
}

fn depth(value: &Value) -> usize {
    let children = value.as_array().into_iter().flatten().chain(entries(value).map(|it| it.1));
    children.map(|child| depth(child) + 1).max().unwrap_or(0)
}

fn mapping(items: Vec<Value>) -> Value {
    let mut map = Map::new();
    let mut items = items.into_iter();
    while let Some((key, value)) = items.next().zip(items.next()) {
        if key != "<<" {
            map.insert(text(&key).into(), value);
            continue;
        }
        for (key, merged) in list(&value).iter().flat_map(entries) {
            map.entry(key).or_insert_with(|| merged.clone());
        }
    }
    Value::Object(map)
}

/// A scalar's text. Empty for anything else.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of a list. Anything else stands for a list of itself.
pub fn list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        _ => std::slice::from_ref(value),
    }
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The scalars of a list, and of the lists in it.
pub fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        _ => value.as_str().into_iter().collect(),
    }
}
