//! Reads records: JSON Lines, concatenated or pretty-printed objects, an array, or `{"jobs":[...]}`.
//!
//! The input is read whole before any of it is acted on, so half a stream changes nothing.

use std::io::{self, BufRead, BufReader, IsTerminal, Read};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::frame::{Frames, not_json};
use crate::base::error::{misuse, refusal, report};
use crate::base::text;

pub type Object = serde_json::Map<String, Value>;

/// One object of the input, as it came.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub line: usize,
    pub object: Object,
}

/// Reads stdin. `expects` and `example` tell a person at a terminal what to send.
pub fn read_stdin(expects: &str, example: &str) -> Result<Vec<Record>> {
    let stdin = io::stdin().lock();
    if stdin.is_terminal() {
        return Err(misuse(
            format!("expects {expects} as JSON on stdin"),
            format!("try `{example}`"),
        ));
    }
    read(BufReader::with_capacity(64 << 10, stdin)).context("stdin")
}

/// Reads every record. A value that is JSON but no object is reported and passed.
pub fn read(mut input: impl BufRead) -> Result<Vec<Record>> {
    if !text::is_utf16(input.fill_buf()?) {
        return read_utf8(input);
    }
    let mut bytes = Vec::new();
    // UTF-16 is decoded in one piece, so its size is bounded in one piece.
    input.take(256 << 20).read_to_end(&mut bytes)?;
    read_utf8(text::decode(&bytes)?.as_bytes())
}

fn read_utf8(input: impl BufRead) -> Result<Vec<Record>> {
    let mut frames = Frames::new(input);
    let mut records = Vec::new();
    while let Some((line, bytes)) = frames.next()? {
        for value in unwrap_jobs(parse(line, bytes)?) {
            match value {
                Value::Object(object) => records.push(Record { line, object }),
                Value::Null => {}
                other => report(&refusal(
                    format!("line {line}: {} is not an object", text::clip(&other.to_string(), 40)),
                    "send whole records, such as the rows that `sm-queue list` prints",
                )),
            }
        }
    }
    Ok(records)
}

fn parse(line: usize, bytes: &[u8]) -> Result<Value> {
    let mut parser = serde_json::Deserializer::from_slice(bytes);
    // The framer has bounded the nesting.
    parser.disable_recursion_limit();
    Value::deserialize(&mut parser).and_then(|value| parser.end().map(|()| value)).map_err(
        |error| {
            let message = error.to_string();
            let why = message.rsplit_once(" at line ").map_or(&*message, |(why, _)| why);
            not_json(line + error.line().saturating_sub(1), why)
        },
    )
}

fn unwrap_jobs(mut value: Value) -> Vec<Value> {
    let is_record = value.get("slug").or(value.get("title")).is_some();
    match value.get_mut("jobs") {
        Some(Value::Array(jobs)) if !is_record => std::mem::take(jobs),
        _ => vec![value],
    }
}

/// Gives an object its type. Null means absent and `5.0` means 5; an error names the key.
pub fn decode<T: DeserializeOwned>(object: &Object) -> Result<T> {
    // Most records are our own, and need no tidying.
    T::deserialize(object).or_else(|_| {
        serde_path_to_error::deserialize(tidy_object(object)).map_err(|error| {
            let message = error.to_string();
            let hint = text::suggestion(&message);
            refusal(message, hint.unwrap_or_else(|| "correct that key, then try again".into()))
        })
    })
}

fn tidy_object(object: &Object) -> Value {
    let present = object.iter().filter(|(_, value)| !value.is_null());
    present.map(|(key, value)| (key.clone(), tidy(value))).collect()
}

fn tidy(value: &Value) -> Value {
    const EXACT: f64 = (1u64 << 53) as f64;
    match value {
        Value::Object(object) => tidy_object(object),
        Value::Array(items) => items.iter().filter(|item| !item.is_null()).map(tidy).collect(),
        _ => match value.as_f64() {
            Some(number) if number.fract() == 0.0 && number.abs() < EXACT => (number as i64).into(),
            _ => value.clone(),
        },
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::base::error::{hint_of, is_misuse};

    fn values(input: impl AsRef<[u8]>) -> Result<Value> {
        // A tiny buffer makes values straddle its refills.
        let records = read(BufReader::with_capacity(7, input.as_ref()))?;
        Ok(records.into_iter().map(|record| record.object).collect())
    }

    #[test]
    fn every_input_form_gives_the_same_records() {
        let forms = [
            "{\"a\":\"]}\\\"\"}\n{\"b\":[2]}\n",
            "{\"a\":\"]}\\\"\"}{\"b\":[2]}",
            "\u{feff}{\r\n \"a\": \"]}\\\"\"\r\n}\r\n\r\n{\"b\":[2]}\r\nnull",
            "[ {\"a\":\"]}\\\"\"} ,\n {\"b\":[2]}, null]\n[]",
            "{\"jobs\":[{\"a\":\"]}\\\"\"},{\"b\":[2]}],\"paused\":null}",
        ];
        for form in forms {
            let wide: Vec<u8> = form.encode_utf16().flat_map(u16::to_le_bytes).collect();
            assert_eq!(values(form).unwrap(), json!([{"a": "]}\""}, {"b": [2]}]), "{form}");
            assert_eq!(values(wide).unwrap(), values(form).unwrap());
        }
        assert_eq!(values(" \n").unwrap(), json!([]));
    }

    #[test]
    fn what_is_not_json_is_misuse_and_names_its_line() {
        for input in ["{}\nnope", "{}\n{\"a\":", "[{}\n{}]", "[{},\n]", "[{}\n", "{\n'a':1}"] {
            let error = values(input).unwrap_err();
            assert!(is_misuse(&error), "{input}");
            assert!(error.to_string().starts_with("line 2 is not JSON"), "{input}: {error}");
        }
    }

    #[test]
    fn a_drawn_table_gets_the_hint_for_nushell() {
        assert!(hint_of(&values("╭───┬──╮\n").unwrap_err()).unwrap().contains("| to json"));
    }

    #[test]
    fn nesting_stops_at_128() {
        let nested = |depth: usize| format!("{}1{}", "{\"a\":".repeat(depth), "}".repeat(depth));
        assert!(values(nested(128)).is_ok());
        assert!(values(nested(129)).unwrap_err().to_string().contains("deeper than 128"));
    }

    #[test]
    fn an_endless_record_is_refused_at_the_limit() {
        let endless = b"{\"a\":\"".chain(io::repeat(b'x'));
        assert!(read(BufReader::new(endless)).unwrap_err().to_string().contains("64 MiB"));
    }

    #[test]
    fn null_is_absent_and_a_whole_float_is_an_integer() {
        #[derive(Debug, Default, Deserialize, PartialEq)]
        #[serde(default)]
        struct Sample {
            count: u32,
            names: Vec<String>,
        }
        let sample = |value: Value| decode::<Sample>(value.as_object().unwrap());
        let expected = Sample { count: 5, names: vec![] };
        assert_eq!(sample(json!({"count": 5.0, "names": null})).unwrap(), expected);
        assert!(sample(json!({"count": 5.5})).unwrap_err().to_string().starts_with("count: "));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn arbitrary_bytes_give_records_or_an_error_with_a_hint(
            bytes in prop_oneof![any::<Vec<u8>>(), r#"[\[\]{}",:\\ \na1]{0,40}"#.prop_map(Vec::from)]
        ) {
            if let Err(error) = values(bytes) {
                prop_assert!(hint_of(&error).is_some());
            }
        }
    }
}
