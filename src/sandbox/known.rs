//! Where programs keep their secrets and start-up files. Agents and toolchains list their own in
//! `config`.
//!
//! A place is written `~/path` or `$VARIABLE/path`, with `+` for a space. It is skipped if its
//! variable is unset and has no default, and `~/Library` and `/private` are skipped except on macOS.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::config::AgentKind;

/// The environment, without its empty variables.
pub type Variables = BTreeMap<String, PathBuf>;

const DEFAULTS: [(&str, &str); 7] = [
    ("CARGO_HOME", "~/.cargo"),
    ("GRADLE_USER_HOME", "~/.gradle"),
    ("UV_PYTHON_INSTALL_DIR", "$XDG_DATA_HOME/uv/python"),
    ("XDG_CACHE_HOME", "~/.cache"),
    ("XDG_CONFIG_HOME", "~/.config"),
    ("XDG_DATA_HOME", "~/.local/share"),
    ("XDG_STATE_HOME", "~/.local/state"),
];

/// Where the person and their programs keep files and sockets that a job has no need of.
pub const PRIVATE_AREAS: &str = "~ /tmp /var/tmp /dev/shm $TMPDIR /run /var/run $XDG_RUNTIME_DIR \
    /media /mnt/c/Users /Volumes /private/var/folders";

/// What git may read, wherever the person keeps it.
pub const GIT_SETTINGS: &str = "~/.gitconfig $GIT_CONFIG_GLOBAL $GIT_CONFIG_SYSTEM \
    $XDG_CONFIG_HOME/git $XDG_CONFIG_HOME/git/config $XDG_CONFIG_HOME/git/ignore";

/// What any other program may read too.
pub const SETTINGS: &str = "/etc/resolv.conf /run/opengl-driver $SSL_CERT_FILE $SSL_CERT_DIR \
    $CURL_CA_BUNDLE $GIT_SSL_CAINFO $XDG_CONFIG_HOME $XDG_DATA_HOME $XDG_CACHE_HOME \
    ~/Library/Java ~/Library/Developer ~/Library/Preferences ~/Library/Python \
    ~/Library/Application+Support/go ~/Library/Application+Support/pip \
    ~/Library/Caches/ms-playwright ~/Library/Caches/Cypress";

/// On macOS an agent keeps its login here, and rewrites the keychain's file to renew it.
pub const KEYCHAINS: &str = "~/Library/Keychains";

/// On macOS these programs ignore `TMPDIR`, and would share files with the person's own, who runs
/// whatever `xcrun`'s cache names. The values are as in `Toolchain::variables`.
pub const MACOS_VARIABLES: [(&str, &str); 5] = [
    ("xcrun_db", "{tmp}/xcrun_db"),
    ("CLANG_MODULE_CACHE_PATH", "{cache}/clang"),
    ("MAC_CHROMIUM_TMPDIR", "{tmp}"),
    ("TMPPREFIX", "{tmp}/zsh"),
    // A JVM otherwise connects to `::ffff:127.0.0.1`, which Seatbelt does not count as localhost.
    ("JAVA_TOOL_OPTIONS", "-Djava.io.tmpdir={tmp} -Djava.net.preferIPv4Stack=true"),
];

/// `~/.npmrc` and similar files are left out, because installs need them. Our config is named by
/// itself, as it may be a link to where the person keeps their dotfiles.
pub const SECRETS: &str = "~/.ssh ~/.gnupg $GNUPGHOME ~/.netrc ~/.authinfo ~/.password-store \
    ~/.git-credentials $XDG_CONFIG_HOME/git/credentials \
    ~/.config/gh $XDG_CONFIG_HOME/gh $GH_CONFIG_DIR $XDG_CONFIG_HOME/hub $XDG_CONFIG_HOME/glab-cli \
    ~/.aws ~/.azure ~/.config/gcloud ~/.oci ~/.kube ~/.docker ~/.vault-token \
    ~/.terraform.d/credentials.tfrc.json $XDG_CONFIG_HOME/rclone $XDG_CONFIG_HOME/sops \
    $XDG_CONFIG_HOME/op $XDG_DATA_HOME/keyrings $XDG_DATA_HOME/kwalletd ~/.pgpass ~/.my.cnf \
    $CARGO_HOME/credentials $CARGO_HOME/credentials.toml ~/.pypirc ~/.gem/credentials \
    ~/.env ~/.envrc ~/.secrets $XDG_CONFIG_HOME/sm $XDG_CONFIG_HOME/github-copilot ~/.gemini \
    $XDG_CONFIG_HOME/sm/config.toml $SM_HOME/config.toml \
    $XDG_CACHE_HOME/huggingface/token $XDG_CACHE_HOME/huggingface/stored_tokens ~/.Xauthority \
    ~/.bash_history ~/.zsh_history $XDG_DATA_HOME/fish/fish_history $XDG_DATA_HOME/atuin \
    ~/.psql_history ~/.mysql_history ~/.python_history ~/.node_repl_history ~/.var/app \
    ~/.mozilla ~/.thunderbird $XDG_CONFIG_HOME/google-chrome $XDG_CONFIG_HOME/chromium \
    $XDG_CONFIG_HOME/BraveSoftware $XDG_CONFIG_HOME/microsoft-edge \
    ~/Library/Keychains ~/Library/Cookies ~/Library/Safari ~/Library/Application+Support/Firefox \
    ~/Library/Application+Support/Google/Chrome ~/Library/Application+Support/BraveSoftware";

