//! JSON in and out. Output is JSON Lines. Input is anything that a shell is likely to send: JSON
//! Lines, concatenated or pretty-printed objects, an array, or `{"jobs":[...]}`.
//!
//! Only this module writes to stdout, so a closed pipe is recognised in one place.
//!
//! The input is read whole before any of it is acted on, so half a stream changes nothing.

mod frame;

use std::io::{self, BufReader, BufWriter, IsTerminal, Read, Write};

use anyhow::{Context, Error, Result};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::error::{misuse, refusal, report};
use super::text;
use frame::{Frame, Limits, holds_a_nul, not_json};

/// The reader of stdout has closed it. The shared `main` treats this as success.
#[derive(Debug, thiserror::Error)]
#[error("stdout is closed")]
pub struct ClosedPipe;

/// Prints one JSON line, at once.
pub fn print(record: &impl Serialize) -> Result<()> {
    print_all([record])
}

/// Prints a JSON line for each record.
pub fn print_all<T: Serialize>(records: impl IntoIterator<Item = T>) -> Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let written = records.into_iter().try_for_each(|record| {
        serde_json::to_writer(&mut out, &record)?;
        out.write_all(b"\n")
    });
    written.and_then(|()| out.flush()).map_err(stdout_error)
}

/// Prints text unchanged. The caller must have escaped it.
pub fn print_text(text: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_ref()).and_then(|()| out.flush()).map_err(stdout_error)
}

fn stdout_error(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => ClosedPipe.into(),
        _ => Error::new(error).context("cannot write to stdout"),
    }
}

/// Large enough for several times a history of 100,000 jobs.
const LIMITS: Limits = Limits { mebibytes: 512, values: 1_000_000 };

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

/// Reads every record. A JSON value that is not an object is reported and skipped.
pub fn read(input: impl Read) -> Result<Vec<Record>> {
    read_within(input, LIMITS)
}

fn read_within(input: impl Read, limits: Limits) -> Result<Vec<Record>> {
    // A record takes many times the memory of its text, so none is built until the input has ended.
    let mut frames = Vec::new();
    let keep = |frame| {
        frames.push(frame);
        Ok(())
    };
    if let Err(error) = frame::split(BufReader::new(text::as_utf8(input)), limits, keep) {
        // An earlier fault may be the cause of this one.
        frames.iter().try_for_each(|frame| parse::<IgnoredAny>(frame).map(drop))?;
        return Err(error);
    }
    let mut records = Vec::with_capacity(frames.len());
    for frame in frames {
        add_records(&frame, &mut records)?;
    }
    Ok(records)
}

fn add_records(frame: &Frame, records: &mut Vec<Record>) -> Result<()> {
    let line = frame.line;
    for value in unwrap_jobs(parse(frame)?) {
        match value {
            Value::Object(object) => records.push(Record { line, object }),
            Value::Null => {}
            other => report(&refusal(
                format!("line {line}: {} is not an object", text::clip(&other.to_string(), 40)),
                "send whole records, such as the rows that `sm-queue list` prints",
            )),
        }
    }
    Ok(())
}

/// Copies the records of `input` to `out` as JSON Lines, holding only one at a time. A row as we print
/// it is copied unparsed, so the reader of `out` must still check it.
pub fn copy_as_lines(input: impl Read, out: impl Write) -> Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, out);
    let copy = |frame: Frame| {
        if frame.bytes.starts_with(br#"{"slug":"#) && !frame.bytes.contains(&b'\n') {
            out.write_all(&frame.bytes)?;
            return Ok(out.write_all(b"\n")?);
        }
        let mut records = Vec::new();
        add_records(&frame, &mut records)?;
        Ok(records.into_iter().try_for_each(|it| writeln!(out, "{}", Value::Object(it.object)))?)
    };
    frame::split(BufReader::with_capacity(64 << 10, text::as_utf8(input)), LIMITS, copy)?;
    Ok(out.flush()?)
}

fn parse<T: DeserializeOwned>(frame: &Frame) -> Result<T> {
    let mut parser = serde_json::Deserializer::from_slice(&frame.bytes);
    // The framer has bounded the nesting.
    parser.disable_recursion_limit();
    T::deserialize(&mut parser).and_then(|value| parser.end().map(|()| value)).map_err(|error| {
        let line = frame.line + error.line().saturating_sub(1);
        if frame.bytes.contains(&0) {
            return holds_a_nul(line);
        }
        let message = error.to_string();
        not_json(line, message.rsplit_once(" at line ").map_or(&*message, |(why, _)| why))
    })
}

fn unwrap_jobs(mut value: Value) -> Vec<Value> {
    let is_record = value.get("slug").or(value.get("title")).is_some();
    match value.get_mut("jobs") {
        Some(Value::Array(jobs)) if !is_record => std::mem::take(jobs),
        _ => vec![value],
    }
}

/// Deserialises an object, treating null as absent and `5.0` as 5. An error names the key.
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
    use serde::Deserialize;
    use serde_json::json;

    use super::*;
    use crate::util::error::{hint_of, is_misuse};

    fn values(input: impl AsRef<[u8]>) -> Result<Value> {
        // Short reads split values across buffers.
        let nothing: Box<dyn Read> = Box::new(io::empty());
        let pieces = input.as_ref().chunks(7);
        let records = read(pieces.fold(nothing, |start, piece| Box::new(start.chain(piece))))?;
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
            let marked = format!("\u{feff}{}", form.trim_start_matches('\u{feff}'));
            let wide: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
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
    fn what_is_not_utf8_is_refused_with_the_cause() {
        for form in ["{\"a\":1}\n", "[{}]", " {}"] {
            for order in [u16::to_le_bytes, u16::to_be_bytes] {
                let error =
                    values(Vec::from_iter(form.encode_utf16().flat_map(order))).unwrap_err();
                assert!(error.to_string().contains("UTF-16 with no byte order mark"), "{error}");
            }
        }
        assert!(is_misuse(&values(b"\xef\xbb\xbf{\"a\":\"caf\xe9\"}").unwrap_err()));
    }

    #[test]
    fn input_is_refused_once_it_passes_either_total() {
        let limits = Limits { mebibytes: 1, values: 2000 };
        let refusal =
            |input: String| read_within(input.as_bytes(), limits).unwrap_err().to_string();
        let large = format!("{{\"a\":\"{}\"}}\n", "x".repeat(1015));
        assert_eq!(read_within(large.repeat(1024).as_bytes(), limits).unwrap().len(), 1024);
        assert_eq!(read_within("{}".repeat(2000).as_bytes(), limits).unwrap().len(), 2000);
        assert!(refusal(large.repeat(1025)).ends_with("limit of 1 MiB"));
        assert!(refusal("\n".repeat(2 << 20)).ends_with("limit of 1 MiB"));
        assert!(refusal(format!("[{}", "{},".repeat(2001))).ends_with("limit of 2000 records"));
        assert!(refusal("nope\n".repeat(2001)).starts_with("line 1 is not JSON"));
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
        assert!(read(endless).unwrap_err().to_string().contains("64 MiB"));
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
