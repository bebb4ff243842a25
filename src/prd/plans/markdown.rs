//! Parses a plan's markdown with `pulldown-cmark`, and labels each line with its part in the document.
//!
//! The result is lines, not a tree, because a task quotes its plan as written and a message names a line.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::prd::markdown::after_bullet;

/// A line that opens more quotes and lists than this is read as text. The parser revisits each of
/// them on every later line of the paragraph, which would take quadratic time.
const MAX_MARKERS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Syntax<'a> {
    /// A blank line, the start of a paragraph, or part of a block quote.
    Text,
    /// A later line of a paragraph or of a list item's text.
    Continuation,
    ListItem,
    Heading {
        level: usize,
        name: &'a str,
    },
    Rule,
    FenceStart {
        is_closed: bool,
    },
    Code,
    FenceEnd,
    /// An HTML comment, a heading's underline or a stray bullet. [`parse`] drops these lines.
    Hidden,
}

#[derive(Clone, Copy, Debug)]
pub struct PlanLine<'a> {
    pub number: usize,
    pub text: &'a str,
    pub syntax: Syntax<'a>,
}

impl PlanLine<'_> {
    pub fn is_prose(&self) -> bool {
        matches!(self.syntax, Syntax::Text | Syntax::Continuation | Syntax::ListItem)
    }
}

pub fn parse(text: &str, first_number: usize) -> Vec<PlanLine<'_>> {
    let line = |(text, number)| PlanLine { number, text, syntax: Syntax::Text };
    let mut lines: Vec<PlanLine> = text.lines().zip(first_number..).map(line).collect();
    let source = normalize(&lines);
    let ends: Vec<usize> = memchr::memchr_iter(b'\n', source.as_bytes()).collect();
    let line_at = |offset: usize| ends.partition_point(|end| *end < offset);
    let mut containers = 0;
    let mut is_in_code = false;
    for (event, bytes) in Parser::new(&source).into_offset_iter() {
        let span = line_at(bytes.start)..line_at(bytes.end.saturating_sub(1)) + 1;
        let Some(block @ [_, ..]) = lines.get_mut(span) else { continue };
        let last = block.len() - 1;
        match event {
            Event::Start(tag @ (Tag::Item | Tag::BlockQuote(_))) => {
                if tag == Tag::Item && containers == 0 {
                    let is_empty =
                        after_bullet(block[0].text).is_some_and(|it| it.trim().is_empty());
                    block[0].syntax = if is_empty { Syntax::Hidden } else { Syntax::ListItem };
                }
                containers += 1;
            }
            Event::End(TagEnd::Item | TagEnd::BlockQuote(_)) => containers -= 1,
            Event::SoftBreak | Event::HardBreak => {
                if let Some(next) = lines.get_mut(line_at(bytes.end)) {
                    next.syntax = Syntax::Continuation;
                }
            }
            // A heading or a code block inside a quote or after a bullet is only text.
            _ if containers > 0 => {}
            Event::Start(Tag::Heading { level, .. }) => label_heading(block, level as usize),
            Event::Rule => block[0].syntax = Syntax::Rule,
            Event::Start(Tag::HtmlBlock) => label(block, Syntax::Hidden),
            Event::Start(Tag::CodeBlock(_)) => {
                is_in_code = true;
                label(block, Syntax::FenceEnd);
            }
            Event::Text(_) if is_in_code => label(block, Syntax::Code),
            Event::End(TagEnd::CodeBlock) => {
                is_in_code = false;
                let is_closed = last > 0 && block[last].syntax == Syntax::FenceEnd;
                block[0].syntax = Syntax::FenceStart { is_closed };
            }
            _ => {}
        }
    }
    lines.retain(|line| line.syntax != Syntax::Hidden);
    lines
}

fn label<'a>(lines: &mut [PlanLine<'a>], syntax: Syntax<'a>) {
    lines.iter_mut().for_each(|line| line.syntax = syntax);
}

fn label_heading(lines: &mut [PlanLine], level: usize) {
    match lines {
        [line] => {
            let name = line.text.trim().trim_start_matches('#').trim();
            line.syntax = Syntax::Heading { level, name };
        }
        [line, underline] if line.text.starts_with(char::is_alphanumeric) => {
            line.syntax = Syntax::Heading { level, name: line.text.trim() };
            underline.syntax = Syntax::Hidden;
        }
        // Dashes right below a longer paragraph, or below a bold label, are meant as a rule.
        [.., underline] => underline.syntax = Syntax::Rule,
        [] => {}
    }
}

/// Rewrites the text, line for line, so that CommonMark reads it as its author meant.
///
/// In strict CommonMark, tasks would vanish into a code block if they are indented too far, into an
/// HTML block if they follow `<details>`, and into a paragraph if they are typed as `-[ ]`. All
/// indentation is removed, so the caller works out nesting from the original lines.
fn normalize(lines: &[PlanLine]) -> String {
    let last_comment_end = lines.iter().rposition(|line| line.text.contains("-->"));
    let mut source = String::new();
    for (index, line) in lines.iter().enumerate() {
        let text = line.text.trim();
        let opens_comment = text.starts_with("<!--") && Some(index) <= last_comment_end;
        let is_tag = text.starts_with('<') && !opens_comment;
        let is_shell_comment = text.starts_with('#') && indent_of(line.text) >= 4;
        let markers = text.chars().take_while(|c| c.is_ascii_digit() || "> \t-*+.)".contains(*c));
        let is_too_deep = markers.filter(|c| "> \t".contains(*c)).count() > MAX_MARKERS;
        let prefix = match after_bullet(text) {
            _ if is_too_deep => "\\",
            Some(item) if item.trim_start().starts_with(['[', '\\']) || text.starts_with('•') => {
                "- "
            }
            _ if is_tag || is_shell_comment => "\\",
            _ => "",
        };
        source.extend([prefix, &text.replace('\r', " "), "\n"]);
    }
    source
}

/// The width of a line's indentation, with a tab as four columns.
pub fn indent_of(line: &str) -> usize {
    let spaces = line.chars().take_while(|c| c.is_whitespace());
    spaces.map(|c| if c == '\t' { 4 } else { 1 }).sum()
}

/// The byte range of each `~~struck~~` span in one line of text, including its tildes.
pub fn strikethroughs(text: &str) -> impl Iterator<Item = Range<usize>> {
    let events = Parser::new_ext(text, Options::ENABLE_STRIKETHROUGH).into_offset_iter();
    let spans = events.filter(|(event, _)| *event == Event::Start(Tag::Strikethrough));
    spans.map(|(_, bytes)| bytes).filter(|bytes| text[bytes.clone()].starts_with("~~"))
}
