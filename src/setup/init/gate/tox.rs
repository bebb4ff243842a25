//! Follows a command into the tox environments that it runs.
//!
//! CI has many versions of Python and a room has one, so each versioned environment becomes `py`.

use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::Regex;
use serde_json::{Value, json};

use super::call::Call;
use super::finding::{Finding, Why};
use super::is_among;
use super::script::Scope;
use super::yaml::{list, texts};
use crate::util::text::shell_word;
use crate::verify::diff::read_ini;

const MOST_ENVIRONMENTS: usize = 50;

pub fn judge(scope: &Scope, call: &Call) -> Option<Vec<Finding>> {
    let arguments = call.plain.strip_prefix(&["tox".to_owned()])?;
    let settings = settings(scope)?;
    if arguments.iter().any(|word| is_among("--notest list config devenv exec", word)) {
        return Some(Vec::new());
    }
    let after = |flag| arguments.iter().skip_while(|word| *word != flag).nth(1).map(String::as_str);
    let pairs = arguments.iter().zip(arguments.iter().skip(1).map(Some).chain([None]));
    let named = pairs.filter_map(|(word, next)| match word.strip_prefix("-e")? {
        "" => next.map(String::as_str),
        joined => Some(joined),
    });
    let named = Vec::from_iter(named).join(",");
    let asked = Some(&*named).filter(|it| !it.is_empty());
    let asked = asked.or(scope.variable("TOXENV")).or(scope.variable("TOX_ENV"));
    let listed =
        texts(&settings["env_list"]).into_iter().chain(texts(&settings["envlist"])).join(",");
    let mut names = generated(asked.unwrap_or(&listed));
    if let Some(factor) = after("-f") {
        names.retain(|name| {
            name.split('-').any(|it| it == factor || is_version(it) && is_version(factor))
        });
    }
    let (versioned, mut names): (Vec<_>, Vec<_>) =
        names.into_iter().partition(|it| it.split('-').any(is_version));
    let on_this_python = |name: &String| {
        name.split('-').map(|it| if is_version(it) { "py" } else { it }).dedup().join("-")
    };
    let first = versioned.first().map(on_this_python).or(names.is_empty().then(|| "py".into()));
    names.splice(..0, first);
    Some(names.iter().unique().flat_map(|name| environment(scope, call, &settings, name)).collect())
}

/// Whether part of a name chooses a Python, as one that only CI knows usually does.
fn is_version(factor: &str) -> bool {
    let number = factor.trim_start_matches("py");
    factor.contains(['$', ')']) || factor == "pypy" || number.starts_with(char::is_numeric)
}

/// The names in a list such as `py{312,313},lint`.
fn generated(list: &str) -> Vec<String> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:\$\(.*\)|\$?\{[^{}]*\}|[^,{}\s])+").expect("it is valid"));
    let expanded =
        |name: &str| {
            // Every second piece is between braces.
            let pieces = name.split(['{', '}']).take(9).enumerate();
            let choices = pieces.map(|(at, it)| {
                if at % 2 == 1 { it.split(',').map(str::trim).collect() } else { vec![it] }
            });
            Vec::from_iter(
                choices.multi_cartesian_product().take(MOST_ENVIRONMENTS).map(|it| it.concat()),
            )
        };
    NAME.find_iter(list).flat_map(|it| expanded(it.as_str())).take(MOST_ENVIRONMENTS).collect()
}

/// The settings in the shape that tox gives them in TOML.
fn settings(scope: &Scope) -> Option<Value> {
    let from_ini = |text: &str| {
        let mut all = json!({"env": {}, "env_run_base": {}});
        for setting in read_ini(&text.replace("\\\n", " ")) {
            let [section, key] = setting.keys()[..] else { continue };
            let tables = match section.split_once(':') {
                Some(("testenv", names)) => generated(names).into_iter().map(Some).collect(),
                _ if section == "testenv" => vec![None],
                _ if section == "tox" && key.starts_with("env") && key.ends_with("list") => {
                    push(&mut all[key], &setting.value);
                    continue;
                }
                _ => continue,
            };
            for name in tables {
                let table = match name {
                    Some(name) => &mut all["env"][name],
                    None => &mut all["env_run_base"],
                };
                push(&mut table[key], &setting.value);
            }
        }
        all
    };
    if let Some(text) = scope.project.text(&scope.path("tox.ini")?) {
        return Some(from_ini(&text));
    }
    let in_pyproject = scope.project.data(&scope.path("pyproject.toml")?)["tool"]["tox"].clone();
    if let Some(text) = in_pyproject["legacy_tox_ini"].as_str() {
        return Some(from_ini(text));
    }
    [scope.project.data(&scope.path("tox.toml")?), in_pyproject].into_iter().find(Value::is_object)
}

fn push(list: &mut Value, line: &str) {
    match list {
        Value::Array(lines) => lines.push(line.into()),
        _ => *list = json!([line]),
    }
}

