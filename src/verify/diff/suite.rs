//! Finds the tests in a file, their assertions, and whatever keeps one from failing.

use super::code::{self, has_any, starts_with_any};
use super::paths::Language::{self, Go, JavaScript, Python, Rust};
use super::paths::{Role, TestPaths};
use crate::util::text::digest;

#[derive(Clone)]
pub struct Note {
    pub line: usize,
    pub kind: Kind,
    /// The test's name, or a digest of the assertion's line. It is compared, and never printed.
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Test,
    Assertion,
    Escape(Escape),
}

/// A way for a test not to fail.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Escape {
    Skip,
    ExpectedFailure,
    Swallow,
    Return,
    /// It runs, and the others don't.
    Only,
}

pub fn scan(file: &str, text: &str, paths: &TestPaths) -> Vec<Note> {
    let Some(role) = paths.role(file) else { return Vec::new() };
    let Some(language) = Language::of(file) else {
        // In a language that we can't read, the whole file is one test.
        return vec![Note { line: 1, kind: Kind::Test, text: file.into() }];
    };
    if role == Role::Inline && !text.contains("test") {
        return Vec::new();
    }
    let mut reader = Reader {
        language,
        role,
        notes: Vec::new(),
        open: None,
        waiting: Vec::new(),
        is_marked: false,
        is_in_plain_class: false,
    };
    for (line, (code, text)) in (1..).zip(code::only(text, language).lines().zip(text.lines())) {
        reader.read(line, code, text);
    }
    reader.notes
}

struct Reader {
    language: Language,
    role: Role,
    notes: Vec<Note>,
    open: Option<Open>,
    /// Escapes outside any test, such as decorators. They belong to the next one.
    waiting: Vec<(usize, Escape)>,
    /// An attribute has said that the next function is a test.
    is_marked: bool,
    /// In a Python class that no runner collects.
    is_in_plain_class: bool,
}

/// The test that is being read.
struct Open {
    name: String,
    indent: usize,
    body_indent: Option<usize>,
    has_asserted: bool,
}

impl Reader {
    fn read(&mut self, line: usize, code: &str, text: &str) {
        if self.language == Go && text.starts_with("//go:build ignore") {
            self.waiting.push((line, Escape::Skip));
        }
        let indent = code.len() - code.trim_start().len();
        let text = text.get(indent..).unwrap_or_default().trim_end();
        let code = code.trim();
        if code.is_empty() {
            return;
        }
        // A closing bracket or quote may belong to the test's head, or to a string in it.
        if !code.starts_with([')', '"', '\'', '`', '{']) {
            self.open.take_if(|open| indent <= open.indent);
        }
        if let Some(open) = self.open.as_mut().filter(|open| indent > open.indent) {
            open.body_indent.get_or_insert(indent);
        }
        self.waiting.extend(escape(self.language, code).map(|escape| (line, escape)));
        if let Some(name) = self.test_name(code, text, indent).filter(|_| self.role != Role::Helper)
        {
            self.notes.push(Note { line, kind: Kind::Test, text: name.into() });
            self.open =
                Some(Open { name: name.into(), indent, body_indent: None, has_asserted: false });
        }
        let assertions =
            if self.role == Role::Inline { 0 } else { assertions(self.language, code) };
        let assertion = || Note { line, kind: Kind::Assertion, text: digest(text) };
        if assertions > 0 {
            self.notes.extend(vec![assertion(); assertions]);
        }

        let Some(open) = &mut self.open else {
            self.waiting.retain(|(_, escape)| *escape != Escape::Swallow);
            self.waiting.dedup_by_key(|(_, escape)| *escape);
            return;
        };
        open.has_asserted |= assertions > 0;
        let returns =
            matches!(code.trim_end_matches(';'), "return" | "return None" | "return Ok(())");
        if returns && !open.has_asserted && open.body_indent == Some(indent) {
            self.waiting.push((line, Escape::Return));
        }
        let note =
            |(line, escape)| Note { line, kind: Kind::Escape(escape), text: open.name.clone() };
        self.notes.extend(self.waiting.drain(..).map(note));
    }

    /// The name of the test that starts on this line, if one does.
    fn test_name<'a>(&mut self, code: &'a str, text: &'a str, indent: usize) -> Option<&'a str> {
        match self.language {
            Python => {
                if indent == 0 && !code.starts_with([')', '"', '\'']) {
                    self.is_in_plain_class =
                        code.starts_with("class ") && !has_any(code, &["Test", "("]);
                }
                let name = word(code.trim_start_matches("async ").strip_prefix("def ")?);
                let is_reached = self.open.is_none() && !self.is_in_plain_class;
                (is_reached && name.starts_with("test")).then_some(name)
            }
            Rust => {
                let attribute = code.strip_prefix("#[").and_then(|it| it.split(['(', ']']).next());
                self.is_marked |=
                    attribute.is_some_and(|it| it.ends_with("test") || it == "test_case");
                if self.is_marked || code.starts_with("mod test") && code.ends_with('{') {
                    self.role = Role::Tests;
                }
                let name = word(code.split_once("fn ")?.1);
                std::mem::take(&mut self.is_marked).then_some(name)
            }
            JavaScript => {
                let (callee, arguments) = code.split_once(['(', '`'])?;
                let mut parts = callee.trim_start_matches("await ").trim_end().split('.');
                let is_test =
                    matches!(parts.next()?, "it" | "test" | "xit" | "xtest" | "fit" | "specify")
                        && parts.all(|part| MODIFIERS.contains(&part));
                let quote = |c| matches!(c, '"' | '\'' | '`');
                let title = text.get(code.len() - arguments.len() - 1..)?.split(quote).nth(1);
                is_test.then_some(title.unwrap_or_default())
            }
            Go => {
                let function = code.strip_prefix("func ")?;
                let method = function.strip_prefix('(').and_then(|it| it.split_once(") "));
                let name = word(method.map_or(function, |(_, name)| name));
                let rest =
                    ["Test", "Fuzz", "Example"].iter().find_map(|it| name.strip_prefix(it))?;
                (!rest.starts_with(char::is_lowercase) && name != "TestMain").then_some(name)
            }
        }
    }
}

