//! Reads a config file or a manifest as a flat list of settings, so that its layout doesn't matter.

use std::sync::LazyLock;

use regex_lite::Regex;
use saphyr_parser::{Event, Parser};
use toml::de::{DeTable, DeValue};
use tree_sitter::Node;

use super::paths::{extension, file_name};
use crate::util::text::clip;
use crate::verify::languages;

/// A larger file was not written by hand.
const MOST_BYTES: usize = 512 << 10;
/// What is nested deeper is not read.
const MOST_DEPTH: usize = 32;
const MOST_KEY: usize = 120;
const MOST_SETTINGS: usize = 20_000;

/// One scalar, and where it stands.
#[derive(Debug)]
pub struct Setting {
    pub path: Vec<Step>,
    /// Without quotes. Empty for a key with no value.
    pub value: String,
    pub line: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Key(String),
    /// A position in a list.
    Item(usize),
}

impl Setting {
    pub fn keys(&self) -> Vec<&str> {
        let keys = self.path.iter().filter_map(|step| match step {
            Step::Key(key) => Some(key.as_str()),
            Step::Item(_) => None,
        });
        keys.collect()
    }
}

/// The settings of a file in TOML, YAML, JSON, JavaScript, XML or INI. A file with a syntax error
/// gives those that can be read.
pub fn read(file: &str, text: &str) -> Vec<Setting> {
    if text.len() > MOST_BYTES {
        return Vec::new();
    }
    let text = text.trim_start_matches('\u{feff}');
    let line_ends = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
    let mut reader = Reader { path: Vec::new(), found: Vec::new(), line_ends };
    match extension(file) {
        "yml" | "yaml" | "clang-tidy" => reader.yaml(text),
        "js" | "cjs" | "mjs" | "ts" | "cts" | "mts" => reader.script(file, text),
        _ if extension(file) == "toml" || file_name(file) == "Pipfile" => reader.toml(text),
        _ if text.trim_start().starts_with('<') => reader.xml(text),
        // JSON with comments and trailing commas is a JavaScript expression.
        _ if text.trim_start().starts_with(['{', '/']) => {
            reader.script(".js", &format!("({text}\n)"))
        }
        "eslintrc" => reader.yaml(text),
        _ => reader.ini(text),
    }
    reader.found
}

/// Like [`read`] for INI alone, which any program may call because it links no grammar.
pub fn read_ini(text: &str) -> Vec<Setting> {
    let mut reader = Reader { path: Vec::new(), found: Vec::new(), line_ends: Vec::new() };
    reader.ini(text);
    reader.found
}

struct Reader {
    path: Vec<Step>,
    found: Vec<Setting>,
    line_ends: Vec<usize>,
}

fn key(name: &str) -> Step {
    Step::Key(clip(name, MOST_KEY).into_owned())
}

