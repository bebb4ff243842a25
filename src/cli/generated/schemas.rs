//! Writes `schemas/` from the types. Only the tests have the code for it, so no program pays for it.

use std::fs;
use std::path::Path;

use schemars::{JsonSchema, schema_for};
use serde_json::{Map, Value, json};

use crate::config::Config;
use crate::job::{Commit, Gate, Job, RunId, SchedulerState, SessionId, Slug};
use crate::prd::Spec;
use crate::util::schema::described_as;
use crate::util::sparse::Sparse;
use crate::util::time::Time;

described_as!(Commit, json!({"type": "string"}));
described_as!(
    Gate,
    json!({"type": ["array", "string"], "items": {"type": "string"}, "examples": [["make test"], "none"]})
);
described_as!(RunId, json!({"type": "string"}));
described_as!(SessionId, json!({"type": "string"}));
described_as!(Slug, json!({"type": "string", "pattern": "^[^./][^/]*$"}));
described_as!(Sparse<SchedulerState>, json!({"type": "object"}));
described_as!(Time, json!({"type": "string", "format": "date-time"}));

fn derived<T: JsonSchema>(title: &str, description: &str) -> Value {
    let mut schema = schema_for!(T).to_value();
    schema["title"] = title.into();
    schema["description"] = description.into();
    schema
}

/// Marks the keys that accept both a string and a list. Their Rust types don't show that, so
/// `reads` is tried on a table with only that key.
fn widen(table: &mut Value, reads: impl Fn(Value) -> bool) {
    for (key, schema) in table["properties"].as_object_mut().unwrap() {
        let takes = |value: Value| reads(Value::Object(Map::from_iter([(key.clone(), value)])));
        if takes(json!("a")) && takes(json!(["a"])) && schema.get("type").is_some() {
            schema["type"] = json!(["array", "string"]);
            schema["items"] = json!({"type": "string"});
        }
    }
}

fn spec() -> Value {
    let mut schema = derived::<Spec>("sm-tools spec", "A task, as sm-prd-create reads it.");
    widen(&mut schema, |spec| serde_json::from_value::<Spec>(spec).is_ok());
    // Null means absent.
    for key in schema["properties"].as_object_mut().unwrap().values_mut() {
        let mut types = key["type"].as_array().cloned().unwrap_or(vec![key["type"].clone()]);
        types.retain(|name| name != "null");
        key["type"] = [types, vec!["null".into()]].concat().into();
    }
    schema["required"] = json!(["title"]);
    schema["properties"]["title"]["type"] = "string".into();
    schema
}

fn row() -> Value {
    derived::<Job>(
        "sm-tools row",
        "A job, as sm-queue prints it. `work` and `prdStamp` are internal.",
    )
}

fn config() -> Value {
    let mut schema =
        derived::<Config>("sm-tools config", "config.toml, which `man 7 sm` describes.");
    let reads = |keys| Config::parse(&toml::to_string(&json!({"project": keys})).unwrap()).is_ok();
    widen(&mut schema["$defs"]["Project"], reads);
    let pattern = r"^ *(0|([0-9.]+ *(w|d|h|m|s|ms) *)+)$";
    schema["$defs"]["Duration"] =
        json!({"type": "string", "pattern": pattern, "examples": ["90s", "1h30m"]});
    // Drop defaults in their Rust form, such as a duration's seconds, which a user can't write.
    for table in schema["$defs"].as_object_mut().unwrap().values_mut() {
        let keys = table.get_mut("properties").and_then(Value::as_object_mut);
        for key in keys.into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut) {
            key.retain(|name, value| name != "default" || !(value.is_null() || value.is_object()));
        }
    }
    schema
}

#[test]
fn the_schemas_match_the_types() {
    for (name, schema) in [("spec", spec()), ("row", row()), ("config", config())] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("schemas/{name}.json"));
        let text = format!("{schema:#}\n");
        if fs::read_to_string(&path).ok().as_ref() != Some(&text) {
            let fix = "SM_REGENERATE=1 cargo test --lib generated";
            assert!(
                std::env::var_os("SM_REGENERATE").is_some(),
                "{name}.json is out of date, so run `{fix}`"
            );
            fs::write(path, text).unwrap();
        }
    }
}
