//! How rows are written, and how they pass through a filter.

use anyhow::{Context, Result};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{Hold, Job};
use crate::util::error::or_report;
use crate::util::stream::{self, Object, Record};

/// Rows leave out what has its default value.
pub(super) fn unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The string that a unit enum variant is serialized as.
pub fn word(value: &impl Serialize) -> String {
    match serde_json::to_value(value) {
        Ok(serde_json::Value::String(word)) => word,
        _ => String::new(),
    }
}

/// A job as it passes through a filter: typed for deciding, and printed again as it came.
#[derive(Clone, Debug)]
pub struct Row {
    pub job: Job,
    object: Object,
}

impl Row {
    /// Reads job rows from stdin. A record that isn't a job is reported and left out. `example` is
    /// a pipeline to show a person who gave no input.
    pub fn read_stdin(example: &str) -> Result<Vec<Row>> {
        let records = stream::read_stdin("job rows", example)?;
        Ok(records.into_iter().filter_map(|record| or_report(Row::from_record(record))).collect())
    }

    pub fn from_record(Record { line, mut object }: Record) -> Result<Row> {
        let job: Job = stream::decode(&object).with_context(|| match object.get("slug") {
            Some(Value::String(slug)) => format!("the row of {slug} at line {line}"),
            _ => format!("the row at line {line}"),
        })?;
        let times = [
            ("queuedAt", job.queued_at),
            ("startedAt", job.started_at),
            ("finishedAt", job.finished_at),
            ("notBefore", job.not_before),
        ];
        for (key, time) in times {
            // Whatever spelling came in, RFC 3339 in UTC goes out.
            if let (Some(Value::String(text)), Some(time)) = (object.get_mut(key), time)
                && !text.ends_with('Z')
            {
                *text = time.to_string();
            }
        }
        Ok(Row { job, object })
    }

    /// Holds the job, unless an earlier stage has.
    pub fn hold(&mut self, hold: Hold) {
        if self.job.hold.is_none() {
            self.set("hold", &hold);
            self.job.hold = Some(hold);
        }
    }

    /// Adds a key to what is printed.
    pub fn set(&mut self, key: &str, value: &impl Serialize) {
        self.object.insert(key.to_owned(), serde_json::to_value(value).unwrap_or_default());
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.object.serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn row(value: &Value) -> Result<Row> {
        Row::from_record(Record { line: 1, object: value.as_object().unwrap().clone() })
    }

    #[test]
    fn keys_pass_through_unchanged_and_times_become_rfc_3339() {
        let mut value = json!({"x": {"y": null}, "slug": "a", "status": "pending", "dependsOn": null,
            "attempts": 2.0, "reason": "theirs", "queuedAt": "2026-01-01 01:00:00 +01:00"});
        let row = row(&value).unwrap();
        assert_eq!(row.job.attempts, 2);
        value["queuedAt"] = json!("2026-01-01T00:00:00Z");
        assert_eq!(serde_json::to_string(&row).unwrap(), value.to_string());
    }

    #[test]
    fn a_hold_of_any_shape_is_a_veto() {
        let held = |hold| {
            let value = json!({"slug": "a", "status": "pending", "hold": hold});
            row(&value).unwrap().job.hold.is_some()
        };
        let vetoes = [json!("no"), json!(true), json!({}), json!({"reason": "mine"})];
        assert!(vetoes.into_iter().all(held));
        assert!(![json!(null), json!(false)].into_iter().any(held));
    }

    #[test]
    fn a_bad_row_names_its_job_and_key() {
        let error = row(&json!({"slug": "01-a", "status": "done"})).unwrap_err();
        assert!(format!("{error:#}").starts_with("the row of 01-a at line 1: status: unknown"));
    }
}