impl Reader {
    fn line_at(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|end| *end < offset) + 1
    }

    fn add(&mut self, value: &str, line: usize) {
        if self.path.len() <= MOST_DEPTH && self.found.len() < MOST_SETTINGS {
            self.found.push(Setting { path: self.path.clone(), value: value.into(), line });
        }
    }

    fn within(&mut self, step: Step, read: impl FnOnce(&mut Reader)) {
        if self.path.len() < MOST_DEPTH {
            self.path.push(step);
            read(self);
            self.path.pop();
        }
    }

    fn toml(&mut self, text: &str) {
        let (table, _errors) = DeTable::parse_recoverable(text);
        self.toml_value(text, &DeValue::Table(table.into_inner()), 0..0);
    }

    fn toml_value(&mut self, text: &str, value: &DeValue, span: std::ops::Range<usize>) {
        match value {
            DeValue::Table(table) => {
                for (name, it) in table {
                    self.within(key(name.get_ref()), |own| {
                        own.toml_value(text, it.get_ref(), it.span());
                    });
                }
            }
            DeValue::Array(items) => {
                for (at, it) in items.iter().enumerate() {
                    self.within(Step::Item(at), |own| {
                        own.toml_value(text, it.get_ref(), it.span())
                    });
                }
            }
            DeValue::String(string) => self.add(string, self.line_at(span.start)),
            _ => self.add(text.get(span.clone()).unwrap_or_default(), self.line_at(span.start)),
        }
    }

    /// Each open collection has one step in `path`: its next position, or its current key.
    fn yaml(&mut self, text: &str) {
        let mut awaits_key = false;
        for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
            let is_value_done = match event {
                Event::Scalar(name, ..) if awaits_key => {
                    self.path.pop();
                    self.path.push(key(&name));
                    awaits_key = false;
                    false
                }
                Event::Scalar(value, ..) => {
                    self.add(&value, span.start.line());
                    true
                }
                Event::MappingStart(..) | Event::SequenceStart(..) => {
                    awaits_key = matches!(event, Event::MappingStart(..));
                    self.path.push(if awaits_key { key("") } else { Step::Item(0) });
                    false
                }
                Event::MappingEnd | Event::SequenceEnd => self.path.pop().is_some(),
                Event::Alias(_) => true,
                _ => false,
            };
            if is_value_done {
                awaits_key = matches!(self.path.last(), Some(Step::Key(_)));
                if let Some(Step::Item(at)) = self.path.last_mut() {
                    *at += 1;
                }
            }
        }
    }

    fn script(&mut self, file: &str, text: &str) {
        if let Some(tree) = languages::parse(file, text) {
            self.script_node(text, tree.root_node(), 0);
        }
    }

    fn script_node(&mut self, text: &str, node: Node, depth: usize) {
        let source = |node: Node| text.get(node.byte_range()).unwrap_or_default();
        let unquoted = |node: Node| source(node).trim_matches(['"', '\'', '`']);
        let field = |name| node.child_by_field_name(name);
        let mut cursor = node.walk();
        let children = node.named_children(&mut cursor).filter(|it| it.kind() != "comment");
        let descend = |own: &mut Reader, child| own.script_node(text, child, depth + 1);
        match (node.kind(), field("key").zip(field("value")), field("function")) {
            _ if depth > 2 * MOST_DEPTH => {}
            ("import_statement", ..) => {}
            ("pair", Some((name, value)), _) => {
                self.within(key(unquoted(name)), |own| descend(own, value));
            }
            ("array", ..) => {
                for (at, item) in children.enumerate() {
                    self.within(Step::Item(at), |own| descend(own, item));
                }
            }
            // ESLint's flat config has a function for the key `ignores`.
            ("call_expression", _, Some(function)) if source(function) == "globalIgnores" => {
                self.within(key("ignores"), |own| children.for_each(|it| descend(own, it)));
            }
            (
                "string"
                | "template_string"
                | "number"
                | "true"
                | "false"
                | "unary_expression"
                | "member_expression"
                | "subscript_expression",
                ..,
            ) => self.add(unquoted(node), node.start_position().row + 1),
            _ => children.for_each(|child| descend(self, child)),
        }
    }

    /// An attribute is read as an element inside its own.
    fn xml(&mut self, text: &str) {
        static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"([\w:.-]+)\s*=\s*(?:"([^"]*)"|'([^']*)')"#).expect("it is valid")
        });
        let mut rest = text;
        while let Some((content, after)) = rest.split_once('<') {
            let line = self.line_at(text.len() - after.len());
            if !content.trim().is_empty() {
                self.add(content.trim(), line);
            }
            let end = if after.starts_with("!--") { "-->" } else { ">" };
            let Some((tag, after)) = after.split_once(end) else { return };
            rest = after;
            if tag.starts_with('/') {
                self.path.pop();
            } else if !tag.starts_with(['!', '?']) {
                let name = tag.split(|c: char| c.is_whitespace() || c == '/').next();
                self.path.push(key(name.unwrap_or_default()));
                for found in ATTRIBUTE.captures_iter(tag) {
                    let value = found.get(2).or(found.get(3)).map_or("", |it| it.as_str());
                    self.within(key(&found[1]), |own| own.add(value, line));
                }
                if tag.ends_with('/') {
                    self.path.pop();
                }
            }
        }
    }

    /// A line that is indented below a key gives that key one more value.
    fn ini(&mut self, text: &str) {
        let mut section = key("");
        let mut key_indent = None;
        for (line, whole) in (1..).zip(text.lines()) {
            let text = whole.split(" #").next().unwrap_or_default().trim();
            let indent = whole.len() - whole.trim_start().len();
            if text.is_empty() || text.starts_with(['#', ';']) {
                continue;
            }
            if key_indent.is_some_and(|above| indent > above) {
                self.add(text, line);
            } else if let Some(name) = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
                (section, key_indent) = (key(name), None);
            } else if let Some((name, value)) = text.split_once(['=', ':']) {
                (self.path, key_indent) = (vec![section.clone(), key(name.trim())], Some(indent));
                self.add(value.trim(), line);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flat(file: &str, text: &str) -> Vec<String> {
        let show = |it: &Setting| format!("{} {}={}", it.line, it.keys().join("."), it.value);
        read(file, text).iter().map(show).collect()
    }

    #[test]
    fn every_format_gives_the_same_settings() {
        for (file, text) in [
            ("a.toml", "[a]\nb = ['x',\n'y']\nc = 1"),
            ("a.yml", "a:\n  b: [x,\n    y]\n  c: 1 # no"),
            ("a.json", "\u{feff}// no\n{\"a\": {\"b\": [\"x\",\n\"y\",],\n\"c\": 1}}"),
            ("a.mjs", "import z from 'z'\nexport default f({a: {b: ['x',\n'y'],\nc: 1}})"),
            ("a.cfg", "[a]\r\nb = x\r\n  y\r\nc: 1\r\n"),
            ("a.props", "<?xml?><!-- <d>1</d> -->\n<a b='x'>\n<b>y</b><e/>\n<c>1</c></a>"),
        ] {
            assert_eq!(flat(file, text), ["2 a.b=x", "3 a.b=y", "4 a.c=1"], "{file}");
        }
    }

    #[test]
    fn deep_nesting_and_broken_syntax_are_survived() {
        for file in ["a.toml", "a.yml", "a.json", "a.js", "a.xml", "a.ini"] {
            for piece in ["[", "{\"a\":", "<a>", "- ", "a = [", "<", "é\"", "(", "</a>"] {
                let settings = read(file, &format!("{}1", piece.repeat(5_000)));
                assert!(settings.iter().all(|it| it.path.len() <= MOST_DEPTH), "{file} {piece}");
            }
        }
    }
}
