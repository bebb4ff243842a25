//! Reads a ralphex plan's `Validation Commands`. A line that is not a command gets a warning or an
//! error.

use anyhow::Result;

use super::markdown::{PlanLine, Syntax};
use super::outline::Outline;
use super::plan::Source;
use crate::prd::keys::folded;
use crate::prd::markdown;
use crate::util::error::refusal;
use crate::util::text::clip;

/// Whether a heading introduces validation commands. A top-level title that only mentions them does
/// not.
pub fn is_heading(name: &str, level: usize) -> bool {
    let name = String::from_iter(folded(name));
    if level > 1 { name.contains("validationcommand") } else { name == "validationcommands" }
}

/// Warns about each bold `**Validation Commands:**` label. Unlike a heading, a label has no clear
/// end.
pub fn label_warnings(source: &Source, outline: &Outline) -> Vec<String> {
    let is_label = |line: &&PlanLine| line.is_prose() && is_heading(line.text, 1);
    let what = "this is no heading, so its commands are not in the gate; put `##` before it";
    let warning = |line: &PlanLine| format!("{}: {what}", source.place(line.number));
    outline.lines.iter().filter(is_label).map(warning).collect()
}

/// The commands of one section. A sentence among them adds to `warnings`.
pub fn commands(
    source: &Source,
    outline: &Outline,
    section: usize,
    warnings: &mut Vec<String>,
) -> Result<Vec<String>> {
    let mut commands = Vec::new();
    let mut block = Vec::new();
    for line in &outline.lines[outline.sections[section].span.clone()] {
        let item = markdown::list_item(line.text).map(markdown::without_checkbox);
        let text = item.unwrap_or(line.text.trim());
        let meaning = match line.syntax {
            Syntax::Code => {
                block.push(line.text);
                continue;
            }
            Syntax::FenceEnd => LineMeaning::Commands(vec![std::mem::take(&mut block).join("\n")]),
            Syntax::FenceStart { is_closed: false } => LineMeaning::Unclear,
            Syntax::FenceStart { .. } | Syntax::Rule => continue,
            _ => meaning(text, item.is_some()),
        };
        let place = source.place(line.number);
        match meaning {
            LineMeaning::Commands(more) => commands.extend(more),
            LineMeaning::Sentence => {
                warnings.push(format!("{place}: this line is no command, so it is not in the gate"))
            }
            LineMeaning::Unclear => {
                return Err(refusal(
                    format!("{place}: `{}` is not one command", clip(text, 60)),
                    "give each validation command an item of its own, in backticks",
                ));
            }
        }
    }
    commands.retain(|command| !command.trim().is_empty());
    Ok(commands)
}

enum LineMeaning {
    Commands(Vec<String>),
    Sentence,
    Unclear,
}

/// Interprets one line. Only a list item may have a command without backticks, or words before the
/// command.
fn meaning(text: &str, is_item: bool) -> LineMeaning {
    let is_label = |words: &str| {
        let words = words.trim_end_matches(['*', '_', ' ']);
        words.is_empty() || words.ends_with(':')
    };
    let parts: Vec<&str> = text.split('`').collect();
    if let [words] = parts[..] {
        let is_sentence = words.trim_start_matches(['*', '_']).starts_with(char::is_uppercase)
            && !words.contains('=');
        return match (is_item, is_sentence) {
            _ if is_label(words) => LineMeaning::Commands(Vec::new()),
            (true, false) => LineMeaning::Commands(vec![words.to_owned()]),
            (false, true) => LineMeaning::Sentence,
            _ => LineMeaning::Unclear,
        };
    }
    let only_joins = |words: &&str| {
        let mut words = words.split([' ', ',', ';', '&', '+']);
        words.all(|word| ["", "and", "then"].contains(&word))
    };
    let mut between = parts[..parts.len() - 1].iter().skip(2).step_by(2);
    match parts.len() % 2 == 1 && (is_item || is_label(parts[0])) && between.all(only_joins) {
        true => {
            LineMeaning::Commands(parts.into_iter().skip(1).step_by(2).map(String::from).collect())
        }
        false => LineMeaning::Unclear,
    }
}
