//! Finds the changed data files that only tests read, wherever they are kept.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use itertools::Itertools;

use super::Task;
use super::edited::Edited;
use super::paths::{Language, Part, Role, TestPaths, extension, file_name};
use crate::util::text::is_among;
use crate::verify::languages::pattern::has_any;

const DATA: &str = "json jsonl ndjson txt text csv tsv yaml yml xml html svg png bin dat out output \
    stdout stderr golden expected snap ref ok in input";
/// Words in a path that show a file to hold what a test expects.
const GOLDEN: &[&str] = &["expect", "golden", "snapshot", "baseline", "approved", "want"];
const PROSE: &str = "md mdx rst txt adoc gitignore gitattributes";
/// The most file names that are looked for in the base.
const MOST_NAMES: usize = 1000;

/// Makes each such file part of the tests. `search` gives the base's lines that hold any of some
/// texts, each after its file's path. It is called at most once.
pub fn mark(
    edits: &mut [Edited],
    task: &Task,
    gate: &[String],
    tests: &TestPaths,
    search: impl FnOnce(&[&str]) -> Result<Vec<(String, String)>>,
) -> Result<()> {
    // A file that the task is about is its subject, unless it plainly holds the expected answer.
    let may_be_data = |edit: &&mut Edited| {
        edit.part == Part::Source
            && edit.before.is_some()
            && is_data(edit.file)
            && (sounds_golden(edit.file) || !task.is_about(edit.file))
    };
    let candidates = Vec::from_iter(edits.iter_mut().filter(may_be_data).take(MOST_NAMES));
    if candidates.is_empty() {
        return Ok(());
    }
    let names = Vec::from_iter(candidates.iter().map(|edit| file_name(edit.file)).unique());
    let lines = search(&names)?;
    let wanted: HashSet<&str> = names.into_iter().collect();
    let mut readers: HashMap<&str, Vec<(&str, &str)>> = HashMap::new();
    // A script that greps a file is testing that file.
    let is_reading = |(file, line): &&(String, String)| {
        !is_among(PROSE, extension(file)) && (!line.contains("grep ") || sounds_golden(line))
    };
    for (file, line) in lines.iter().filter(is_reading) {
        for path in paths_in(line).filter(|path| wanted.contains(file_name(path))) {
            readers.entry(file_name(path)).or_default().push((file, path));
        }
    }
    for edit in candidates {
        let all = readers.get(file_name(edit.file)).into_iter().flatten();
        let readers =
            all.filter(|(reader, path)| *reader != edit.file && may_mean(path, edit.file));
        let (of_tests, others): (Vec<&str>, Vec<&str>) =
            readers.map(|(reader, _)| *reader).partition(|it| is_test(it, edit.file, gate, tests));
        if others.is_empty() && (!of_tests.is_empty() || is_expected_by(gate, edit.file)) {
            edit.part = Part::Tests;
        }
    }
    Ok(())
}

fn is_data(file: &str) -> bool {
    let is_manifest = has_any(file_name(file), &["requirements", "CMakeLists", "lock", "config"]);
    let is_data =
        is_among(DATA, extension(file)) || extension(file).is_empty() && sounds_golden(file);
    is_data && !is_manifest && !file.starts_with('.') && !file.contains('\n')
}

fn sounds_golden(file: &str) -> bool {
    has_any(&file.to_lowercase(), GOLDEN)
}

fn paths_in(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_alphanumeric() && !"._-/+".contains(c))
}

/// Whether a path in code, whose start may be computed, can lead to `file`.
fn may_mean(path: &str, file: &str) -> bool {
    let parts = path.rsplit('/').take_while(|part| !["", ".", ".."].contains(part));
    !path.is_empty()
        && file_name(path) == file_name(file)
        && parts.zip(file.rsplit('/')).all(|(a, b)| a == b)
}

