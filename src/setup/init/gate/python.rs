//! How a room runs a Python tool: from the project's environment, or fetched on its own.

use super::call::Call;
use super::finding::Why;
use super::script::Scope;
use super::{Project, is_among, within};
use crate::util::text::shell_word;

/// Each lock file, and what runs a command in the environment that a room makes of it.
const ENVIRONMENTS: [(&str, &str); 3] =
    [("uv.lock", "uv run --frozen"), ("poetry.lock", "poetry run"), ("pdm.lock", "pdm run")];

/// The lock file that applies in `directory`, and its runner.
pub fn environment(project: &Project, directory: &str) -> Option<(String, &'static str)> {
    let places = [directory, ""].into_iter().flat_map(|place| ENVIRONMENTS.map(|it| (place, it)));
    let mut locks =
        places.filter_map(|(place, (lock, runner))| Some((within(place, lock)?, runner)));
    locks.find(|(lock, _)| project.files.has(lock))
}

/// `command`, run in the project's environment.
pub fn in_environment(project: &Project, directory: &str, command: &str) -> String {
    if let Some((_, runner)) = environment(project, directory) {
        return format!("{runner} {command}");
    }
    let has_venv = directory.is_empty() && project.files.has(".venv/pyvenv.cfg");
    match command.split_once(' ').unwrap_or((command, "")) {
        ("python" | "python3", rest) if has_venv => format!(".venv/bin/python {rest}"),
        ("pytest" | "mypy", _) if has_venv => format!(".venv/bin/python -m {command}"),
        _ if has_venv => format!("PATH=\"$PWD/.venv/bin:$PATH\" {command}"),
        ("python", rest) if !project.files.has_program("python") => format!("python3 {rest}"),
        _ => command.into(),
    }
}

/// The words that run the program of `package` with `plugins`, whether or not the project lists it.
pub fn on_its_own(
    project: &Project,
    package: &str,
    version: Option<&str>,
    plugins: &[&str],
) -> Result<String, Why> {
    let has = |program| project.files.has_program(program);
    let lock = environment(project, "").and_then(|(lock, _)| project.text(&lock));
    let is_locked = lock.is_some_and(|text| text.contains(&format!("\nname = \"{package}\"\n")));
    let pinned = |mark: &str| version.map_or(package.into(), |it| format!("{package}{mark}{it}"));
    if has("uvx") && (version.is_some() || !is_locked && !has(package)) {
        let with = plugins.iter().map(|plugin| format!("--with {} ", shell_word(plugin)));
        Ok(format!("uvx {}{}", String::from_iter(with), pinned("@")))
    } else if is_locked || has(package) {
        Ok(package.into())
    } else if has("pipx") && plugins.is_empty() {
        Ok(format!("pipx run {}", pinned("==")))
    } else {
        Err(Why::Missing(format!("{package} (or uv, to fetch it)")))
    }
}

/// The runner of `call`, without the choice of a Python that a room could not download.
pub fn portable_runner(scope: &Scope, call: &Call) -> Result<Vec<String>, Why> {
    let files = scope.project.files;
    match call.runner {
        [uvx, ..] if uvx == "uvx" && !files.has_program("uvx") => {
            let is_there = files.has_program(&call.words[0]);
            if is_there { Ok(Vec::new()) } else { Err(Why::Missing("uv".into())) }
        }
        [uv, ..] if is_among("uv uvx", uv) => {
            let mut words = call.runner.to_vec();
            if let Some(at) = words.iter().position(|word| is_among("--python -p", word)) {
                words.drain(at..(at + 2).min(words.len()));
            }
            words.retain(|word| !word.starts_with("--python="));
            Ok(words)
        }
        runner => Ok(runner.to_vec()),
    }
}

/// Whether the project's settings make a plain `ruff check` rewrite files.
pub fn ruff_fixes(scope: &Scope) -> bool {
    let read = |name| scope.path(name).map(|path| scope.project.data(&path)).unwrap_or_default();
    let settings =
        [read("ruff.toml"), read(".ruff.toml"), read("pyproject.toml")["tool"]["ruff"].clone()];
    settings.iter().any(|it| it["fix"] == true)
}
