//! Which commands set a room up, and which files say that they must run again.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use glob::Pattern;

use crate::config::Project;
use crate::util::text;

/// A lock file, and the install that changes nothing in it.
struct Install {
    lock: &'static str,
    command: &'static str,
    /// The directory that it fills, and may first empty.
    into: &'static str,
}

const INSTALLS: [Install; 5] = [
    Install { lock: "pnpm-lock.yaml", command: "pnpm install --frozen-lockfile", into: NODE },
    Install { lock: "package-lock.json", command: "npm ci", into: NODE },
    Install { lock: "npm-shrinkwrap.json", command: "npm ci", into: NODE },
    Install { lock: "yarn.lock", command: "yarn install --frozen-lockfile", into: NODE },
    Install { lock: "uv.lock", command: "uv sync --frozen", into: PYTHON },
];
pub const NODE: &str = "node_modules";
const PYTHON: &str = ".venv";

/// A project's own set-up is also run again when one of these changes. Each has the install that a
/// person would run, unless their next build does that.
const OTHER_LOCKS: [(&str, Option<&str>); 7] = [
    ("bun.lock", Some("bun install")),
    ("Cargo.lock", None),
    ("composer.lock", Some("composer install")),
    ("Gemfile.lock", Some("bundle install")),
    ("go.sum", None),
    ("poetry.lock", Some("poetry install")),
    ("requirements.txt", Some("pip install -r requirements.txt")),
];

/// Besides lock files, these say what to install, in whichever folder they are.
const MANIFESTS: &str = "*.lock *constraints*.txt *requirements*.in *requirements*.txt .npmrc Gemfile \
    Pipfile composer.json environment.yml package.json patches/* pnpm-workspace.yaml pyproject.toml \
    requirements/* setup.cfg setup.py";

/// A program, and the file that it reads unasked.
const RUNNERS: [(&str, &str); 2] = [("just", "justfile"), ("make", "makefile")];

/// `npm ci` empties `node_modules` first. These leave what is in order, and run the install scripts.
const NPM_IN_PLACE: &str = "npm install --no-save --no-audit --no-fund && npm rebuild";

/// What brings a checkout up to date with the lock file of this name.
pub fn install_for(lock: &str) -> Option<&'static str> {
    let ours = INSTALLS.iter().map(|install| (install.lock, Some(install.command)));
    ours.chain(OTHER_LOCKS).find(|(name, _)| *name == lock)?.1
}

/// The project's own, or else one install for JavaScript and one for Python, each from the lock
/// file that is nearest to `subdir`.
pub fn commands(settings: &Project, top: &Path, subdir: &Path) -> Vec<String> {
    if let Some(commands) = settings.setup {
        return commands.to_vec();
    }
    let nearest = |into: &str| {
        subdir.ancestors().find_map(|dir| {
            let mut installs = INSTALLS.iter().filter(|install| install.into == into);
            let Install { command, .. } =
                installs.find(|install| top.join(dir).join(install.lock).exists())?;
            Some(match dir.to_string_lossy() {
                name if name.is_empty() => (*command).to_owned(),
                name => format!("cd ./{} && {command}", text::shell_word(&name)),
            })
        })
    };
    [NODE, PYTHON].into_iter().filter_map(nearest).collect()
}

fn lock_names() -> impl Iterator<Item = &'static str> {
    INSTALLS.iter().map(|install| install.lock).chain(OTHER_LOCKS.map(|(name, _)| name))
}

/// Where a lock file may be, in `subdir` and in each directory above it.
fn lock_files(subdir: &Path) -> Vec<PathBuf> {
    subdir.ancestors().flat_map(|dir| lock_names().map(|name| dir.join(name))).collect()
}

/// Those of `paths` that `commands` are taken to read: lock files, manifests, and any file whose name
/// is a word of theirs.
pub fn inputs(commands: &[String], mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let ends_word = |c: char| c.is_whitespace() || "/\"'=;&|()<>".contains(c);
    let mut named: HashSet<String> =
        commands.iter().flat_map(|line| line.split(ends_word)).map(str::to_lowercase).collect();
    for (program, file) in RUNNERS {
        if named.contains(program) {
            named.insert(file.to_owned());
        }
    }
    let known = lock_names().chain(MANIFESTS.split(' '));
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

/// Equal for two rooms in which `commands` would install the same.
pub fn recipe(commands: &[String], top: &Path, subdir: &Path, tracked: &[PathBuf]) -> String {
    if commands.is_empty() {
        return String::new();
    }
    // A lock file may be ignored, and copied in.
    let paths = [tracked, &lock_files(subdir)].concat();
    let version = |path: PathBuf| {
        let contents = fs::read(top.join(&path)).ok()?;
        Some(format!("{} {}", path.display(), text::digest(contents)))
    };
    let versions = inputs(commands, paths).into_iter().filter_map(version);
    text::digest(versions.chain(commands.iter().cloned()).collect::<Vec<_>>().join("\0"))
}

/// Our own `commands`, for a room that has `inherited` what they installed by the same recipe.
pub fn in_warm_room(commands: &[String], settings: &Project, inherited: &[PathBuf]) -> Vec<String> {
    let has_modules = settings.setup.is_none() && inherited.iter().any(|it| it.ends_with(NODE));
    let in_place = |line: &String| match line.strip_suffix("npm ci").filter(|_| has_modules) {
        Some(start) => format!("{start}{NPM_IN_PLACE}"),
        None => line.clone(),
    };
    commands.iter().map(in_place).collect()
}

/// Whether one of `commands` is an install that fills a directory of this name.
pub fn fills(commands: &[String], directory: &Path) -> bool {
    let runs = |install: &Install| commands.iter().any(|line| line.contains(install.command));
    INSTALLS.iter().any(|install| directory.ends_with(install.into) && runs(install))
}

/// Whether `commands` make this virtual environment themselves. `uv venv` refuses one that is there.
pub fn makes_environment(commands: &[String], environment: &Path) -> bool {
    let mut words = commands.iter().flat_map(|line| line.split([' ', ';']));
    fills(commands, environment) || words.any(|word| matches!(word, "venv" | "virtualenv"))
}

/// Whether they make one at every run. A `make` target may take a stamp file's word that it is there.
pub fn always_makes_environment(commands: &[String]) -> bool {
    commands
        .iter()
        .any(|line| ["-m venv ", "uv venv", "virtualenv "].iter().any(|it| line.contains(it)))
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
