//! Enough of bash's grammar to tell where a command ends, and which programs it runs.
//!
//! The lexer never fails. Validation is left to `bash -n`.

use std::collections::VecDeque;

use crate::util::shell::{Piece, Quote, next_piece};

#[derive(Debug, PartialEq)]
pub enum Token {
    /// A simple command. Commands inside a substitution or a function body are not emitted.
    Words(Vec<String>),
    /// `||` or `else`.
    Otherwise,
    Function,
    /// The offset of a top-level `;`.
    Semicolon(usize),
}

/// A construct that has been opened and not yet closed.
enum Nesting {
    Quote(Quote),
    /// `$(`, `<(` or an array. Contains the words of the enclosing command, and where in the text its
    /// own begin.
    Substitution(Vec<String>, usize),
    /// A compound command. Contains the word that closes it.
    Block(&'static str),
}

struct HereDocument {
    end: String,
    strips_tabs: bool,
}

#[derive(Default)]
pub struct Command {
    /// The command's lines, with Unicode spaces normalised and line continuations removed.
    pub text: String,
    pub tokens: Vec<Token>,
    /// The first unquoted smart quote, dash or invisible character, as pasted from a document or a
    /// web page.
    pub typographic: Option<char>,
    /// Whether a compound command spans several lines.
    pub has_long_block: bool,
    /// Whether the last line ends with a backslash.
    pub is_cut_short: bool,
    pub has_prompt: bool,
    /// Whether the command starts in the same entry in which the previous command ends.
    pub shares_entry: bool,
}

/// Reads one command, a line at a time.
#[derive(Default)]
pub struct Lexer {
    pub command: Command,
    /// Whether an apostrophe, as in `echo it's`, opened a quote that was probably not intended.
    pub has_stray_apostrophe: bool,
    open: Vec<Nesting>,
    here_documents: VecDeque<HereDocument>,
    words: Vec<String>,
    word: String,
    substitutions: usize,
    /// The nesting depth at which the current function definition began.
    function_depth: Option<usize>,
    /// Whether an operator or a function name still needs something after it.
    expects_more: bool,
}

impl Lexer {
    pub fn is_complete(&self) -> bool {
        let is_closed = self.open.is_empty() && self.here_documents.is_empty();
        is_closed && !self.expects_more && !self.command.is_cut_short
    }

    /// Whether the next line is inside a quote or a here-document, where blank lines and `#` are
    /// literal.
    pub fn is_in_text(&self) -> bool {
        self.is_in_word() || (!self.here_documents.is_empty() && !self.command.is_cut_short)
    }

    fn is_in_word(&self) -> bool {
        self.quote().is_some()
    }

    fn quote(&self) -> Option<Quote> {
        match self.open.last() {
            Some(Nesting::Quote(quote)) => Some(*quote),
            _ => None,
        }
    }

    pub fn feed(&mut self, line: &str) {
        let mut rest = line;
        if self.command.is_cut_short {
            rest = if self.command.text.ends_with(' ') { line.trim_start() } else { line };
        } else if !self.command.text.is_empty() {
            self.command.text.push('\n');
            if let Some(document) = self.here_documents.front().filter(|_| !self.is_in_word()) {
                let bare = if document.strips_tabs { line.trim_start_matches('\t') } else { line };
                if bare == document.end {
                    self.here_documents.pop_front();
                }
                return self.command.text.push_str(line);
            }
        }
        self.command.is_cut_short = false;
        while let Some(c) = rest.chars().next() {
            let length = if self.is_in_word() { self.in_word(rest) } else { self.bare(c, rest) };
            rest = &rest[length..];
        }
        if !self.command.is_cut_short && !self.is_in_word() {
            self.end_command();
            self.command.text.truncate(self.command.text.trim_end().len());
            self.command.has_long_block |= matches!(self.open.first(), Some(Nesting::Block(_)));
        }
    }

    /// Consumes the unquoted start of `rest`, whose first character is `c`, and returns the length
    /// consumed.
    fn bare(&mut self, c: char, rest: &str) -> usize {
        let after = &rest[c.len_utf8()..];
        let is_redirection = self.word.ends_with(['<', '>']) || rest.starts_with("&>");
        match c {
            '\\' if after.trim_start().is_empty() => {
                self.command.is_cut_short = true;
                rest.len()
            }
            '#' if self.word.is_empty() => self.copy(rest),
            _ if c.is_whitespace() => {
                self.end_word();
                self.command.text.push(if c.is_control() { c } else { ' ' });
                c.len_utf8()
            }
            '&' | '|' if is_redirection => self.add(&rest[..1]),
            ';' | '&' | '|' => self.operator(rest),
            '<' if rest.starts_with("<<<") => self.add("<<<"),
            '<' if rest.starts_with("<<") => self.here_document(rest),
            '<' | '>' => {
                if self.word.chars().any(|c| !c.is_ascii_digit()) {
                    self.end_word();
                }
                self.add(&rest[..1])
            }
            '(' => self.open_parenthesis(rest),
            ')' => self.close_parenthesis(),
            _ => {
                let starts_word = self.word.is_empty() || self.word.ends_with(['=', '-']);
                let is_dash = "–—".contains(c) && after.starts_with(|c: char| !c.is_whitespace());
                let is_invisible = "\u{ad}\u{200b}\u{2060}\u{feff}".contains(c);
                let is_prose = self.words.first().is_some_and(|name| name == "echo");
                if !is_prose && (is_invisible || (starts_word && (is_dash || "‘“".contains(c))))
                {
                    self.command.typographic.get_or_insert(c);
                }
                self.in_word(rest)
            }
        }
    }

