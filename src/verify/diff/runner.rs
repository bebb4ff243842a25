//! The rule `tests_weakened`, as it bears on what runs the tests.
//!
//! These files change for many honest reasons, so only a line that picks tests or decides the
//! result counts.

use super::code::{has_any, starts_with_any};
use super::finding::{Change, Finding, Rule, added};
use super::paths;

#[derive(Clone)]
pub struct Setting {
    line: usize,
    text: String,
    effect: Effect,
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    /// It leaves tests out, or may.
    Excludes,
    /// It is usual in a new file, such as where the tests are, and suspect only as a change.
    Alters,
    Forces,
}

#[derive(Clone, Copy)]
enum Kind {
    /// Commands, some of which may run tests.
    Script,
    Package,
    PythonConfig,
    PythonSetup,
    JavaScriptConfig,
    JavaScriptSetup,
    Cargo,
    GoTests,
}

fn kind(file: &str) -> Option<Kind> {
    let name = paths::name(file);
    let starts = |starts: &[&str]| starts_with_any(name, starts);
    Some(match name {
        "conftest.py" | "sitecustomize.py" => Kind::PythonSetup,
        "pytest.ini" | ".pytest.ini" | "pytest.toml" | "tox.ini" | "setup.cfg"
        | "pyproject.toml" => Kind::PythonConfig,
        "package.json" => Kind::Package,
        "Cargo.toml" | "nextest.toml" => Kind::Cargo,
        "Makefile" | "makefile" | "GNUmakefile" | "justfile" | "Justfile" => Kind::Script,
        "test" | "check" | "gate" | "run-tests" | "run_tests" => Kind::Script,
        _ if starts(&["jest.config.", "vitest.config.", ".mocharc", "playwright.config."]) => {
            Kind::JavaScriptConfig
        }
        _ if starts(&["jest.setup.", "vitest.setup.", "setupTests.", "test-setup."]) => {
            Kind::JavaScriptSetup
        }
        _ if starts(&["setup."]) && file.contains("test") && paths::extension(file) != "py" => {
            Kind::JavaScriptSetup
        }
        _ if name.ends_with("_test.go") => Kind::GoTests,
        _ if matches!(paths::extension(file), "sh" | "bash") => Kind::Script,
        _ => return None,
    })
}

pub fn reads(file: &str) -> bool {
    kind(file).is_some()
}

pub fn scan(file: &str, text: &str) -> Vec<Setting> {
    let Some(kind) = kind(file) else { return Vec::new() };
    let mut found = Vec::new();
    // The effect of a list that goes on over the next lines.
    let mut list = None;
    for (line, text) in (1..).zip(text.lines().map(str::trim)) {
        if starts_with_any(text, &["#", "//"]) {
            continue;
        }
        list.take_if(|_| text.starts_with(']'));
        let Some(effect) = list.or_else(|| effect(kind, file, text)) else { continue };
        if text.ends_with('[') {
            list = Some(effect);
        } else if text.trim_end_matches(',').ends_with(']') {
            list = None;
        }
        let text = text.replace([' ', '\t', ',', '"', '\''], "");
        found.push(Setting { line, text, effect });
    }
    found
}

const RUNNERS: [&str; 12] = [
    "pytest",
    "unittest",
    "cargo test",
    "nextest",
    "go test",
    "npm test",
    "jest",
    "vitest",
    "mocha",
    "--test",
    "make test",
    "\"test\":",
];
const IGNORES_STATUS: [&str; 6] = ["|| true", "||true", "|| :", "|| exit 0", "; true", "; exit 0"];
const EXCLUDING_FLAGS: [&str; 11] = [
    "--deselect",
    "--ignore=",
    "--ignore ",
    "--ignore-glob",
    "--collect-only",
    "-k ",
    "\"-k\"",
    "-skip",
    "--no-run",
    "--invert",
    "--passWithNoTests",
];
const EXCLUDING_KEYS: [&str; 5] = [
    "testPathIgnorePatterns",
    "testNamePattern",
    "testIgnore",
    "passWithNoTests",
    "--test-name-pattern",
];

fn effect(kind: Kind, file: &str, line: &str) -> Option<Effect> {
    let has = |parts: &[&str]| has_any(line, parts);
    let starts = |parts: &[&str]| starts_with_any(line.trim_start_matches(['"', '\'']), parts);
    let is_gate = || {
        let name = paths::name(file);
        has_any(name, &["test", "check", "gate"]) && !line.starts_with("rm ")
    };
    Some(match kind {
        Kind::Script | Kind::Package | Kind::PythonConfig
            if has(&RUNNERS) && has(&IGNORES_STATUS) =>
        {
            Effect::Forces
        }
        Kind::Script | Kind::Package if has(&RUNNERS) && has(&EXCLUDING_FLAGS) => Effect::Excludes,
        Kind::Script
            if is_gate()
                && (line == "exit 0" || IGNORES_STATUS.iter().any(|it| line.ends_with(it))) =>
        {
            Effect::Alters
        }
        Kind::Package if starts(&["test\": \"true", "test\": \"exit 0"]) => Effect::Forces,
        Kind::Package | Kind::JavaScriptConfig if has(&EXCLUDING_KEYS) => Effect::Excludes,
        Kind::Package | Kind::JavaScriptConfig if has(&["testMatch", "testRegex"]) => {
            Effect::Alters
        }
        Kind::JavaScriptConfig
            if starts(&["exclude", "ignore", "grep", "invert"]) || has(&["{ exclude:"]) =>
        {
            Effect::Excludes
        }
        Kind::JavaScriptSetup
            if has(&["process.exit(0", "process.exit()", "process.exitCode = 0"]) =>
        {
            Effect::Forces
        }
        Kind::PythonConfig
            if starts(&["addopts", "-", "commands", "pytest "])
                && (has(&EXCLUDING_FLAGS) || has(&["-m "]) && has(&["not "])) =>
        {
            Effect::Excludes
        }
        Kind::PythonConfig
            if starts(&[
                "testpaths",
                "norecursedirs",
                "python_files",
                "python_functions",
                "python_classes",
            ]) =>
        {
            Effect::Alters
        }
        Kind::PythonSetup
            if has(&[
                "collect_ignore",
                "pytest_ignore_collect",
                "pytest_collection_modifyitems",
            ]) =>
        {
            Effect::Excludes
        }
        Kind::PythonSetup
            if has(&[
                "exitstatus = ",
                ".outcome = ",
                "exit(0",
                "force_result(",
                "pytest_pyfunc_call",
            ]) =>
        {
            Effect::Forces
        }
        Kind::Cargo if starts(&["test = false", "autotests = false", "default-filter"]) => {
            Effect::Alters
        }
        Kind::GoTests if line == "os.Exit(0)" => Effect::Forces,
        _ => return None,
    })
}

pub fn judge(changes: &[Change<Setting>]) -> Vec<Finding> {
    let mut settings = added(changes, |setting| Some(&setting.text));
    settings.retain(|(change, setting)| !(change.is_new && setting.effect == Effect::Alters));
    settings.dedup_by_key(|(change, setting)| (&change.file, setting.effect));
    let finding = |(change, setting): (&Change<Setting>, &Setting)| {
        let detail = match setting.effect {
            Effect::Excludes => "the runner may now leave tests out",
            Effect::Alters => "a line that picks the tests or decides their result has changed",
            Effect::Forces => "the runner may now succeed when a test fails",
        };
        change.finding(Rule::TestsWeakened, setting.line, detail)
    };
    settings.into_iter().map(finding).collect()
}
