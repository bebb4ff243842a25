//! Which commands set a room up, and which files say that they must run again.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::text;
use crate::config::{Project, patterns};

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

/// These say what to install too, where there is no lock file or beside one.
const MANIFESTS: [&str; 7] = [
    "package.json",
    "patches/*",
    "pyproject.toml",
    "requirements*",
    "requirements/*",
    "setup.cfg",
    "setup.py",
];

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

/// Where a lock file may be, in `subdir` and in each directory above it.
pub fn lock_files(subdir: &Path) -> Vec<PathBuf> {
    let names =
        || INSTALLS.iter().map(|install| install.lock).chain(OTHER_LOCKS.map(|(name, _)| name));
    subdir.ancestors().flat_map(|dir| names().map(|name| dir.join(name))).collect()
}

/// Equal for two rooms in which `commands` would install the same.
pub fn recipe(commands: &[String], top: &Path, subdir: &Path) -> String {
    if commands.is_empty() {
        return String::new();
    }
    let manifests = subdir.ancestors().flat_map(|dir| MANIFESTS.map(|name| dir.join(name)));
    let files = manifests.flat_map(|name| patterns::expand(&name, top)).chain(lock_files(subdir));
    let texts = files.filter_map(|path| fs::read(top.join(path)).ok()).map(text::digest);
    text::digest(texts.chain(commands.iter().cloned()).collect::<Vec<_>>().join("\0"))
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