    /// Consumes the next piece of a word from `rest`, and returns its length.
    fn in_word(&mut self, rest: &str) -> usize {
        match next_piece(self.quote(), rest) {
            (Piece::Text, text) => self.add(text),
            (Piece::Close, mark) => self.close(mark),
            (Piece::Substitution, mark) => self.begin_substitution(mark),
            (Piece::Open(quote), mark) => {
                self.has_stray_apostrophe |= quote == Quote::Single
                    && self.word.ends_with(char::is_alphanumeric)
                    && !rest[1..].contains('\'');
                self.begin(quote, mark)
            }
        }
    }

    fn operator(&mut self, rest: &str) -> usize {
        self.end_command();
        let pair = ["&&", "||", "|&"].into_iter().find(|pair| rest.starts_with(pair));
        let operator = pair.unwrap_or(&rest[..1]);
        match operator {
            ";" if self.open.is_empty() => self.emit(Token::Semicolon(self.command.text.len())),
            "||" => self.emit(Token::Otherwise),
            _ => {}
        }
        self.expects_more = !matches!(operator, ";" | "&");
        self.copy(operator)
    }

    fn here_document(&mut self, rest: &str) -> usize {
        self.end_word();
        let strips_tabs = rest.starts_with("<<-");
        let name = rest[2 + usize::from(strips_tabs)..].trim_start_matches([' ', '\t']);
        let after = name.trim_start_matches(|c| !" \t;&|<>()".contains(c));
        let end = name[..name.len() - after.len()].replace(['\'', '"', '\\'], "");
        self.here_documents.push_back(HereDocument { end, strips_tabs });
        self.copy(&rest[..rest.len() - after.len()])
    }

    fn open_parenthesis(&mut self, rest: &str) -> usize {
        if rest.starts_with("()") && !self.word.ends_with('=') {
            self.begin_function();
            self.copy("()")
        } else if rest.starts_with("((") && self.word.is_empty() {
            self.begin(Quote::Arithmetic, "(")
        } else if !self.words.is_empty() || !self.word.is_empty() {
            self.begin_substitution("(")
        } else {
            self.open.push(Nesting::Block(")"));
            self.copy("(")
        }
    }

    fn close_parenthesis(&mut self) -> usize {
        if matches!(self.open.last(), Some(Nesting::Block("esac"))) && self.word != "esac" {
            // This `)` ends a `case` pattern, which is not a command.
            self.words.clear();
            self.word.clear();
            return self.copy(")");
        }
        self.end_command();
        if let Some(Nesting::Substitution(words, start)) = self.open.last_mut() {
            self.words = std::mem::take(words);
            self.word = self.words.pop().unwrap_or_default();
            self.substitutions -= 1;
            // Only the outermost word is emitted, so the inner ones need no copy.
            if self.substitutions == 0 {
                self.word += self.command.text.get(*start..).unwrap_or_default();
            }
            return self.close(")");
        }
        self.end_block(")");
        self.copy(")")
    }

    fn begin_substitution(&mut self, mark: &str) -> usize {
        self.add(mark);
        self.words.push(std::mem::take(&mut self.word));
        let start = self.command.text.len();
        self.open.push(Nesting::Substitution(std::mem::take(&mut self.words), start));
        self.substitutions += 1;
        mark.len()
    }

    fn begin_function(&mut self) {
        self.words.clear();
        self.word.clear();
        self.emit(Token::Function);
        self.function_depth.get_or_insert(self.open.len());
        self.expects_more = true;
    }

    fn end_word(&mut self) {
        let word = std::mem::take(&mut self.word);
        if word.is_empty() {
            return;
        }
        self.expects_more = false;
        match (&self.words[..], word.as_str()) {
            ([first], _) if first == "function" => self.begin_function(),
            ([], "if") => self.open.push(Nesting::Block("fi")),
            ([], "{") => self.open.push(Nesting::Block("}")),
            ([], "while" | "until") => self.open.push(Nesting::Block("done")),
            ([], "for" | "select" | "case") => {
                self.open.push(Nesting::Block(if word == "case" { "esac" } else { "done" }));
                self.words.push(word);
            }
            ([], "fi" | "}" | "done" | "esac") => self.end_block(&word),
            ([], "else") => self.emit(Token::Otherwise),
            ([], "then" | "elif" | "do" | "!" | "time") => {}
            _ => self.words.push(word),
        }
    }

    fn end_block(&mut self, word: &str) {
        if matches!(self.open.last(), Some(Nesting::Block(end)) if *end == word) {
            self.open.pop();
            self.function_depth.take_if(|depth| *depth == self.open.len());
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        let words = std::mem::take(&mut self.words);
        if !words.is_empty() {
            self.emit(Token::Words(words));
        }
    }

    fn emit(&mut self, token: Token) {
        if self.substitutions == 0 && self.function_depth.is_none() {
            self.command.tokens.push(token);
        }
    }

    fn begin(&mut self, quote: Quote, mark: &str) -> usize {
        self.open.push(Nesting::Quote(quote));
        self.add(mark)
    }

    fn close(&mut self, mark: &str) -> usize {
        self.open.pop();
        self.add(mark)
    }

    fn add(&mut self, part: &str) -> usize {
        self.word.push_str(part);
        self.copy(part)
    }

    fn copy(&mut self, part: &str) -> usize {
        self.command.text.push_str(part);
        part.len()
    }
}
