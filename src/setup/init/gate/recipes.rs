//! Follows a command into the make target, the just recipe or the shell script that it runs.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use super::is_among;
use super::script::{Call, Finding, Scope, Why};

const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
const JUSTFILES: [&str; 3] = ["justfile", "Justfile", ".justfile"];
const MOST_BYTES: usize = 4000;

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
    let first = text.lines().next()?;
    let names_a_shell =
        first.starts_with("#!") && first.split([' ', '/']).any(|it| is_among("sh bash zsh", it));
    // Many scripts put `venv/bin/` before each tool, if there is such a directory.
    let text = text.replace("${PREFIX}", "");
    (is_shell || names_a_shell || name.ends_with(".sh")).then(|| scope.inner("").judge(&text))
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
    let scope = scope.inner(directory);
    let text = names.iter().find_map(|name| scope.project.text(&scope.path(name)?))?;
    let mut file = Recipes::parse(&text);
    file.variables.extend(given);
    if wanted.is_empty() {
        wanted.push(file.variables.get(".DEFAULT_GOAL").or(file.first.as_ref())?.clone());
    }
    if !wanted.iter().all(|name| file.rules.contains_key(name)) {
        return None;
    }
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    wanted.iter().for_each(|name| file.run(&scope, name, 0, &mut seen, &mut found));
    Some(found)
}

fn has_long_path_flag(word: &str) -> bool {
    ["--file", "--makefile", "--justfile", "--directory"].iter().any(|flag| word.starts_with(flag))
}

#[derive(Default)]
struct Rule {
    needs: String,
    lines: Vec<String>,
}

/// A makefile or a justfile. Both branches of each conditional count.
#[derive(Default)]
struct Recipes {
    rules: HashMap<String, Rule>,
    first: Option<String>,
    variables: HashMap<String, String>,
    /// Whether other files may add rules.
    has_includes: bool,
}

impl Recipes {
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
        for line in text.replace("\\\n", " ").lines() {
            let code = line.split('#').next().unwrap_or_default().trim();
            let first = code.split(' ').next().unwrap_or_default();
            if line.starts_with(['\t', ' ']) && !current.is_empty() {
                current.iter().for_each(|name| file.rule(name).lines.push(line.trim().into()));
            } else if let Some(found) = ASSIGNMENT.captures(code) {
                let value = file.variables.entry(found[1].into()).or_default();
                match &found[2] {
                    "+" => *value += &format!(" {}", &found[3]),
                    "!" => *value = format!("$$({})", &found[3]),
                    _ => *value = found[3].into(),
                }
                current.clear();
            } else if is_among("include -include sinclude import mod", first) {
                file.has_includes = true;
            } else if let Some((names, rest)) =
                code.split_once(':').filter(|it| !it.1.contains('='))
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
        file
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
        let Some(rule) = self.rules.get(name).filter(|_| depth < 20) else {
            let is_file = name.contains(['.', '/'])
                || scope.path(name).is_some_and(|it| scope.project.files.has(&it));
            if depth >= 20 || self.has_includes && !is_file {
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
        for line in rule.lines.iter().map(|line| self.expand(line)) {
            let command = line.trim_start_matches(['@', '-', '+', ' ']);
            let is_forgiven = line[..line.len() - command.len()].contains('-');
            let mut own = scope.clone().judge(command);
            own.iter_mut().for_each(|it| it.rule_out(is_forgiven.then_some(&Why::MayFail)));
            found.append(&mut own);
        }
    }
}
