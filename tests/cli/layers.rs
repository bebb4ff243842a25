//! Imports point only down the list at the top of `src/lib.rs`, and its pure layers are pure.

use std::fs;

use walkdir::WalkDir;

use crate::world::source;

/// The modules, highest first.
fn layers() -> Vec<String> {
    let lib = fs::read_to_string(source("src/lib.rs")).unwrap();
    let list = lib.split("```").nth(1).unwrap().trim_start_matches("text");
    list.split_whitespace().filter(|word| *word != "//!").map(String::from).collect()
}

fn is_test(path: &std::path::Path) -> bool {
    path.ends_with("tests.rs") || path.parent().is_some_and(|folder| folder.ends_with("tests"))
}

/// Each source file of a module, less its tests.
fn files(module: &str) -> Vec<(String, String)> {
    let paths = WalkDir::new(source("src").join(module))
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let sources =
        paths.filter(|path| path.extension().is_some_and(|e| e == "rs") && !is_test(path));
    let code = |text: String| text.split("#[cfg(test)]\nmod tests").next().unwrap().to_owned();
    sources
        .map(|path| (path.display().to_string(), code(fs::read_to_string(&path).unwrap())))
        .collect()
}

#[test]
fn every_module_is_on_the_list() {
    let lib = fs::read_to_string(source("src/lib.rs")).unwrap();
    let declared: Vec<_> =
        lib.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')).collect();
    let mut listed = layers();
    listed.sort();
    assert_eq!(declared, listed);
}

#[test]
fn imports_point_only_down() {
    let layers = layers();
    let path = regex_lite::Regex::new(r"crate::(\{[^}]*|\w+)").unwrap();
    for (rank, module) in layers.iter().enumerate() {
        for (file, code) in files(module) {
            for used in path.captures_iter(&code) {
                // The one exception: lower layers read each agent's profile through the registry.
                if file.ends_with("src/config/mod.rs")
                    && code.matches("crate::agent").count() == 1
                    && code.contains("pub use crate::agent::AgentKind;")
                    && &used[1] == "agent"
                {
                    continue;
                }
                let mut words = used[1].split(|c: char| !c.is_alphanumeric() && c != '_');
                assert!(
                    !words.any(|word| layers[..rank].iter().any(|above| above == word)),
                    "{file}: {}",
                    &used[0]
                );
            }
            assert!(
                !code.contains("super::super::super"),
                "{file}: name a far module from `crate`"
            );
        }
    }
}

#[test]
fn the_pure_layers_touch_no_disk_clock_process_or_environment() {
    let impure = regex_lite::Regex::new(
        r"\b(fs|env|process)::|::now\(\)|\.local\(\)|\.exists\(\)|\.is_dir\(\)",
    )
    .unwrap();
    let is_log_reader = |file: &str| ["/log.rs", "/meter.rs"].iter().any(|it| file.ends_with(it));
    let log_readers = Vec::from_iter(files("agent").into_iter().filter(|it| is_log_reader(&it.0)));
    assert!(log_readers.len() >= 4, "the agents' log readers were not found");
    let layers = ["policy", "agent/transcript", "prd"].into_iter().flat_map(files);
    for (file, code) in layers.chain(log_readers) {
        assert_eq!(impure.find(&code).map(|found| found.as_str()), None, "{file}");
    }
}

#[test]
fn only_advance_changes_a_stage() {
    let change = regex_lite::Regex::new(r"\.set_stage\(|job\.(status|next) = ").unwrap();
    for (file, code) in layers().iter().filter(|it| *it != "job").flat_map(|it| files(it)) {
        let is_allowed = file.ends_with("lifecycle/advance.rs");
        assert!(is_allowed || !change.is_match(&code), "{file}");
    }
}
