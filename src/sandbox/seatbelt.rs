//! Writes a policy as a profile for Seatbelt, the sandbox of macOS.
//!
//! Of the rules for one operation, the last that matches holds. But a rule for `file-read-data` beats
//! one for `file-read*` wherever it stands, so rules that override each other name the same operation.

#[cfg(any(target_os = "macos", test))]
pub mod listeners;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::known::KEYCHAINS;
use super::{Access, Network, Policy, Rules};

/// The rules that no policy changes. They end by closing every file and connection.
const BASE: &str = include_str!("seatbelt/base.sb");

/// Holds each user's temporary folder and cache folder, as `XX/ID/T` and `XX/ID/C`.
const USER_FOLDERS: &str = "/private/var/folders";

/// A process that opens `/dev/ptmx` is given the extension for the terminal that it gets.
const DEVICES: &str = r#"(allow file-write* (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(allow file-write* (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/dtracehelper"))
(allow file-write* (literal "/dev/tty") (literal "/dev/ptmx"))
(deny file-read-data file-write* (regex #"^/dev/ttys[0-9]+"))
(allow file-read-data file-write*
  (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))
"#;

/// The system's bash ignores `TMPDIR` for a here-document, and first asks if `/var/tmp` is writable.
const HERE_DOCUMENTS: &str = r#"(allow file-write-data (literal "/private/var/tmp"))
(allow file-read-data file-write* (regex #"^/private(/var)?/tmp/sh-thd[-.0-9A-Za-z]+$"))
"#;

const OPEN_NETWORK: &str = r#"(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.dnssd.service") (global-name "com.apple.networkd"))
"#;

/// A port of this machine on which a program takes connections or datagrams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listener {
    /// `tcp` or `udp`.
    pub protocol: &'static str,
    pub port: u16,
}

/// `listeners` are those from before the sandbox and its proxy, which a fence closes.
pub fn profile(policy: &Policy, listeners: &BTreeSet<Listener>) -> String {
    let rules = &with_temporary_holders(&policy.rules);
    // The map is sorted, so each path comes before those below it.
    let (in_user_folder, others): (Vec<_>, Vec<_>) =
        rules.0.iter().partition(|(path, _)| entry_of_user_folder(path).is_some());
    [
        BASE.to_owned(),
        others.into_iter().map(path_rules).collect(),
        user_folders(),
        in_user_folder.into_iter().map(path_rules).collect(),
        listable_ancestors(policy),
        fixed_ancestors(rules),
        [DEVICES, HERE_DOCUMENTS, keychain_services(rules)].concat(),
        network(&policy.network, listeners),
    ]
    .concat()
}

/// To connect to a unix socket counts as writing it.
fn path_rules((path, access): (&PathBuf, &Access)) -> String {
    let verdict = |needed| if *access >= needed { "allow" } else { "deny" };
    let (read, write, path) = (verdict(Access::Read), verdict(Access::Write), quoted(path));
    format!(
        "({read} file-read-data (subpath {path}))\n\
         ({write} file-write* (subpath {path}))\n\
         ({write} network-outbound (remote unix-socket (subpath {path})))\n"
    )
}

/// Opens what programs keep in the user's folders whatever `TMPDIR` says: the names that `mktemp`
/// and Swift make, Foundation's atomic writes, and the lock that the Security framework takes.
///
/// Other programs' temporary files are kept from a job by their random names, as it can't list the
/// folder. An application's own folder, such as `com.apple.sharingd`, may only look random.
fn user_folders() -> String {
    let user = format!("^{USER_FOLDERS}/[^/]+/[^/]+");
    // Seatbelt's patterns have no counted repeats. The suffix has 8 or 10 characters, by version.
    let [eight, two] = [8, 2].map(|count| "[0-9A-Za-z]".repeat(count));
    format!(
        r#"(allow file-read-data file-write*
  (require-all
    (regex #"{user}/T/[^/]+\.{eight}({two})?(/.*)?$")
    (require-not (regex #"{user}/T/(com|org|net|io)\.")))
  (regex #"{user}/T/(TemporaryItems/NSIRD_|TemporaryDirectory\.)")
  (regex #"{user}/C/mds(/.*)?$"))
"#
    )
}

/// The entry of a user's temporary or cache folder that `path` lies in.
fn entry_of_user_folder(path: &Path) -> Option<&Path> {
    let is_entry = |it: &&Path| it.ancestors().nth(4) == Some(Path::new(USER_FOLDERS));
    path.ancestors().find(is_entry)
}

/// Gives a rule to each temporary folder that holds a path of the policy. Otherwise [`user_folders`]
/// would open all of a store or a checkout that lies in a folder from `mktemp`.
fn with_temporary_holders(rules: &Rules) -> Rules {
    let holders = rules.0.keys().filter_map(|path| entry_of_user_folder(path));
    let holders = holders.map(|holder| (holder.to_owned(), rules.access(holder)));
    Rules(holders.chain(rules.0.clone()).collect())
}

/// Build tools list each directory above the files that they read, so those are listable even where
/// they are hidden. The user's temporary folder is not, as [`user_folders`] relies on that.
fn listable_ancestors(policy: &Policy) -> String {
    let rules = &policy.rules;
    let readable = rules.0.iter().filter(|(_, access)| **access >= Access::Read);
    let paths = readable.map(|(path, _)| path).chain(policy.links.keys());
    let hidden = paths.flat_map(|path| path.ancestors().skip(1)).filter(|above| {
        let holds_random_names = above.ancestors().nth(3) == Some(Path::new(USER_FOLDERS));
        rules.access(above) == Access::Hidden && !holds_random_names
    });
    for_each_directory("allow file-read-data", hidden.collect())
}

/// Rules match by path, so renaming an ancestor would move a guarded file out from under its rule.
fn fixed_ancestors(rules: &Rules) -> String {
    let guarded = rules.0.iter().filter(|(_, access)| **access < Access::Write);
    let above = guarded.flat_map(|(path, _)| path.ancestors());
    let writable = above.filter(|it| rules.access(it) == Access::Write);
    for_each_directory("deny file-write-unlink", writable.collect())
}

fn for_each_directory(rule: &str, directories: BTreeSet<&Path>) -> String {
    let line = |path| {
        format!("({rule} (require-all (vnode-type DIRECTORY) (literal {})))\n", quoted(path))
    };
    directories.into_iter().map(line).collect()
}

/// This service gives out secrets without their files, so it opens only along with those.
fn keychain_services(rules: &Rules) -> &'static str {
    let folder = KEYCHAINS.trim_start_matches("~/");
    match rules.0.iter().any(|(path, access)| path.ends_with(folder) && *access == Access::Write) {
        true => "(allow mach-lookup (global-name \"com.apple.securityd.xpc\"))\n",
        false => "",
    }
}

/// Seatbelt can't tell a job's servers from the person's, so a fence leaves loopback open and closes
/// the ports that were in use before. The filter must be `remote`: `local` matches every connection.
fn network(network: &Network, listeners: &BTreeSet<Listener>) -> String {
    let Network::Fenced(fence) = network else { return OPEN_NETWORK.to_owned() };
    let is_listed = |port| fence.allowed.iter().any(|entry| entry.local_port() == Some(port));
    let closed = listeners.iter().filter(|listener| !is_listed(listener.port));
    let lines = closed.map(|Listener { protocol, port }| {
        format!("(deny network-outbound (remote {protocol} \"localhost:{port}\"))\n")
    });
    format!(
        "(allow network-outbound (remote ip \"localhost:*\"))\n\
         ; When a command starts, each port that is in use and not listed is denied here.\n{}",
        String::from_iter(lines)
    )
}

fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\""))
}
