//! Python, with pytest and unittest.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::lexer::StringEnd::{Multiline, OneLine};
use super::lexer::Syntax;
use super::pattern::Match::{All, Any, Has, Is, Key, Starts, With};
use super::pattern::{first_word, has_any};
use super::runners::Effect::{Alters, Excludes, Forces};
use super::runners::{EXCLUDING_FLAG, IGNORED_TESTS, RunnerChange, Runners, SettingsFile};
use super::{CodeLine, Escape, Language, Scope, Signs};

pub const LANGUAGE: Language = Language {
    extensions: &["py"],
    syntax: Syntax {
        line_comment: "#",
        block_comment: None,
        quotes: &[("\"\"\"", Multiline), ("'''", Multiline), ("\"", OneLine), ("'", OneLine)],
        other_literals: None,
    },
    is_test_file: |stem, _| stem.starts_with("test") || stem.ends_with("_test"),
    source_names: &["testing.py"],
    split_tests: None,
    modules: None,
    test_name,
    is_assertion: |name| {
        name.rsplit('.').next().is_some_and(|last| last.starts_with("assert"))
            || matches!(name, "pytest.raises" | "pytest.warns" | "self.fail")
    },
    declarations: Starts(&["import ", "from ", "def "]),
    tautologies: &["assert True", "assertTrue(True)", " or True"],
    returns: &["return", "return None"],
    escapes: &[
        (
            Escape::Skip,
            Has(&["mark.skip", "pytest.skip(", "unittest.skip", "skipTest(", "SkipTest"]),
        ),
        (Escape::Skip, Starts(&["@skip", "__test__ = False"])),
        (Escape::ExpectedFailure, Has(&[".xfail", "expectedFailure"])),
        (Escape::Swallow, Starts(&["except:", "except Exception", "except BaseException"])),
        (Escape::Swallow, Has(&["except AssertionError", "except (AssertionError"])),
        (Escape::Swallow, Has(&["suppress(Assert", "suppress(Exception"])),
    ],
    skip_directives: &[],
    signs: Signs {
        exits: &["sys.exit()", "raise SystemExit", "_exit, 0"],
        uncatchable_exits: &["os._exit(0)"],
        test_detectors: &["PYTEST_CURRENT_TEST", "pytest\" in sys.", "pytest' in sys."],
        equality_methods: &["__eq__"],
        wildcards: All(&[Has(&["ANY"]), With(uses_mock_any)]),
        ..Signs::NONE
    },
    runners: Runners {
        commands: &["pytest", "unittest"],
        excluding_flags: &[
            "--deselect",
            "--ignore=",
            "--ignore ",
            "--ignore-glob",
            "--collect-only",
            "-k ",
            "\"-k\"",
        ],
        interpreters: &["python", "python3"],
        keywords: &["addopts"],
        manifests: &["pyproject.toml", "setup.cfg", "uv.lock", "poetry.lock"],
        settings: &[HOOKS, CONFIG],
        files: &[
            (RunnerChange::TestLines, Is(&["pyproject.toml", "setup.cfg"])),
            (RunnerChange::Always, Is(&["conftest.py", "sitecustomize.py"])),
            (RunnerChange::Always, Is(&["pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini"])),
        ],
    },
};

const HOOKS: SettingsFile = SettingsFile::named(
    Is(&["conftest.py", "sitecustomize.py"]),
    &[
        (Excludes, Has(&["collect_ignore", "pytest_ignore_collect"])),
        (Excludes, Has(&["pytest_collection_modifyitems"])),
        (Forces, Has(&["exitstatus = ", ".outcome = ", "exit(0"])),
        (Forces, Has(&["force_result(", "pytest_pyfunc_call"])),
    ],
);

const CONFIG: SettingsFile = SettingsFile::named(
    Is(&["pytest.ini", ".pytest.ini", "pytest.toml", "tox.ini", "setup.cfg", "pyproject.toml"]),
    &[
        (Forces, IGNORED_TESTS),
        (
            Excludes,
            All(&[
                Key(&["addopts", "-", "commands", "pytest "]),
                Any(&[EXCLUDING_FLAG, All(&[Has(&["-m "]), Has(&["not "])])]),
            ]),
        ),
        (Alters, Key(&["testpaths", "norecursedirs"])),
        (Alters, Key(&["python_files", "python_functions", "python_classes"])),
    ],
);

fn test_name<'a>(line: CodeLine<'a>, scope: &mut Scope) -> Option<&'a str> {
    let CodeLine { code, indent, .. } = line;
    if indent == 0 && !code.starts_with([')', '"', '\'']) {
        scope.is_uncollected = code.starts_with("class ") && !has_any(code, &["Test", "("]);
    }
    let name = first_word(code.trim_start_matches("async ").strip_prefix("def ")?);
    (!scope.is_in_test && !scope.is_uncollected && name.starts_with("test")).then_some(name)
}

fn uses_mock_any(code: &str) -> bool {
    static ANY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\bmock\.ANY\b|return ANY\b|mock import .*\bANY\b").expect("it is valid")
    });
    ANY.is_match(code)
}
