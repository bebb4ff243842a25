//! Tells code from the comments and strings around it, without parsing it.

use super::paths::Language::{self, Go, JavaScript, Python, Rust};

/// `text` with spaces for its comments and the insides of its strings. Every offset stays.
pub fn only(text: &str, language: Language) -> String {
    let mut code = text.as_bytes().to_vec();
    let mut at = 0;
    while at < code.len() {
        let is_opener = matches!(code[at], b'#' | b'/' | b'"' | b'\'' | b'`');
        let span = if is_opener { span(text, at, language) } else { None };
        let Some(Span { length, quote }) = span else {
            at += 1;
            continue;
        };
        let inside = at + quote..at + length - quote;
        code[inside].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        at += length;
    }
    String::from_utf8_lossy(&code).into_owned()
}

/// A comment or a string.
struct Span {
    length: usize,
    /// How many bytes at each end are kept.
    quote: usize,
}

fn span(text: &str, at: usize, language: Language) -> Option<Span> {
    let (before, rest) = text.split_at(at);
    let comment = |length: Option<usize>| Span { length: length.unwrap_or(rest.len()), quote: 0 };
    match (language, rest.as_bytes()) {
        (Python, [b'#', ..]) | (Rust | JavaScript | Go, [b'/', b'/', ..]) => {
            Some(comment(rest.find('\n')))
        }
        (Rust | JavaScript | Go, [b'/', b'*', ..]) => {
            Some(comment(rest[2..].find("*/").map(|end| end + 4)))
        }
        (Python, [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..]) => {
            Some(string(rest, 3, &rest[..3], Ends::Unescaped))
        }
        (Rust, [b'"', ..]) => {
            let prefix = before.trim_end_matches('#');
            let ends = if prefix.ends_with('r') { Ends::Anywhere } else { Ends::Unescaped };
            Some(string(rest, 1, &format!("\"{}", &before[prefix.len()..]), ends))
        }
        // Any other quote opens a lifetime, or a character that can't mislead.
        (Rust, [b'\'', b'"', b'\'', ..] | [b'\'', b'\\', ..]) => {
            Some(string(rest, 1, "'", Ends::WithLine))
        }
        (Go, [b'`', ..]) => Some(string(rest, 1, "`", Ends::Anywhere)),
        (JavaScript, [b'`', ..]) => Some(string(rest, 1, "`", Ends::Unescaped)),
        // A regular expression, since a division can't start here.
        (JavaScript, [b'/', ..]) if before.trim_end().ends_with(['(', ',', '=', ':', '[']) => {
            Some(string(rest, 1, "/", Ends::WithLine))
        }
        (Python | JavaScript | Go, [b'"' | b'\'', ..]) => {
            Some(string(rest, 1, &rest[..1], Ends::WithLine))
        }
        _ => None,
    }
}

#[derive(PartialEq)]
enum Ends {
    Anywhere,
    Unescaped,
    /// Unescaped, or else at the end of the line.
    WithLine,
}

fn string(rest: &str, opener: usize, closer: &str, ends: Ends) -> Span {
    let bytes = rest.as_bytes();
    let mut at = opener;
    while at < bytes.len() {
        match bytes[at] {
            b'\\' if ends != Ends::Anywhere => {
                at += if bytes[at..].starts_with(b"\\\r\n") { 3 } else { 2 }
            }
            b'\n' if ends == Ends::WithLine => return Span { length: at, quote: 0 },
            _ if bytes[at..].starts_with(closer.as_bytes()) => {
                return Span { length: at + closer.len(), quote: 1 };
            }
            _ => at += 1,
        }
    }
    Span { length: bytes.len(), quote: 0 }
}

pub fn has_any(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}

pub fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}
