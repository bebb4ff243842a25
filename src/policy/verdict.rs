//! The finish protocol: the lines with which the agent ends its reply.

use crate::job::{Classification, Verdict};
use crate::util::text::{clip, plain_output};

const VERDICT: &str = "SCHEDULER_VERDICT";
const PATHS: &str = "FOREIGN_WIP_PATHS";
const NOTE: &str = "SCHEDULER_NOTE";
const REVIEW: &str = "SCHEDULER_REVIEW:";
const EMPHASIS: [char; 3] = ['*', '`', '_'];

#[derive(Debug, Default, PartialEq)]
pub struct Claim {
    /// `None` if the word after the marker is unknown.
    pub verdict: Option<Verdict>,
    pub reason: Option<String>,
    pub paths: Vec<String>,
}

/// Parses the last verdict line of a reply.
pub fn claim(reply: &str) -> Option<Claim> {
    let last = |marker| reply.lines().rev().find_map(|line| after(marker, line));
    let said = last(VERDICT)?.trim_start_matches(is_padding);
    let end = said.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(said.len());
    let (word, rest) = said.split_at(end);
    let rest = rest.trim_start_matches(['*', '`']).trim_start_matches(|c| " \t:,.-–—".contains(c));
    let reason = Some(unwrapped(rest)).filter(|why| !why.is_empty());
    let reason = reason.map(|why| clip(&plain_output(why), 2000).into_owned());
    // "PASS or FAIL" only quotes the protocol, so it is not a pass.
    let recites =
        ["or ", "|", "/"].iter().any(|join| rest.starts_with(join)) && rest.contains("FAIL");
    let (verdict, reason) = match word.trim_end_matches('_').to_ascii_uppercase().as_str() {
        "PASS" if !recites => (Verdict::Pass, None),
        "FAIL" | "FAILED" => (Verdict::Fail, reason),
        "QUESTION" => (Verdict::Question, reason),
        "BLOCKED_BY_FOREIGN_WIP" => (Verdict::BlockedByForeignWip, reason),
        _ => return Some(Claim::default()),
    };
    let list = last(PATHS).filter(|_| verdict == Verdict::BlockedByForeignWip);
    Some(Claim { verdict: Some(verdict), reason, paths: list.map(paths).unwrap_or_default() })
}

/// The start of a reply, without the protocol's lines.
pub fn summary(reply: &str) -> Option<String> {
    Some(clip(&prose(reply), 600).into_owned()).filter(|summary| !summary.is_empty())
}

/// Whether a line is not one of the protocol's.
pub fn is_prose(line: &str) -> bool {
    after(VERDICT, line).or(after(PATHS, line)).or(note(line)).is_none()
}

/// A reply without the protocol's lines.
fn prose(reply: &str) -> String {
    plain_output(&reply.lines().filter(|line| is_prose(line)).collect::<Vec<_>>().join("\n"))
        .trim()
        .to_owned()
}

impl Classification {
    /// The `SCHEDULER_NOTE` lines of the reply, which are shown to the user whatever the outcome.
    pub fn notes(&self) -> Vec<String> {
        let lines = self.reply.as_deref().unwrap_or_default().lines();
        let notes = lines.filter_map(note).filter(|note| !note.is_empty());
        notes.map(|note| clip(&plain_output(note), 1000).into_owned()).collect()
    }

    /// The whole reply, without the protocol's lines.
    pub fn prose(&self) -> String {
        prose(self.reply.as_deref().unwrap_or_default())
    }
}

/// Parses a `SCHEDULER_NOTE` line, which may be a list item.
pub fn note(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let item = line.strip_prefix("- ").or(line.strip_prefix("* ")).unwrap_or(line);
    Some(unwrapped(after(NOTE, item)?.trim_start_matches('*')))
}

/// Parses a `SCHEDULER_REVIEW` line into approval (`None` for an unknown word) and a reason. The
/// marker must start the line.
pub fn review(line: &str) -> Option<(Option<bool>, &str)> {
    let is_emphasis = |c| matches!(c, '*' | '`');
    let rest = line.trim_start_matches(is_emphasis).strip_prefix(REVIEW)?;
    let rest = rest.trim_start_matches(|c: char| is_emphasis(c) || c.is_whitespace());
    let (word, why) = rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()));
    let approves = match &*word.to_uppercase() {
        "APPROVE" => Some(true),
        "REJECT" => Some(false),
        _ => None,
    };
    // A backtick right after the word closes it, while a later one opens a command.
    let why = why.trim_start_matches(is_emphasis).trim_start_matches(|c| "* :,.-—".contains(c));
    Some((approves, unwrapped(why)))
}