fn environment(scope: &Scope, call: &Call, settings: &Value, name: &str) -> Vec<Finding> {
    let key = |key: &str| settings["env"][name].get(key).unwrap_or(&settings["env_run_base"][key]);
    let commands =
        ["commands_pre", "commands", "commands_post"].map(key).into_iter().flat_map(list);
    let commands = Vec::from_iter(commands.filter_map(|command| line(command, name)));
    let either = |names: [&str; 2]| Vec::from_iter(names.map(key).into_iter().flat_map(texts));
    let directory = either(["changedir", "change_dir"]).pop().map(filled_in);
    let mut own = scope.inner(&directory.filter(|it| !it.contains('{')).unwrap_or_default());
    for setting in
        either(["setenv", "set_env"]).into_iter().filter_map(|it| for_environment(it, name))
    {
        if let Some((name, value)) =
            filled_in(setting).split_once('=').filter(|it| !it.1.contains('{'))
        {
            own.set(name.trim(), value.trim(), true);
        }
    }
    let mut inside = Vec::from_iter(commands.iter().flat_map(|it| own.clone().judge(it)));
    let is_ignored = key("ignore_outcome") == true
        || texts(key("ignore_outcome")).iter().any(|it| it.eq_ignore_ascii_case("true"));
    inside.iter_mut().for_each(|it| it.rule_out(is_ignored.then_some(&Why::MayFail)));

    // With uv's lock file, uv gives the commands the same packages, and needs no second environment.
    let has_lock = scope.path("uv.lock").is_some_and(|lock| scope.project.files.has(&lock));
    if has_lock && texts(key("runner")) == ["uv-venv-lock-runner"] {
        let flags =
            [("dependency_groups", "--group"), ("extras", "--extra")].map(|(list, flag)| {
                let values =
                    texts(key(list)).into_iter().filter_map(|value| for_environment(value, name));
                let values =
                    values.flat_map(|value| value.split([',', ' '])).filter(|it| !it.is_empty());
                String::from_iter(values.map(|value| format!(" {flag} {}", shell_word(value))))
            });
        let by_uv = |mut finding| {
            if let Finding::Check(check) = &mut finding {
                check.is_verbatim = false;
                if check.needs.is_some() {
                    check.command = format!("uv run --frozen{} {}", flags.concat(), check.command);
                    check.needs = None;
                }
            }
            finding
        };
        return inside.into_iter().map(by_uv).collect();
    }
    let words = [&call.words[0], "-e", &shell_word(name)].map(String::from);
    let has_tox = scope.project.files.has_program("tox");
    let is_by_python = call.runner.first().is_some_and(|it| it.starts_with("python"));
    let runner = if is_by_python && !has_tox { &[] } else { call.runner };
    let own = Call { runner, words: &words, plain: words.to_vec() };
    let mut found = scope.wrapper(&own, inside);
    let is_missing = runner.is_empty() && !has_tox;
    for finding in &mut found {
        let Finding::Check(check) = finding else { continue };
        if !check.is_verbatim {
            continue;
        }
        (check.needs, check.is_verbatim) = (None, own.words == call.words && !is_missing);
        if is_missing && scope.project.files.has_program("uvx") {
            check.command.insert_str(0, "uvx ");
        } else if is_missing {
            finding.rule_out(Some(&Why::Missing("tox".into())));
        }
    }
    found
}

/// One command as a line of shell, without the words that only tox can fill in.
fn line(command: &Value, name: &str) -> Option<String> {
    let word = |word: &Value| match word.as_str() {
        Some(word) if word.contains(['{', '=']) && !word.contains([' ', '\'', '"', ';']) => {
            word.to_owned()
        }
        Some(word) => shell_word(word).into_owned(),
        None => texts(&word["default"]).into_iter().map(shell_word).join(" "),
    };
    let text = match command {
        Value::String(text) => for_environment(text, name)?.to_owned(),
        _ => list(command).iter().map(word).join(" "),
    };
    let text = filled_in(&text);
    // A line that is taken from another section stays, as a command that is not known.
    let is_kept = |(at, word): &(usize, &str)| *at == 0 || !word.contains(['{', '}']);
    let text = text.split_whitespace().enumerate().filter(is_kept).map(|it| it.1).join(" ");
    Some(text.strip_prefix("- ").map_or(text.clone(), |rest| format!("{rest} || true")))
}

/// `text` with the substitutions made whose values are known, or have a default.
fn filled_in(text: &str) -> String {
    static DEFAULTS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\{(?:posargs:?|env:\w+:)([^{}]*)\}|\[\]").expect("it is valid")
    });
    let known = [
        ("{envpython}", "python"),
        ("{env_python}", "python"),
        ("{toxinidir}", "."),
        ("{tox_root}", "."),
        ("{/}", "/"),
    ];
    let text = known.iter().fold(text.to_owned(), |text, (name, value)| text.replace(name, value));
    DEFAULTS.replace_all(&text, "$1").into_owned()
}

/// A line without its condition, such as `lint,docs:`. `None` if that excludes the environment.
fn for_environment<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let Some((condition, rest)) = line.split_once(": ").filter(|(it, _)| !it.contains(' ')) else {
        return Some(line);
    };
    let holds = |factor: &str| {
        let bare = factor.trim_start_matches('!');
        // `py` may be any version.
        (is_version(bare) && name.split('-').contains(&"py"))
            || name.split('-').contains(&bare) != factor.starts_with('!')
    };
    condition.split(',').any(|all| all.split('-').all(holds)).then_some(rest)
}
