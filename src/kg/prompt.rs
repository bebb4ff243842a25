//! Parses one line of a prompt log, and drops the prompts that a program sent. Every [`Prompt`] is
//! made here, with its secrets masked.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::lexical::pasted;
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

#[cfg(test)]
impl Prompt {
    pub fn at(ms: i64, text: &str) -> Prompt {
        Prompt { ts: super::graph::Stamp(ms).into(), source: Source::Hook, text: text.into() }
    }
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
    if is_noise(&whole) {
        return Some(LogLine::Noise);
    }
    // Masking comes first: a key that was cut short would no longer look like one.
    let text = text::clip(mask::secrets(&whole).trim(), MAX_CHARS).into_owned();
    Some(LogLine::Prompt { cwd, prompt: Prompt { ts, source, text } })
}

/// The tag that starts each of our own messages to the model.
pub const OWN_MARK: &str = "<sm-kg-data>";

const LONG_PROMPT: usize = 2000;

pub fn is_noise(prompt: &str) -> bool {
    let prompt = prompt.trim();
    prompt.is_empty()
        || prompt.starts_with(OWN_MARK)
        || prompt.starts_with("<task-notification>")
        || is_bare_command(prompt)
        || assigns_a_role(prompt)
        || (prompt.chars().nth(LONG_PROMPT).is_some() && demands_a_format(prompt))
}

/// `/clear` or `/plugin:review`, but not a path such as `/etc/hosts`.
fn is_bare_command(prompt: &str) -> bool {
    let in_name = |c: char| c.is_alphanumeric() || "-_:".contains(c);
    prompt.strip_prefix('/').is_some_and(|name| name.chars().all(in_name))
}

fn assigns_a_role(prompt: &str) -> bool {
    let mut words = prompt.split_whitespace();
    [&["you"][..], &["are"], &["a", "an", "the"]].iter().all(|wanted| {
        words.next().is_some_and(|word| wanted.iter().any(|one| one.eq_ignore_ascii_case(word)))
    })
}

fn demands_a_format(prompt: &str) -> bool {
    let prompt = prompt.to_ascii_lowercase();
    let names_json_soon = |rest: &str| {
        let near: String = rest.chars().take(80).collect();
        near.split(". ").next().is_some_and(|sentence| sentence.contains("json"))
    };
    let demands = ["respond with only", "do not include any other text", "<output_format>"];
    text::has_any(&prompt, &demands) || prompt.split("return only").skip(1).any(names_json_soon)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn text_of(line: serde_json::Value) -> String {
        let parsed = parse(line.to_string().as_bytes());
        let LogLine::Prompt { cwd, prompt } = parsed else { panic!("{parsed:?}") };
        assert_eq!(cwd, PathBuf::from("/a"));
        assert_eq!(prompt.ts.to_string(), "1970-01-01T00:00:01Z");
        prompt.text
    }

    #[test]
    fn both_formats_are_read() {
        let hook = json!({"ts": "1970-01-01T00:00:01Z", "cwd": "/a", "prompt": " hi\n"});
        assert_eq!(text_of(hook), "hi");
        let display = "see a[0] [Pasted text #1 +14 lines][Image #2]";
        let history = json!({"timestamp": 1000, "project": "/a", "display": display});
        assert_eq!(text_of(history), "see a[0]");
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

    fn long(end: &str) -> String {
        format!("{} {end}", "the export is slow. ".repeat(110))
    }

    #[test]
    fn what_programs_send_is_noise() {
        for prompt in [
            "<sm-kg-data>\n{}",
            " /clear ",
            "/plugin:code-review",
            "<task-notification>done</task-notification>",
            "You are a helpful reviewer",
            "you are\nan agent",
            "You are the judge",
            &long("Return ONLY a valid JSON object."),
            &long("Respond with only the number."),
            &long("Do not include any other text."),
            &long("<output_format>x</output_format>"),
        ] {
            assert!(is_noise(prompt), "{prompt}");
        }
    }

    #[test]
    fn length_alone_or_a_mention_of_json_is_not_noise() {
        for prompt in [
            "/review the CSV export",
            "/etc/hosts",
            "You are absolutely wrong",
            "you are there?",
            "make the endpoint return only JSON",
            "why does <sm-kg-data> appear in the log?",
            &long("It writes JSON."),
            &long("It should return only open rows. The JSON is fine."),
            &format!("{} respond with only", "é".repeat(1500)),
        ] {
            assert!(!is_noise(prompt), "{prompt}");
        }
    }
}
