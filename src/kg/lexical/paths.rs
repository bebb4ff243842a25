//! Finds the paths in a line. This runs before tokenising, which would split a path at its
//! punctuation.

use super::words::{self, Class};
use crate::util::paths::EXTENSIONS;

const MAX_BYTES: usize = 400;

#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Prose(&'a str),
    /// A path without its `@`, `./` and line numbers.
    Path(&'a str),
    Url,
}

pub fn pieces(line: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut prose = 0;
    let mut at = 0;
    while let Some(sign) = memchr::memchr3(b'/', b'.', b'@', &line.as_bytes()[at..]) {
        let start = at + line[at..at + sign].trim_end_matches(in_path).len();
        let (length, piece) = first_piece(&line[start..]);
        at = start + length;
        if let Some(piece) = piece {
            pieces.extend([Piece::Prose(&line[prose..start]), piece]);
            // Keep a trailing full stop in the prose, where it ends the sentence.
            prose = start + line[start..at].trim_end_matches(['.', ':']).len();
        }
    }
    pieces.push(Piece::Prose(&line[prose..]));
    pieces
}

/// The length of the run of path characters that starts `text`, and its piece unless it is prose.
fn first_piece(text: &str) -> (usize, Option<Piece<'_>>) {
    // Claude Code quotes a mention that holds a space.
    if let Some((path, _)) = text.strip_prefix("@\"").and_then(|rest| rest.split_once('"')) {
        let fits = (1..=MAX_BYTES).contains(&path.len());
        return (path.len() + 3, fits.then(|| Piece::Path(without_lines(path))));
    }
    let run = text.split(|c| !in_path(c)).next().unwrap_or_default();
    if run.contains("://") {
        return (text.find(char::is_whitespace).unwrap_or(text.len()), Some(Piece::Url));
    }
    (run.len(), path(run).map(Piece::Path))
}

fn in_path(c: char) -> bool {
    is_spaced_letter(c) || b"_-./~@+$#:=()[]".iter().any(|sign| char::from(*sign) == c)
}

/// Chinese and Japanese put no spaces between words, so only the Latin names among them count.
pub fn is_spaced_letter(c: char) -> bool {
    c.is_alphanumeric() && !('\u{3040}'..='\u{9fff}').contains(&c)
}

fn path(run: &str) -> Option<&str> {
    // Most runs are only the last word of a sentence.
    let is_word = run.trim_end_matches('.').bytes().all(|byte| byte.is_ascii_alphabetic());
    if is_word || run.len() > MAX_BYTES {
        return None;
    }
    let run = unwrapped(run);
    let written = without_lines(run.trim_start_matches('@'));
    let path = written.strip_prefix("./").unwrap_or(written).trim_end_matches('/');
    let is_sound = path.contains(char::is_alphabetic)
        && !path.contains([':', '#'])
        && !path.contains("//")
        && path.split('/').all(|name| is_balanced(name) && !is_prose(name));
    let is_marked = run.starts_with('@') || written.starts_with("./") || written.ends_with('/');
    let is_path = match is_marked {
        true => written.contains(['/', '.']),
        false => looks_like_a_path(path),
    };
    (is_sound && is_path).then_some(path)
}

/// `wait...what` and `key=value`, but not the routes `[...slug]` and `[id=number]`.
fn is_prose(name: &str) -> bool {
    (name.contains("...") || name.contains('=')) && !name.contains('[')
}

/// Strips the brackets and punctuation of the surrounding sentence.
fn unwrapped(mut run: &str) -> &str {
    loop {
        run = run.trim_end_matches(['.', ':', '-']).trim_start_matches(['-', ':']);
        let is_open = |name: Option<&str>| name.is_some_and(|name| !is_balanced(name));
        let is_one_name = !run.contains('/');
        let opens = run.starts_with(['(', '[']);
        let closes = run.ends_with([')', ']']);
        if opens && (is_open(run.split('/').next()) || (is_one_name && closes)) {
            run = &run[1..];
        } else if closes && is_open(run.rsplit('/').next()) {
            run = &run[..run.len() - 1];
        } else {
            return run;
        }
    }
}

fn is_balanced(name: &str) -> bool {
    let count = |c| name.matches(c).count();
    count('(') == count(')') && count('[') == count(']') && !name.contains("](")
}

/// Strips `:12`, `:12:3`, `#L12-40` or a test's `::name`.
pub fn without_lines(path: &str) -> &str {
    let Some((file, rest)) = path.split_once([':', '#']) else { return path };
    let is_line = rest.trim_start_matches('L').starts_with(|c: char| c.is_ascii_digit());
    if is_line || has_known_extension(file) { file } else { path }
}

fn has_known_extension(path: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, extension)| extension == "env" || EXTENSIONS.contains(&extension))
}

/// `src/main.rs`, `.env` and `app/models`, but not `and/or`, `Node.js` or `done.Next`.
pub fn looks_like_a_path(word: &str) -> bool {
    if matches!(words::class(&word.to_lowercase()), Some(Class::Tool | Class::Tech)) {
        return false;
    }
    let is_extension = |it: &str| it.len() <= 8 && it.starts_with(|c: char| c.is_ascii_lowercase());
    let has_extension = |name: &str| name.rsplit_once('.').is_some_and(|(_, it)| is_extension(it));
    match word.split('/').collect::<Vec<_>>()[..] {
        [name] => {
            let is_hidden = name
                .strip_prefix('.')
                .is_some_and(|rest| rest.starts_with(char::is_lowercase) && !rest.contains('('));
            is_hidden || (has_known_extension(name) && !name.contains(['(', '@']))
        }
        [.., name] if has_extension(name) && !name.ends_with(')') => true,
        [first, _] => ["src", "app", "lib", "tests", "docs", "scripts", "~"].contains(&first),
        ref names => !names.iter().all(|name| words::class(name) == Some(Class::Stop)),
    }
}
