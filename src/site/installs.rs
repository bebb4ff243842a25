//! Which commands set a room up, and which files say that they must run again.

use std::path::{Path, PathBuf};

use crate::base::text;
use crate::config::Project;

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

/// A project's own set-up is also run again when one of these changes.
const OTHER_LOCKS: [&str; 7] = [
    "bun.lock",
    "Cargo.lock",
    "composer.lock",
    "Gemfile.lock",
    "go.sum",
    "poetry.lock",
    "requirements.txt",
];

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
    let names = || INSTALLS.iter().map(|install| install.lock).chain(OTHER_LOCKS);
    subdir.ancestors().flat_map(|dir| names().map(|name| dir.join(name))).collect()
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
