//! Works out from a failed command's output whether the sandbox made it fail.
//!
//! The kernel reports no denials, and the proxy can't tell a download that the command needed from
//! one that it could do without. So the command's own last words must point at the cause.

use std::path::{Path, PathBuf};

use super::{Access, Network, Policy};
use crate::config::line_to_allow;
use crate::util::text::{self, has_any};

/// A denial that is further than this from the end of the output was only a warning.
const LAST_LINES: usize = 60;

const READ_ONLY: [&str; 4] = ["read-only file system", "erofs", "not permitted", "eperm"];
/// A hidden file is missing on Linux, and forbidden on macOS.
const UNREADABLE: [&str; 9] = [
    "no such file",
    "nosuchfile",
    "enoent",
    "not found",
    "cannot find",
    "does not exist",
    "permission denied",
    "eacces",
    "not permitted",
];
const REFUSED_BY_PROXY: [&str; 5] = ["403", "forbidden", "proxy", "tunnel", "sandbox"];
const NOT_CONNECTED: [&str; 5] =
    ["refused", "connect eperm", "failed to connect", "could not connect", "couldn't connect"];

/// What is so on the machine, outside the sandbox.
pub struct Facts<'a> {
    /// Resolves a path as the command would have.
    pub real: &'a dyn Fn(&Path) -> PathBuf,
    pub exists: &'a dyn Fn(&Path) -> bool,
    pub is_listening: &'a dyn Fn(u16) -> bool,
}

/// Returns a message that names what was denied, and the config line that would allow it.
pub fn explain(output: &str, refused: &[String], policy: &Policy, facts: &Facts) -> Option<String> {
    let lines: Vec<&str> = output.lines().collect();
    let lines = &lines[lines.len().saturating_sub(LAST_LINES)..];
    let hosts = denied_hosts(&lines.join("\n").to_lowercase(), refused, policy, facts);
    if !hosts.is_empty() {
        return Some(message(&hosts.join(", "), "", &line_to_allow(&hosts)));
    }
    (0..lines.len()).rev().find_map(|index| {
        let cause = lines[index].to_lowercase();
        let is_denied = |path: &PathBuf| match policy.rules.access(path) {
            Access::Write => false,
            Access::Hidden if (facts.exists)(path) && has_any(&cause, &UNREADABLE) => true,
            _ => has_any(&cause, &READ_ONLY),
        };
        // Cargo and others name the path a few lines above its cause.
        lines[index.saturating_sub(3)..=index].iter().rev().find_map(|line| {
            let mut paths = paths_in(line).into_iter().map(|word| (facts.real)(Path::new(word)));
            let path = paths.find(is_denied)?;
            Some(advice(&path, line, has_any(&cause, &READ_ONLY[..2]), policy, facts))
        })
    })
}

/// `output` is in lower case.
fn denied_hosts(output: &str, refused: &[String], policy: &Policy, facts: &Facts) -> Vec<String> {
    let Network::Fenced(fence) = &policy.network else { return Vec::new() };
    let is_named = |host: &String| output.contains(host.split(':').next().unwrap_or_default());
    // A quiet downloader fails with no word at all.
    let blames_network = output.trim().is_empty() || has_any(output, &REFUSED_BY_PROXY);
    let mut hosts =
        Vec::from_iter(refused.iter().filter(|it| blames_network || is_named(it)).cloned());

    // A connection to a local port never comes to the proxy.
    let is_local = |line: &&str| has_any(line, &["localhost", "127.0.0.1", "::1"]);
    let lines = output.lines().filter(is_local).filter(|_| has_any(output, &NOT_CONNECTED));
    let after =
        |line| str::match_indices(line, [':', ' ', '=']).map(move |(at, _)| &line[at + 1..]);
    let number = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    let is_shared = |port| fence.allowed.iter().any(|entry| entry.local_port() == Some(port));
    let mut ports = lines.flat_map(after).filter_map(number);
    let closed = ports.find(|&port| port >= 80 && !is_shared(port) && (facts.is_listening)(port));
    hosts.extend(closed.map(|port| format!("localhost:{port}")).filter(|it| !hosts.contains(it)));
    hosts
}

/// The possible paths in a line, likeliest first: quoted ones, then from the end. The program's own
/// name, before the first colon, is skipped.
fn paths_in(line: &str) -> Vec<&str> {
    let quotes = ['\'', '"', '`', '‘', '’'];
    let said = line
        .split_once(": ")
        .filter(|(name, rest)| !name.contains(' ') && rest.contains(['/', ':']));
    let said = said.map_or(line, |(_, rest)| rest);
    let quoted = said.split(quotes).skip(1).step_by(2).filter(|it| it.starts_with('/'));
    let fields = said.rsplit(": ").filter(|field| field.starts_with('/'));
    let words = said.split(|c: char| c.is_whitespace() || quotes.contains(&c)).rev();
    let words = words.map(|word| word.trim_start_matches('(').trim_end_matches([':', ',', ')']));
    quoted.chain(fields).chain(words.filter(|word| word.contains('/'))).collect()
}

fn advice(path: &Path, line: &str, is_write: bool, policy: &Policy, facts: &Facts) -> String {
    let say = |key: &str, allowed: &Path, first: &str| {
        let value = toml::Value::from(&*allowed.to_string_lossy());
        message(&path.to_string_lossy(), first, &format!("{key} = [{value}]"))
    };
    let Some(new) = path.ancestors().take_while(|above| !(facts.exists)(above)).last() else {
        let is_hidden = policy.rules.access(path) == Access::Hidden;
        let needs_write = is_write || !is_hidden || has_any(line, &["sock", "connect"]);
        return say(if needs_write { "sandbox_write" } else { "sandbox_read" }, path, "");
    };
    // A path in `sandbox_write` that isn't there is made, as a directory.
    if new != path || line.contains("mkdir") || line.contains("directory") {
        return say("sandbox_write", new, "");
    }
    let is_plain = |directory: &&Path| {
        let mut hidden = policy.rules.0.iter().filter(|(_, access)| **access == Access::Hidden);
        !hidden.any(|(hidden, _)| hidden.starts_with(directory))
    };
    match path.parent().filter(is_plain) {
        Some(directory) => say("sandbox_write", directory, ""),
        None => say("sandbox_write", path, "create it and "),
    }
}

fn message(denied: &str, first: &str, line: &str) -> String {
    let denied = text::one_line(denied);
    format!(
        "the sandbox denied {denied}; to allow it, {first}add `{line}` under [project] in the config"
    )
}
