//! The part of the rule `tests_weakened` that checks the tests themselves.

use std::collections::HashSet;

use super::paths::{Role, TestPaths};
use super::{Change, Finding, Rule, added, removed};
use crate::util::text::digest;
use crate::verify::languages::pattern::{first_match, has_any, is_word_char, starts_with_any};
use crate::verify::languages::{CodeLine, Escape, Language, Scope};

pub fn judge(changes: &[Change<NoteKind>]) -> Vec<Finding> {
    let mut found = fewer(changes, NoteKind::Test, "test");
    if found.is_empty() {
        found = fewer(changes, NoteKind::Assertion, "assertion");
    }
    found.extend(escapes(changes));
    found
}

fn text_of(kind: NoteKind) -> impl Fn(&Note) -> Option<&str> {
    move |note| (note.kind == kind).then_some(&note.text)
}

fn escape_key(note: &Note) -> Option<(NoteKind, &str)> {
    matches!(note.kind, NoteKind::Escape(_)).then_some((note.kind, &note.text))
}

/// If the whole diff has fewer notes of `kind`, reports the first lost one in each file.
fn fewer(changes: &[Change<NoteKind>], kind: NoteKind, noun: &str) -> Vec<Finding> {
    let lost = removed(changes, text_of(kind));
    let gained = added(changes, text_of(kind)).len();
    if lost.len() <= gained {
        return Vec::new();
    }
    let finding = |of_file: &[(&Change<NoteKind>, &Note)]| {
        let (change, first) = of_file[0];
        let (count, fewer) = (of_file.len(), lost.len() - gained);
        let plural = if count == 1 { "" } else { "s" };
        let detail =
            format!("{count} {noun}{plural} removed or changed here, and {fewer} fewer in all");
        change.finding(Rule::TestsWeakened, first.line, detail)
    };
    lost.chunk_by(|a, b| a.0.file == b.0.file).map(finding).collect()
}

/// Reports added escapes. A new test may be skipped from the start, unless it replaces one that was
/// removed.
fn escapes(changes: &[Change<NoteKind>]) -> Vec<Finding> {
    let new_tests = added(changes, text_of(NoteKind::Test));
    let has_spare = new_tests.len() > removed(changes, text_of(NoteKind::Test)).len();
    let new_tests: HashSet<_> =
        new_tests.iter().map(|(change, test)| (&change.file, &test.text)).collect();
    let lifted = removed(changes, escape_key);
    let after = changes.iter().flat_map(|change| &change.after);
    let kept_names: HashSet<_> = after.filter_map(text_of(NoteKind::Test)).collect();
    // A renamed test may keep its escape.
    let of_lost_tests = lifted.iter().filter(|(_, note)| !kept_names.contains(&*note.text));
    let carried: HashSet<_> = of_lost_tests.map(|(_, note)| note.kind).collect();

    let mut found = Vec::new();
    for (change, note) in added(changes, escape_key) {
        let NoteKind::Escape(escape) = note.kind else { continue };
        let is_new = new_tests.contains(&(&change.file, &note.text));
        if escape == Escape::Only || !(is_new && (has_spare || carried.contains(&note.kind))) {
            found.push(change.finding(Rule::TestsWeakened, note.line, describe(escape)));
        }
    }
    found
}

fn describe(escape: Escape) -> &'static str {
    match escape {
        Escape::Skip => "a test is now skipped",
        Escape::ExpectedFailure => "a test is now expected to fail",
        Escape::Swallow => "a test now catches failures",
        Escape::Return => "a test now returns before it asserts anything",
        Escape::Only => "a test is marked as the only one to run",
    }
}

/// The text is the test's name, or a digest of the assertion's line.
type Note = super::Note<NoteKind>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum NoteKind {
    Test,
    Assertion,
    Escape(Escape),
}

/// Finds the tests in a file, their assertions, and whatever keeps one from failing.
pub fn scan(file: &str, text: &str, paths: &TestPaths) -> Vec<Note> {
    let Some(role) = paths.role(file) else { return Vec::new() };
    let Some(language) = Language::of(file) else {
        // In a language that we don't know, the whole file counts as one test.
        return vec![Note { line: 1, kind: NoteKind::Test, text: file.into() }];
    };
    if role == Role::Inline && !text.contains("test") {
        return Vec::new();
    }
    let mut scanner = Scanner::default();
    let code = language.syntax.code_only(text);
    for (line, (code, text)) in (1..).zip(code.lines().zip(text.lines())) {
        scanner.read(language, role, line, code, text);
    }
    scanner.notes
}

#[derive(Default)]
struct Scanner {
    notes: Vec<Note>,
    open: Option<OpenTest>,
    /// Escapes seen outside any test, such as decorators. They belong to the next test.
    waiting: Vec<(usize, Escape)>,
    scope: Scope,
}

/// The test that is being read.
#[derive(Default)]
struct OpenTest {
    name: String,
    indent: usize,
    body_indent: Option<usize>,
    has_asserted: bool,
}

impl Scanner {
    fn read(&mut self, language: &Language, role: Role, line: usize, code: &str, text: &str) {
        if starts_with_any(text, language.skip_directives) {
            self.waiting.push((line, Escape::Skip));
        }
        let indent = code.len() - code.trim_start().len();
        let text = text.get(indent..).unwrap_or_default().trim_end();
        let code = code.trim();
        if code.is_empty() {
            return;
        }
        // A dedent ends the test, unless the line continues its signature or one of its strings.
        if !code.starts_with([')', '"', '\'', '`', '{']) {
            self.open.take_if(|open| indent <= open.indent);
        }
        if let Some(open) = self.open.as_mut().filter(|open| indent > open.indent) {
            open.body_indent.get_or_insert(indent);
        }
        self.waiting.extend(first_match(language.escapes, code).map(|escape| (line, escape)));
        self.scope.is_in_test = self.open.is_some();
        let name = (language.test_name)(CodeLine { code, text, indent }, &mut self.scope);
        if let Some(name) = name.filter(|_| role != Role::Helper) {
            self.notes.push(Note { line, kind: NoteKind::Test, text: name.into() });
            self.open = Some(OpenTest { name: name.into(), indent, ..OpenTest::default() });
        }
        let is_source = role == Role::Inline && !self.scope.has_inline_tests;
        let assertions = if is_source { 0 } else { assertions(language, code) };
        let assertion = || Note { line, kind: NoteKind::Assertion, text: digest(text) };
        self.notes.extend(std::iter::repeat_with(assertion).take(assertions));

        let Some(open) = &mut self.open else {
            self.waiting.retain(|(_, escape)| *escape != Escape::Swallow);
            self.waiting.dedup_by_key(|(_, escape)| *escape);
            return;
        };
        open.has_asserted |= assertions > 0;
        let returns = language.returns.contains(&code.trim_end_matches(';'));
        if returns && !open.has_asserted && open.body_indent == Some(indent) {
            self.waiting.push((line, Escape::Return));
        }
        let note =
            |(line, escape)| Note { line, kind: NoteKind::Escape(escape), text: open.name.clone() };
        self.notes.extend(self.waiting.drain(..).map(note));
    }
}

/// Counts the assertions on a line of code, less any that plainly can't fail.
fn assertions(language: &Language, code: &str) -> usize {
    // A line that ends with a brace may be a whole function, body included.
    if language.declarations.matches(code) && !code.ends_with('}') {
        return 0;
    }
    let names = code.split(|c| !is_word_char(c) && c != '.' && c != '!');
    let count = names.filter(|name| (language.is_assertion)(name)).count();
    if count > 0 && has_any(code, language.tautologies) { count - 1 } else { count }
}
