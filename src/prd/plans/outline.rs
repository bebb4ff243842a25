//! A markdown plan's headings and check boxes, and the lines that belong to each.

use std::ops::Range;
use std::sync::LazyLock;

use anyhow::Result;
use itertools::Itertools;
use regex_lite::{Captures, Regex};

use super::markdown::{self, PlanLine, Syntax, indent_of};
use super::states::{DashMeaning, assign_states};
use super::{Plan, Source, State, labelled, paragraphs};
use crate::prd::front::Document;
use crate::prd::markdown::{after_bullet, trimmed};
use crate::prd::sections;
use crate::util::error::refusal;
use crate::util::text::{clip, one_line};

/// The most characters of a plan's or a heading's prose that are copied into each task.
const MAX_CONTEXT: usize = 4000;
const MAX_PARTS: usize = 30_000;
/// A box that is nested any deeper is only text.
const DEEPEST: usize = 32;
/// A line at least this long was probably wrapped, so the next line continues the title.
const WRAPPED: usize = 60;

pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns are constants")
}

/// Matches a check box after its bullet. Any symbol may be the mark, as in `[!]`. Kiro stars
/// optional tasks, and formatters escape the star and the brackets.
static CHECKBOX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\\?\[\s*([xX]|[^\w\s\[\]\\]?)\x{FE0F}?\s*\\?\](\\?\*(?:\s|$))?(.*)")
});

static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^|\s)<!--[^<]*-->"));

/// Captures the mark, the star and the text of a list item that is a check box.
fn checkbox_in(line: &str) -> Option<Captures<'_>> {
    let found = CHECKBOX.captures(after_bullet(line)?.trim())?;
    let is_link = found.get(2).is_none() && found[3].starts_with('(');
    // A letter of any script in the brackets is a label, not a mark.
    let is_label = found[1].contains(|c: char| c.is_alphanumeric() && !c.is_ascii());
    // Editors leave an empty box at the end of a list.
    (!is_link && !is_label && !found[3].trim().is_empty()).then_some(found)
}

pub struct Outline<'a> {
    pub source: &'a Source,
    pub lines: Vec<PlanLine<'a>>,
    /// The first section is the text before any heading, and is the ancestor of all others.
    pub sections: Vec<Section<'a>>,
    pub boxes: Vec<Checkbox>,
    /// The box that each line is directly under.
    pub owners: Vec<Option<usize>>,
}

#[derive(Default)]
pub struct Section<'a> {
    pub name: &'a str,
    pub level: usize,
    pub line: usize,
    pub parent: Option<usize>,
    /// The section's lines, up to the next heading of any level.
    pub span: Range<usize>,
    /// The section's text that is not under a check box.
    prose: String,
}

pub struct Checkbox {
    pub line: usize,
    /// The text between the brackets, trimmed.
    pub mark: String,
    pub is_starred: bool,
    /// Set by [`Outline::checked`]. After [`Outline::of`] alone it is `Open`, even for a ticked box.
    pub state: State,
    pub text: String,
    pub parent: Option<usize>,
    pub section: usize,
    indent: usize,
    /// The lines nested under this box.
    below: Range<usize>,
}

impl Checkbox {
    pub fn is_ticked(&self) -> bool {
        ["x", "X", "✓", "✔", "✅", "☑", "√"].contains(&&*self.mark)
    }
}

