//! Reads the gate from the body's code fences, and reports text that looks like a gate but would
//! not run.

use super::Finding;
use super::gate::gate_of;
use super::markdown::{self, BodyLine, LineKind, without_checkbox};
use super::sections::{Section, after_gate_label, is_qualified};
use super::spec::Spec;

pub fn read(lines: &[BodyLine], spec: &mut Spec, findings: &mut Vec<Finding>) {
    let own = Vec::from_iter(lines.iter().filter(|line| line.section == Some(Section::Gate)));
    // If the Gate section has a gate fence, one under Goal or Notes is only an example.
    let has_own = own.iter().any(|line| line.opens_gate());
    let (examples, counted): (Vec<_>, Vec<_>) = (lines.iter())
        .partition(|line| has_own && matches!(line.section, Some(Section::Goal | Section::Notes)));
    let commands = gate_lines(&counted, findings);
    if spec.gate.is_some() {
        return;
    }
    if let Some(fence) = counted.iter().find(|line| line.opens_gate()) {
        match gate_of(&commands) {
            Ok(gate) => spec.gate = gate,
            Err(fault) => findings.push(Finding::error(fence.number, "bad-gate", fault)),
        }
        let untagged = own.iter().filter(|line| line.is_fence() && !line.opens_gate());
        for line in examples.iter().filter(|line| line.opens_gate()).chain(untagged) {
            let message = "this block won't run; if it should, make it a ```gate fence under Gate";
            findings.push(Finding::warning(line.number, "ignored-value", message));
        }
    } else if let Some(line) = own.iter().find(|line| !line.text.trim().is_empty()) {
        // A "Quality gates" section usually just tells the agent what the project's gate checks.
        let is_advice = lines.windows(2).all(|pair| match [pair[0].section, pair[1].section] {
            [None, Some(Section::Gate)] => is_qualified(pair[0].text),
            _ => true,
        });
        let has_fence = own.iter().any(|line| line.is_fence());
        findings.push(unfenced(line, has_fence || (!is_advice && holds_a_command(&own))));
    } else {
        findings.extend(lines.iter().find_map(|line| {
            let is_text = matches!(line.kind, LineKind::Prose | LineKind::Heading { .. });
            let rest = after_gate_label(line.text).filter(|_| is_text)?;
            // In a list or a heading, "Gate:" may refer to something else, so require a quoted
            // command.
            let is_command = rest.starts_with('`')
                && quotes_a_command(rest)
                && !matches!(line.section, Some(Section::Criteria | Section::OutOfScope));
            (is_command || line.kind == LineKind::Prose).then(|| unfenced(line, is_command))
        }));
    }
}

fn unfenced(line: &BodyLine, is_command: bool) -> Finding {
    let message = "nothing under Gate would run; put the commands in a fence that opens \
                   with ```gate, or write `gate: none` in the front matter";
    match is_command {
        true => Finding::error(line.number, "bad-gate", message),
        false => Finding::warning(line.number, "ignored-value", message),
    }
}

/// Whether the lines seem to hold a command: inline code, or a paragraph or item that doesn't start
/// like a sentence.
fn holds_a_command(lines: &[&BodyLine]) -> bool {
    let mut above = "";
    lines.iter().any(|line| {
        let above = std::mem::replace(&mut above, line.text.trim());
        let is_new = above.is_empty() || above.ends_with(':');
        let start =
            markdown::list_item(line.text).map(without_checkbox).or(is_new.then_some(line.text));
        let word = start.and_then(|text| text.split_whitespace().next()).unwrap_or_default();
        quotes_a_command(line.text)
            || word.starts_with(|c: char| c.is_ascii_lowercase() || "$./".contains(c))
            || word.contains('=')
    })
}

/// Whether any code in a line is more than a name such as `AND`, `beta_users` or `is_on()`.
fn quotes_a_command(text: &str) -> bool {
    let is_name = |code: &str| {
        code.chars().all(|c| c.is_alphanumeric() || "_()".contains(c))
            && code.contains(|c: char| c.is_uppercase() || "_(".contains(c))
    };
    !text.split('`').skip(1).step_by(2).all(is_name)
}

/// The lines of every fence tagged `gate`, wherever it is.
fn gate_lines<'a>(lines: &[&BodyLine<'a>], findings: &mut Vec<Finding>) -> Vec<&'a str> {
    let mut found = Vec::new();
    let mut empty_since = None;
    for line in lines {
        let text = line.text.trim();
        match line.kind {
            LineKind::Fence { is_gate: true, is_closed: true } => empty_since = Some(line.number),
            LineKind::Fence { is_gate: true, is_closed: false } => {
                let message = "the gate fence is never closed";
                findings.push(Finding::error(line.number, "bad-gate", message));
            }
            LineKind::NestedGate => {
                let message = "this gate is inside a code block; close the fence above it";
                findings.push(Finding::error(line.number, "bad-gate", message));
            }
            LineKind::Code { is_gate: true } => {
                empty_since = empty_since.filter(|_| text.is_empty() || text.starts_with('#'));
                found.push(line.text);
            }
            LineKind::FenceEnd => findings.extend(empty_since.take().map(|number| {
                let message = "the gate fence has no command; add one, or remove the fence";
                Finding::error(number, "empty-gate", message)
            })),
            _ => {}
        }
    }
    found
}
