//! The sections of the body and its gate, and the quoting that keeps text from becoming either.

use std::borrow::Cow;

use super::finding::Finding;
use super::front::{self, Document, Header};
use super::keys;
use super::markdown::{self, Line, Role};
use super::spec::{Spec, gate_of};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Section {
    Goal,
    Criteria,
    Files,
    Notes,
    OutOfScope,
    Gate,
}

impl Section {
    pub fn heading(self) -> &'static str {
        match self {
            Section::Goal => "Goal",
            Section::Criteria => "Acceptance criteria",
            Section::Files => "Files",
            Section::Notes => "Implementation notes",
            Section::OutOfScope => "Out of scope",
            Section::Gate => "Gate",
        }
    }

    fn named(name: &str) -> Option<Section> {
        use Section::*;
        let all = [Goal, Criteria, Files, Notes, OutOfScope, Gate];
        all.into_iter().find(|section| keys::folded(section.heading()).eq(keys::folded(name)))
    }
}

/// The body's lines, each with the section that it is in. A section's own heading is in none.
pub fn lines<'a>(document: &Document<'a>) -> Vec<(Option<Section>, Line<'a>)> {
    let mut current: Option<(Section, usize)> = None;
    let place = |line: Line<'a>| {
        if let Role::Heading { level, name } = line.role {
            if let Some(section) = Section::named(name) {
                current = Some((section, level));
                return (None, line);
            }
            current = current.filter(|(_, own_level)| level > *own_level);
        }
        (current.map(|(section, _)| section), line)
    };
    markdown::lines(document.body, document.body_line)
        .into_iter()
        .filter(|line| line.role != Role::Underline)
        .map(place)
        .collect()
}

pub fn read(document: &Document, spec: &mut Spec, findings: &mut Vec<Finding>) {
    let lines = lines(document);
    let of = |section| lines.iter().filter(move |(own, _)| *own == Some(section)).map(|(_, l)| l);
    spec.goal = prose(of(Section::Goal));
    spec.implementation_notes = prose(of(Section::Notes));
    spec.acceptance_criteria = items(of(Section::Criteria), unticked);
    spec.out_of_scope = items(of(Section::OutOfScope), |item| item);
    let files = of(Section::Files).filter_map(|line| markdown::list_item(line.text));
    spec.files = files.map(|item| path(item).to_owned()).collect();

    let all = || lines.iter().map(|(_, line)| line);
    if spec.title.is_empty() {
        spec.title = title(all()).unwrap_or_default().to_owned();
    }
    // After front matter, what is under a heading is prose whatever it says.
    let is_suspect = |line: &&Line| {
        document.header == Header::Absent || !matches!(line.role, Role::Heading { .. })
    };
    findings.extend(all().take_while(is_suspect).filter_map(misplaced_key));
    read_gate(&lines, spec, findings);
}

fn read_gate(lines: &[(Option<Section>, Line)], spec: &mut Spec, findings: &mut Vec<Finding>) {
    let opens_gate = |line: &&Line| matches!(line.role, Role::Fence { is_gate: true, .. });
    let own = || lines.iter().filter(|(of, _)| *of == Some(Section::Gate)).map(|(_, line)| line);
    // Where the gate has its own section, a fence in the task's prose is an example.
    let has_own = own().any(|line| opens_gate(&line));
    let is_example = |of| has_own && matches!(of, Some(Section::Goal | Section::Notes));
    let counted = || lines.iter().filter(|(of, _)| !is_example(*of)).map(|(_, line)| line);
    let commands = gate_commands(counted(), findings);
    if spec.gate.is_some() {
        return;
    }
    if let Some(fence) = counted().find(opens_gate) {
        match gate_of(commands) {
            Ok(gate) => spec.gate = gate,
            Err(fault) => findings.push(Finding::error(fence.number, "bad-gate", fault)),
        }
        let examples = lines.iter().filter(|(of, _)| is_example(*of)).map(|(_, line)| line);
        let untagged = own().filter(|line| matches!(line.role, Role::Fence { is_gate: false, .. }));
        findings.extend(examples.filter(opens_gate).chain(untagged).map(|line| {
            let message = "this block won't run; if it should, make it a ```gate fence under Gate";
            Finding::warning(line.number, "ignored-value", message)
        }));
    } else if let Some(line) = own().find(|line| !line.text.trim().is_empty()) {
        let message = "nothing under Gate would run; put the commands in a fence that opens \
                       with ```gate, or write `gate: none` in the front matter";
        findings.push(match holds_a_command(own()) {
            true => Finding::error(line.number, "bad-gate", message),
            false => Finding::warning(line.number, "ignored-value", message),
        });
    }
}

/// Whether there is code, or a paragraph or an item that doesn't start as a sentence does.
fn holds_a_command<'a>(mut lines: impl Iterator<Item = &'a Line<'a>>) -> bool {
    let mut above = "";
    lines.any(|line| {
        let above = std::mem::replace(&mut above, line.text.trim());
        let is_new = above.is_empty() || above.ends_with(':');
        let start = markdown::list_item(line.text).map(unticked).or(is_new.then_some(line.text));
        let word = start.and_then(|text| text.split_whitespace().next()).unwrap_or_default();
        matches!(line.role, Role::Fence { .. })
            || line.text.contains('`')
            || word.starts_with(|c: char| c.is_ascii_lowercase() || "$./".contains(c))
            || word.contains('=')
    })
}

