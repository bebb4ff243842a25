//! Tells code from comments and strings, without parsing it.

pub struct Syntax {
    pub line_comment: &'static str,
    pub block_comment: Option<(&'static str, &'static str)>,
    /// The delimiters of strings. List one before any other that it starts with.
    pub quotes: &'static [(&'static str, StringEnd)],
    /// For literals that `quotes` can't describe: the characters that they start with, and a lexer.
    pub other_literals: Option<(&'static str, LiteralLexer)>,
}

/// Takes the text before a position and the text from there on.
type LiteralLexer = fn(&str, &str) -> Option<Span>;

#[derive(Clone, Copy, PartialEq)]
pub enum StringEnd {
    /// At the next delimiter. A backslash escapes nothing.
    Raw,
    /// At the next unescaped delimiter.
    Multiline,
    /// At the next unescaped delimiter, or else at the end of the line.
    OneLine,
}

/// A comment or a string.
pub struct Span {
    length: usize,
    /// How many bytes to keep at each end.
    quote: usize,
}

impl Syntax {
    /// Comments as in C, and no strings.
    pub const C_COMMENTS: Syntax = Syntax {
        line_comment: "//",
        block_comment: Some(("/*", "*/")),
        quotes: &[],
        other_literals: None,
    };

    /// Replaces comments and the contents of strings with spaces. Byte offsets don't change.
    pub fn code_only(&self, text: &str) -> String {
        let openers = self.opening_bytes();
        let mut code = text.as_bytes().to_vec();
        let mut at = 0;
        while at < code.len() {
            let span = if openers[usize::from(code[at])] { self.span(text, at) } else { None };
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

    /// For each byte, whether a comment or a string can start with it.
    fn opening_bytes(&self) -> [bool; 256] {
        let comments = [self.line_comment].into_iter().chain(self.block_comment.map(|it| it.0));
        let openers = comments.chain(self.quotes.iter().map(|(quote, _)| *quote));
        let others = self.other_literals.iter().flat_map(|(starts, _)| starts.bytes());
        let mut table = [false; 256];
        for byte in openers.filter_map(|opener| opener.bytes().next()).chain(others) {
            table[usize::from(byte)] = true;
        }
        table
    }

    fn span(&self, text: &str, at: usize) -> Option<Span> {
        let (before, rest) = text.split_at(at);
        let comment =
            |length: Option<usize>| Span { length: length.unwrap_or(rest.len()), quote: 0 };
        if rest.starts_with(self.line_comment) {
            return Some(comment(rest.find('\n')));
        }
        if let Some((open, close)) = self.block_comment
            && let Some(inside) = rest.strip_prefix(open)
        {
            return Some(comment(inside.find(close).map(|end| open.len() + end + close.len())));
        }
        match self.quotes.iter().find(|(quote, _)| rest.starts_with(quote)) {
            Some((quote, ends)) => Some(string(rest, quote.len(), quote, *ends)),
            None => self.other_literals.and_then(|(_, lex)| lex(before, rest)),
        }
    }
}

/// The string that `rest` starts with, whose opening delimiter is `opener` bytes long.
pub fn string(rest: &str, opener: usize, closer: &str, ends: StringEnd) -> Span {
    let bytes = rest.as_bytes();
    let mut at = opener;
    while at < bytes.len() {
        match bytes[at] {
            b'\\' if ends != StringEnd::Raw => {
                at += if bytes[at..].starts_with(b"\\\r\n") { 3 } else { 2 }
            }
            b'\n' if ends == StringEnd::OneLine => return Span { length: at, quote: 0 },
            _ if bytes[at..].starts_with(closer.as_bytes()) => {
                return Span { length: at + closer.len(), quote: 1 };
            }
            _ => at += 1,
        }
    }
    Span { length: bytes.len(), quote: 0 }
}
