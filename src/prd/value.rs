//! Scalar values in front matter, which resembles YAML but is simpler.
//!
//! A value is the rest of its line, without one pair of enclosing quotes. Values are written so
//! that they read back unchanged by that rule and, where possible, by a YAML parser too.

/// Whether a value is a block indicator such as `|` or `>-`, so that the text is on the lines
/// below.
pub fn is_block(value: &str) -> bool {
    let rest = uncommented(value).strip_prefix(['|', '>']);
    rest.is_some_and(|rest| rest.chars().all(|c| "+-".contains(c) || c.is_ascii_digit()))
}

/// Strips a trailing comment from a value that can't contain `#`.
pub fn uncommented(value: &str) -> &str {
    let starts_word = |at: &usize| *at == 0 || value[..*at].ends_with(char::is_whitespace);
    let comment = value.match_indices('#').map(|(at, _)| at).find(starts_word);
    value[..comment.unwrap_or(value.len())].trim()
}

/// The text of an entry that has `value` on its own line and `continuation` below.
pub fn text(value: &str, continuation: &[&str]) -> String {
    let first = if is_block(value) && !continuation.is_empty() { "" } else { value };
    let lines: Vec<&str> = [first].into_iter().chain(continuation.iter().copied()).collect();
    unquoted(lines.join(" ").trim()).to_owned()
}

/// Strips one pair of enclosing quotes. `"Save" and "Load"` has no such pair, as its first quote
/// closes early.
pub fn unquoted(value: &str) -> &str {
    let enclosed = |quote: char| {
        let inner = value.strip_prefix(quote)?.strip_suffix(quote)?;
        let closes_early = inner.split_once(quote).is_some_and(|(before, after)| {
            before.ends_with(|c: char| !c.is_whitespace() && !"\\=(".contains(c))
                && after.starts_with(|c: char| !c.is_alphanumeric() && c != quote)
                && after.contains(quote)
        });
        (!closes_early).then_some(inner)
    };
    enclosed('"').or_else(|| enclosed('\'')).unwrap_or(value)
}

/// Whether YAML reads `text`, unquoted, as that same string.
fn is_plain(text: &str) -> bool {
    let words = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let is_numeric = |c: char| c.is_ascii_hexdigit() || "+-_.:xoTZ ".contains(c);
    let is_syntax = text.ends_with([':', ' '])
        || text.contains(": ")
        || text.contains(" #")
        || text.contains(char::is_control);
    let is_typed = words.iter().any(|word| text.eq_ignore_ascii_case(word))
        || (text.starts_with(|c: char| c.is_ascii_digit()) && text.chars().all(is_numeric));
    text.starts_with(|c: char| c.is_alphanumeric() || c == '/') && !is_syntax && !is_typed
}

/// One line of text, written as a value.
pub fn write_text(text: &str) -> String {
    let single = format!("'{text}'");
    let double = format!("\"{text}\"");
    if is_plain(text) {
        text.to_owned()
    } else if !text.contains(['"', '\\']) {
        double
    } else if !text.contains('\'') {
        single
    } else {
        [single, double].into_iter().find(|form| unquoted(form) == text).unwrap_or(text.to_owned())
    }
}

pub fn write_list<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    let write = |item: &str| match is_plain(item) && !item.contains(|c| ",[]{}()\"'\\".contains(c))
    {
        true => item.to_owned(),
        false => serde_json::Value::from(item).to_string(),
    };
    format!("[{}]", items.into_iter().map(write).collect::<Vec<_>>().join(", "))
}