/// A file may open with its title as a heading.
fn title<'a>(mut lines: impl Iterator<Item = &'a Line<'a>>) -> Option<&'a str> {
    let first = lines.find_map(|line| match line.role {
        Role::Heading { name, .. } => Some(name),
        _ => None,
    });
    first.filter(|name| Section::named(name).is_none())
}

/// Front matter that doesn't open the file, or lacks its dashes, would pass for prose.
fn misplaced_key(line: &Line) -> Option<Finding> {
    let text = line.text.replacen('=', ":", 1);
    let (key, _) = front::key_and_value(&text).filter(|_| line.role == Role::Prose)?;
    let matters = ["gate", "cwd", "base"].contains(&key)
        || (!key.contains(' ') && keys::is_near(key, "dependsOn"));
    matters.then(|| {
        let message = format!(
            "`{key}` is outside the front matter, which must open the file between two lines of `---`"
        );
        Finding::error(line.number, "bad-front-matter", message)
    })
}

/// The commands of every fence tagged `gate`, wherever it is.
fn gate_commands<'a>(
    lines: impl Iterator<Item = &'a Line<'a>>,
    findings: &mut Vec<Finding>,
) -> Vec<String> {
    let mut commands: Vec<String> = Vec::new();
    let mut empty_since = None;
    for line in lines {
        let text = line.text.trim();
        match line.role {
            Role::Fence { is_gate: true, is_closed: true } => empty_since = Some(line.number),
            Role::Fence { is_gate: true, is_closed: false } => {
                let message = "the gate fence is never closed";
                findings.push(Finding::error(line.number, "bad-gate", message));
            }
            Role::SwallowedGate => {
                let message = "this gate is inside a code block; close the fence above it";
                findings.push(Finding::error(line.number, "bad-gate", message));
            }
            Role::Code { is_gate: true } if !text.is_empty() && !text.starts_with('#') => {
                empty_since = None;
                match commands.last_mut().filter(|command| command.ends_with('\\')) {
                    Some(command) => command.replace_range(command.len() - 1.., text),
                    None => commands.push(text.to_owned()),
                }
            }
            Role::FenceEnd => findings.extend(empty_since.take().map(|number| {
                let message = "the gate fence has no command; add one, or remove the fence";
                Finding::error(number, "empty-gate", message)
            })),
            _ => {}
        }
    }
    commands
}

fn prose<'a>(lines: impl Iterator<Item = &'a Line<'a>>) -> Option<String> {
    let text = lines.map(|line| line.text).collect::<Vec<_>>().join("\n");
    let text = markdown::trimmed(&text)?;
    let inner: Option<Vec<&str>> = text.lines().map(unquoted_line).collect();
    let inner = inner.map(|lines| lines.join("\n")).filter(|inner| needs_quoting(inner));
    Some(inner.unwrap_or_else(|| text.to_owned()))
}

/// Text that could end its section or add a gate is written as a block quotation.
pub fn quoted(text: &str) -> Cow<'_, str> {
    if !needs_quoting(text) {
        return text.into();
    }
    let quote = |line: &str| if line.is_empty() { ">".to_owned() } else { format!("> {line}") };
    text.lines().map(quote).collect::<Vec<_>>().join("\n").into()
}

fn unquoted_line(line: &str) -> Option<&str> {
    if line == ">" { Some("") } else { line.strip_prefix("> ") }
}

fn needs_quoting(text: &str) -> bool {
    let escapes = |line: &Line| match line.role {
        Role::Heading { level, name } => level == 1 || Section::named(name).is_some(),
        Role::Fence { is_gate, is_closed } => is_gate || !is_closed,
        Role::SwallowedGate => true,
        _ => false,
    };
    // A quotation is quoted too, or reading could not tell it from one of ours.
    text.lines().all(|line| unquoted_line(line).is_some())
        || markdown::lines(text, 1).iter().any(escapes)
}

/// A list's items. A line with no bullet goes on with the item above.
fn items<'a>(
    lines: impl Iterator<Item = &'a Line<'a>>,
    clean: impl Fn(&str) -> &str,
) -> Vec<String> {
    let mut items: Vec<String> = Vec::new();
    let mut is_open = false;
    for line in lines {
        let text = if line.role == Role::Prose { line.text.trim() } else { "" };
        match (markdown::list_item(text), items.last_mut()) {
            _ if text.is_empty() => {}
            (None, Some(item)) if is_open => item.extend([" ", text]),
            (item, _) => items.push(clean(item.unwrap_or(text)).to_owned()),
        }
        is_open = !text.is_empty();
    }
    items
}

fn unticked(item: &str) -> &str {
    ["[ ]", "[x]", "[X]"].iter().find_map(|tick| item.strip_prefix(tick)).unwrap_or(item).trim()
}

/// A path in backticks may have a remark after it.
pub fn path(item: &str) -> &str {
    item.strip_prefix('`').and_then(|rest| rest.split_once('`')).map_or(item, |(path, _)| path)
}
