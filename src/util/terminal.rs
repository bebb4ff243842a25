//! Keeps text from steering the terminal that shows it.

use std::borrow::Cow;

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_cannot_reach_a_terminal() {
        assert_eq!(printable("a\x1b[2J\rb\r\n\u{9b}\u{202e}"), "a\\u{1b}[2J\\rb\n\\u{9b}\\u{202e}");
    }
}
