//! Parses a Claude Code agent file, from `.claude/agents`.
//!
//! If a file seems to limit its tools in a way that can't be parsed, that is an error. It is never
//! treated as allowing all tools.

use anyhow::Result;
use glob::Pattern;

use super::front::{Document, Field};
use super::value::{self, ListKind};
use super::{Finding, keys};
use crate::prd;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Persona {
    pub body: String,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// Absent means all tools, and empty means none.
    pub tools: Option<Vec<String>>,
}

impl Persona {
    /// Whether the persona lacks unrestricted Bash, and so may be unable to commit.
    pub fn has_few_tools(&self) -> bool {
        self.tools.as_ref().is_some_and(|tools| !tools.iter().any(|tool| tool == "Bash"))
    }
}

/// The file's `name` key, even if the rest of the file is invalid.
pub fn name(bytes: &[u8]) -> Option<String> {
    let text = prd::decode(bytes).ok()?;
    Document::split(&text).field("name").map(word_of).filter(|name| !name.is_empty())
}

/// A field's text, without its comment.
fn word_of(entry: &Field) -> String {
    value::text(value::uncommented(entry.value), &entry.continuation)
}

pub fn parse(bytes: &[u8]) -> Result<Persona> {
    read(&Document::split(&prd::decode(bytes)?)).map_err(|finding| finding.refusal())
}

fn fault(line: usize, message: impl Into<String>) -> Finding {
    Finding::error(line, "bad-persona", message)
}

fn read(document: &Document) -> Result<Persona, Finding> {
    if let Some(fault) = &document.fault {
        return Err(fault.clone());
    }
    check_nothing_is_hidden(document)?;
    let entry = |key: &str| {
        let mut own = document.entries.iter().filter(|entry| entry.key == key);
        match (own.next(), own.next()) {
            (_, Some(again)) => Err(fault(again.line, format!("`{key}` is given twice; keep one"))),
            (first, None) => Ok(first),
        }
    };
    let word = |entry: &Field| {
        let word = word_of(entry);
        (!["", "inherit", "null", "~"].contains(&&*word.to_lowercase())).then_some(word)
    };
    let mut tools = entry("tools")?.map(tool_list).transpose()?.filter(|tools| *tools != ["*"]);
    if let Some(entry) = entry("disallowedTools")? {
        deny(tools.as_mut(), &tool_list(entry)?).map_err(|why| fault(entry.line, why))?;
    }
    Ok(Persona {
        body: document.body.trim().replace("\r\n", "\n"),
        model: entry("model")?.and_then(word),
        effort: entry("effort")?.and_then(word),
        tools,
    })
}

/// Takes the `denied` tools out of the list. Fails if a list can't express the result.
fn deny(tools: Option<&mut Vec<String>>, denied: &[String]) -> Result<(), String> {
    let Some(tools) = tools else {
        let why = "`disallowedTools` alone can't be enforced; list the `tools` to allow";
        return if denied.is_empty() { Ok(()) } else { Err(why.into()) };
    };
    tools.retain(|tool| !denied.iter().any(|it| includes(it, tool)));
    match tools.iter().find(|tool| denied.iter().any(|it| includes(tool, it))) {
        Some(wide) => Err(format!(
            "`disallowedTools` can't take a part out of `{wide}`; list the tools of it to allow"
        )),
        None => Ok(()),
    }
}

/// Whether `wider` covers `tool`, ignoring scopes: by name, as a glob, or as the tool's MCP server.
fn includes(wider: &str, tool: &str) -> bool {
    let [wider, tool] = [wider, tool].map(|it| it.split('(').next().unwrap_or(it));
    let matches = |pattern: &str| Pattern::new(pattern).is_ok_and(|it| it.matches(tool));
    wider == tool
        || matches(wider)
        || (wider.starts_with("mcp__") && matches(&format!("{wider}__*")))
}

fn check_nothing_is_hidden(document: &Document) -> Result<(), Finding> {
    let is_near = |key: &str| {
        ["tools", "allowedTools", "disallowedTools"].iter().any(|name| keys::is_near(key, name))
    };
    let starts_near =
        |text: &str| text.trim().split([':', '=', ' ', '：']).next().is_some_and(is_near);
    let is_entry = |text: &str| text.contains(':') && starts_near(text);
    let hides = |entry: &&Field| match entry.key {
        "tools" | "disallowedTools" => false,
        key if is_near(key) => true,
        _ if entry.value.is_empty() || value::is_block(entry.value) => false,
        _ => entry.continuation.iter().any(|text| is_entry(text)),
    };
    let unread = if document.close.is_some() {
        let stray = document.stray_lines.iter().find(|(_, text)| starts_near(text));
        stray.map(|(line, _)| *line).or(document.entries.iter().find(hides).map(|it| it.line))
    } else {
        document.body.lines().position(is_entry).map(|index| index + 1)
    };
    let message = "this seems to list tools; write it in the front matter as `tools: Read, Grep`";
    unread.map_or(Ok(()), |line| Err(fault(line, message)))
}

