//! Text from people and agents: how it is decoded, shown and quoted so that it stays text.

use std::borrow::Cow;

use anyhow::Result;

use super::error::refusal;

/// Decodes a file as editors save it: UTF-8 with or without a BOM, or UTF-16.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let hint = "save it as UTF-8";
    let Some((bytes, unit)) = utf16(bytes) else {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        return str::from_utf8(bytes).map(Cow::Borrowed).map_err(|error| {
            let line = 1 + memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count();
            refusal(format!("line {line} is not UTF-8"), hint)
        });
    };
    let (pairs, rest) = bytes.as_chunks();
    let text = char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>();
    match text {
        Ok(text) if rest.is_empty() => Ok(Cow::Owned(text)),
        _ => Err(refusal("it starts as UTF-16 but is damaged", hint)),
    }
}

/// Whether [`decode`] would read text that starts with these bytes as UTF-16.
pub fn is_utf16(start: &[u8]) -> bool {
    utf16(start).is_some()
}

type ByteOrder = fn([u8; 2]) -> u16;

fn utf16(bytes: &[u8]) -> Option<(&[u8], ByteOrder)> {
    match bytes {
        [0xff, 0xfe, rest @ ..] => Some((rest, u16::from_le_bytes)),
        [0xfe, 0xff, rest @ ..] => Some((rest, u16::from_be_bytes)),
        [1..=0x7f, 0, 1..=0x7f, 0, ..] => Some((bytes, u16::from_le_bytes)),
        [0, 1..=0x7f, 0, 1..=0x7f, ..] => Some((bytes, u16::from_be_bytes)),
        _ => None,
    }
}

/// Text that is safe on a terminal: what could steer one is spelt out. Newlines and tabs stay.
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

/// The words of `text` on one line.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// At most `limit` characters, the last of them `…` where some were cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.chars().nth(limit).is_none() {
        return Cow::Borrowed(text);
    }
    Cow::Owned(text.chars().take(limit.saturating_sub(1)).chain(['…']).collect())
}

/// One word of a POSIX shell command, quoted only where it needs to be.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_alphanumeric() || "-_./:@+,".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return Cow::Borrowed(word);
    }
    Cow::Owned(format!("'{}'", word.replace('\'', r"'\''")))
}

/// Text that is safe in an HTML element or a quoted attribute.
pub fn html(text: &str) -> String {
    let escapes = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&#39;")];
    escapes.iter().fold(printable(text).into_owned(), |text, (c, name)| text.replace(*c, name))
}

/// A markdown code block that nothing in `text` can close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

/// The candidates that `word` may be a slip for, nearest first.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let fold = |text: &str| clip(text, 100).to_lowercase().replace(['_', '-', ' '], "");
    let word = fold(word);
    let mut scored: Vec<_> = candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&word, &fold(candidate)), candidate))
        .filter(|(score, _)| *score >= 0.7)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().map(|(_, candidate)| candidate).collect()
}

/// A "did you mean" for serde's "unknown field `x`, expected one of `a`, `b`" and its kin.
pub fn suggestion(serde_message: &str) -> Option<String> {
    let (_, rest) = serde_message.split_once("unknown ")?;
    let mut quoted = rest.split('`').skip(1).step_by(2);
    let word = quoted.next()?;
    nearest(word, quoted).first().map(|best| format!("did you mean `{best}`?"))
}

/// Sixteen hex digits that stand for `bytes`. They are stored, so the function never changes.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(bytes.as_ref()))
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
        for bytes in marked.into_iter().chain([little, big, format!("\u{feff}{text}").into()]) {
            assert_eq!(decode(&bytes).unwrap(), text);
        }
        assert_eq!(decode(b"a\ncaf\xe9").unwrap_err().to_string(), "line 2 is not UTF-8");
    }

    #[test]
    fn escapes_cannot_reach_a_terminal() {
        assert_eq!(printable("a\x1b[2J\rb\r\n\u{9b}\u{202e}"), "a\\u{1b}[2J\\rb\n\\u{9b}\\u{202e}");
    }

    #[test]
    fn quoting_keeps_text_in_its_place() {
        assert_eq!(shell_word("01-名前"), "01-名前");
        assert_eq!(shell_word("it's $HOME"), r"'it'\''s $HOME'");
        assert_eq!(html("<a href='x'>&"), "&lt;a href=&#39;x&#39;&gt;&amp;");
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
}
