//! A report's parts, and their forms as markdown and on a terminal.

use std::fmt::Write;

use itertools::Itertools;

use super::terminal::{Screen, Style};
use crate::policy::advice::remedy::Remedy;
use crate::util::text::{fenced, one_line, printable};

pub struct Document {
    pub title: String,
    pub parts: Vec<Part>,
}

pub enum Part {
    Heading(&'static str),
    Sentence(String),
    Facts(Vec<(&'static str, String)>),
    /// Untrusted text, shown line for line.
    Quote(String),
    /// Untrusted text that a terminal may wrap.
    Prose(String),
    Commands(Vec<Remedy>),
}

impl Document {
    /// Adds a section, if there is anything to quote in it.
    pub fn quote(&mut self, heading: &'static str, text: Option<impl Into<String>>) {
        self.section(heading, Part::Quote, text.map(Into::into));
    }

    /// Like [`Document::quote`], but the text may be wrapped.
    pub fn prose(&mut self, heading: &'static str, text: Option<impl Into<String>>) {
        self.section(heading, Part::Prose, text.map(Into::into));
    }

    /// Adds a section of commands, if there are any.
    pub fn commands(&mut self, heading: &'static str, remedies: Vec<Remedy>) {
        if !remedies.is_empty() {
            self.parts.extend([Part::Heading(heading), Part::Commands(remedies)]);
        }
    }

    fn section(&mut self, heading: &'static str, part: fn(String) -> Part, text: Option<String>) {
        if let Some(text) = text.filter(|text| !text.trim().is_empty()) {
            self.parts.extend([Part::Heading(heading), part(text)]);
        }
    }

    pub fn write(&self, screen: &mut Screen) {
        screen.paragraph(0, Style::Bold, &self.title, 3);
        let mut follows_heading = false;
        for part in &self.parts {
            if !std::mem::replace(&mut follows_heading, matches!(part, Part::Heading(_))) {
                screen.blank();
            }
            match part {
                Part::Heading(heading) => screen.line(0, [Style::Bold.on(heading)]),
                Part::Sentence(sentence) => screen.block(0, Style::Plain, sentence),
                Part::Facts(facts) => {
                    // Paths are left whole, to be copied.
                    for (name, fact) in facts {
                        screen.line(2, [Style::Dim.on(name).padded(12), Style::Plain.on(fact)]);
                    }
                }
                Part::Quote(text) => screen.verbatim(2, Style::Plain, text),
                Part::Prose(text) => screen.block(2, Style::Plain, text),
                Part::Commands(remedies) => screen.commands(2, remedies),
            }
        }
    }

    pub fn markdown(&self) -> String {
        let fact = |(name, fact): &(&str, String)| format!("- {name}: {}", inline(fact));
        let command = |it: &Remedy| format!("# {}\n{}", it.does, it.command);
        let mut out = format!("# {}\n", inline(&self.title));
        for part in &self.parts {
            let text = match part {
                Part::Heading(heading) => format!("## {heading}"),
                Part::Sentence(sentence) => inline(sentence),
                Part::Facts(facts) => facts.iter().map(fact).join("\n"),
                Part::Quote(text) | Part::Prose(text) => fenced(&printable(text)),
                Part::Commands(all) => fenced(&printable(&all.iter().map(command).join("\n"))),
            };
            let _ = write!(out, "\n{text}\n");
        }
        out
    }
}

/// Escapes text as one line of markdown with no tags, links or images.
fn inline(text: &str) -> String {
    let line = one_line(text);
    let escaped =
        ['\\', '<', '[', '`', '*'].iter().fold(line, |text, c| text.replace(*c, &format!("\\{c}")));
    let start = if escaped.starts_with(['#', '>', '~', '-', '+']) { "\\" } else { "" };
    format!("{start}{}", printable(&escaped))
}
