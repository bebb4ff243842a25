//! Decides which variables a sandboxed process gets.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::config::is_passed;
use crate::util::mask::{self, without_credentials};

/// A word of a name that ends in one of these marks a secret, as in `PGPASSWORD`.
const SECRET_ENDINGS: [&str; 10] = [
    "KEY",
    "KEYS",
    "TOKEN",
    "SECRET",
    "SECRETS",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "CREDENTIALS",
];
const SECRET_WORDS: [&str; 7] = ["PASS", "PWD", "PAT", "AUTH", "COOKIE", "DSN", "WEBHOOK"];

/// Our own variables hold random ids, which look like secrets.
const OURS: &str = "SM_";

pub const PROXY_VARIABLES: [&str; 6] =
    ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy"];
pub const NO_PROXY_VARIABLES: [&str; 2] = ["NO_PROXY", "no_proxy"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    /// The names that are kept even if they are secrets. Each may hold a `*`.
    pub passed: Vec<String>,
    /// The names that are removed, unless `passed` has them exactly.
    pub withheld: Vec<String>,
    /// As in `Toolchain::variables`, with only `{proxy}` left to fill in.
    pub set: Vec<(String, String)>,
}

impl Environment {
    /// The whole environment of the process. `proxy` is the port of its proxy, if it has one.
    pub fn apply(
        &self,
        inherited: impl Iterator<Item = (OsString, OsString)>,
        proxy: Option<u16>,
    ) -> BTreeMap<OsString, OsString> {
        let kept = |(name, value): (OsString, OsString)| {
            let value = self.keep(&name.to_string_lossy(), value)?;
            Some((name, value))
        };
        let mut all: BTreeMap<_, _> = inherited.filter_map(kept).collect();
        for (name, value) in &self.set {
            let value = match proxy {
                Some(port) => value.replace("{proxy}", &port.to_string()),
                None if value.contains("{proxy}") => continue,
                None => value.clone(),
            };
            let whole = all.entry(name.into()).or_default();
            if (name.ends_with("_OPTS") || name.ends_with("_OPTIONS")) && !whole.is_empty() {
                whole.push(" ");
            } else {
                whole.clear();
            }
            whole.push(value);
        }
        let through_proxy = proxy.into_iter().flat_map(proxy_variables);
        all.extend(through_proxy.map(|(name, value)| (name.into(), value.into())));
        all
    }

    fn keep(&self, name: &str, value: OsString) -> Option<OsString> {
        let text = value.to_string_lossy();
        if self.withheld.iter().any(|it| it == name) && !self.passed.iter().any(|it| it == name) {
            return None;
        }
        if is_passed(&self.passed, name) || !is_secret(name, &text) {
            return Some(value);
        }
        // Without its private index, a package manager would install a public namesake instead.
        let upper = name.to_uppercase();
        let names_a_source = ["INDEX", "REGISTRY", "GOPROXY"].iter().any(|it| upper.contains(it));
        let bare = without_credentials(&text);
        (names_a_source && !is_secret(name, &bare)).then(|| bare.into())
    }
}

/// The variables that send a program through the proxy at `port`, except to the job's own servers.
pub fn proxy_variables(port: u16) -> impl Iterator<Item = (&'static str, String)> {
    let through = PROXY_VARIABLES.map(|name| (name, format!("http://127.0.0.1:{port}")));
    let past = NO_PROXY_VARIABLES.map(|name| (name, "localhost,127.0.0.1,::1,0.0.0.0".into()));
    through.into_iter().chain(past)
}

/// Whether a shell script has a line such as `export API_KEY=abc` or `set -x API_KEY abc`, with the
/// secret itself in it.
pub fn sets_a_secret(script: &str) -> bool {
    let is_keyword = |word: &&str| {
        ["export", "set", "declare", "typeset"].contains(word) || word.starts_with('-')
    };
    script.lines().any(|line| {
        let words = line.split([' ', '\t', '=']).filter(|word| !word.is_empty());
        let mut words = words.skip_while(is_keyword);
        let name = words.next().unwrap_or_default().trim_start_matches("$env.");
        let value = words.next().unwrap_or_default().trim_matches(['"', '\'']);
        let is_name =
            name.bytes().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit() || it == b'_');
        // A value that is a path, or is computed, is not the secret.
        is_name && !value.starts_with(['/', '~', '$', '`', '(']) && is_secret(name, value)
    })
}

