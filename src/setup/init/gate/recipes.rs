//! Follows a command into the make target, the just recipe or the shell script that it runs.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use super::call::{Call, is_name};
use super::finding::{Finding, Why};
use super::is_among;
use super::script::Scope;

const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
const JUSTFILES: [&str; 3] = ["justfile", "Justfile", ".justfile"];
const MOST_BYTES: usize = 4000;
const INCLUDES: &str = "include -include sinclude import";
const MOST_INCLUDES: usize = 50;

pub fn judge(scope: &Scope, call: &Call) -> Option<Vec<Finding>> {
    let inside = match &**call.plain.first()? {
        "make" | "gmake" => targets(scope, &MAKEFILES, &call.plain[1..])?,
        "just" => targets(scope, &JUSTFILES, &call.plain[1..])?,
        "bash" | "sh" => {
            shell_script(scope, call.plain[1..].iter().find(|it| !it.starts_with('-'))?, true)?
        }
        _ if call.words[0].contains('/') => shell_script(scope, &call.words[0], false)?,
        _ => return None,
    };
    Some(scope.wrapper(call, inside))
}

fn shell_script(scope: &Scope, name: &str, is_shell: bool) -> Option<Vec<Finding>> {
    let text = scope.project.text(&scope.path(name)?)?;
    let is_shell = is_shell || names_a_shell(text.lines().next()?);
    // Many scripts put `venv/bin/` before each tool, if there is such a directory.
    let text = text.replace("${PREFIX}", "");
    (is_shell || name.ends_with(".sh")).then(|| run_as_script(scope.inner(""), &text))
}

/// Judges a script with the options of its `#!` line.
fn run_as_script(mut scope: Scope, text: &str) -> Vec<Finding> {
    let first = text.lines().next().filter(|line| line.starts_with("#!")).unwrap_or_default();
    scope.strictness.set(&Vec::from_iter(first.split(' ')));
    scope.judge(text)
}

fn names_a_shell(first_line: &str) -> bool {
    first_line.starts_with("#!")
        && first_line.split([' ', '/']).any(|it| is_among("sh bash zsh", it))
}

/// What the targets among `arguments` run, with all that they depend on.
fn targets(scope: &Scope, names: &[&str], arguments: &[String]) -> Option<Vec<Finding>> {
    let (mut directory, mut wanted, mut given) = ("", Vec::new(), Vec::new());
    let mut arguments = arguments.iter();
    while let Some(word) = arguments.next() {
        match word.split_once('=') {
            _ if word == "-C" => directory = arguments.next()?,
            _ if word.starts_with("-f") || has_long_path_flag(word) => return None,
            _ if word.starts_with('-') || word.parse::<u32>().is_ok() => {}
            Some((name, value)) => given.push((name.to_owned(), value.to_owned())),
            None => wanted.push(word.clone()),
        }
    }
    let mut scope = scope.inner(directory);
    let mut file = names.iter().find_map(|name| Recipes::read(&scope, name))?;
    if !given.is_empty() {
        Rc::make_mut(&mut file).variables.extend(given);
    }
    for name in &file.exported {
        scope.set(name, file.expand(&format!("$({name})")).trim_matches('"'), true);
    }
    if wanted.is_empty() {
        wanted.push(file.variables.get(".DEFAULT_GOAL").or(file.first.as_ref())?.clone());
    }
    if !wanted.iter().all(|name| file.rule_for(name).is_some()) {
        return None;
    }
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    wanted.iter().for_each(|name| file.run(&scope, name, 0, &mut seen, &mut found));
    Some(found)
}

fn has_long_path_flag(word: &str) -> bool {
    ["--file", "--makefile", "--justfile", "--directory"].iter().any(|flag| word.starts_with(flag))
}

#[derive(Clone, Default)]
struct Rule {
    needs: String,
    lines: Vec<String>,
}

/// A makefile or a justfile. Both branches of each conditional count.
#[derive(Clone, Default)]
pub struct Recipes {
    rules: HashMap<String, Rule>,
    first: Option<String>,
    variables: HashMap<String, String>,
    /// The variables that its commands get.
    exported: Vec<String>,
    /// The targets that hold a `%`.
    patterns: Vec<String>,
    /// Whether files that we could not read may add rules.
    has_includes: bool,
}