/// The files in which people set their shell's variables.
pub const SHELL_FILES: &str = "~/.profile ~/.bash_profile ~/.bash_login ~/.bashrc ~/.bashrc.local \
    ~/.bash_aliases ~/.zshenv ~/.zprofile ~/.zshrc ~/.zshrc.local ~/.zlogin ~/.exports \
    $XDG_CONFIG_HOME/fish/config.fish $XDG_CONFIG_HOME/nushell/env.nu";

/// The other files that a login shell, git, cargo or npm runs or obeys. Both kinds stay read-only even
/// if a directory above them is made writable.
const STARTUP_FILES: &str = "~/.bash_logout ~/.bashrc.d ~/.zlogout ~/.oh-my-zsh \
    ~/.xprofile ~/.xinitrc ~/.xsession ~/.pam_environment ~/.nvm/nvm.sh ~/.local/bin ~/bin \
    $XDG_CONFIG_HOME/fish $XDG_CONFIG_HOME/nushell $XDG_CONFIG_HOME/autostart \
    $XDG_CONFIG_HOME/systemd $XDG_CONFIG_HOME/environment.d \
    $XDG_DATA_HOME/systemd $XDG_DATA_HOME/bash-completion \
    ~/.gitconfig $XDG_CONFIG_HOME/git ~/.npmrc ~/.yarnrc ~/.yarnrc.yml \
    $CARGO_HOME/bin $CARGO_HOME/env $CARGO_HOME/config $CARGO_HOME/config.toml \
    ~/Library/LaunchAgents";

/// The folders of every kind of agent, both where they usually lie and where `variables` put them.
pub fn agent_folders(variables: &Variables) -> Vec<PathBuf> {
    let mut only_home = variables.clone();
    only_home.retain(|name, _| name == "HOME");
    let lists = AgentKind::clis().map(|kind| kind.profile().folders);
    lists.flat_map(|list| places(list, variables).chain(places(list, &only_home))).collect()
}

/// The files that the user's next shell, tool or agent runs or obeys.
pub fn startup_files(variables: &Variables) -> Vec<PathBuf> {
    let of_agents = AgentKind::clis().map(|kind| kind.profile().startup_files);
    of_agents.chain([SHELL_FILES, STARTUP_FILES]).flat_map(|list| places(list, variables)).collect()
}

/// Expands a space-separated list of places.
pub fn places<'a>(list: &'a str, variables: &'a Variables) -> impl Iterator<Item = PathBuf> + 'a {
    // On macOS most programs keep their caches here instead.
    let with_twin = |word: &str| {
        let twin =
            word.strip_prefix("$XDG_CACHE_HOME/").map(|name| format!("~/Library/Caches/{name}"));
        [word.replace('+', " ")].into_iter().chain(twin)
    };
    let is_for_macos = |word: &str| word.starts_with("~/Library/") || word.starts_with("/private/");
    let is_here = move |word: &String| cfg!(target_os = "macos") || !is_for_macos(word);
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

/// The directories on PATH, except relative ones.
pub fn search_path(variables: &Variables) -> Vec<PathBuf> {
    let entries = variables.get("PATH").into_iter().flat_map(std::env::split_paths);
    entries.filter(|entry| entry.is_absolute()).collect()
}