fn is_secret(name: &str, value: &str) -> bool {
    let upper = name.to_uppercase();
    let is_telling = |word: &str| {
        let word = word.trim_end_matches(|c: char| c.is_ascii_digit());
        SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
    };
    let is_switch = ["", "0", "1", "true", "false"].contains(&value);
    if !is_switch
        && !upper.ends_with("OLDPWD")
        && upper != "PWD"
        && upper.split('_').any(is_telling)
    {
        return true;
    }
    if name.starts_with(OURS) {
        return false;
    }
    // A path or a list of flags may well hold a hash.
    let top = Path::new(value).ancestors().filter(|it| it.parent().is_some()).last();
    let is_path = top.is_some_and(|top| top.is_absolute() && top.exists());
    let is_one_word = !is_path && !value.contains([' ', ':']);
    mask::has_secret(value, is_one_word) || has_token_as_user(value)
}

/// Whether a URL has a token in place of a user's name.
fn has_token_as_user(value: &str) -> bool {
    value.len() >= without_credentials(value).len() + 16
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applied(environment: &Environment, line: &str, proxy: Option<u16>) -> Option<String> {
        let (name, value) = line.split_once('=').unwrap();
        let all = environment.apply([(name.into(), value.into())].into_iter(), proxy);
        all.get(&OsString::from(name)).map(|value| value.to_string_lossy().into_owned())
    }

    #[test]
    fn a_secret_is_known_by_its_name_or_its_value() {
        let random = "a1B2c3D4e5F6g7H8i9J0a1B2c3D4e5F6g7H8i9J0";
        let removed = format!(
            "GITHUB_TOKEN=x;APIKEY2=x;PGPASSWORD=x;aws_secret_access_key=x;npm_config__authToken=x;MYSQL_PWD=x;\
             SSH_AUTH_SOCK=/tmp/s;SENTRY_DSN=x;A=ghp_{random};B={random};C=postgres://me:pw@db/a;\
             D=https://{random}@example.org;E=Bearer abc123def456;F=-----BEGIN PRIVATE KEY-----"
        );
        for line in removed.split(';') {
            assert_eq!(applied(&Environment::default(), line, None), None, "{line}");
        }
        let kept = format!(
            "PWD=/a;OLDPWD=/a;KEYBOARD=us;GIT_AUTHOR_NAME=Me;TOKENIZERS_PARALLELISM=no;USE_KEY=0;\
             MAX_OUTPUT_TOKENS=8000;PATH=/usr/{random}/bin:/bin;SM_RUN_ID={random};\
             CFLAGS=-O2 -I/a/{random};C=postgres://me@db/a;LS_COLORS=rs=0:di=01"
        );
        for line in kept.split(';') {
            let value = line.split_once('=').map(|(_, value)| value.to_owned());
            assert_eq!(applied(&Environment::default(), line, None), value, "{line}");
        }
    }

    #[test]
    fn a_start_up_file_is_a_secret_only_if_it_holds_one() {
        for (line, is_set) in [
            ("  export OPENAI_API_KEY='abc'", true),
            ("set -gx GH_TOKEN abc", true),
            ("$env.DB = \"postgres://me:pw@db\"", true),
            ("export GH_TOKEN=\"$(gh auth token)\"", false),
            ("export SSH_AUTH_SOCK=~/.agent", false),
            ("bindkey -v", false),
            ("export EDITOR=vi", false),
        ] {
            assert_eq!(sets_a_secret(&format!("umask 022\n{line}\n")), is_set, "{line}");
        }
    }

    #[test]
    fn a_private_index_loses_only_its_credentials() {
        let line = "PIP_INDEX_URL=https://me:p@ss@a.example/x@1 https://b.example";
        let expected = "https://a.example/x@1 https://b.example";
        assert_eq!(applied(&Environment::default(), line, None).unwrap(), expected);
    }

    #[test]
    fn the_config_passes_secrets_and_options_are_added_to() {
        let pair = |name: &str, value: &str| (name.to_owned(), value.to_owned());
        let environment = Environment {
            passed: vec!["NPM_*".into()],
            withheld: vec!["NPM_LOGIN".into()],
            set: vec![pair("A_OPTS", "-Da"), pair("A_OPTS", "-Dp={proxy}"), pair("B", "new")],
        };
        for (line, proxy, expected) in [
            ("NPM_TOKEN=x", None, Some("x")),
            ("NPM_LOGIN=x", None, None),
            ("A_OPTS=-Xmx1g", Some(9), Some("-Xmx1g -Da -Dp=9")),
            ("A_OPTS=", None, Some("-Da")),
            ("B=old", None, Some("new")),
            ("https_proxy=http://theirs", Some(9), Some("http://127.0.0.1:9")),
            ("https_proxy=http://theirs", None, Some("http://theirs")),
        ] {
            assert_eq!(applied(&environment, line, proxy).as_deref(), expected, "{line}");
        }
    }
}
