//! Scans bash's quotes, escapes and expansions, for every reader of shell text.
//!
//! What is outside them (operators, redirections, comments, keywords) is left to the caller, because
//! the reader of gates must be lenient there and the guard on an agent's commands must be strict.

/// A construct in which spaces and operators are ordinary characters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quote {
    Single,
    Double,
    /// `$'...'`
    AnsiC,
    Backtick,
    /// `${...}`
    Parameter,
    /// One parenthesis of `$((...))`, or one nested in it.
    Arithmetic,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece {
    /// One character, or a backslash and the character that it escapes.
    Text,
    Open(Quote),
    /// Ends the innermost quote.
    Close,
    /// `$(`, after which commands follow.
    Substitution,
}

/// The piece that `rest` starts with, and its text. `inside` is the innermost open quote.
pub fn next_piece(inside: Option<Quote>, rest: &str) -> (Piece, &str) {
    use Quote::*;
    let first = |count| &rest[..rest.chars().take(count).map(char::len_utf8).sum()];
    let (one, two) = (first(1), first(2));
    match (inside, one) {
        (Some(Single | AnsiC), "'") | (Some(Backtick), "`") | (Some(Double), "\"") => {
            (Piece::Close, one)
        }
        (Some(Parameter), "}") | (Some(Arithmetic), ")") => (Piece::Close, one),
        (Some(Single), _) => (Piece::Text, one),
        (_, "\\") => (Piece::Text, two),
        (Some(AnsiC | Backtick), _) => (Piece::Text, one),
        (Some(Arithmetic), "(") => (Piece::Open(Arithmetic), one),
        (_, "`") => (Piece::Open(Backtick), one),
        _ if two == "${" => (Piece::Open(Parameter), two),
        _ if rest.starts_with("$((") => (Piece::Open(Arithmetic), two),
        _ if two == "$(" => (Piece::Substitution, two),
        (Some(Double), _) => (Piece::Text, one),
        _ if two == "$'" => (Piece::Open(AnsiC), two),
        (_, "'") => (Piece::Open(Single), one),
        (_, "\"") => (Piece::Open(Double), one),
        _ => (Piece::Text, one),
    }
}

/// Whether `text` starts with a quote that it never closes.
pub fn starts_unclosed_quote(mut text: &str) -> bool {
    let mut open = Vec::new();
    while !text.is_empty() {
        let (piece, taken) = next_piece(open.last().copied(), text);
        match piece {
            Piece::Open(quote) => open.push(quote),
            Piece::Close => drop(open.pop()),
            Piece::Text | Piece::Substitution => {}
        }
        if open.is_empty() {
            break;
        }
        text = &text[taken.len()..];
    }
    !open.is_empty()
}
