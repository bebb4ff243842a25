//! Terminal output. All text goes through [`Span`], so the only escape sequences are our own
//! colours.

use std::env;
use std::io::{self, IsTerminal};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::job::Status;
use crate::policy::advice::remedy::Remedy;
use crate::util::text::{clip, one_line, printable};

const NARROWEST: usize = 30;

/// A text style. Each value is the style's ANSI code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Plain = 0,
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Blue = 34,
    Cyan = 36,
}

/// Printable text on one line, in one colour.
#[derive(Clone, Debug)]
pub struct Span(Style, String);

impl Style {
    pub fn of_status(status: Status) -> Style {
        match status {
            Status::Failed => Style::Red,
            Status::NeedsReview | Status::Quarantined => Style::Yellow,
            Status::Running | Status::Investigating => Style::Blue,
            Status::Completed => Style::Green,
            Status::Pending => Style::Plain,
            Status::Cancelled | Status::Skipped => Style::Dim,
        }
    }

    /// Makes a span, keeping the spacing of `text`.
    pub fn on(self, text: &str) -> Span {
        Span(self, printable(text).replace('\n', r"\n"))
    }

    /// Makes a span with collapsed spacing, truncated to `columns`.
    pub fn within(self, text: &str, columns: usize) -> Span {
        let Span(_, text) = self.on(&one_line(&clip(text, 2000)));
        if text.width() <= columns {
            return Span(self, text);
        }
        Span(self, format!("{}…", split(&text, columns.saturating_sub(1)).0.trim_end()))
    }
}

impl Span {
    pub fn text(&self) -> &str {
        &self.1
    }

    pub fn width(&self) -> usize {
        self.1.width()
    }

    pub fn padded(self, columns: usize) -> Span {
        let padding = " ".repeat(columns.saturating_sub(self.width()));
        Span(self.0, self.1 + &padding)
    }
}

/// Splits off as much as fits in `columns`, and at least one character.
fn split(text: &str, columns: usize) -> (&str, &str) {
    let mut used = 0;
    let over = text.char_indices().find(|(at, c)| {
        used += c.width().unwrap_or(0);
        used > columns && *at > 0
    });
    text.split_at(over.map_or(text.len(), |(at, _)| at))
}

/// Breaks a printable line at spaces, or anywhere in a word that is too long.
fn wrap(mut rest: &str, columns: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    loop {
        let (fits, over) = split(rest, columns);
        let space = fits.rfind(' ').filter(|at| !fits[..*at].trim().is_empty());
        let end = space.filter(|_| !over.is_empty() && !over.starts_with(' '));
        let (line, tail) = rest.split_at(end.unwrap_or(fits.len()));
        lines.push(line.trim_end());
        rest = tail.trim_start();
        if rest.is_empty() {
            return lines;
        }
    }
}

pub struct Screen {
    pub columns: usize,
    has_colour: bool,
    text: String,
}

impl Screen {
    /// As wide as `COLUMNS` or the terminal, and in colour only on a terminal that wants it.
    pub fn for_stdout() -> Screen {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let measured = || terminal_size::terminal_size().map(|(width, _)| usize::from(width.0));
        let columns = variable("COLUMNS").and_then(|text| text.parse().ok()).or_else(measured);
        Screen {
            columns: columns.unwrap_or(80).clamp(NARROWEST, 1000),
            has_colour: io::stdout().is_terminal()
                && variable("NO_COLOR").is_none()
                && variable("TERM").is_none_or(|name| name != "dumb"),
            text: String::new(),
        }
    }

    /// Like [`Screen::for_stdout`], but wraps nothing unless stdout is a terminal.
    pub fn unwrapped_in_pipes() -> Screen {
        let screen = Screen::for_stdout();
        if io::stdout().is_terminal() { screen } else { Screen { columns: usize::MAX, ..screen } }
    }

    /// Takes the text written since the last call.
    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.text)
    }

    pub fn height(&self) -> usize {
        self.text.lines().count()
    }

    /// Leaves an empty line, unless there is one already.
    pub fn blank(&mut self) {
        if !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn line(&mut self, indent: usize, spans: impl IntoIterator<Item = Span>) {
        self.text.push_str(&" ".repeat(indent));
        for Span(style, text) in spans {
            let code = style as u8;
            if self.has_colour && style != Style::Plain && !text.is_empty() {
                self.text.push_str(&format!("\x1b[{code}m{text}\x1b[0m"));
            } else {
                self.text.push_str(&text);
            }
        }
        self.text.push('\n');
    }

    /// Wraps the words of `text` into at most `most` lines.
    pub fn paragraph(&mut self, indent: usize, style: Style, text: &str, most: usize) {
        let columns = self.columns - indent;
        let Span(_, text) = style.on(&one_line(text));
        let lines = wrap(&text, columns);
        let (whole, rest) = lines.split_at(lines.len().min(most).saturating_sub(1));
        whole.iter().for_each(|line| self.line(indent, [style.on(line)]));
        self.line(indent, [style.within(&rest.join(" "), columns)]);
    }

    /// Keeps the lines of `text`, and wraps those that are too long.
    pub fn block(&mut self, indent: usize, style: Style, text: &str) {
        for line in printable(text).replace('\t', "    ").lines() {
            for part in wrap(line, self.columns - indent) {
                self.line(if part.is_empty() { 0 } else { indent }, [style.on(part)]);
            }
        }
    }

    /// Keeps the lines of `text` whole, so that a path in them can be copied or searched for.
    pub fn verbatim(&mut self, indent: usize, style: Style, text: &str) {
        for line in printable(text).replace('\t', "    ").lines().map(str::trim_end) {
            self.line(if line.is_empty() { 0 } else { indent }, [style.on(line)]);
        }
    }

    /// A command is never cut or wrapped: it has to survive being copied.
    pub fn commands<'a>(&mut self, indent: usize, remedies: impl IntoIterator<Item = &'a Remedy>) {
        let spans =
            |remedy: &Remedy| (Style::Cyan.on(&remedy.command), format!("# {}", remedy.does));
        let lines: Vec<_> = remedies.into_iter().map(spans).collect();
        let widest = lines.iter().map(|(command, _)| command.width()).max().unwrap_or(0);
        for (command, note) in lines {
            let room = (self.columns - indent).saturating_sub(note.len() + 2);
            if command.width() <= room {
                let command = command.padded(widest.min(room) + 2);
                self.line(indent, [command, Style::Dim.on(&note)]);
            } else {
                self.line(indent, [Style::Dim.within(&note, self.columns - indent)]);
                self.line(indent, [command]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn wrapping_keeps_words_whole_where_it_can() {
        assert_eq!(wrap("  one two three", 9), ["  one two", "three"]);
        assert_eq!(wrap("名前名前名 x", 5), ["名前", "名前", "名 x"]);
        assert_eq!(wrap("", 5), [""]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_text_fits_and_holds_no_escape(text in "[a-z 名é\t\n\r\x1b\u{9b}]{0,300}") {
            let mut screen = Screen { columns: NARROWEST, has_colour: false, text: String::new() };
            screen.paragraph(4, Style::Red, &text, 3);
            screen.block(4, Style::Red, &text);
            for line in screen.take().lines() {
                prop_assert!(line.width() <= NARROWEST && !line.contains(char::is_control));
            }
        }
    }
}
