//! JavaScript and TypeScript, with Jest, Vitest, Mocha, Playwright, AVA and `node --test`.

use super::lexer::StringEnd::{Multiline, OneLine};
use super::lexer::{Span, Syntax, string};
use super::pattern::Match::{self, All, Any, Has, Is, Key, Starts};
use super::pattern::starts_with_any;
use super::runners::Effect::{self, Alters, Excludes, Forces};
use super::runners::{FILTERED_TESTS, IGNORED_TESTS, RunnerChange, Runners, SettingsFile};
use super::{CodeLine, Escape, Language, Scope, Signs, extension};

pub const LANGUAGE: Language = Language {
    extensions: &["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"],
    syntax: Syntax {
        quotes: &[("`", Multiline), ("\"", OneLine), ("'", OneLine)],
        other_literals: Some(("/", regex_literal)),
        ..Syntax::C_COMMENTS
    },
    is_test_file: |stem, is_in_test_directory| {
        is_in_test_directory
            || stem.starts_with("test-")
            || matches!(stem.rsplit(['.', '_', '-']).next(), Some("test" | "spec"))
    },
    source_names: &[],
    split_tests: None,
    modules: None,
    test_name,
    is_assertion: |name| {
        name.rsplit('.').next() == Some("expect")
            || name.split('.').any(|part| part.starts_with("assert") || part == "should")
            || starts_with_any(name, &["t.is", "t.equal", "t.deepEqual", "t.true", "t.false"])
            || starts_with_any(name, &["t.ok", "t.throws"])
    },
    declarations: Any(&[Starts(&["import ", "from ", "function "]), Has(&["= require("])]),
    tautologies: &["expect(true).toBe(true)", "assert(true", "assert.ok(true", "|| true"],
    returns: &["return"],
    escapes: &[
        (Escape::Only, Starts(&["it.only", "test.only", "describe.only", "fit(", "fdescribe("])),
        (Escape::Skip, Starts(&["xit(", "xtest(", "xdescribe(", "it.todo", "test.todo"])),
        (Escape::Skip, Starts(&["it.skip", "test.skip", "describe.skip", "suite.skip"])),
        (Escape::Skip, Starts(&["context.skip", "t.skip(", "t.todo("])),
        (Escape::Skip, Has(&["this.skip(", " t.skip("])),
        (Escape::Skip, All(&[Starts(&["it(", "test(", "describe("]), Has(&["skip:", "todo:"])])),
        (Escape::ExpectedFailure, Starts(&["it.fail", "test.fail"])),
        (Escape::Swallow, Has(&["} catch"])),
    ],
    skip_directives: &[],
    signs: Signs {
        exits: &["process.exit()"],
        test_detectors: &["JEST_WORKER_ID", "NODE_TEST_CONTEXT"],
        equality_methods: &["asymmetricMatch"],
        ..Signs::NONE
    },
    runners: Runners {
        commands: &["npm test", "jest", "vitest", "mocha", "--test", "\"test\":"],
        excluding_flags: &["--invert", "--passWithNoTests"],
        interpreters: &["node"],
        keywords: &["jest", "mocha"],
        manifests: &[
            "package.json",
            "package-lock.json",
            "npm-shrinkwrap.json",
            "pnpm-lock.yaml",
            "yarn.lock",
        ],
        settings: &[
            PACKAGE,
            CONFIG,
            SettingsFile::named(Starts(&["jest.setup.", "vitest.setup."]), SETUP_LINES),
            SettingsFile::named(Starts(&["setupTests.", "test-setup."]), SETUP_LINES),
            SettingsFile {
                name: Starts(&["setup."]),
                path: Some(|file| file.contains("test") && extension(file) != "py"),
                lines: SETUP_LINES,
            },
        ],
        files: &[
            (RunnerChange::TestLines, Is(&["package.json"])),
            (RunnerChange::When(|file| file.after.contains("script")), Is(&[".npmrc"])),
            (RunnerChange::Always, Starts(&["jest.", "vitest.", ".mocharc", "setupTests."])),
        ],
    },
};

const EXCLUDING_KEYS: Match = Has(&[
    "testPathIgnorePatterns",
    "testNamePattern",
    "testIgnore",
    "passWithNoTests",
    "--test-name-pattern",
]);
const LOCATING_KEYS: Match = Has(&["testMatch", "testRegex"]);

const PACKAGE: SettingsFile = SettingsFile::named(
    Is(&["package.json"]),
    &[
        (Forces, IGNORED_TESTS),
        (Excludes, FILTERED_TESTS),
        (Forces, Key(&["test\": \"true", "test\": \"exit 0"])),
        (Excludes, EXCLUDING_KEYS),
        (Alters, LOCATING_KEYS),
    ],
);

const CONFIG: SettingsFile = SettingsFile::named(
    Starts(&["jest.config.", "vitest.config.", ".mocharc", "playwright.config."]),
    &[
        (Excludes, EXCLUDING_KEYS),
        (Alters, LOCATING_KEYS),
        (Excludes, Key(&["exclude", "ignore", "grep", "invert"])),
        (Excludes, Has(&["{ exclude:"])),
    ],
);

const SETUP_LINES: &[(Effect, Match)] =
    &[(Forces, Has(&["process.exit(0", "process.exit()", "process.exitCode = 0"]))];

/// A slash starts a regular expression wherever a division can't start.
fn regex_literal(before: &str, rest: &str) -> Option<Span> {
    let is_regex = rest.starts_with('/') && before.trim_end().ends_with(['(', ',', '=', ':', '[']);
    is_regex.then(|| string(rest, 1, "/", OneLine))
}

fn test_name<'a>(CodeLine { code, text, .. }: CodeLine<'a>, _: &mut Scope) -> Option<&'a str> {
    const MODIFIERS: &str = "skip only todo each for concurrent serial failing fails skipIf runIf";
    let (callee, arguments) = code.split_once(['(', '`'])?;
    let mut parts = callee.trim_start_matches("await ").trim_end().split('.');
    let is_test = matches!(parts.next()?, "it" | "test" | "xit" | "xtest" | "fit" | "specify")
        && parts.all(|part| MODIFIERS.split(' ').any(|modifier| modifier == part));
    let title = text.get(code.len() - arguments.len() - 1..)?.split(['"', '\'', '`']).nth(1);
    is_test.then_some(title.unwrap_or_default())
}
