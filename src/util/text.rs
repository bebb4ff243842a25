//! Text from people and agents: how it is decoded, shown and quoted so that it stays text.

use std::borrow::Cow;
use std::io::Read;

use anstream::adapter::strip_str;
use anyhow::Result;
use encoding_rs_io::DecodeReaderBytesBuilder;
use itertools::Itertools;

use super::error::refusal;

/// Transcodes `input` to UTF-8 and strips a BOM. UTF-16 is detected by its BOM, and other bytes
/// pass unchecked.
pub fn as_utf8(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

/// The error text for a NUL byte, with its likely cause.
pub const HOLDS_A_NUL: &str = "holds a NUL, as UTF-16 with no byte order mark does";

/// Decodes a file as editors save it: UTF-8 with or without a BOM, or UTF-16 with one.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let mut utf8 = Vec::with_capacity(bytes.len());
    as_utf8(bytes).read_to_end(&mut utf8)?;
    let refuse = |before: &[u8], fault: &str| {
        let line = 1 + memchr::memchr_iter(b'\n', before).count();
        refusal(format!("line {line} {fault}"), "save it as plain text in UTF-8")
    };
    if let Some(at) = memchr::memchr(0, &utf8) {
        return Err(refuse(&utf8[..at], HOLDS_A_NUL));
    }
    String::from_utf8(utf8).map_err(|error| {
        refuse(&error.as_bytes()[..error.utf8_error().valid_up_to()], "is not UTF-8")
    })
}

/// The words of `text` on one line.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().join(" ")
}

/// A code such as `needs_review`, as words.
pub fn humanize(code: impl ToString) -> String {
    code.to_string().replace('_', " ")
}

/// Strips a final full stop, so that the text can end one of our sentences.
pub fn unpunctuated(text: &str) -> &str {
    text.trim_end().trim_end_matches('.')
}

/// A title as one line of a commit message, which `git log` prints as it is.
pub fn subject(title: &str) -> String {
    printable(&one_line(title)).into_owned()
}

/// At most `limit` characters, the last of them `…` where some were cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.chars().nth(limit).is_none() {
        return Cow::Borrowed(text);
    }
    Cow::Owned(text.chars().take(limit.saturating_sub(1)).chain(['…']).collect())
}

/// Cuts out the middle of a long text. The end is kept because that is where a command says why it
/// failed.
pub fn abridge(text: &str, limit: usize) -> String {
    let length = text.chars().count();
    if length <= limit {
        return text.to_owned();
    }
    let start = limit / 3;
    let end: String = text.chars().skip(length - (limit - start)).collect();
    clip(text, start).into_owned() + &end
}

/// One word of a POSIX shell command, quoted only where it needs to be.
///
/// Always in single quotes, which a crontab's escaping relies on. `shlex` also uses double ones.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_alphanumeric() || "-_./:@+,".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return Cow::Borrowed(word);
    }
    Cow::Owned(format!("'{}'", word.replace('\'', r"'\''")))
}

/// A markdown code block that nothing in `text` can close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

/// The candidates that `word` may be a misspelling of, nearest first.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let fold = |text: &str| clip(text, 100).to_lowercase().replace(['_', '-', ' '], "");
    let word = fold(word);
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&word, &fold(candidate)), candidate))
        .filter(|(score, _)| *score >= 0.7)
        .sorted_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, candidate)| candidate)
        .collect()
}

/// A "did you mean" hint for serde errors such as "unknown field `x`, expected one of `a`, `b`".
pub fn suggestion(serde_message: &str) -> Option<String> {
    let (_, rest) = serde_message.split_once("unknown ")?;
    let mut quoted = rest.split('`').skip(1).step_by(2);
    let word = quoted.next()?;
    nearest(word, quoted).first().map(|best| format!("did you mean `{best}`?"))
}

/// A hash of `bytes` as 16 hex digits. Digests are stored, so the function must never change.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(bytes.as_ref()))
}

/// Escapes control characters and bidirectional overrides, so that the text is safe on a terminal.
/// Newlines and tabs are kept.
pub fn printable(text: &str) -> Cow<'_, str> {
    let steers = |c: char| {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        reorders || (c.is_control() && c != '\n' && c != '\t')
    };
    if !text.contains(steers) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if steers(c) {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    Cow::Owned(safe)
}

/// A program's output without its colour and cursor codes. Of a line that was drawn again and again,
/// as a progress bar is, only the last drawing is kept.
pub fn plain_output(output: &str) -> String {
    let last_drawing = |line: &str| {
        let mut drawings = line.rsplit('\r').map(|part| strip_str(part).to_string());
        drawings.find(|drawing| !drawing.trim().is_empty()).unwrap_or_default()
    };
    output.split('\n').map(last_drawing).join("\n")
}

/// Whether `word` is one of the space-separated words of `list`.
pub fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|it| it == word)
}

pub fn has_any(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let text = "title: naïve 名前";
        let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let marked = [[&[0xff, 0xfe], &*little].concat(), [&[0xfe, 0xff], &*big].concat()];
        for bytes in marked.into_iter().chain([text.into(), format!("\u{feff}{text}").into()]) {
            assert_eq!(decode(&bytes).unwrap(), text);
        }
        for unmarked in [little, big] {
            assert!(
                decode(&unmarked).unwrap_err().to_string().contains("UTF-16 with no byte order")
            );
        }
    }

    #[test]
    fn what_is_not_utf8_is_refused_and_never_replaced() {
        for bytes in [&b"a\ncaf\xe9"[..], b"\xef\xbb\xbfa\ncaf\xe9"] {
            assert_eq!(decode(bytes).unwrap_err().to_string(), "line 2 is not UTF-8");
        }
    }

    #[test]
    fn quoting_keeps_text_in_its_place() {
        assert_eq!(shell_word("01-名前"), "01-名前");
        assert_eq!(shell_word("it's $HOME"), r"'it'\''s $HOME'");
        assert_eq!(fenced("a\n````\n"), "`````\na\n````\n`````");
    }

    #[test]
    fn a_slip_gets_a_suggestion_and_a_stranger_gets_none() {
        let message = |key| format!("unknown field `{key}`, expected `slots` or `dependsOn`");
        assert_eq!(suggestion(&message("depends_on")).unwrap(), "did you mean `dependsOn`?");
        assert_eq!(suggestion(&message("zzz")), None);
    }

    #[test]
    fn the_digest_is_the_one_that_stores_were_written_with() {
        assert_eq!(digest(""), "2d06800538d394c2");
    }

    #[test]
    fn a_runners_codes_are_stripped_and_its_words_are_kept() {
        for (output, plain) in [
            ("\x1b[31mFAIL\x1b[0m a\tb\r\n\n", "FAIL a\tb\n\n"),
            ("\x1b[999D\x1b[K\x1b[1A2 failed", "2 failed"),
            (" 10%\r 90%\rdone\r\x1b[K", "done"),
            ("\x1b]8;;http://a\x1b\\link\x1b]8;;\x1b\\ é名", "link é名"),
            ("\x1b]0;no end\nerror: kept", "\nerror: kept"),
        ] {
            assert_eq!(plain_output(output), plain);
        }
    }

    #[test]
    fn escapes_cannot_reach_a_terminal() {
        assert_eq!(printable("a\x1b[2J\rb\r\n\u{9b}\u{202e}"), "a\\u{1b}[2J\\rb\n\\u{9b}\\u{202e}");
    }
}
