//! Where programs keep their secrets and start-up files. Agents and toolchains list their own in
//! `config`.
//!
//! A place is written `~/path` or `$VARIABLE/path`, with `+` for a space. It is skipped if its
//! variable is unset and has no default, and `~/Library` is skipped except on macOS.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::config::AgentKind;
use crate::config::toolchains::TOOLCHAINS;

/// The environment, without its empty variables.
pub type Variables = BTreeMap<String, PathBuf>;

const DEFAULTS: [(&str, &str); 7] = [
    ("CARGO_HOME", "~/.cargo"),
    ("GOPATH", "~/go"),
    ("GRADLE_USER_HOME", "~/.gradle"),
    ("XDG_CACHE_HOME", "~/.cache"),
    ("XDG_CONFIG_HOME", "~/.config"),
    ("XDG_DATA_HOME", "~/.local/share"),
    ("XDG_STATE_HOME", "~/.local/state"),
];

pub const DEVICES: &str = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom \
    /dev/tty /dev/ptmx /dev/pts /dev/shm";

/// `~/.npmrc` and similar files are left out, because installs need them.
const SECRETS: &str = "~/.ssh ~/.gnupg $GNUPGHOME ~/.netrc ~/.authinfo ~/.password-store \
    ~/.git-credentials $XDG_CONFIG_HOME/git/credentials \
    ~/.config/gh $XDG_CONFIG_HOME/gh $GH_CONFIG_DIR $XDG_CONFIG_HOME/hub $XDG_CONFIG_HOME/glab-cli \
    ~/.aws ~/.azure ~/.config/gcloud ~/.oci ~/.kube ~/.docker/config.json ~/.vault-token \
    ~/.terraform.d/credentials.tfrc.json $XDG_CONFIG_HOME/rclone $XDG_CONFIG_HOME/sops \
    $XDG_CONFIG_HOME/op $XDG_DATA_HOME/keyrings $XDG_DATA_HOME/kwalletd ~/.pgpass ~/.my.cnf \
    $CARGO_HOME/credentials $CARGO_HOME/credentials.toml ~/.pypirc ~/.gem/credentials \
    ~/.bash_history ~/.zsh_history $XDG_DATA_HOME/fish/fish_history \
    ~/.mozilla ~/.thunderbird $XDG_CONFIG_HOME/google-chrome $XDG_CONFIG_HOME/chromium \
    $XDG_CONFIG_HOME/BraveSoftware $XDG_CONFIG_HOME/microsoft-edge \
    ~/Library/Cookies ~/Library/Safari ~/Library/Application+Support/Firefox \
    ~/Library/Application+Support/Google/Chrome ~/Library/Application+Support/BraveSoftware";

/// Files that a login shell, git, cargo or npm runs or obeys. They stay read-only even if a
/// directory above them is made writable.
const STARTUP_FILES: &str = "~/.profile ~/.bash_profile ~/.bash_login ~/.bash_logout ~/.bashrc \
    ~/.bash_aliases ~/.bashrc.d ~/.zshenv ~/.zprofile ~/.zshrc ~/.zlogin ~/.zlogout ~/.oh-my-zsh \
    ~/.xprofile ~/.xinitrc ~/.xsession ~/.pam_environment ~/.nvm/nvm.sh ~/.local/bin ~/bin \
    $XDG_CONFIG_HOME/fish $XDG_CONFIG_HOME/nushell $XDG_CONFIG_HOME/autostart \
    $XDG_CONFIG_HOME/systemd $XDG_CONFIG_HOME/environment.d $XDG_CONFIG_HOME/sm \
    $XDG_DATA_HOME/systemd $XDG_DATA_HOME/bash-completion \
    ~/.gitconfig $XDG_CONFIG_HOME/git ~/.npmrc ~/.yarnrc ~/.yarnrc.yml \
    $CARGO_HOME/bin $CARGO_HOME/env $CARGO_HOME/config $CARGO_HOME/config.toml \
    ~/Library/LaunchAgents";

pub struct Cache {
    /// If this program is installed, a missing cache is created beforehand, as the sandbox would
    /// forbid that.
    pub program: &'static str,
    pub path: PathBuf,
    pub is_file: bool,
}

pub fn caches(variables: &Variables) -> Vec<Cache> {
    let lists = TOOLCHAINS.iter().flat_map(|tool| {
        [(tool.program, tool.caches, false), (tool.program, tool.cache_locks, true)]
    });
    let of_program = |(program, list, is_file)| {
        places(list, variables).map(move |path| Cache { program, path, is_file })
    };
    lists.flat_map(of_program).collect()
}

/// The files that hold credentials, every agent's login included.
pub fn secrets(variables: &Variables) -> Vec<PathBuf> {
    let logins = AgentKind::clis().filter_map(|kind| kind.profile().login_file);
    logins.chain([SECRETS]).flat_map(|list| places(list, variables)).collect()
}

/// The files that the user's next shell, tool or agent runs or obeys.
pub fn startup_files(variables: &Variables) -> Vec<PathBuf> {
    let of_agents = AgentKind::clis().map(|kind| kind.profile().startup_files);
    of_agents.chain([STARTUP_FILES]).flat_map(|list| places(list, variables)).collect()
}

/// Expands a space-separated list of places.
pub fn places<'a>(list: &'a str, variables: &'a Variables) -> impl Iterator<Item = PathBuf> + 'a {
    // On macOS most programs keep their caches here instead.
    let with_twin = |word: &str| {
        let twin =
            word.strip_prefix("$XDG_CACHE_HOME/").map(|name| format!("~/Library/Caches/{name}"));
        [word.replace('+', " ")].into_iter().chain(twin)
    };
    let is_here = |word: &String| cfg!(target_os = "macos") || !word.starts_with("~/Library/");
    list.split_whitespace()
        .flat_map(with_twin)
        .filter(is_here)
        .filter_map(|word| place(&word, variables))
}

/// Expands one place.
pub fn place(word: &str, variables: &Variables) -> Option<PathBuf> {
    let (first, rest) = word.split_once('/').unwrap_or((word, ""));
    let name = match first {
        "" => return Some(word.into()),
        "~" => "HOME",
        _ => first.trim_start_matches('$'),
    };
    let start = variables.get(name).filter(|path| path.is_absolute()).cloned().or_else(|| {
        let agent_homes = AgentKind::clis().filter_map(|kind| kind.profile().home);
        let (_, default) = agent_homes.chain(DEFAULTS).find(|(known, _)| *known == name)?;
        place(default, variables)
    })?;
    Some(start.components().chain(Path::new(rest).components()).collect())
}