/// What may follow `test.` in JavaScript, and still declare a test.
const MODIFIERS: [&str; 11] = [
    "skip",
    "only",
    "todo",
    "each",
    "for",
    "concurrent",
    "serial",
    "failing",
    "fails",
    "skipIf",
    "runIf",
];

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn word(code: &str) -> &str {
    code.split(|c| !is_word(c)).next().unwrap_or_default()
}

fn escape(language: Language, code: &str) -> Option<Escape> {
    let has = |parts: &[&str]| has_any(code, parts);
    let starts = |parts: &[&str]| starts_with_any(code, parts);
    Some(match language {
        Python if has(&["mark.skip", "pytest.skip(", "unittest.skip", "skipTest(", "SkipTest"]) => {
            Escape::Skip
        }
        Python if starts(&["@skip", "__test__ = False"]) => Escape::Skip,
        Python if has(&[".xfail", "expectedFailure"]) => Escape::ExpectedFailure,
        Python if starts(&["except:", "except Exception", "except BaseException"]) => {
            Escape::Swallow
        }
        Python
            if has(&[
                "except AssertionError",
                "except (AssertionError",
                "suppress(Assert",
                "suppress(Exception",
            ]) =>
        {
            Escape::Swallow
        }
        Rust if has(&["#[ignore", "[cfg(any())]", "[cfg(false)]"]) => Escape::Skip,
        Rust if starts(&["#[cfg_attr("]) && has(&[" ignore", ",ignore"]) => Escape::Skip,
        Rust if has(&["#[should_panic"]) => Escape::ExpectedFailure,
        Rust if has(&["catch_unwind("]) => Escape::Swallow,
        JavaScript if starts(&["it.only", "test.only", "describe.only", "fit(", "fdescribe("]) => {
            Escape::Only
        }
        JavaScript if starts(&["xit(", "xtest(", "xdescribe(", "it.todo", "test.todo"]) => {
            Escape::Skip
        }
        JavaScript
            if starts(&["it.skip", "test.skip", "describe.skip", "suite.skip", "context.skip"]) =>
        {
            Escape::Skip
        }
        JavaScript if has(&["this.skip(", " t.skip("]) || starts(&["t.skip(", "t.todo("]) => {
            Escape::Skip
        }
        JavaScript if starts(&["it(", "test(", "describe("]) && has(&["skip:", "todo:"]) => {
            Escape::Skip
        }
        JavaScript if starts(&["it.fail", "test.fail"]) => Escape::ExpectedFailure,
        JavaScript if has(&["} catch"]) => Escape::Swallow,
        Go if has(&["t.Skip(", "t.Skipf(", "t.SkipNow(", "T().Skip"]) => Escape::Skip,
        Go if has(&["recover()"]) => Escape::Swallow,
        _ => return None,
    })
}

/// How many assertions a line of code makes. One that is plainly always true is none.
fn assertions(language: Language, code: &str) -> usize {
    let always_true = [
        "assert True",
        "assertTrue(True)",
        "assert!(true",
        "expect(true).toBe(true)",
        "assert(true",
        "assert.ok(true",
        " or True",
        "|| true",
    ];
    let is_assertion = |name: &&str| {
        let last = name.rsplit('.').next().unwrap_or_default();
        match language {
            Python => {
                last.starts_with("assert")
                    || matches!(*name, "pytest.raises" | "pytest.warns" | "self.fail")
            }
            Rust => last.ends_with('!') && last.contains("assert") && !last.starts_with("debug_"),
            JavaScript => {
                last == "expect"
                    || name.split('.').any(|it| it.starts_with("assert") || it == "should")
                    || starts_with_any(
                        name,
                        &[
                            "t.is",
                            "t.equal",
                            "t.deepEqual",
                            "t.true",
                            "t.false",
                            "t.ok",
                            "t.throws",
                        ],
                    )
            }
            Go => starts_with_any(name, &["t.Error", "t.Fatal", "t.Fail", "assert", "require."]),
        }
    };
    if starts_with_any(code, &["import ", "from ", "def ", "func ", "function "])
        && !code.ends_with('}')
        || code.contains("= require(")
    {
        return 0;
    }
    let count = code.split(|c| !is_word(c) && c != '.' && c != '!').filter(is_assertion).count();
    if count > 0 && has_any(code, &always_true) { count - 1 } else { count }
}
