//! Masks known secret values, in a text or in a stream.

use std::cmp::Reverse;
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub const MASK: &str = "[masked]";

/// The values to mask, longest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Literals(Vec<Literal>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Literal {
    text: String,
    is_plain: bool,
}

/// One occurrence of a value.
pub struct Found {
    pub at: Range<usize>,
    /// Whether the value looks like an ordinary word, name or number, and so may occur by chance.
    pub is_plain: bool,
}

impl Literals {
    /// Collects each value as it is, JSON-escaped, and doubly escaped. A header's token and a URL's
    /// password are also added separately, because an error message may repeat only that part.
    pub fn of_variables<'a>(variables: impl Iterator<Item = (&'a str, &'a str)>) -> Literals {
        let mut all = Vec::new();
        for (name, value) in variables.filter(|(name, value)| !is_a_setting(name, value.trim())) {
            let is_code = |word: &&str| word.len() >= 12 && word.contains(char::is_numeric);
            let words = value.split_whitespace().filter(is_code);
            let password = || value.split_once("://")?.1.split_once('@')?.0.split(':').nth(1);
            let password = password().filter(|password| !is_a_setting(name, password));
            for part in [value.trim()].into_iter().chain(words).chain(password) {
                let is_plain = is_a_word(part) || (is_a_name(part) && !names_a_secret(name));
                let texts = [part.to_owned(), escaped(part), escaped(&escaped(part))];
                all.extend(texts.map(|text| Literal { text, is_plain }));
            }
        }
        all.sort_by_cached_key(|it| (Reverse(it.text.len()), it.text.clone(), it.is_plain));
        all.dedup_by(|a, b| a.text == b.text);
        Literals(all)
    }

    /// Splits the values into those that pass `test` and the rest.
    pub fn partition(self, test: impl Fn(&str) -> bool) -> (Literals, Literals) {
        let (passed, others) = self.0.into_iter().partition(|it| test(&it.text));
        (Literals(passed), Literals(others))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn hide(&self, text: &str) -> String {
        let mut hidden = Vec::with_capacity(text.len());
        self.copy(text.as_bytes(), true, &mut hidden);
        String::from_utf8_lossy(&hidden).into_owned()
    }

    /// Appends `input` to `output`, masked, and returns how many bytes were consumed. Unless
    /// `is_whole` is set, a tail that could be the start of a value is left unconsumed.
    pub fn copy(&self, input: &[u8], is_whole: bool, output: &mut Vec<u8>) -> usize {
        let (found, end) = self.find(input, 0, is_whole);
        let mut copied = 0;
        for Found { at, .. } in found {
            output.extend(&input[copied..at.start]);
            output.extend(MASK.as_bytes());
            copied = at.end;
        }
        output.extend(&input[copied..end]);
        end
    }

    /// Finds the values in `input` from `start` on. Also returns how far the result is final, as
    /// for [`Self::copy`].
    pub fn find(&self, input: &[u8], mut start: usize, is_whole: bool) -> (Vec<Found>, usize) {
        let texts = || self.0.iter().map(|it| it.text.as_bytes());
        let mut is_a_start = [false; 256];
        texts().flat_map(<[u8]>::first).for_each(|byte| is_a_start[usize::from(*byte)] = true);
        let mut found = Vec::new();
        while let Some(gap) = input[start..].iter().position(|it| is_a_start[usize::from(*it)]) {
            start += gap;
            let rest = &input[start..];
            if !is_whole && texts().any(|it| it.len() > rest.len() && it.starts_with(rest)) {
                return (found, start);
            }
            let value = self.0.iter().find(|value| rest.starts_with(value.text.as_bytes()));
            let end = start + value.map_or(1, |value| value.text.len());
            found.extend(value.map(|value| Found { at: start..end, is_plain: value.is_plain }));
            start = end;
        }
        (found, input.len())
    }
}

/// Whether a value is too common to mask. Masking `1`, `128000` or `disabled` would make a log
/// unreadable.
fn is_a_setting(name: &str, value: &str) -> bool {
    let is_short = value.len() < 6
        || (value.len() <= 8 && value.bytes().all(|byte| byte.is_ascii_digit()))
        || (value.len() <= 8 && value.bytes().all(|byte| byte.is_ascii_lowercase()));
    value.len() < 4
        || ["true", "false", "null", "none"].iter().any(|word| value.eq_ignore_ascii_case(word))
        || (is_short && !names_a_secret(name))
}

fn names_a_secret(name: &str) -> bool {
    let secrets = ["KEY", "TOKEN", "SECRET", "PASS", "PASSWORD", "PASSWD"];
    name.to_uppercase().split('_').any(|word| secrets.contains(&word))
}

/// Whether a value looks like a word or a number, such as `a1b2`, `rate_limit` or `1798200000`.
fn is_a_word(value: &str) -> bool {
    value.len() <= 8
        || value.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
        || value.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a value looks like the name of something, such as a model or a time zone.
fn is_a_name(value: &str) -> bool {
    value.split(['-', '.', '/', ':']).all(|part| !part.is_empty() && is_a_word(part))
        && !value.contains(char::is_whitespace)
}

fn escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    const VARIABLES: [(&str, &str); 10] = [
        ("API_KEY", "abcd"),
        ("LONGER", "abcd-efgh"),
        ("QUOTED", "pa\"ss\\word"),
        ("HEADERS", "X-Auth: Bearer 0123456789abc"),
        ("URL", "https://me:hunter2@gateway.invalid"),
        ("DEBUG", "1"),
        ("MAX_THINKING_TOKENS", "128000"),
        ("MODE", "disabled"),
        ("USE_API_KEY", "false"),
        ("AUTH_TOKEN", "None"),
    ];

    #[test]
    fn a_value_is_hidden_however_it_is_repeated_and_a_plain_setting_is_not() {
        let values = Literals::of_variables(VARIABLES.into_iter());
        for (text, hidden) in [
            ("é abcd, abcd-efgh, abc", "é [masked], [masked], abc"),
            (r#"pa"ss\word pa\"ss\\word pa\\\"ss\\\\word"#, "[masked] [masked] [masked]"),
            ("bad token 0123456789abc", "bad token [masked]"),
            ("https://me:hunter2@gateway.invalid/v1 hunter2", "[masked]/v1 [masked]"),
            ("None is false", "None is false"),
            ("1 of 128000 is disabled", "1 of 128000 is disabled"),
        ] {
            assert_eq!(values.hide(text), hidden);
        }
    }

    #[test]
    fn where_a_stream_is_cut_changes_nothing() {
        let values = Literals::of_variables(VARIABLES.into_iter());
        let text = "aabcd-efgh abcd-efg\nabc";
        for size in 1..text.len() {
            let mut output = Vec::new();
            let mut pending = Vec::new();
            for chunk in text.as_bytes().chunks(size) {
                pending.extend(chunk);
                pending.drain(..values.copy(&pending, false, &mut output));
            }
            values.copy(&pending, true, &mut output);
            assert_eq!(String::from_utf8(output).unwrap(), "a[masked] [masked]-efg\nabc");
        }
    }
}
