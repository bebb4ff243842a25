//! Turns the hooks of `.pre-commit-config.yaml` into commands of their own, because pre-commit clones
//! each hook from a host that a room can't reach.

use itertools::Itertools;
use serde_json::Value;

use super::call::Call;
use super::choice::Choice;
use super::finding::{Finding, Why};
use super::script::Scope;
use super::yaml::{list, text, texts};
use super::{Project, is_among, python};
use crate::util::text::{has_any, shell_word};

const FILE: &str = ".pre-commit-config.yaml";
const PYTHON: &str = "'*.py' '*.pyi'";

/// How a hook's program is had, and given its files.
#[derive(Clone, Copy)]
enum Runs {
    /// A Python package, which finds the project's files by itself.
    Walking,
    /// A Python package, which needs the files that match these patterns.
    On(&'static str),
    /// A program that the project or the machine has, on the whole project.
    Whole,
}

/// The ids of each known hook, its command, and its arguments unless the config gives any.
const HOOKS: &[(&str, &str, &str, Runs)] = &[
    ("ruff ruff-check", "ruff check --force-exclude", "", Runs::Walking),
    ("ruff-format", "ruff format --force-exclude", "", Runs::Walking),
    ("black", "black", "", Runs::Walking),
    ("isort", "isort --filter-files", "", Runs::On(PYTHON)),
    ("flake8", "flake8", "", Runs::On("'*.py'")),
    ("mypy", "mypy", "--ignore-missing-imports --scripts-are-modules", Runs::On(PYTHON)),
    ("codespell", "codespell", "", Runs::On("")),
    ("yamllint", "yamllint", "", Runs::On("'*.yml' '*.yaml'")),
    ("eslint", "eslint .", "", Runs::Whole),
    ("biome-check biome-ci", "biome check", "", Runs::Whole),
    ("fmt cargo-fmt", "cargo fmt", "", Runs::Whole),
    ("clippy", "cargo clippy", "-- -D warnings", Runs::Whole),
    ("cargo-check", "cargo check", "", Runs::Whole),
    ("go-vet go-vet-mod", "go vet ./...", "", Runs::Whole),
    ("go-fmt", "gofmt -l .", "", Runs::Whole),
    ("golangci-lint golangci-lint-full", "golangci-lint run", "", Runs::Whole),
    ("typos", "typos", "", Runs::Whole),
];

pub fn read(project: &Project, choice: &mut Choice) {
    match project.yaml(FILE) {
        Some(Ok(config)) => choice.add(FILE, hooks(&Scope::new(project), &config), true),
        Some(Err(why)) => choice.note_unreadable(FILE, why),
        None => {}
    }
}

/// A run of pre-commit is never proposed, as [`read`] proposes its hooks.
pub fn judge(call: &Call) -> Option<Vec<Finding>> {
    is_among("pre-commit pre_commit prek", call.plain.first()?)
        .then(|| vec![Finding::unfit(&call.text(), Why::RunsHooks)])
}

fn hooks(scope: &Scope, config: &Value) -> Vec<Finding> {
    let source = scope.project.text(FILE).unwrap_or_default();
    let mut found = Vec::new();
    for repo in list(&config["repos"]).iter().filter(|repo| repo["repo"] != "meta") {
        for hook in list(&repo["hooks"]).iter().take_while(|_| scope.project.may_go_on()) {
            let stages = texts(hook.get("stages").unwrap_or(&config["default_stages"]));
            if !stages.is_empty()
                && !stages.iter().any(|it| is_among("commit pre-commit push pre-push", it))
            {
                continue;
            }
            let id = text(&hook["id"]);
            let own = checks(scope, config, repo, hook, version(text(&repo["rev"]), &source));
            for mut finding in own.unwrap_or_else(|why| vec![Finding::unfit(id, why)]) {
                if let Finding::Check(check) = &mut finding {
                    check.source = Some(format!("{FILE}, hook {id}"));
                }
                found.push(finding);
            }
        }
    }
    found
}

fn checks(
    scope: &Scope,
    config: &Value,
    repo: &Value,
    hook: &Value,
    version: Option<&str>,
) -> Result<Vec<Finding>, Why> {
    let filters = filters(config, hook).ok_or(Why::NeedsPreCommit)?;
    let given = hook.get("args").map(|args| texts(args).into_iter().map(argument).join(" "));
    let (command, patterns) = if repo["repo"] == "local" {
        let passes_files = hook["pass_filenames"] != "false" && hook["files"] != "^$";
        let patterns =
            passes_files.then(|| patterns_of(hook).ok_or(Why::NeedsPreCommit)).transpose()?;
        (format!("{} {}", text(&hook["entry"]), given.unwrap_or_default()), patterns)
    } else {
        let known = HOOKS.iter().find(|known| is_among(known.0, text(&hook["id"])));
        let &(_, command, usual, runs) = known.ok_or(Why::NeedsPreCommit)?;
        let arguments = given.as_deref().unwrap_or(usual);
        let (package, rest) = command.split_once(' ').unwrap_or((command, ""));
        let plugins = texts(&hook["additional_dependencies"]);
        let program = || python::on_its_own(scope.project, package, version, &plugins);
        match runs {
            Runs::Whole if !is_for_this_project(scope.project, command) => {
                return Err(Why::NeedsPreCommit);
            }
            Runs::Whole => (format!("{command} {arguments}"), None),
            _ if hook["pass_filenames"] == "false" => {
                (format!("{} {rest} {arguments}", program()?), None)
            }
            Runs::Walking if filters.is_empty() => (
                format!("{} {} {arguments} .", program()?, rest.replace("--force-exclude", "")),
                None,
            ),
            Runs::Walking => (format!("{} {rest} {arguments}", program()?), Some(PYTHON.into())),
            Runs::On(patterns) => {
                (format!("{} {rest} {arguments}", program()?), Some(patterns.into()))
            }
        }
    };
    let mut found = scope.clone().judge(&command);
    for finding in &mut found {
        if let (Finding::Check(check), Some(patterns)) = (finding, &patterns) {
            check.files =
                Some(format!("git ls-files -z {patterns}").trim_end().to_owned() + &filters);
        }
    }
    Ok(found)
}

/// Whether the project itself has what a hook's `command` needs.
fn is_for_this_project(project: &Project, command: &str) -> bool {
    match command.split(' ').next() {
        Some("cargo") => project.files.has("Cargo.toml"),
        Some(name @ ("eslint" | "biome")) => {
            project.text("package.json").is_some_and(|it| it.contains(name))
        }
        _ => true,
    }
}

/// Quotes only the value of `--flag=value`, so that the flag can still be recognised.
fn argument(word: &str) -> String {
    word.splitn(2, '=').map(shell_word).join("=")
}

/// The version that `rev` names, or that a `# frozen:` comment beside it does.
fn version<'a>(rev: &'a str, source: &'a str) -> Option<&'a str> {
    let frozen =
        source.lines().filter(|line| line.contains(rev)).find_map(|it| it.split_once("# frozen:"));
    let version = frozen.map_or(rev, |(_, version)| version.trim()).trim_start_matches('v');
    (version.contains('.') && version.chars().all(|c| c.is_ascii_digit() || c == '.'))
        .then_some(version)
}

/// Git's patterns for the `types` of a hook. `None` if one of them is not known.
fn patterns_of(hook: &Value) -> Option<String> {
    let pattern = |kind| match kind {
        "python" => Some("'*.py'"),
        "pyi" => Some("'*.pyi'"),
        "javascript" => Some("'*.js'"),
        "ts" => Some("'*.ts'"),
        "tsx" => Some("'*.tsx'"),
        "rust" => Some("'*.rs'"),
        "go" => Some("'*.go'"),
        "ruby" => Some("'*.rb'"),
        "shell" => Some("'*.sh'"),
        _ => None,
    };
    let kinds = [&hook["types"], &hook["types_or"]].into_iter().flat_map(texts);
    let kinds = kinds.filter(|kind| !is_among("file text", kind));
    Some(kinds.map(pattern).collect::<Option<Vec<_>>>()?.join(" "))
}

/// The `grep` commands for the `files` and `exclude` that apply to a hook. `None` if one of them is
/// beyond a POSIX regular expression.
fn filters(config: &Value, hook: &Value) -> Option<String> {
    let mut filters = String::new();
    for (table, (key, flags)) in
        [config, hook].into_iter().cartesian_product([("files", "-zE"), ("exclude", "-zvE")])
    {
        let regex = text(&table[key]).trim();
        let regex = match regex.strip_prefix("(?x)") {
            Some(verbose) => verbose
                .lines()
                .flat_map(|it| it.split('#').next())
                .flat_map(str::split_whitespace)
                .collect(),
            None => regex.to_owned(),
        };
        let regex = regex.replace("(?:", "(").replace(r"\d", "[0-9]").replace(r"\/", "/");
        if has_any(&regex, &["(?", "*?", "+?"]) {
            return None;
        }
        if !regex.is_empty() && regex != "^$" {
            filters += &format!(" | grep {flags} -e {}", shell_word(&regex));
        }
    }
    Some(filters)
}
