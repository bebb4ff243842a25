//! A report's parts, and their form as markdown.

use std::fmt::Write;

use crate::base::text::{fenced, one_line, printable};
use crate::decide::remedy::Remedy;

pub struct Document {
    pub title: String,
    pub parts: Vec<Part>,
}

pub enum Part {
    Heading(&'static str),
    Sentence(String),
    Facts(Vec<(&'static str, String)>),
    /// Somebody else's words, line for line.
    Quote(String),
    Commands(Vec<Remedy>),
}

impl Document {
    /// Adds a section, if there is anything to quote in it.
    pub fn quote(&mut self, heading: &'static str, text: Option<impl Into<String>>) {
        if let Some(text) = text.map(Into::into).filter(|text| !text.trim().is_empty()) {
            self.parts.extend([Part::Heading(heading), Part::Quote(text)]);
        }
    }

    pub fn markdown(&self) -> String {
        let mut out = format!("# {}\n", inline(&self.title));
        for part in &self.parts {
            let lines = |lines: Vec<String>| lines.join("\n");
            let text = match part {
                Part::Heading(heading) => format!("## {heading}"),
                Part::Sentence(sentence) => inline(sentence),
                Part::Facts(facts) => lines(
                    facts
                        .iter()
                        .map(|(name, fact)| format!("- {name}: {}", inline(fact)))
                        .collect(),
                ),
                Part::Quote(text) => fenced(&printable(text)),
                Part::Commands(remedies) => fenced(&printable(&lines(
                    remedies.iter().map(|one| format!("# {}\n{}", one.does, one.command)).collect(),
                ))),
            };
            let _ = write!(out, "\n{text}\n");
        }
        out
    }
}

/// One line in which nothing is a tag, a link or an image.
fn inline(text: &str) -> String {
    let line = one_line(text);
    let escaped =
        ['\\', '<', '[', '`', '*'].iter().fold(line, |text, c| text.replace(*c, &format!("\\{c}")));
    let start = if escaped.starts_with(['#', '>', '~', '-', '+']) { "\\" } else { "" };
    format!("{start}{}", printable(&escaped))
}
