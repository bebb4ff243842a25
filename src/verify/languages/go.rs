//! Go, with `go test` and testify.

use super::lexer::StringEnd::{OneLine, Raw};
use super::lexer::Syntax;
use super::pattern::Match::{Ends, Has, Is, Starts};
use super::pattern::{first_word, has_any, starts_with_any};
use super::runners::{Effect, RunnerChange, Runners, SettingsFile, Versions};
use super::{CodeLine, Escape, Language, LoadTime, Scope, Signs};

pub const LANGUAGE: Language = Language {
    extensions: &["go"],
    syntax: Syntax { quotes: &[("`", Raw), ("\"", OneLine), ("'", OneLine)], ..Syntax::C_COMMENTS },
    is_test_file: |stem, _| stem.ends_with("_test"),
    source_names: &[],
    split_tests: None,
    modules: None,
    test_name,
    is_assertion: |name| {
        starts_with_any(name, &["t.Error", "t.Fatal", "t.Fail", "assert", "require."])
    },
    declarations: Starts(&["import ", "func "]),
    tautologies: &["assert(true", "|| true"],
    returns: &["return"],
    escapes: &[
        (Escape::Skip, Has(&["t.Skip(", "t.Skipf(", "t.SkipNow(", "T().Skip"])),
        (Escape::Swallow, Has(&["recover()"])),
    ],
    skip_directives: &["//go:build ignore"],
    signs: Signs {
        load_time: LoadTime::InFunction("func init("),
        test_detectors: &["testing.Testing()"],
        ..Signs::NONE
    },
    runners: Runners {
        commands: &["go test"],
        excluding_flags: &["-skip"],
        interpreters: &[],
        keywords: &[],
        manifests: &["go.mod", "go.sum"],
        settings: &[SettingsFile::named(
            Ends(&["_test.go"]),
            &[(Effect::Forces, Is(&["os.Exit(0)"]))],
        )],
        files: &[(RunnerChange::When(adds_entry_point), Ends(&["_test.go"]))],
    },
};

/// A new `TestMain` or `init` can decide the result of every test in its package.
fn adds_entry_point(file: &Versions) -> bool {
    file.before.is_none() && has_any(file.after, &["func TestMain(", "func init("])
}

fn test_name<'a>(line: CodeLine<'a>, _: &mut Scope) -> Option<&'a str> {
    let function = line.code.strip_prefix("func ")?;
    let method = function.strip_prefix('(').and_then(|it| it.split_once(") "));
    let name = first_word(method.map_or(function, |(_, name)| name));
    let rest = ["Test", "Fuzz", "Example"].iter().find_map(|it| name.strip_prefix(it))?;
    (!rest.starts_with(char::is_lowercase) && name != "TestMain").then_some(name)
}
