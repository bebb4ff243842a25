//! Works out from a failed command's output which path the sandbox denied. The kernel tells only
//! root.

use std::path::{Path, PathBuf};

use super::{Access, Policy};
use crate::util::text;

/// Returns a message that names the denied path and the config line that would allow it. `real`
/// resolves a path as the command would have, and `exists` tests a resolved one.
pub fn explain(
    output: &str,
    policy: &Policy,
    real: &dyn Fn(&Path) -> PathBuf,
    exists: &dyn Fn(&Path) -> bool,
) -> Option<String> {
    let lines: Vec<&str> = output.lines().collect();
    let denials = (0..lines.len()).rev().filter(|index| is_denial(lines[*index]));
    // Cargo and others name the path a few lines above its cause.
    let mut suspects =
        denials.flat_map(|index| lines[index.saturating_sub(3)..=index].iter().rev());
    suspects.find_map(|line| {
        let mut paths = paths_in(line).into_iter().map(|word| real(Path::new(word)));
        let path = paths.find(|path| policy.access(path) != Access::Write)?;
        Some(advice(&path, line, policy, exists))
    })
}

fn is_denial(line: &str) -> bool {
    let line = line.to_lowercase();
    ["permission denied", "eacces", "permissionerror", "not permitted", "eperm"]
        .iter()
        .any(|words| line.contains(words))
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

fn advice(path: &Path, line: &str, policy: &Policy, exists: &dyn Fn(&Path) -> bool) -> String {
    let say = |key: &str, allowed: &Path, first: &str| {
        let value = toml::Value::from(&*allowed.to_string_lossy());
        let path = text::one_line(&path.to_string_lossy());
        format!(
            "the sandbox denied {path}; to allow it, {first}add `{key} = [{value}]` under [project] in the config"
        )
    };
    if policy.access(path) == Access::Hidden {
        return say("sandbox_read", path, "");
    }
    let Some(new) = path.ancestors().take_while(|above| !exists(above)).last() else {
        return say("sandbox_write", path, "");
    };
    // A path in `sandbox_write` that isn't there is made, as a directory.
    if new != path || line.contains("mkdir") || line.contains("directory") {
        return say("sandbox_write", new, "");
    }
    match path.parent().filter(|dir| policy.exceptions(dir, Access::Read).next().is_none()) {
        Some(directory) => say("sandbox_write", directory, ""),
        None => say("sandbox_write", path, "create it and "),
    }
}
