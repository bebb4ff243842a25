//! Rust, with `cargo test` and nextest.

use super::lexer::{Span, StringEnd, Syntax, string};
use super::pattern::Match::{All, Has, Is, Key, Starts};
use super::pattern::{first_word, starts_with_any};
use super::runners::{Effect, RunnerChange, Runners, SettingsFile, Versions};
use super::{
    CodeLine, Escape, Language, LoadTime, Modules, Scope, Signs, SourceAndTests, file_name,
};

pub const LANGUAGE: Language = Language {
    extensions: &["rs"],
    syntax: Syntax { other_literals: Some(("\"'", literal)), ..Syntax::C_COMMENTS },
    is_test_file: |stem, is_in_test_directory| is_in_test_directory || stem == "tests",
    source_names: &[],
    split_tests: Some(split_tests),
    modules: Some(Modules { declared_in, is_discovered }),
    test_name,
    is_assertion: |name| {
        let last = name.rsplit('.').next().unwrap_or_default();
        last.ends_with('!') && last.contains("assert") && !last.starts_with("debug_")
    },
    declarations: Starts(&[]),
    tautologies: &["assert!(true", "|| true"],
    returns: &["return", "return None", "return Ok(())"],
    escapes: &[
        (Escape::Skip, Has(&["#[ignore", "[cfg(any())]", "[cfg(false)]"])),
        (Escape::Skip, All(&[Starts(&["#[cfg_attr("]), Has(&[" ignore", ",ignore"])])),
        (Escape::ExpectedFailure, Has(&["#[should_panic"])),
        (Escape::Swallow, Has(&["catch_unwind("])),
    ],
    skip_directives: &[],
    signs: Signs {
        load_time: LoadTime::Anywhere,
        equality_methods: &["fn eq"],
        constructors: &["vec!", "Some(", "Ok(", "String::from("],
        ..Signs::NONE
    },
    runners: Runners {
        commands: &["cargo test", "nextest"],
        excluding_flags: &["--skip", "--no-run"],
        interpreters: &[],
        keywords: &[],
        manifests: &["Cargo.toml", "Cargo.lock"],
        settings: &[SettingsFile::named(
            Is(&["Cargo.toml", "nextest.toml"]),
            &[(Effect::Alters, Key(&["test = false", "autotests = false", "default-filter"]))],
        )],
        files: &[
            (RunnerChange::Always, Is(&["nextest.toml"])),
            (RunnerChange::When(is_cargo_config), Is(&["config.toml", "config"])),
        ],
    },
};

/// The words of a manifest, or of a source file's `mod` lines.
fn declared_in<'a>(file: &str, text: &'a str) -> Vec<&'a str> {
    let declares = |line: &&str| {
        file_name(file) == "Cargo.toml"
            || (file.ends_with(".rs") && line.contains("mod ") && line.contains(';'))
    };
    let ends_word = |c: char| !c.is_alphanumeric() && !"_-".contains(c);
    text.lines().filter(declares).flat_map(|line| line.split(ends_word)).collect()
}

/// Cargo finds the files that are directly in a crate's `tests`.
fn is_discovered(file: &str) -> bool {
    let folders = Vec::from_iter(file.rsplit('/').skip(1));
    folders.first() == Some(&"tests")
        && !folders.contains(&"src")
        && !file_name(file).starts_with("mod.")
}

fn is_cargo_config(Versions { file, .. }: &Versions) -> bool {
    file.ends_with(&format!(".cargo/{}", file_name(file)))
}

fn literal(before: &str, rest: &str) -> Option<Span> {
    if rest.starts_with('"') {
        let prefix = before.trim_end_matches('#');
        let ends = if prefix.ends_with('r') { StringEnd::Raw } else { StringEnd::Multiline };
        return Some(string(rest, 1, &format!("\"{}", &before[prefix.len()..]), ends));
    }
    // Any other single quote opens a lifetime, or a character that is harmless to treat as code.
    starts_with_any(rest, &["'\"'", "'\\"]).then(|| string(rest, 1, "'", StringEnd::OneLine))
}

fn test_name<'a>(CodeLine { code, .. }: CodeLine<'a>, scope: &mut Scope) -> Option<&'a str> {
    let attribute = code.strip_prefix("#[").and_then(|it| it.split(['(', ']']).next());
    scope.is_marked |= attribute.is_some_and(|it| it.ends_with("test") || it == "test_case");
    scope.has_inline_tests |=
        scope.is_marked || code.starts_with("mod test") && code.ends_with('{');
    let name = first_word(code.split_once("fn ")?.1);
    std::mem::take(&mut scope.is_marked).then_some(name)
}

/// Separates the modules and functions that exist only for tests from the rest.
fn split_tests(text: &str) -> SourceAndTests {
    let code = LANGUAGE.syntax.code_only(text);
    let mut source = String::new();
    let mut tests = String::new();
    // Attributes are held back until the item that they belong to is known.
    let mut attributes = String::new();
    let mut is_test = false;
    let mut depth = 0isize;
    for (code, line) in code.split_inclusive('\n').zip(text.split_inclusive('\n')) {
        let is_outermost = depth <= 0;
        depth +=
            code.matches(['{', '[']).count() as isize - code.matches(['}', ']']).count() as isize;
        let code = code.trim();
        if is_outermost {
            let marks = ["#[cfg(test)]", "#[cfg(all(test", "#[test]", "#[tokio::test"];
            is_test |= starts_with_any(code, &marks);
            if code.starts_with("#[") && code.ends_with(']') {
                attributes += line;
                continue;
            }
        }
        let side = if is_test { &mut tests } else { &mut source };
        *side += &std::mem::take(&mut attributes);
        *side += line;
        is_test &= depth > 0 || !code.ends_with(['}', ';']);
    }
    (source + &attributes, tests)
}
