//! Works out from a failed command's output whether the sandbox made it fail.
//!
//! The kernel reports no denials, and the proxy can't tell a download that the command needed from
//! one that it could do without. So the command's own last words must point at the cause.

use std::path::{Path, PathBuf};

use super::fence::Fence;
use super::{Access, Network, Policy};
use crate::config::line_to_allow;
use crate::job::{CommandFailure, Denial};
use crate::util::text;

/// A denial that is further than this from the end of the output was only a warning.
const LAST_LINES: usize = 60;

// Each of these lists the phrases that programs print for one cause, separated by `|`.
const READ_ONLY: &str = "read-only file system|erofs";
/// What macOS says of any denial.
const FORBIDDEN: &str = "operation not permitted|eperm";
const UNREADABLE: &str = "no such file|nosuchfileexception|enoent|not found|cannot find|\
    does not exist|permission denied|eacces|operation not permitted|eperm";
const REFUSED_BY_PROXY: &str = "by the sandbox|sandbox refused|tunnel|returned error: 403";
const NOT_CONNECTED: &str = "connection refused|econnrefused|connect eperm|failed to connect|\
    could not connect|couldn't connect";
const NOT_RESOLVED: &str = "eai_again|enotfound|could not resolve|name resolution|\
    unknownhostexception|network is unreachable|no such host";
const NOT_SET: &str =
    "keyerror|not set|unset|unbound|missing|required|undefined|must|not found|notpresent";
const NOT_LOGGED_IN: &str = "401|unauthorized";

/// The statuses with which curl and wget fail for want of a connection, when told to say nothing.
const QUIET_DOWNLOADERS: [&str; 5] = ["status 4", "status 7", "status 8", "status 22", "status 56"];

/// What is so on the machine, outside the sandbox.
pub struct Facts<'a> {
    /// The hosts that the proxy refused the command.
    pub refused: &'a [String],
    /// The variables that it did not get.
    pub removed: &'a [String],
    pub netrc: Option<PathBuf>,
    /// Resolves a path as the command would have.
    pub real: &'a dyn Fn(&Path) -> PathBuf,
    pub exists: &'a dyn Fn(&Path) -> bool,
    pub is_listening: &'a dyn Fn(u16) -> bool,
}

/// Returns a message that names what was denied, and the config line that would allow it.
pub fn explain(red: &CommandFailure, policy: &Policy, facts: &Facts) -> Option<(Denial, String)> {
    let is_silent = red.output.trim().is_empty();
    let text = &last_words(red);
    let lines = &Vec::from_iter(text.lines());
    let is_quiet_download = is_silent && QUIET_DOWNLOADERS.iter().any(|it| red.how.ends_with(it));
    let fence = if let Network::Fenced(fence) = &policy.network { Some(fence) } else { None };

    let certain = fence
        .and_then(|fence| denied_hosts(text, is_quiet_download, fence, facts))
        .or_else(|| denied_path(lines, policy, facts));
    let possible = || {
        removed_variable(red, facts)
            .or_else(|| hidden_login(text, policy, facts))
            .or_else(|| (fence.is_some() && says(text, NOT_RESOLVED)).then(ignores_the_proxy))
    };
    certain.map(|it| (Denial::Certain, it)).or_else(|| Some((Denial::Possible, possible()?)))
}

/// The end of a command's output. A command that fails in silence may itself name what it needed.
pub fn last_words(red: &CommandFailure) -> String {
    let said = if red.output.trim().is_empty() { &red.command } else { &red.output };
    let lines = Vec::from_iter(said.lines());
    lines[lines.len().saturating_sub(LAST_LINES)..].join("\n")
}

pub fn says_missing(text: &str) -> bool {
    says(text, UNREADABLE)
}

/// Whether `text` has one of the phrases as whole words, in any case.
fn says(text: &str, phrases: &str) -> bool {
    let text = text.to_lowercase();
    phrases.split('|').any(|phrase| has_word(&text, phrase))
}