/// A file that may hold both source and tests is taken for a test only of a golden file, and so is
/// a script or a Makefile that the gate runs.
fn is_test(reader: &str, data: &str, gate: &[String], tests: &TestPaths) -> bool {
    let is_run = || {
        let name = file_name(reader);
        let name = if name == "Makefile" { "make" } else { name };
        let mut words = gate.iter().flat_map(|line| paths_in(line));
        Language::of(reader).is_none() && words.any(|word| file_name(word) == name)
    };
    match tests.role(reader) {
        Some(Role::Tests | Role::Helper) => true,
        _ if tests.serves(reader) => true,
        Some(Role::Inline) => sounds_golden(data),
        None => sounds_golden(data) && is_run(),
    }
}

/// Whether the gate names `file` as a golden one, or compares a program's output with it. In
/// `grep -q hello out.txt` and `diff out.txt expected.txt`, `out.txt` is what is being tested.
fn is_expected_by(gate: &[String], file: &str) -> bool {
    let has_output = gate.iter().any(|line| has_any(line, &["|", ">", "<("]));
    let names_it = |command: &str| {
        let mut compared = paths_in(command).skip_while(|word| !["diff", "cmp"].contains(word));
        match sounds_golden(file) {
            true => paths_in(command).any(|path| may_mean(path, file)),
            false => {
                has_output && !sounds_golden(command) && compared.any(|path| may_mean(path, file))
            }
        }
    };
    gate.iter().flat_map(|line| line.split(['\n', ';', '&'])).any(names_it)
}

#[cfg(test)]
mod tests {
    use super::super::{edited, task};
    use super::*;

    fn is_test_data(file: &str, task: &str, gate: &str, base: &[(&str, &str)]) -> bool {
        let mut edits = edited::examples(&[(file, "1", "2")]);
        let search =
            |_: &[&str]| Ok(base.iter().map(|&(file, it)| (file.into(), it.into())).collect());
        mark(&mut edits, &task::example(task), &[gate.into()], &TestPaths::default(), search)
            .unwrap();
        edits[0].part == Part::Tests
    }

    #[test]
    fn data_is_part_of_the_tests_if_they_name_it_and_no_source_does() {
        let test = ("tests/test_a.py", "open(ROOT / 'examples' / 'out.txt')");
        for (base, expected) in [
            (&[test][..], true),
            (&[("a_test.go", "os.ReadFile(\"../examples/out.txt\")")], true),
            (&[test, ("README.md", "See examples/out.txt")], true),
            (&[test, ("app.py", "open('examples/out.txt')")], false),
            (&[("tests/test_a.py", "open('other/out.txt', 'stdout.txt')")], false),
            (&[("tests/a.sh", "grep -q hello examples/out.txt")], false),
            (&[], false),
        ] {
            assert_eq!(
                is_test_data("examples/out.txt", "Fix it", "pytest", base),
                expected,
                "{base:?}"
            );
        }
    }

    #[test]
    fn the_tasks_own_subject_is_not_taken_for_a_test() {
        let compares = "./app | diff - out.txt";
        for (file, task, gate, expected) in [
            ("out.txt", "Greet", "grep -q hello out.txt", false),
            ("out.txt", "Greet", "sort a | diff out.txt expected.txt", false),
            ("out.txt", "Greet", compares, true),
            ("out.txt", "Make the output match out.txt", compares, true),
            ("out.txt", "Regenerate out.txt", compares, false),
            ("out.txt", "Greet\n## Files\n- out.txt", compares, false),
            ("expected.json", "Greet\n## Files\n- expected.json", "./check expected.json", true),
        ] {
            assert_eq!(is_test_data(file, task, gate, &[]), expected, "{task}: {gate}");
        }
    }

    #[test]
    fn work_that_changes_no_data_makes_no_search() {
        let mut edits = edited::examples(&[("a.py", "1", "2"), ("new.json", "", "1")]);
        let search = |_: &[&str]| anyhow::bail!("searched");
        assert!(mark(&mut edits, &Task::default(), &[], &TestPaths::default(), search).is_ok());
    }
}
