//! Parses one line of a prompt log. Every [`Prompt`] is made here, with its secrets masked.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::lexical::pasted;
use super::noise;
use crate::agent::transcript::Field;
use crate::util::time::Time;
use crate::util::{mask, text};

const MAX_CHARS: usize = 1200;

/// The placeholders that are removed before a prompt is stored. Prompts are deduplicated by text,
/// so adding to this list would count some prompts twice.
const DROPPED: &[&str] = &["Pasted text #", "Image #"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    pub ts: Time,
    pub source: Source,
    #[serde(rename = "prompt")]
    pub text: String,
}

/// Which log a prompt came from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Hook,
    History,
}

#[derive(Debug, PartialEq)]
pub enum LogLine {
    Prompt { cwd: PathBuf, prompt: Prompt },
    Blank,
    Noise,
    Malformed,
}

/// The fields of both log formats: the hook's and Claude Code's history.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Fields<'a> {
    ts: Field<'a>,
    cwd: Field<'a>,
    prompt: Field<'a>,
    timestamp: Field<'a>,
    project: Field<'a>,
    display: Field<'a>,
}

pub fn parse(line: &[u8]) -> LogLine {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    if line.is_empty() {
        return LogLine::Blank;
    }
    let fields = serde_json::from_slice(line).ok().filter(|_| line.starts_with(b"{"));
    fields.and_then(read).unwrap_or(LogLine::Malformed)
}

fn read(fields: Fields) -> Option<LogLine> {
    let milliseconds = || Timestamp::from_millisecond(fields.timestamp.get::<f64>()? as i64).ok();
    let ts =
        fields.ts.time().or_else(|| fields.timestamp.get()).or_else(|| milliseconds().map(Time))?;
    let (source, whole) = match fields.prompt.text() {
        Some(prompt) => (Source::Hook, prompt),
        None => (Source::History, pasted::without(&fields.display.text()?, DROPPED).into_owned()),
    };
    let cwd = fields.cwd.get().or_else(|| fields.project.get());
    let cwd = cwd.filter(|cwd: &PathBuf| cwd.is_absolute())?;
    if noise::is_noise(&whole) {
        return Some(LogLine::Noise);
    }
    // Masking comes first: a key that was cut short would no longer look like one.
    let text = text::clip(mask::secrets(&whole).trim(), MAX_CHARS).into_owned();
    Some(LogLine::Prompt { cwd, prompt: Prompt { ts, source, text } })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn text_of(line: serde_json::Value) -> String {
        match parse(line.to_string().as_bytes()) {
            LogLine::Prompt { cwd, prompt } => {
                assert_eq!(cwd, PathBuf::from("/a"));
                assert_eq!(prompt.ts.to_string(), "1970-01-01T00:00:01Z");
                prompt.text
            }
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn both_formats_are_read() {
        let hook = json!({"ts": "1970-01-01T00:00:01Z", "cwd": "/a", "prompt": " hi\n"});
        assert_eq!(text_of(hook), "hi");
        let display = "see a[0] [Pasted text #1 +14 lines][Image #2]";
        assert_eq!(
            text_of(json!({"timestamp": 1000, "project": "/a", "display": display})),
            "see a[0]"
        );
    }

    #[test]
    fn a_line_is_read_as_nushell_and_javascript_write_it() {
        let from_a_table = json!({
            "ts": null, "cwd": null, "prompt": null, "timestamp": 1000.0, "project": "/a", "display": "hi"
        });
        assert_eq!(text_of(from_a_table), "hi");
        let half_an_emoji = br#"{"timestamp":1,"project":"/a","display":"hi \ud83d"}"#;
        assert!(matches!(parse(half_an_emoji), LogLine::Prompt { .. }));
    }

    #[test]
    fn a_key_at_the_cut_is_masked_whole() {
        let prompt = format!("{} ghp_{} {}", "x".repeat(1188), "a".repeat(36), "y".repeat(50));
        let text = text_of(json!({"ts": 1, "cwd": "/a", "prompt": prompt}));
        assert_eq!(text.chars().count(), MAX_CHARS);
        assert!(!text.contains("ghp_"));
    }

    #[test]
    fn a_line_without_a_time_a_place_or_a_text_is_malformed() {
        for line in [
            &br#"{"cwd":"/a","prompt":"p"}"#[..],
            br#"{"ts":"soon","cwd":"/a","prompt":"p"}"#,
            br#"{"ts":9000000000000000000,"cwd":"/a","prompt":"p"}"#,
            br#"{"ts":1,"cwd":"a","prompt":"p"}"#,
            br#"{"ts":1,"cwd":"/a"}"#,
            br#"[1,"/a","p",null]"#,
            b"{\"ts\":1,\"cwd\":\"/a\",\"prompt\":\"\xff\"}",
        ] {
            assert_eq!(parse(line), LogLine::Malformed, "{}", line.escape_ascii());
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_text_is_a_prompt_or_noise(text in any::<String>()) {
            let line = json!({"timestamp": 1, "project": "/a", "display": text}).to_string();
            prop_assert_ne!(parse(line.as_bytes()), LogLine::Malformed);
        }
    }
}
