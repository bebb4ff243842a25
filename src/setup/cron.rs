//! Manages our entries in the user's crontab. Every other line keeps its bytes and its order.
//!
//! Our entries go first, above any `SHELL=` or other setting, and set no variable for later lines.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::change::ChangeKind::{Install, Remove};
use super::change::{Change, Part};
use super::unattended::{self, MARK, ScheduledTask, capture, error_text, word};
use crate::config::Paths;
use crate::exec::child;
use crate::store::Store;
use crate::util::error::{Hint, refusal, warn};

/// Debian's cron refuses a longer command, and some others cut it short.
const LONGEST_LINE: usize = 990;
const NO_CRON: &str = "install cron, or use `sm-setup systemd`";

fn overflow_file() -> Result<PathBuf> {
    Ok(Paths::from_env()?.store.join("cron-variables"))
}

/// Returns our entries, and a change that writes their variables to a file if those don't fit on a
/// line.
fn entries(with_graph: bool) -> Result<(String, Change)> {
    let mut change = Change::new(Part::Cron, Install, unattended::summary(with_graph));
    let lines = |variables: &str| -> Result<Option<String>> {
        let lines = ScheduledTask::chosen(with_graph).map(|task| entry(task, variables));
        let text = lines.collect::<Result<String>>()?;
        Ok(text.lines().all(|line| line.len() <= LONGEST_LINE).then_some(text))
    };
    let variables = unattended::variables()?;
    if let Some(text) = lines(&variables)? {
        return Ok((text, change));
    }
    let path = overflow_file()?;
    let text = lines(&format!(". {}", word(&path)?))?.ok_or_else(|| {
        let what = "the paths of the store and the programs are too long for a crontab";
        refusal(what, "move them to shorter paths, or use `sm-setup systemd`")
    })?;
    change.write(&path, variables + "\n", 0o600)?;
    Ok((text, change))
}

fn entry(task: ScheduledTask, variables: &str) -> Result<String> {
    let when = match task {
        ScheduledTask::Tick => "* * * * *",
        ScheduledTask::Retention => "17 4 * * *",
        ScheduledTask::Ingest => "43 * * * *",
    };
    let command = task.logged_command(variables)?;
    Ok(format!("{when} {} {MARK}\n", escape(&command)))
}

/// Cron ends a command at a bare `%`, and some crons halve `\\`. A backslash before either can only
/// be inside single quotes, where an inserted `''` separates the two harmlessly.
fn escape(command: &str) -> String {
    let mut escaped = String::new();
    for c in command.chars() {
        if matches!(c, '\\' | '%') && escaped.ends_with('\\') {
            escaped.push_str("''");
        }
        escaped.extend((c == '%').then_some('\\').into_iter().chain([c]));
    }
    escaped
}

fn is_ours(line: &[u8]) -> bool {
    line.trim_ascii_end().ends_with(format!(" log {MARK}").as_bytes())
}

/// `table` with `entries` in place of those that we wrote before.
fn merge(entries: &str, table: &[u8]) -> Vec<u8> {
    let theirs = table.split_inclusive(|byte| *byte == b'\n').filter(|line| !is_ours(line));
    entries.bytes().chain(theirs.flatten().copied()).collect()
}

/// Reads the crontab, or nothing if this user can't have one, in which case we installed nothing.
fn read_if_any() -> Result<Vec<u8>> {
    if which::which("crontab").is_err() {
        return Ok(Vec::new());
    }
    read().or_else(|error| match error.to_string().contains("not allowed") {
        true => Ok(Vec::new()),
        false => Err(error),
    })
}

/// Fails if this user can't have a crontab.
pub(super) fn read() -> Result<Vec<u8>> {
    let listed = capture(Command::new("crontab").arg("-l"));
    let output = listed.context("cannot run crontab").hint(NO_CRON)?;
    let said = error_text(&output);
    // Mistaking any other failure for an empty crontab would wipe the user's entries.
    let has_none = said.contains("no crontab for")
        || (said.contains("can't open") && said.contains("No such file"));
    if output.status.success() || has_none {
        return Ok(output.stdout);
    }
    Err(refusal(format!("`crontab -l` failed: {said}"), "mend that, or use `sm-setup systemd`"))
}

fn write(table: &[u8]) -> Result<()> {
    let mut input = child::scratch_file()?;
    input.write_all(table)?;
    input.rewind()?;
    let how = if table.is_empty() { "-r" } else { "-" };
    let output = Command::new("crontab").arg(how).stdin(input).output().hint(NO_CRON)?;
    if !output.status.success() {
        let what = format!("`crontab {how}` failed: {}", error_text(&output));
        return Err(refusal(what, "`sm-setup cron --print` shows our entries"));
    }
    Ok(())
}

/// The command that the crontab runs for `task`, as the shell will get it.
pub(super) fn installed(task: ScheduledTask) -> Result<Option<String>> {
    let table = read_if_any()?;
    let table = String::from_utf8_lossy(&table);
    let active = table.lines().filter(|line| is_ours(line.as_bytes()) && !line.starts_with('#'));
    let mut commands = active.filter_map(|line| line.get(line.find("set -a;")?..));
    Ok(commands.find(|command| task.is_run_by(command)).map(|command| command.replace(r"\%", "%")))
}

pub fn show(with_graph: bool) -> Result<String> {
    let (text, overflow) = entries(with_graph)?;
    if overflow.has_steps() {
        warn("PATH is too long for a crontab line: these need a file that `sm-setup cron` writes");
    }
    Ok(text)
}

pub fn install(with_graph: bool) -> Result<Change> {
    let (text, mut change) = entries(with_graph)?;
    replace_entries(&mut change, &text, &read()?);
    change.prepare(|| Store::open()?.create());
    Ok(change)
}

pub(super) fn uninstall() -> Result<Change> {
    let mut change = Change::new(Part::Cron, Remove, "our entries");
    replace_entries(&mut change, "", &read_if_any()?);
    change.remove(overflow_file()?);
    Ok(change)
}

fn replace_entries(change: &mut Change, entries: &str, old: &[u8]) {
    let new = merge(entries, old);
    if new != old {
        change.then(move || write(&new));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::util::text::shell_word;

    #[test]
    fn only_our_own_lines_are_replaced() {
        let ours = |what: &str| format!("* * * * * {what} | sm-setup log {MARK}\n");
        let theirs = b"# sm-tools\r\n0 1 * * * caf\xe9 sm-tick # sm-tools\n\n";
        let table = [theirs, ours("old").as_bytes()].concat();
        assert_eq!(merge(&ours("new"), &table), [ours("new").as_bytes(), theirs].concat());
        assert_eq!(merge("", &table), theirs);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_word_survives_cron_and_the_shell(word in r#"[a%\\'" $]{0,8}"#) {
            let line = escape(&format!("printf %s {}", shell_word(&word)));
            let for_shell = line.replace(r"\%", "%");
            prop_assert!(!line.contains(r"\\") && !line.replace(r"\%", "").contains('%'));
            let output = capture(Command::new("sh").args(["-c", &for_shell])).unwrap();
            prop_assert_eq!(output.stdout, word.into_bytes());
        }
    }
}