/// A makefile's text, with that of each file that it includes by a plain name. `room` counts them down.
fn with_includes(scope: &Scope, text: &str, room: &mut usize) -> String {
    let mut line_of = |line: &str| {
        let (word, names) = line.split_once(' ').filter(|it| is_among(INCLUDES, it.0))?;
        let mut read = |name: &str| {
            *room = room.checked_sub(1)?;
            let text = scope.project.text(&scope.path(name.trim_matches(['\'', '"']))?)?;
            Some(with_includes(scope, &text, room))
        };
        let each = |name| read(name).unwrap_or_else(|| format!("{word} {name}"));
        Some(Vec::from_iter(names.split_whitespace().map(each)).join("\n"))
    };
    Vec::from_iter(text.lines().map(|line| line_of(line).unwrap_or_else(|| line.into()))).join("\n")
}

impl Recipes {
    fn read(scope: &Scope, name: &str) -> Option<Rc<Recipes>> {
        let path = scope.path(name)?;
        let known = scope.project.recipes.borrow().get(&path).cloned();
        known.or_else(|| {
            let text = with_includes(scope, &scope.project.text(&path)?, &mut { MOST_INCLUDES });
            let file = Rc::new(Recipes::parse(&text));
            scope.project.recipes.borrow_mut().insert(path, file.clone());
            Some(file)
        })
    }

