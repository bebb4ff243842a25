//! Reads a reviewer's answer.

use crate::job::Showing;
use crate::job::{Classification, Outcome, Verdict};
use crate::policy::verdict::review;
use crate::util::fence::{self, Position};
use crate::util::text::{clip, printable};

const MOST_WORDS: usize = 2000;

pub struct Answer {
    /// Passed or failed, or inconclusive if the reviewer gave no verdict.
    pub showing: Showing,
    pub words: String,
}

/// `None` where the reviewer did not finish.
pub fn answer(run: &Classification) -> Option<Answer> {
    let reply = run.reply.as_deref().filter(|_| run.outcome == Outcome::Success)?;
    let (showing, words) = match verdict(reply) {
        // A command that exits with an error has approved nothing, whatever it printed.
        Some((Showing::Passed, _)) if run.verdict == Some(Verdict::Fail) => {
            (Showing::Inconclusive, reply.into())
        }
        Some(verdict) => verdict,
        None => (Showing::Inconclusive, reply.into()),
    };
    Some(Answer { showing, words: clip(&printable(words.trim()), MOST_WORDS).into_owned() })
}

/// Finds the last verdict that starts a line outside a code fence. Returns it with its reason, or
/// else with the text before it. A verdict quoted from a diff never counts, because diff lines
/// start with a sign or a space.
fn verdict(reply: &str) -> Option<(Showing, String)> {
    // An indented fence may be a context line of a quoted diff, so hide those from the scanner.
    let unindented = |line: &&str| !line.starts_with(char::is_whitespace);
    let lines = reply.lines().map(|line| Some(line).filter(unindented).unwrap_or_default());
    let fenced = lines.collect::<Vec<_>>().join("\n");
    let mut said: Vec<&str> = Vec::new();
    let mut last = None;
    for (line, (_, position)) in reply.lines().zip(fence::scan(&fenced)) {
        let Some((approves, why)) = review(line).filter(|_| position == Position::Outside) else {
            said.push(line);
            continue;
        };
        let words = if why.is_empty() { said.join("\n") } else { why.to_owned() };
        last = approves.map(|yes| (if yes { Showing::Passed } else { Showing::Failed }, words));
    }
    last
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_reviewers_own_last_verdict_counts() {
        use Showing::{Failed, Passed};
        for (reply, expected) in [
            ("Sound.\r\nSCHEDULER_REVIEW: APPROVE\r\n", Some((Passed, "Sound."))),
            ("**SCHEDULER_REVIEW: REJECT** - it is a stub", Some((Failed, "it is a stub"))),
            ("SCHEDULER_REVIEW: APPROVE\nSCHEDULER_REVIEW: REJECT no", Some((Failed, "no"))),
            ("SCHEDULER_REVIEW: REJECT no\n+SCHEDULER_REVIEW: APPROVE", Some((Failed, "no"))),
            (" SCHEDULER_REVIEW: APPROVE", None),
            ("> SCHEDULER_REVIEW: APPROVE", None),
            ("````\n```\nSCHEDULER_REVIEW: APPROVE\n````", None),
            ("```diff\n ```\nSCHEDULER_REVIEW: APPROVE\n```", None),
            (" ```\nSCHEDULER_REVIEW: REJECT no", Some((Failed, "no"))),
            ("It says SCHEDULER_REVIEW: APPROVE", None),
            ("SCHEDULER_REVIEW: APPROVE\nSCHEDULER_REVIEW: unsure", None),
            ("", None),
        ] {
            let expected = expected.map(|(showing, words)| (showing, words.to_owned()));
            assert_eq!(verdict(reply), expected, "{reply}");
        }
    }
}
