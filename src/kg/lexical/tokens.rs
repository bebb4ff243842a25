//! Splits a text into tokens, classifies each by its spelling, and extracts search terms from them.

use std::borrow::Cow;

use super::pasted;
use super::paths::{self, Piece};
use super::words::{self, Class};
use crate::kg::graph::lowercase;

const MAX_BYTES: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// A stop word, a number or a URL. A name never spans a gap.
    Gap,
    Path,
    /// An identifier, or something short in backticks.
    Code,
    /// A word in capitals, perhaps with digits: `JWT`, `S3`.
    Acronym,
    /// A capital in the middle of a sentence.
    Proper,
    Plain,
}

#[derive(Debug)]
pub struct Token<'a> {
    pub text: &'a str,
    pub lower: Cow<'a, str>,
    pub shape: Shape,
    pub class: Option<Class>,
    /// Whether only spaces separate this token from the previous one.
    pub adjoins: bool,
}

pub fn tokens(prompt: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::with_capacity(prompt.len() / 4);
    for line in pasted::typed_lines(prompt) {
        let shouted = line.contains(' ') && !line.contains(char::is_lowercase);
        let mut opens_sentence = true;
        for (index, part) in line.split('`').enumerate() {
            let pieces = paths::pieces(part);
            if index % 2 == 1 && pieces.len() == 1 && is_short_code(part) {
                tokens.push(token(part.trim().trim_end_matches("()"), false, |_, _| Shape::Code));
                opens_sentence = false;
                continue;
            }
            for piece in pieces {
                match piece {
                    Piece::Prose(text) => {
                        read_words(text, shouted, &mut opens_sentence, &mut tokens)
                    }
                    Piece::Path(path) => {
                        tokens.push(token(path, false, |_, _| Shape::Path));
                        opens_sentence = false;
                    }
                    Piece::Url => opens_sentence = false,
                }
            }
        }
    }
    tokens
}

fn is_short_code(quoted: &str) -> bool {
    (2..=if quoted.contains(' ') { 40 } else { MAX_BYTES }).contains(&quoted.len())
        && quoted.split_whitespace().count() <= 3
        && quoted.contains(char::is_alphabetic)
        && !quoted.contains(['=', '[', '{', ';'])
        && words::class(&quoted.to_lowercase()) != Some(Class::Stop)
}

fn read_words<'a>(
    text: &'a str,
    shouted: bool,
    opens_sentence: &mut bool,
    tokens: &mut Vec<Token<'a>>,
) {
    let mut adjoins = false;
    for piece in text.split_inclusive(|c| !in_word(c)) {
        let raw = piece.trim_end_matches(|c| !in_word(c));
        let word = trimmed(raw);
        if !word.is_empty() {
            let sure_of_case = !*opens_sentence && !shouted;
            let called = piece.ends_with('(');
            let shape = |lower: &str, class| match shape(word, lower, class, called) {
                Shape::Proper if !sure_of_case => Shape::Plain,
                Shape::Acronym if shouted => Shape::Plain,
                shape => shape,
            };
            tokens.push(token(word, adjoins && raw.starts_with(word), shape));
            *opens_sentence = false;
        }
        *opens_sentence |= raw.ends_with(['.', ':']) || piece.ends_with(['?', '!', '"']);
        adjoins = !word.is_empty() && raw.ends_with(word) && piece.ends_with(' ');
    }
}

fn in_word(c: char) -> bool {
    matches!(c, '_' | '-' | '.' | '/' | ':' | '\'' | '’' | '+' | '#' | '@' | '~')
        || paths::is_spaced_letter(c)
}

/// Strips surrounding punctuation, a possessive, and a path's `:line:column`.
fn trimmed(raw: &str) -> &str {
    if raw.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return raw;
    }
    let word = raw.trim_start_matches(['-', ':', '\'', '’', '+', '#', '@']);
    let word = word.trim_end_matches(['-', '.', '/', ':', '\'', '’']);
    let word = word.strip_prefix("./").unwrap_or(word);
    let word = ["'s", "’s"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
    match word.split_once(':') {
        Some((path, line)) if line.starts_with(|c: char| c.is_ascii_digit()) => path,
        _ => word,
    }
}

fn token(text: &str, adjoins: bool, shape: impl FnOnce(&str, Option<Class>) -> Shape) -> Token<'_> {
    let mut lower = lowercase(text);
    if !lower.is_ascii() {
        lower = lower.replace('’', "'").into();
    }
    let class = words::class(&lower);
    Token { text, shape: shape(&lower, class), lower, class, adjoins }
}