    fn parse(text: &str) -> Recipes {
        static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(?:export +|override +)?([\w.-]+)\s*([:?+!]*)=\s*(.*)")
                .expect("it is valid")
        });
        let mut file = Recipes::default();
        file.variables.extend(
            [
                ("MAKE", "make"),
                ("CC", "cc"),
                ("CXX", "g++"),
                ("RM", "rm"),
                ("CURDIR", "."),
                ("PWD", "."),
                ("HOME", "$$HOME"),
            ]
            .map(|(a, b)| (a.into(), b.into())),
        );
        let mut current: Vec<String> = Vec::new();
        let text = text.replace("\\\n", " ");
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            let code = line.split('#').next().unwrap_or_default().trim();
            let first = code.split(' ').next().unwrap_or_default();
            if line.starts_with(['\t', ' ']) && !current.is_empty() {
                current.iter().for_each(|name| file.rule(name).lines.push(line.trim().into()));
            } else if let Some(name) = code.strip_prefix("define ") {
                let body = lines.by_ref().map(str::trim).take_while(|line| *line != "endef");
                let body = Vec::from_iter(body.map(|line| line.trim_start_matches('@'))).join("\n");
                file.variables.insert(name.trim_end_matches([' ', ':', '=']).into(), body);
                current.clear();
            } else if let Some(found) = ASSIGNMENT.captures(code) {
                file.exported.extend((first == "export").then(|| found[1].into()));
                let value = file.variables.entry(found[1].into()).or_default();
                match &found[2] {
                    "+" => *value += &format!(" {}", &found[3]),
                    "!" => *value = format!("$$({})", &found[3]),
                    _ => *value = found[3].into(),
                }
                current.clear();
            } else if first == "export" {
                file.exported.extend(code.split_whitespace().skip(1).map(String::from));
            } else if is_among(INCLUDES, first) || first == "mod" {
                file.has_includes = true;
            } else if let Some((names, rest)) = code
                .split_once(':')
                .filter(|it| !it.1.split(';').next().unwrap_or_default().contains('='))
            {
                let (needs, inline) = rest.split_once(';').unwrap_or((rest, ""));
                let names = file.expand(names.trim_start_matches('@'));
                current = names.split_whitespace().take(20).map(String::from).collect();
                for name in &current {
                    file.rule(name).needs += &format!(" {}", needs.trim_start_matches(':'));
                    file.rule(name).lines.push(inline.into());
                }
                file.first =
                    file.first.or(current.first().filter(|it| !it.starts_with('.')).cloned());
            }
        }
        file.patterns = file.rules.keys().filter(|name| name.contains('%')).cloned().collect();
        file.patterns.sort_by_key(|pattern| (usize::MAX - pattern.len(), pattern.clone()));
        file
    }

    /// A target's own rule, or else that of the longest pattern that fits it.
    fn rule_for(&self, name: &str) -> Option<&Rule> {
        let fits = |pattern: &&String| {
            pattern.split_once('%').is_some_and(|it| name.starts_with(it.0) && name.ends_with(it.1))
        };
        self.rules.get(name).or_else(|| self.rules.get(self.patterns.iter().find(fits)?))
    }

    /// Whether a line's program is a variable that only the environment could give.
    fn runs_an_unset_variable(&self, line: &str) -> bool {
        let program = line.trim_start_matches(['@', '-', '+', ' ']).split(' ').next();
        let name = program.and_then(|it| {
            it.strip_prefix(['$'])?.strip_prefix(['(', '{'])?.strip_suffix([')', '}'])
        });
        name.is_some_and(|name| is_name(name) && !self.variables.contains_key(name))
    }

    fn rule(&mut self, name: &str) -> &mut Rule {
        self.rules.entry(name.into()).or_default()
    }

    /// `text` as the shell gets it. What only make can compute becomes a variable of the shell's.
    fn expand(&self, text: &str) -> String {
        static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\$\$|\$[({]([\w.-]+)[)}]|\{\{ *([\w-]+) *\}\}").expect("it is valid")
        });
        let mut text = text.to_owned();
        for _ in 0..5 {
            let mut room = MOST_BYTES.saturating_sub(text.len());
            let value = |found: &Captures| {
                let Some(name) = found.get(1).or(found.get(2)) else { return "$$".to_owned() };
                let known = self.variables.get(name.as_str()).filter(|value| value.len() < room);
                room -= known.map_or(0, String::len);
                let is_unset = !self.has_includes && !self.variables.contains_key(name.as_str());
                let unknown =
                    || if is_unset { String::new() } else { format!("${}", name.as_str()) };
                known.cloned().unwrap_or_else(unknown)
            };
            text = REFERENCE.replace_all(&text, value).into_owned();
        }
        let in_shell =
            [("$(shell ", "$("), ("$(wildcard ", "$(ls "), ("$(info ", ": $(: "), ("$$", "$")];
        in_shell.iter().fold(text, |text, (own, shell)| text.replace(own, shell))
    }

    fn run(
        &self,
        scope: &Scope,
        name: &str,
        depth: usize,
        seen: &mut HashSet<String>,
        found: &mut Vec<Finding>,
    ) {
        if !seen.insert(name.into()) {
            return;
        }
        let Some(rule) = self.rule_for(name).filter(|_| depth < 20) else {
            let is_file = name.contains(['.', '/'])
                || scope.path(name).is_some_and(|it| scope.project.files.has(&it));
            if depth >= 20 || !is_file {
                found.push(Finding::unfit(&format!("make {name}"), Why::Unknown));
            }
            return;
        };
        for needed in self
            .expand(&rule.needs)
            .split([' ', '\t', '(', ')'])
            .filter(|it| !it.is_empty() && !is_among("| &&", it))
        {
            self.run(scope, needed, depth + 1, seen, found);
        }
        // Just runs such a recipe as one script.
        if let Some(first) = rule.lines.get(1).filter(|line| line.starts_with("#!")) {
            return found.extend(match names_a_shell(first) {
                true => run_as_script(scope.clone(), &self.expand(&rule.lines[1..].join("\n"))),
                false => vec![Finding::unfit(name, Why::Unknown)],
            });
        }
        for written in &rule.lines {
            if self.runs_an_unset_variable(written) {
                found.push(Finding::unfit(written, Why::Unknown));
            }
            let line = self.expand(written);
            let command = line.trim_start_matches(['@', '-', '+', ' ']);
            let is_forgiven = line[..line.len() - command.len()].contains('-');
            let mut own = scope.clone().judge(command);
            own.iter_mut().for_each(|it| it.rule_out(is_forgiven.then_some(&Why::MayFail)));
            found.append(&mut own);
        }
    }
}