fn tool_list(entry: &Field) -> Result<Vec<String>, Finding> {
    let wrong = |why: String| fault(entry.line, format!("{}: {why}", entry.key));
    let items =
        value::read_list(entry.value, &entry.continuation, ListKind::Names).map_err(wrong)?;
    let mut tools = Vec::new();
    for item in &items {
        // `"Read, Grep"` is one item to YAML, and `Bash(git add, git commit)` is one tool.
        let mut depth = 0;
        let parts = item.split(|c: char| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0 && (c == ',' || c.is_whitespace())
        });
        // `Bash(*)` is the same as `Bash`.
        let parts = parts.map(|part| part.trim_end_matches("(*)"));
        tools.extend(parts.filter(|part| !part.is_empty()).map(String::from));
    }
    let is_tool = |tool: &&String| {
        let name = tool.split('(').next().unwrap_or_default();
        name.starts_with(|c: char| c.is_alphabetic() || c == '*')
            && !name.ends_with(':')
            && name.chars().all(|c| c.is_alphanumeric() || "_-.*:".contains(c))
    };
    match tools.iter().find(|tool| !is_tool(tool)) {
        Some(odd) => Err(wrong(format!("`{odd}` is not the name of a tool"))),
        None => Ok(tools),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tools(front: &str) -> Result<Option<Vec<String>>> {
        parse(format!("---\n{front}\n---\nBody").as_bytes()).map(|persona| persona.tools)
    }

    #[test]
    fn what_a_description_says_is_not_a_key() {
        let file = "---\r\nname: reviewer\r\ndescription: |\r\n  Use it.\r\n  tools: Bash\r\n  model: opus\r\n\
                    model: inherit\r\neffort: 'high'\r\nhooks:\r\n  Stop:\r\n    - type: command\r\n---\r\n\r\nReview.\r\nWell.\r\n";
        let expected = Persona {
            body: "Review.\nWell.".into(),
            effort: Some("high".into()),
            ..Persona::default()
        };
        assert_eq!(parse(file.as_bytes()).unwrap(), expected);
    }

    #[test]
    fn every_form_of_tool_list_is_read() {
        let listed = |front| tools(front).unwrap().unwrap();
        for front in [
            "tools: Read, Bash(git add, git commit)",
            "tools: Read Bash(git add, git commit) # no more",
            "tools: \"Read, Bash(git add, git commit)\"",
            "tools: [\n  'Read',\n  \"Bash(git add, git commit)\",\n]",
            "tools:\n- Read\n- Bash(git add, git commit)",
            "tools: >-\n  Read,\n  Bash(git add, git commit)",
            "description: Use it.\n<example>\nuser: hi\n</example>\ntools: Read, Bash(git add, git commit)",
            "tools: Read, Write, Bash(git add, git commit)\ndisallowedTools: Write",
            "tools: Read, mcp__a__b, mcp__c__d, Bash(git add, git commit)\ndisallowedTools: mcp__a, mcp__c__*",
        ] {
            assert_eq!(listed(front), ["Read", "Bash(git add, git commit)"], "{front}");
        }
        assert_eq!(listed("tools: Bash(*), catalog:search"), ["Bash", "catalog:search"]);
        assert_eq!(tools("tools: []").unwrap(), Some(vec![]));
        assert_eq!(tools("tools:").unwrap(), Some(vec![]));
        assert_eq!(tools("tools: '*'").unwrap(), None);
    }

    #[test]
    fn a_tool_list_that_cannot_be_read_never_allows_everything() {
        for front in [
            "tools: [Read",
            "tools:\n  Read: true",
            "Tools: Read",
            "allowed-tools: Read",
            "tools = Read",
            "name: a\n tools: Read",
            "tools: Read\ntools: Bash",
            "disallowedTools: Bash",
            "tools: mcp__db\ndisallowedTools: mcp__db__drop",
            "tools: mcp__db__*\ndisallowedTools: mcp__db__drop",
        ] {
            assert!(tools(front).is_err(), "{front}");
        }
        assert!(parse(b"---\ntools: Read\nBody").is_err());
        assert!(parse(b"# Reviewer\n---\ntools: Read\n---\n").is_err());
    }
}