impl<'a> Outline<'a> {
    pub fn of(source: &'a Source) -> Outline<'a> {
        let lines = lines_of(&source.text);
        let (owners, sections) = (vec![None; lines.len()], vec![Section::default()]);
        let mut outline = Outline { source, lines, sections, boxes: Vec::new(), owners };
        let mut open = Vec::new();
        for index in 0..outline.lines.len() {
            outline.take(index, &mut open);
        }
        for section in &mut outline.sections {
            let own = section.span.clone().filter(|index| outline.owners[*index].is_none());
            let lines =
                own.map(|index| &outline.lines[index]).filter(|line| line.syntax != Syntax::Rule);
            section.prose = clip(&joined(lines, 0), MAX_CONTEXT).into_owned();
        }
        outline
    }

    /// Whether more than half of the outermost boxes are `wanted`.
    pub fn is_mostly(&self, wanted: impl Fn(&Checkbox) -> bool) -> bool {
        let outermost = || self.boxes.iter().filter(|checkbox| checkbox.parent.is_none());
        outermost().filter(|checkbox| wanted(checkbox)).count() * 2 > outermost().count()
    }

    /// Like [`Outline::of`], but sets each box's state, and refuses a plan that is too long, or in
    /// which an unclosed code block hides tasks.
    pub fn checked(source: &'a Source, dash: DashMeaning) -> Result<Outline<'a>> {
        let mut outline = Outline::of(source);
        if outline.boxes.len() + outline.sections.len() > MAX_PARTS {
            let what =
                format!("{} is over the limit of {MAX_PARTS} boxes and headings", source.name);
            return Err(refusal(what, "split it into smaller plans"));
        }
        let is_unclosed = |line: &&PlanLine| line.syntax == Syntax::FenceStart { is_closed: false };
        let mut rest = outline.lines.iter().skip_while(|line| !is_unclosed(line));
        if let Some(fence) = rest.next().filter(|_| rest.any(|it| checkbox_in(it.text).is_some())) {
            let what = format!("{}: this code block is never closed", source.place(fence.number));
            return Err(refusal(what, "close it, or it hides the tasks below"));
        }
        assign_states(&mut outline, dash);
        Ok(outline)
    }

    /// Assigns a line to its section and box. `open` is the stack of enclosing boxes, outermost
    /// first.
    fn take(&mut self, index: usize, open: &mut Vec<usize>) {
        let line = self.lines[index];
        let text = line.text.trim();
        let indent = indent_of(line.text);
        let is_item = line.syntax == Syntax::ListItem && open.len() < DEEPEST;
        let found = is_item.then(|| checkbox_in(text)).flatten();
        let above = index.checked_sub(1).map_or("", |above| self.lines[above].text.trim());
        // A bold label or a table row starts something new, even with no blank line above it.
        let is_continuation =
            line.syntax == Syntax::Continuation && !text.starts_with(['*', '>', '|']);
        match line.syntax {
            Syntax::Heading { level, name } if indent == 0 || open.is_empty() => {
                open.clear();
                return self.begin_section(index, level, name);
            }
            Syntax::Code | Syntax::FenceEnd => {}
            _ if text.is_empty() || is_continuation => {}
            _ => open.retain(|outer| self.boxes[*outer].indent < indent),
        }
        let section = self.sections.len() - 1;
        self.sections[section].span.end = index + 1;
        for outer in open.iter().filter(|_| !text.is_empty()) {
            self.boxes[*outer].below.end = index + 1;
        }
        if let Some(found) = found {
            self.boxes.push(Checkbox {
                line: line.number,
                mark: found[1].to_owned(),
                is_starred: found.get(2).is_some(),
                state: State::Open,
                text: one_line(&COMMENT.replace_all(&found[3], "")),
                parent: open.last().copied(),
                section,
                indent,
                below: index + 1..index + 1,
            });
            open.push(self.boxes.len() - 1);
        } else if let Some(last) = open.last().map(|last| &mut self.boxes[*last])
            && is_continuation
            && last.below.start == index
            && above.len() >= WRAPPED
        {
            last.text.extend([" ", text]);
            last.below.start += 1;
        }
        self.owners[index] = open.last().copied();
    }

    fn begin_section(&mut self, index: usize, level: usize, name: &'a str) {
        let parent =
            self.ancestry(self.sections.len() - 1).find(|at| self.sections[*at].level < level);
        let line = self.lines[index].number;
        let span = index + 1..index + 1;
        self.sections.push(Section { name, level, line, parent, span, prose: String::new() });
    }

    /// A section and then its ancestors.
    pub fn ancestry(&self, section: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(section), |at| self.sections[*at].parent)
    }

    /// Whether a section is "Acceptance criteria", or is nested in it.
    pub fn is_criteria(&self, section: usize) -> bool {
        let mut names = self.ancestry(section).map(|at| self.sections[at].name);
        names.any(|name| sections::Section::named(name) == Some(sections::Section::Criteria))
    }

    /// Whether there is prose between a box and the previous box.
    pub fn has_words_before(&self, checkbox: usize) -> bool {
        let end = self.boxes[checkbox].below.start;
        let above = self.lines[..end].iter().zip(&self.owners[..end]).rev();
        let mut between = above
            .skip_while(|(_, owner)| **owner == Some(checkbox))
            .take_while(|(_, owner)| owner.is_none());
        between.any(|(line, _)| line.text.contains(char::is_alphanumeric))
    }

    /// A box and then its ancestors.
    pub fn nesting(&self, checkbox: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(checkbox), |at| self.boxes[*at].parent)
    }

