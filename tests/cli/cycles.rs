//! No files of one top-level module import each other, directly or by way of others.
//!
//! A name counts against the file that defines it, whichever parent re-exports it. A type's file
//! also imports each file that adds a method to the type which it calls.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use regex_lite::Regex;
use walkdir::WalkDir;

use crate::world::source;

/// The code of each module, by its path from the crate's root, such as `kg::view`.
struct Tree {
    code: BTreeMap<String, String>,
    /// For each module, the name that each of its `use`s binds, and the path that it stands for.
    uses: BTreeMap<String, Vec<(String, String)>>,
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).unwrap()
}

/// `a::{b, c::{self, d as e}}` binds `b`, `c` and `e`.
fn bindings(tree: &str) -> Vec<(String, String)> {
    let innermost = pattern(r"([\w:]*)\{([^{}]*)\}");
    let mut flat = tree.to_owned();
    while flat.contains('{') {
        let spread = |group: &regex_lite::Captures| {
            let items = group[2].split(',').map(str::trim).filter(|item| !item.is_empty());
            items.map(|item| format!("{}{item}", &group[1])).collect::<Vec<_>>().join(",")
        };
        flat = innermost.replace_all(&flat, spread).into_owned();
    }
    let bind = |item: &str| {
        let item = item.replace("::self", "");
        let name = item.rsplit([':', ' ']).next().unwrap().to_owned();
        (name, item.split(' ').next().unwrap().to_owned())
    };
    flat.split(',').map(bind).collect()
}

impl Tree {
    fn new(files: impl IntoIterator<Item = (String, String)>) -> Tree {
        let prose = pattern(r##"(?s)//[^\n]*|r#".*?"#|\br"[^"]*"|'\\?"'|"(?:[^"\\]|\\.)*""##);
        let statement = pattern(r"\buse ([^;]+);");
        let mut tree = Tree { code: BTreeMap::new(), uses: BTreeMap::new() };
        for (module, text) in files {
            let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let code = prose.replace_all(text, "");
            let uses = statement.captures_iter(&code).flat_map(|found| bindings(&found[1]));
            tree.uses.insert(module.clone(), uses.collect());
            tree.code.insert(module, statement.replace_all(&code, "").into_owned());
        }
        tree
    }

    fn of_the_library() -> Tree {
        let root = source("src");
        let paths = WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
        Tree::new(paths.filter_map(|path| {
            let name = path.strip_prefix(&root).ok()?.to_str()?.strip_suffix(".rs")?;
            let module = name.trim_end_matches("/mod").replace('/', "::");
            (!module.ends_with("::tests")).then(|| (module, fs::read_to_string(&path).unwrap()))
        }))
    }

    /// The module that defines what `path` names in `from`. `None` for another crate's.
    fn resolve(&self, from: &str, path: &str) -> Option<String> {
        let mut module = from.to_owned();
        for (place, step) in path.split("::").enumerate() {
            let child = format!("{module}::{step}").trim_start_matches(':').to_owned();
            let bound = || self.uses.get(&module)?.iter().find(|(name, _)| name == step);
            module = match step {
                "crate" => String::new(),
                "self" => module,
                "super" => module.rsplit_once("::").unwrap_or_default().0.to_owned(),
                _ if self.code.contains_key(&child) => child,
                _ => match bound() {
                    // `use anyhow::anyhow` binds the name that its own path starts with.
                    Some((_, target)) if target.split("::").next() == Some(step) => return None,
                    Some((_, target)) => self.resolve(&module, target)?,
                    None => return (place > 0).then_some(module),
                },
            };
        }
        Some(module)
    }

    fn imports(&self) -> BTreeMap<String, BTreeSet<String>> {
        let inline = pattern(r"\b[a-z_][a-z_0-9]*(?:::\w+)+");
        let inherent = pattern(r"(?ms)^impl(?:<[^>\n]*>)? ([\w:]+)(?:<[^>\n]*>)? \{$(.*?)^\}");
        let method = pattern(r"pub(?:\([^)]*\))? fn (\w+)");
        let mut imports: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        let mut note = |from: &str, to: &str| {
            if from != to && top(from) == top(to) {
                imports.entry(from.to_owned()).or_default().insert(to.to_owned());
            }
        };
        for (module, code) in &self.code {
            let used = self.uses[module].iter().map(|(_, path)| path.as_str());
            let paths = used.chain(inline.find_iter(code).map(|path| path.as_str()));
            paths.filter_map(|path| self.resolve(module, path)).for_each(|to| note(module, &to));

            for block in inherent.captures_iter(code) {
                let Some(owner) = self.resolve(module, &block[1]) else { continue };
                let is_called = |name: regex_lite::Captures| {
                    let calls = [format!(".{}(", &name[1]), format!("{}::{}", &block[1], &name[1])];
                    calls.iter().any(|call| self.code[&owner].contains(call))
                };
                if method.captures_iter(&block[2]).any(is_called) {
                    note(&owner, module);
                }
            }
        }
        imports
    }

    /// One cycle of each top-level module that has any.
    fn cycles(&self) -> BTreeMap<String, String> {
        let mut left = self.imports();
        // A file that imports none of those left is in no cycle.
        while let Some(leaf) =
            left.keys().find(|it| left[*it].iter().all(|to| !left.contains_key(to)))
        {
            left.remove(&leaf.clone());
        }
        let mut cycles = BTreeMap::new();
        for start in left.keys() {
            let mut walk = vec![start.as_str()];
            loop {
                let next = left[walk[walk.len() - 1]].iter().find(|to| left.contains_key(*to));
                let next = next.unwrap().as_str();
                let seen = walk.iter().position(|step| *step == next);
                walk.push(next);
                if let Some(first) = seen {
                    cycles.entry(top(start).to_owned()).or_insert(walk[first..].join(" -> "));
                    break;
                }
            }
        }
        cycles
    }
}

fn top(module: &str) -> &str {
    module.split("::").next().unwrap()
}

#[test]
fn no_files_of_one_module_import_each_other() {
    let cycles = Tree::of_the_library().cycles();
    assert!(cycles.is_empty(), "move what these share to a file of its own: {cycles:#?}");
}

#[test]
fn a_cycle_is_found_however_it_is_spelled() {
    let parent = "mod a; mod b; pub use a::A; pub use b::B; pub struct P; fn f(p: P) { p.go() }";
    let cases = [
        ("use super::B;", "", None),
        ("use super::B;", "// super::A\nconst S: &str = \"super::A\";", None),
        ("use super::B;", "#[cfg(test)]\nmod tests {\n use crate::m::A; }", None),
        ("use super::B;", "use super::{a::{self, A}};", Some("m::a -> m::b -> m::a")),
        ("use crate::m::B as C;", "fn f() { super::A::new() }", Some("m::a -> m::b -> m::a")),
        ("use super::P;", "", Some("m -> m::a -> m")),
    ];
    let cycle = |files: [(&str, &str); 3]| {
        Tree::new(files.map(|(module, code)| (module.to_owned(), code.to_owned())))
            .cycles()
            .remove("m")
    };
    for (a, b, expected) in cases {
        assert_eq!(
            cycle([("m", parent), ("m::a", a), ("m::b", b)]).as_deref(),
            expected,
            "{a} {b}"
        );
    }
    let owner = "pub struct A; fn f(a: A) { a.go() }";
    let spread = "use super::A;\nimpl A {\n    pub(super) fn go(&self) {}\n}";
    assert!(cycle([("m", "pub use a::A;"), ("m::a", owner), ("m::b", spread)]).is_some());
}
