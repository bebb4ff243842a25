//! Values in front matter, which looks like YAML and isn't.
//!
//! A value is the rest of its line, less one pair of enclosing quotes. What is written here reads
//! back the same by that rule, and by YAML's wherever both can hold.

/// `|`, `>-` and their kin: the value is on the lines below.
pub fn is_block(value: &str) -> bool {
    let rest = uncommented(value).strip_prefix(['|', '>']);
    rest.is_some_and(|rest| rest.chars().all(|c| "+-".contains(c) || c.is_ascii_digit()))
}

/// A value that can't hold a `#`, less the comment after it.
pub fn uncommented(value: &str) -> &str {
    let starts_word = |at: &usize| *at == 0 || value[..*at].ends_with(char::is_whitespace);
    let comment = value.match_indices('#').map(|(at, _)| at).find(starts_word);
    value[..comment.unwrap_or(value.len())].trim()
}

/// The text of an entry that has `value` on its own line and `more` below.
pub fn text(value: &str, more: &[&str]) -> String {
    let first = if is_block(value) && !more.is_empty() { "" } else { value };
    let lines: Vec<&str> = [first].into_iter().chain(more.iter().copied()).collect();
    unquoted(lines.join(" ").trim()).to_owned()
}

/// In `"Save" and "Load"` the first quote closes mid-line, so there is no enclosing pair.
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

/// What a list holds, which decides where its commas count.
#[derive(Clone, Copy, PartialEq)]
pub enum Items {
    Names,
    /// A comma parts two only before a space, and outside the shell's quotes and brackets.
    Commands,
}

/// Reads `[a, b]`, `a, b`, or a block of `- a` lines.
pub fn list(value: &str, more: &[&str], items: Items) -> Result<Vec<String>, String> {
    if is_block(value) && value.starts_with('|') {
        return Ok(more.iter().map(|line| (*line).to_owned()).collect());
    }
    let value = if is_block(value) || value.starts_with('#') { "" } else { value };
    let is_item = |line: &&str| *line == "-" || line.starts_with("- ") || line.starts_with("-\t");
    let lines: Vec<&str> = [value].into_iter().chain(more.iter().copied()).collect();
    let lines = &lines[usize::from(value.is_empty())..];
    let parts: Vec<String> = if lines.iter().all(is_item) {
        lines.iter().map(|line| item(scan(&line[1..], items).text)).collect()
    } else if lines.iter().any(is_item) {
        return Err("write it on one line as [a, b], or as one `- item` a line".into());
    } else {
        let lines: Vec<&str> = lines.iter().map(|line| scan(line, items).text).collect();
        inline(&lines.join(" "), items)?
    };
    Ok(parts.into_iter().filter(|part| !part.is_empty()).collect())
}

fn inline(line: &str, items: Items) -> Result<Vec<String>, String> {
    // A whole list may be in quotes, as any value may. In a command they protect its commas.
    let inner = unquoted(line);
    let line = if items == Items::Names && !inner.contains(['"', '\'']) { inner } else { line };
    let inner = match line.strip_prefix('[') {
        // `[ -f x ]` is the shell's test, and no command starts with a dash.
        Some(rest) if items == Items::Commands && rest.trim().starts_with(['-', '[', '!']) => {
            return Err("put a command that starts with `[` on a `- ` line of its own".into());
        }
        Some(rest) => {
            rest.strip_suffix(']').ok_or("the list opens with `[` but doesn't end with `]`")?
        }
        None => line,
    };
    let Scan { commas, is_open, .. } = scan(inner, items);
    if is_open {
        return Err("a quote or a bracket is never closed".into());
    }
    let starts = [0].into_iter().chain(commas.iter().map(|at| at + 1));
    let ends = commas.iter().copied().chain([inner.len()]);
    Ok(starts.zip(ends).map(|(start, end)| item(&inner[start..end])).collect())
}

struct Scan<'a> {
    /// What comes before any comment.
    text: &'a str,
    /// The offsets of the commas that part items.
    commas: Vec<usize>,
    is_open: bool,
}

fn scan(line: &str, items: Items) -> Scan<'_> {
    let mut commas = Vec::new();
    let mut quote = None;
    let mut depth = 0usize;
    let mut previous = ' ';
    let mut end = line.len();
    let mut chars = line.char_indices();
    while let Some((at, c)) = chars.next() {
        let starts_word = previous.is_whitespace() || "[,'".contains(previous);
        match (c, quote) {
            ('\\', Some('"')) => drop(chars.next()),
            ('\\', None) if items == Items::Commands => drop(chars.next()),
            (_, Some(open)) if c == open => quote = None,
            (_, Some(_)) => {}
            ('"' | '\'', _) if starts_word || items == Items::Commands => quote = Some(c),
            ('#', _) if previous.is_whitespace() => {
                end = at;
                break;
            }
            ('(' | '{', _) => depth += 1,
            (')' | '}', _) => depth = depth.saturating_sub(1),
            (',', _) if depth == 0 => {
                let rest = &line[at + 1..];
                let is_gap = rest.chars().next().is_none_or(char::is_whitespace);
                let parts_quotes = "\"'".contains(previous) && rest.starts_with(['"', '\'']);
                if items == Items::Names || is_gap || parts_quotes {
                    commas.push(at);
                }
            }
            _ => {}
        }
        previous = c;
    }
    Scan { text: line[..end].trim(), commas, is_open: quote.is_some() || depth > 0 }
}

/// An item in quotes has YAML's escapes, or a command could not hold both kinds of quote.
fn item(text: &str) -> String {
    let text = text.trim();
    let inner = unquoted(text);
    let plain = match text.chars().next() {
        _ if inner == text => None,
        Some('"') => serde_json::from_str(text).ok(),
        _ => Some(inner.replace("''", "'")),
    };
    plain.as_deref().unwrap_or(inner).trim().to_owned()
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