    /// The lines nested under a box, except those of nested boxes that are tasks themselves.
    pub fn details(&self, of: usize, is_task: impl Fn(usize) -> bool) -> String {
        let is_own = |index: &usize| {
            let owners = std::iter::successors(self.owners[*index], |at| self.boxes[*at].parent);
            !owners.take_while(|owner| *owner != of).any(&is_task)
        };
        let own = self.boxes[of].below.clone().filter(is_own);
        let lines: Vec<&PlanLine> = own.map(|index| &self.lines[index]).collect();
        let first = lines.iter().find(|line| !line.text.trim().is_empty());
        let indent = first.map_or(0, |line| indent_of(line.text));
        joined(lines.into_iter(), indent)
    }

    /// The text of a section, up to the next heading.
    pub fn text_of(&self, section: usize) -> String {
        let lines = self.lines[self.sections[section].span.clone()].iter();
        joined(lines.filter(|line| line.syntax != Syntax::Rule), 0)
    }

    /// A plan with no items yet, but with the title and the prose above the first box.
    pub fn preamble(&self) -> Plan {
        let first = self.boxes.first().map_or(self.sections.len(), |first| first.section);
        let own: Vec<usize> = self.ancestry(first.min(self.sections.len() - 1)).collect();
        // The first heading is the plan's title if it is the only one of the top level.
        let top_level = self.sections.iter().positions(|section| section.level == 1);
        let title = top_level.exactly_one().ok().filter(|at| *at == 1);
        let above = self.sections.iter().enumerate().take(first).filter(|(at, section)| {
            // spec-kit explains its own notation there.
            let is_notation = section.name.starts_with("Format") && section.name.contains("[ID]");
            !own.contains(at) && Some(*at) != title && !is_notation
        });
        let context = paragraphs(above.map(|(_, section)| labelled(section.name, &section.prose)));
        Plan {
            title: title.map(|title| self.sections[title].name.to_owned()),
            context: clip(&context, MAX_CONTEXT).into_owned(),
            ..Plan::default()
        }
    }

    /// Each heading that a section is under, with its prose, from the top down.
    pub fn context_of(&self, section: usize) -> String {
        let mut parts: Vec<String> = Vec::new();
        for at in self.ancestry(section) {
            let Section { name, prose, .. } = &self.sections[at];
            let heading = format!("Under the heading: {}", clip(name, 300));
            parts.push(if name.is_empty() { prose.clone() } else { paragraphs([&heading, prose]) });
        }
        paragraphs(parts.iter().rev())
    }
}

/// Parses the lines below any front matter.
fn lines_of(text: &str) -> Vec<PlanLine<'_>> {
    let document = Document::split(text);
    let front = &text[..text.len() - document.body.len()];
    // If there are tasks between the first two `---` lines, those lines are rules and not front
    // matter.
    match front.lines().any(|line| checkbox_in(line).is_some()) {
        true => markdown::parse(text, 1),
        false => markdown::parse(document.body, document.body_line),
    }
}

/// Joins lines, removing up to `indent` columns of indentation and collapsing blank lines outside
/// code.
fn joined<'a>(lines: impl Iterator<Item = &'a PlanLine<'a>>, indent: usize) -> String {
    let mut text = String::new();
    for line in lines {
        let words = line.text.trim();
        if words.is_empty() && line.syntax == Syntax::Text && text.ends_with("\n\n") {
            continue;
        }
        let kept = if words.is_empty() { 0 } else { indent_of(line.text).saturating_sub(indent) };
        match indent {
            0 => text.extend([line.text.trim_end(), "\n"]),
            _ => text.extend([&" ".repeat(kept), words, "\n"]),
        }
    }
    trimmed(&text).unwrap_or_default().to_owned()
}