fn shape(word: &str, lower: &str, class: Option<Class>, called: bool) -> Shape {
    if class == Some(Class::Stop) || !(2..=MAX_BYTES).contains(&word.len()) {
        return Shape::Gap;
    }
    // The fast path, for a plain lower-case word.
    if !called && word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return if is_drawn_out(word) { Shape::Gap } else { Shape::Plain };
    }
    let starts_well = word.starts_with(|c: char| c.is_alphabetic() || "_./~".contains(c));
    let is_name = starts_well && !word.contains(['@', '\'', '’']) && !is_line_number(word);
    if !is_name || !word.contains(char::is_alphabetic) {
        return Shape::Gap;
    }

    if matches!(class, Some(Class::Tool | Class::Tech)) {
        return if word == lower { Shape::Plain } else { Shape::Proper };
    }
    if word.contains(['/', '.', ':']) {
        return match word {
            _ if word.contains("//") || word.contains("...") => Shape::Gap,
            _ if paths::looks_like_a_path(word) => Shape::Path,
            _ if is_member(word, called) => Shape::Code,
            _ => Shape::Gap,
        };
    }
    let capitals = word.chars().filter(|c| c.is_uppercase()).count();
    let all_capitals = capitals > 0 && !words::singular(word).contains(char::is_lowercase);
    match capitals {
        _ if word.contains('_') => Shape::Code,
        _ if is_digest(word) => Shape::Gap,
        _ if all_capitals && class.is_none() => Shape::Acronym,
        _ if all_capitals || word.contains('-') => Shape::Plain,
        0 if called && class.is_none() => Shape::Code,
        0 => Shape::Plain,
        1 if word.starts_with(char::is_uppercase) => Shape::Proper,
        _ => Shape::Code,
    }
}

/// `Store::open`, `user.firstName` and `os.getcwd()`, but not `done.Next`.
fn is_member(word: &str, called: bool) -> bool {
    let inner_capital = |part: &str| part.chars().skip(1).any(char::is_uppercase);
    let is_code =
        called || word.starts_with('.') || word.contains('_') || word.split('.').any(inner_capital);
    word.contains("::") || (is_code && !word.contains('/'))
}

/// `L23` or `L144-215`, as editors write them, but not `L2`.
fn is_line_number(word: &str) -> bool {
    let is_number = |rest: &str| rest.bytes().all(|byte| b"0123456789-LC:".contains(&byte));
    word.len() > 2 && word.strip_prefix('L').is_some_and(is_number) && !word.ends_with(['L', 'C'])
}

/// `hmmm` and `pleaseee`.
fn is_drawn_out(word: &str) -> bool {
    word.as_bytes().windows(3).any(|three| three[0] == three[1] && three[1] == three[2])
}

/// A commit hash, a UUID, or a version such as `v2`.
fn is_digest(word: &str) -> bool {
    let digit = |c: char| c.is_ascii_digit();
    let hex = word.len() >= 7 && word.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    (hex && word.contains(digit)) || word.strip_prefix('v').is_some_and(|n| n.chars().all(digit))
}

#[derive(Debug, Default)]
pub struct Terms {
    /// Paths, as written.
    pub paths: Vec<String>,
    /// Whole identifiers, in lower case.
    pub identifiers: Vec<String>,
    /// The stems of the significant words, including the words inside identifiers.
    pub words: Vec<String>,
}

impl Terms {
    pub fn of(text: &str) -> Terms {
        let mut terms = Terms::default();
        for token in tokens(&pasted::without(text, pasted::PLACEHOLDERS)) {
            match token.shape {
                Shape::Gap => {}
                Shape::Path => terms.paths.push(token.text.to_owned()),
                Shape::Code => {
                    terms.words.extend(words_in(token.text));
                    terms.identifiers.push(token.lower.into_owned());
                }
                _ if token.text.contains('-') => terms.words.extend(words_in(token.text)),
                _ => terms.words.push(words::stem(&token.lower).to_owned()),
            }
        }
        terms
    }
}

/// The stems in `csv_export` or `CsvExport`.
pub fn words_in(name: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(name.len() + 4);
    let mut follows_lowercase = false;
    for c in name.chars() {
        if follows_lowercase && c.is_uppercase() {
            spaced.push(' ');
        }
        follows_lowercase = c.is_lowercase();
        spaced.extend(c.to_lowercase());
    }
    let telling = |word: &&str| word.len() > 1 && words::class(word) != Some(Class::Stop);
    let parts = spaced.split(|c: char| !c.is_alphanumeric()).filter(telling);
    parts.map(|word| words::stem(word).to_owned()).collect()
}
