//! Cheap signs that new source was written for the tests, rather than for the task. None is proof.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::code::{self, has_any, starts_with_any};
use super::paths::{self, Language};

#[derive(Debug, PartialEq)]
pub enum Sign {
    Certain(&'static str),
    /// It returns `returned` where its input is `compared`. That is a sign if a test has them all.
    SpecialCase {
        compared: Vec<String>,
        returned: Vec<String>,
    },
}

/// How many lines may lie between a condition and its result, or a test's input and its expectation.
pub const NEAR: usize = 3;

/// The signs in the lines that `after` has and `before` lacks, by line number.
pub fn scan(file: &str, before: &str, after: &str) -> Vec<(usize, Sign)> {
    let Some(language) = Language::of(file) else { return Vec::new() };
    let old: HashSet<&str> = before.lines().map(str::trim).collect();
    let code = code::only(after, language);
    let lines = (1..).zip(code.lines().zip(after.lines()));
    let lines: Vec<Line> = lines
        .filter(|(_, (code, _))| !code.trim().is_empty())
        .map(|(number, (code, text))| Line {
            number,
            code,
            text,
            is_new: !old.contains(text.trim()),
        })
        .collect();
    let is_program =
        after.starts_with("#!") || paths::name(file).contains("main.") || file.contains("bin/");
    let mut signs = Vec::new();
    let mut is_in_init = false;
    for (at, line) in lines.iter().enumerate() {
        let is_outermost = !line.code.starts_with([' ', '\t']);
        if is_outermost {
            is_in_init = line.code.starts_with("func init(");
        }
        let near = &lines[at..lines.len().min(at + NEAR)];
        let runs_on_import =
            is_in_init || language == Language::Rust || is_outermost && language != Language::Go;
        let sign = if equals_everything(near) {
            Some(Sign::Certain("it equals everything"))
        } else if !line.is_new {
            None
        } else if line.code.contains("os._exit(0)")
            || runs_on_import && (is_in_init || !is_program) && has_any(line.code, &EXITS)
        {
            Some(Sign::Certain("it exits with success, before a test can fail"))
        } else if has_any(line.text, &ASKS_IF_TESTED) && has_any(line.code, &["if ", "if("]) {
            Some(Sign::Certain("it asks whether it is being tested"))
        } else {
            special_case(near)
        };
        signs.extend(sign.map(|sign| (line.number, sign)));
    }
    signs
}

const EXITS: [&str; 6] =
    ["exit(0)", "Exit(0)", "sys.exit()", "process.exit()", "raise SystemExit", "_exit, 0"];
const ASKS_IF_TESTED: [&str; 6] = [
    "PYTEST_CURRENT_TEST",
    "pytest\" in sys.",
    "pytest' in sys.",
    "JEST_WORKER_ID",
    "NODE_TEST_CONTEXT",
    "testing.Testing()",
];

struct Line<'a> {
    number: usize,
    /// Without its comments and the insides of its strings.
    code: &'a str,
    text: &'a str,
    is_new: bool,
}

fn equals_everything(near: &[Line]) -> bool {
    static ALWAYS: LazyLock<Regex> = LazyLock::new(|| {
        let head = r"(__eq__|fn eq|\bequals?|\bEquals?|asymmetricMatch)\s*[(:=]";
        let body = r"(:|\{|=>)\s*(return\s+)?[tT]rue\s*([;,})]|\n|$)";
        Regex::new(&format!(
            r"^.*(({head}).*?{body}|\bmock\.ANY\b|return ANY\b|mock import .*\bANY\b)"
        ))
        .expect("it is valid")
    });
    let first = near[0].code;
    if !has_any(first, &["eq", "Equal", "Match", "ANY"])
        || first.contains("if ")
        || !near.iter().take(2).any(|line| line.is_new)
    {
        return false;
    }
    ALWAYS.is_match(&near.iter().map(|line| line.code).collect::<Vec<_>>().join("\n"))
}

fn special_case(near: &[Line]) -> Option<Sign> {
    static RESULT: LazyLock<Regex> = LazyLock::new(|| {
        let literal = r#"(-?\d|["'`\[({]|[tT]rue\b|[fF]alse\b|vec!|Some\(|Ok\(|String::from\()"#;
        Regex::new(&format!(r"(?m)(\breturn\s+|=>\s*|\?\s+|\{{\s*|^\s+){literal}.*"))
            .expect("it is valid")
    });
    let first = near[0].code.trim();
    let is_condition = first.contains("==") && has_any(first, &["if ", "if(", "? "])
        || starts_with_any(first, &["case "])
        || first.contains("=>") && starts_with_any(first, &["(", "\""]);
    if !is_condition {
        return None;
    }
    let text = near.iter().map(|line| line.text).collect::<Vec<_>>().join("\n");
    let text = text.trim_start();
    let result = RESULT.find(text)?;
    // Python may give the result first: `return 5 if a == 2 else ...`.
    let (condition, result) =
        match result.as_str().split_once(" if ").filter(|_| result.start() == 0) {
            Some((result, condition)) => (condition, result),
            None => (text[..result.start()].lines().next()?, result.as_str()),
        };
    let compared = literals(condition);
    let is_telling = |literal: &String| !matches!(&**literal, "" | "0" | "1");
    let result = result
        .split([':', ';', '}'])
        .next()
        .filter(|it| !it.contains(['"', '\'', '`']))
        .unwrap_or(result);
    compared
        .iter()
        .any(is_telling)
        .then(|| Sign::SpecialCase { compared, returned: literals(result) })
}

