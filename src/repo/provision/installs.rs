//! Chooses the commands that set up a room, and the files whose change means that they must run
//! again.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use glob::Pattern;
use itertools::Itertools;

use crate::config::Project;
use crate::config::toolchains::{NODE_MODULES, TOOLCHAINS, Toolchain};
use crate::util::text;

/// Task runners, each with the file that it reads by default.
const RUNNERS: [(&str, &str); 2] = [("just", "justfile"), ("make", "makefile")];

/// `npm ci` empties `node_modules` first. These commands keep what is up to date, and still run the
/// install scripts.
const NPM_IN_PLACE: &str = "npm install --no-save --no-audit --no-fund && npm rebuild";

/// The command that brings a checkout up to date with the lock file of this name.
pub fn install_for(lock: &str) -> Option<&'static str> {
    TOOLCHAINS.iter().find(|tool| tool.locks().any(|name| name == lock))?.install
}

/// The project's `setup`, or else one install for each kind of directory, such as `node_modules`,
/// from the lock file nearest to `subdir`.
pub fn commands(settings: &Project, top: &Path, subdir: &Path) -> Vec<String> {
    if let Some(commands) = settings.setup {
        return commands.to_vec();
    }
    let nearest = |into: &str| {
        subdir.ancestors().find_map(|dir| {
            let is_used =
                |tool: &&Toolchain| tool.locks().any(|it| top.join(dir).join(it).exists());
            let mut tools = TOOLCHAINS.iter().filter(|tool| tool.installs_into == Some(into));
            let command = tools.find(is_used)?.install?;
            Some(match dir.to_string_lossy() {
                name if name.is_empty() => command.to_owned(),
                name => format!("cd ./{} && {command}", text::shell_word(&name)),
            })
        })
    };

    TOOLCHAINS.iter().filter_map(|tool| tool.installs_into).unique().filter_map(nearest).collect()
}

fn lock_names() -> impl Iterator<Item = &'static str> {
    TOOLCHAINS.iter().flat_map(Toolchain::locks)
}

/// Filters `paths` to the likely inputs of `commands`: lock files, manifests, and files that they
/// name.
pub fn inputs(commands: &[String], mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let ends_word = |c: char| c.is_whitespace() || "/\"'=;&|()<>".contains(c);
    let mut named: HashSet<String> =
        commands.iter().flat_map(|line| line.split(ends_word)).map(str::to_lowercase).collect();
    for (program, file) in RUNNERS {
        if named.contains(program) {
            named.insert(file.to_owned());
        }
    }
    let manifests = TOOLCHAINS.iter().flat_map(|tool| tool.manifests.split_whitespace());
    let known = lock_names().chain(manifests).chain(["*.lock"]);
    let known: Vec<Pattern> = known.flat_map(Pattern::new).collect();
    paths.retain(|path| {
        let name = Path::new(path.file_name().unwrap_or_default());
        let folder = Path::new(path.parent().and_then(Path::file_name).unwrap_or_default());
        let in_folder = folder.join(name);
        let is_it = |known: &Pattern| known.matches_path(name) || known.matches_path(&in_folder);
        named.contains(&name.to_string_lossy().to_lowercase()) || known.iter().any(is_it)
    });
    paths
}

/// A digest that is equal for two rooms in which `commands` would install the same things.
pub fn recipe(commands: &[String], top: &Path, subdir: &Path, tracked: &[PathBuf]) -> String {
    // A lock file may be ignored, and copied in.
    let locks = subdir.ancestors().flat_map(|dir| lock_names().map(|name| dir.join(name)));
    let paths = tracked.iter().cloned().chain(locks).collect();
    let version = |path: PathBuf| {
        let contents = fs::read(top.join(&path)).ok()?;
        Some(format!("{} {}", path.display(), text::digest(contents)))
    };
    let versions = inputs(commands, paths).into_iter().filter_map(version);
    text::digest(versions.chain(commands.iter().cloned()).join("\0"))
}

/// Adapts the default `commands` for a room that has `inherited` an install with the same recipe.
pub fn in_warm_room(commands: &[String], settings: &Project, inherited: &[PathBuf]) -> Vec<String> {
    let has_modules =
        settings.setup.is_none() && inherited.iter().any(|it| it.ends_with(NODE_MODULES));
    let in_place = |line: &String| match line.strip_suffix("npm ci").filter(|_| has_modules) {
        Some(start) => format!("{start}{NPM_IN_PLACE}"),
        None => line.clone(),
    };
    commands.iter().map(in_place).collect()
}

/// Whether one of `commands` is an install that fills a directory of this name.
pub fn fills(commands: &[String], directory: &Path) -> bool {
    let runs = |install| commands.iter().any(|line| line.contains(install));
    let mut installs = TOOLCHAINS.iter().filter_map(|tool| tool.installs_into.zip(tool.install));
    installs.any(|(into, install)| directory.ends_with(into) && runs(install))
}

/// Whether `commands` make this virtual environment themselves. `uv venv` refuses one that is there.
pub fn makes_environment(commands: &[String], environment: &Path) -> bool {
    let mut words = commands.iter().flat_map(|line| line.split([' ', ';']));
    fills(commands, environment) || words.any(|word| matches!(word, "venv" | "virtualenv"))
}

/// Whether `commands` create a virtual environment on every run. A `make` target may skip that if
/// its stamp file exists.
pub fn always_makes_environment(commands: &[String]) -> bool {
    commands.iter().any(|line| text::has_any(line, &["-m venv ", "uv venv", "virtualenv "]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn set_up_reads_manifests_at_any_depth_and_the_files_that_it_names() {
        let commands =
            ["cd web && ./install.sh --from=deps/list".to_owned(), "make env".to_owned()];
        let read = "web/install.sh deps/list Makefile web/package-lock.json api/dev-requirements.txt \
            api/requirements/base.txt Pipfile.lock a/b/pyproject.toml";
        let unread = "web/index.js README.md docs/requirements.md justfile";
        let paths = |list: &str| Vec::from_iter(list.split(' ').map(PathBuf::from));
        assert_eq!(inputs(&commands, [paths(unread), paths(read)].concat()), paths(read));
    }
}