fn has_word(text: &str, word: &str) -> bool {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(is_letter) && !text[at + word.len()..].starts_with(is_letter)
    })
}

fn denied_hosts(
    text: &str,
    is_quiet_download: bool,
    fence: &Fence,
    facts: &Facts,
) -> Option<String> {
    let blames_proxy = is_quiet_download || says(text, REFUSED_BY_PROXY);
    let is_named = |host: &str| says(text, host.split(':').next().unwrap_or_default());
    let needed = facts.refused.iter().filter(|host| blames_proxy || is_named(host));
    let mut hosts = Vec::from_iter(needed.cloned());

    // A connection to a local port never comes to the proxy.
    if is_quiet_download || says(text, NOT_CONNECTED) {
        let lines = text.lines().filter(|line| says(line, "localhost|127.0.0.1|::1"));
        let words = lines.flat_map(|line| line.split([':', ' ', '=']));
        let number = |word: &str| word.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
        let is_shared = |port| fence.allowed.iter().any(|entry| entry.local_port() == Some(port));
        let is_closed = |&port: &u16| port >= 80 && !is_shared(port) && (facts.is_listening)(port);
        let closed =
            words.filter_map(number).find(is_closed).map(|port| format!("localhost:{port}"));
        hosts.extend(closed.filter(|it| !hosts.contains(it)));
    }
    (!hosts.is_empty()).then(|| message(&hosts.join(", "), "", &line_to_allow(&hosts)))
}

fn denied_path(lines: &[&str], policy: &Policy, facts: &Facts) -> Option<String> {
    (0..lines.len()).rev().find_map(|index| {
        let cause = lines[index];
        let is_write = says(cause, READ_ONLY);
        let is_denied = |path: &PathBuf| {
            // The route of a web server, such as `/media` or `/api/roles`, is no file.
            let is_file =
                path.ancestors().skip(1).any(|it| it.parent().is_some() && (facts.exists)(it));
            match policy.rules.access(path) {
                Access::Write => false,
                Access::Hidden if is_file && (facts.exists)(path) && says(cause, UNREADABLE) => {
                    true
                }
                _ => is_write || (is_file && says(cause, FORBIDDEN)),
            }
        };
        // Cargo and others name the path a few lines above its cause.
        lines[index.saturating_sub(3)..=index].iter().rev().find_map(|line| {
            let mut paths = paths_in(line).into_iter().map(|word| (facts.real)(Path::new(word)));
            Some(advice(&paths.find(is_denied)?, line, is_write, policy, facts))
        })
    })
}

/// The first of the variables that a command did not get, and that it seems to have failed without.
pub fn missed_variable<'a>(red: &CommandFailure, absent: &'a [String]) -> Option<&'a String> {
    let text = last_words(red);
    let complains = |line: &&str| red.output.trim().is_empty() || says(line, NOT_SET);
    absent.iter().find(|name| text.lines().filter(complains).any(|line| has_word(line, name)))
}

fn removed_variable(red: &CommandFailure, facts: &Facts) -> Option<String> {
    let name = missed_variable(red, facts.removed)?;
    Some(message(
        &format!("the secret {name}"),
        "",
        &format!("pass_env = [{}]", toml::Value::from(&**name)),
    ))
}

/// Many package managers take a private registry's login from `~/.netrc`.
fn hidden_login(text: &str, policy: &Policy, facts: &Facts) -> Option<String> {
    let is_hidden =
        |file: &&PathBuf| (facts.exists)(file) && policy.rules.access(file) == Access::Hidden;
    let netrc = facts.netrc.as_ref().filter(is_hidden).filter(|_| says(text, NOT_LOGGED_IN))?;
    Some(advice(netrc, "", false, policy, facts))
}

fn ignores_the_proxy() -> String {
    message("a connection that ignored HTTPS_PROXY", "", r#"network = "open""#)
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
        let needs_write = is_write || !is_hidden || text::has_any(line, &["sock", "connect"]);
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