/// The text after `marker:`, if the line starts with that marker.
fn after<'a>(marker: &str, line: &'a str) -> Option<&'a str> {
    let rest = line.trim_start().trim_start_matches(EMPHASIS).strip_prefix(marker)?;
    rest.trim_start_matches(EMPHASIS).strip_prefix(':')
}

fn is_padding(c: char) -> bool {
    c.is_whitespace() || EMPHASIS.contains(&c)
}

/// Drops the emphasis that closes the whole line, and keeps any that `text` opened itself.
pub(super) fn unwrapped(text: &str) -> &str {
    ["**", "`"].iter().fold(text.trim(), |text, mark| match text.matches(mark).count() % 2 {
        1 => text.strip_suffix(mark).unwrap_or(text).trim_end(),
        _ => text,
    })
}

/// Splits a list of paths and strips their markup. Underscores are kept, as in `__init__.py`.
fn paths(list: &str) -> Vec<String> {
    let is_wrapping = |c: char| c.is_whitespace() || "*`\"".contains(c);
    let paths = list.split(',').map(|path| path.trim_matches(is_wrapping));
    paths.filter(|path| !path.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verdict_starts_its_line_and_the_last_one_counts() {
        use Verdict::*;
        for (reply, verdict, reason) in [
            ("**SCHEDULER_VERDICT: PASS**", Some(Pass), None),
            ("  `SCHEDULER_VERDICT: PASS`\r\nThanks.", Some(Pass), None),
            ("**SCHEDULER_VERDICT:** PASS.", Some(Pass), None),
            ("SCHEDULER_VERDICT: PASS (9 ok, 0 FAILED)", Some(Pass), None),
            ("__SCHEDULER_VERDICT__: __PASS__", Some(Pass), None),
            ("SCHEDULER_VERDICT: PASS\nSCHEDULER_VERDICT: FAIL - no db", Some(Fail), Some("no db")),
            ("`SCHEDULER_VERDICT: FAIL no db`", Some(Fail), Some("no db")),
            ("SCHEDULER_VERDICT: **FAIL** `a` lacks `b`", Some(Fail), Some("`a` lacks `b`")),
            ("SCHEDULER_VERDICT: QUESTION Cents?", Some(Question), Some("Cents?")),
            ("**SCHEDULER_VERDICT: QUESTION** - Cents?", Some(Question), Some("Cents?")),
            ("I will say SCHEDULER_VERDICT: PASS", None, None),
            ("> SCHEDULER_VERDICT: PASS", None, None),
            ("SCHEDULER_VERDICT: PASSABLE", None, None),
            ("SCHEDULER_VERDICT: PASS or FAIL", None, None),
            ("SCHEDULER_VERDICT: PASS\nSCHEDULER_VERDICT: UNSURE", None, None),
        ] {
            let claim = claim(reply).unwrap_or_default();
            assert_eq!((claim.verdict, claim.reason.as_deref()), (verdict, reason), "{reply}");
        }
    }

    #[test]
    fn a_note_starts_its_line_and_is_no_part_of_the_summary() {
        let reply = "Done.\r\nSCHEDULER_NOTE: `migrate` first\r\n- **SCHEDULER_NOTE:** I chose cents\n\
                     SCHEDULER_NOTE:\nNo SCHEDULER_NOTE: here\nSCHEDULER_VERDICT: PASS";
        let run = Classification { reply: Some(reply.into()), ..Classification::default() };
        assert_eq!(run.notes(), ["`migrate` first", "I chose cents"]);
        assert_eq!(summary(reply).unwrap(), "Done.\nNo SCHEDULER_NOTE: here");
    }

    #[test]
    fn paths_lose_their_markup_and_the_summary_loses_the_protocol() {
        let reply = "Stuck.\n**FOREIGN_WIP_PATHS:** `__init__.py`, a b.txt,\n\
                     SCHEDULER_VERDICT: BLOCKED_BY_FOREIGN_WIP";
        assert_eq!(claim(reply).unwrap().paths, ["__init__.py", "a b.txt"]);
        assert_eq!(summary(reply).unwrap(), "Stuck.");
    }
}