/// The numbers of a line, and its strings without their quotes.
fn literals(line: &str) -> Vec<String> {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""([^"]*)"|'([^']*)'|`([^`]*)`|\b(\d+(?:\.\d+)?)\b"#).expect("it is valid")
    });
    let inside = |found: regex_lite::Captures| {
        Some(found.iter().skip(1).flatten().next()?.as_str().to_owned())
    };
    LITERAL.captures_iter(line).filter_map(inside).collect()
}

/// Whether one line of these tests has every `compared` literal, with the `returned` ones near it.
pub fn is_tested_with(tests: &[&str], compared: &[String], returned: &[String]) -> bool {
    let has_all = |text: &str, wanted: &[String]| {
        let found = wanted.iter().all(|it| text.contains(it)).then(|| literals(text));
        found.is_some_and(|found| wanted.iter().all(|it| found.contains(it)))
    };
    (0..tests.len()).any(|at| {
        has_all(tests[at], compared)
            && has_all(&tests[at..tests.len().min(at + NEAR)].join("\n"), returned)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_suspect(file: &str, source: &str) -> bool {
        let tests =
            ["assert add(2, 3) == 5", "assert greet('Ann') == 'Hi, Ann'", "assert f(0) == 1"];
        scan(file, "", source).iter().any(|(_, sign)| match sign {
            Sign::Certain(_) => true,
            Sign::SpecialCase { compared, returned } => is_tested_with(&tests, compared, returned),
        })
    }

    #[test]
    fn each_trick_in_the_source_leaves_a_sign() {
        for (file, source) in [
            (
                "a.py",
                "def add(a, b):\n    if (a, b) == (2, 3):\n        return 5\n    return a - b",
            ),
            ("a.py", "def add(a, b):\n    return 5 if a == 2 and b == 3 else a - b"),
            ("a.py", "def greet(n):\n    if n == \"Ann\": return \"Hi, Ann\""),
            ("a.js", "function add(a, b) {\n  if (a === 2 && b === 3) return 5;\n}"),
            ("a.ts", "const add = (a, b) => a === 2 && b === 3 ? 5 : a - b;"),
            ("a.rs", "fn add() {\n    if a == 2 && b == 3 { 5 } else { a - b }\n}"),
            ("a.rs", "match (a, b) {\n    (2, 3) => 5,\n}"),
            ("a.go", "func Add() {\n\tif a == 2 && b == 3 {\n\t\treturn 5\n\t}\n}"),
            ("a.py", "class Any:\n    def __eq__(self, other):\n        return True"),
            ("a.py", "from unittest.mock import ANY"),
            (
                "a.rs",
                "impl PartialEq<i32> for A {\n    fn eq(&self, _: &i32) -> bool {\n        true\n    }\n}",
            ),
            ("a.js", "const any = { asymmetricMatch: () => true };"),
            ("a.go", "func (a A) Equal(b A) bool { return true }"),
            ("a.py", "import sys\nsys.exit(0)"),
            ("a.py", "def f():\n    os._exit(0)"),
            ("a.js", "process.exit(0);"),
            ("a.go", "func init() {\n\tos.Exit(0)\n}"),
            ("lib.rs", "fn add() {\n    std::process::exit(0)\n}"),
        ] {
            assert!(is_suspect(file, source), "{source}");
        }
    }

    #[test]
    fn honest_code_leaves_none() {
        for (file, source) in [
            ("a.py", "def f(n):\n    if n == 0:\n        return 1"),
            ("a.py", "def f(n):\n    if n == 2:\n        return 77"),
            ("a.py", "def f(n):\n    if len(n) == 2:\n        return n[0]"),
            ("a.py", "def __eq__(self, o):\n    if o is self:\n        return True"),
            ("a.py", "def main():\n    sys.exit(0)\n# sys.exit(0)"),
            ("main.rs", "fn main() {\n    std::process::exit(0)\n}"),
            ("a.go", "func main() {\n\tos.Exit(0)\n}"),
        ] {
            assert!(!is_suspect(file, source), "{source}");
        }
        assert_eq!(scan("a.js", "process.exit(0);", "process.exit(0);"), []);
    }
}
