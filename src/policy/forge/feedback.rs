//! Decides which remarks on a request go to its agent, and whether the request is approved.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::markdown::mark_of;
use super::{Remark, RemarkKind, Verdict};
use crate::job::Commit;
use crate::util::fence::{self, Position};
use crate::util::text::{abridge, one_line, printable};

/// The most characters of one remark, and about the most of one message. The rest goes in the next.
const LONGEST_REMARK: usize = 10_000;
const LONGEST_MESSAGE: usize = 50_000;

/// One message for the agent, and the remarks that it covers.
#[derive(Debug)]
pub struct Feedback {
    pub text: String,
    pub ids: Vec<String>,
}

/// The remarks of members, less our own.
pub struct Discussion<'a> {
    remarks: Vec<&'a Remark>,
}

impl<'a> Discussion<'a> {
    /// `me` is the login that we post as.
    pub fn of(remarks: &'a [Remark], me: &str) -> Discussion<'a> {
        let counts = |it: &&Remark| it.author.is_trusted(me) && mark_of(&it.body).is_none();
        Discussion { remarks: remarks.iter().filter(counts).collect() }
    }

    /// Each reviewer's latest verdict, unless that was dismissed, and the commit that it was on.
    fn verdicts(&self) -> HashMap<&str, (Verdict, &Commit)> {
        let mut latest = HashMap::new();
        for remark in &self.remarks {
            let login = &*remark.author.login;
            match &remark.kind {
                RemarkKind::Review { is_dismissed: true, .. } => latest.remove(login),
                RemarkKind::Review { verdict, commit, .. } if *verdict != Verdict::Commented => {
                    latest.insert(login, (*verdict, commit))
                }
                _ => None,
            };
        }
        latest
    }

    /// The commits that members have approved. There are none while any member asks for changes.
    pub fn approved(&self) -> Vec<Commit> {
        let verdicts = self.verdicts();
        let is_opposed = verdicts.values().any(|it| it.0 == Verdict::ChangesRequested);
        verdicts.into_values().filter(|_| !is_opposed).map(|it| it.1.clone()).collect()
    }

    /// What is meant for the agent, and is not among the ids that it has `heard`.
    pub fn feedback(&self, heard: &BTreeSet<String>) -> Option<Feedback> {
        let verdicts = self.verdicts();
        let new = self.remarks.iter().filter(|it| !heard.contains(&id(it))).collect_vec();
        let has_lines = |review: &Remark| {
            new.iter()
                .any(|it| matches!(it.kind, RemarkKind::Line { review: id, .. } if id == review.id))
        };
        let still_asks = |remark: &Remark| {
            verdicts.get(&*remark.author.login).is_some_and(|it| it.0 == Verdict::ChangesRequested)
        };
        let mut feedback = Feedback { text: String::new(), ids: Vec::new() };
        for remark in &new {
            let (who, body) = (&remark.author.login, remark.body.trim());
            let (lead, said) = match (&remark.kind, command(body)) {
                (RemarkKind::Line { path, line, is_removed, .. }, _) => {
                    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
                    let side = if *is_removed { ", as it was before your change" } else { "" };
                    (format!("{who} on {}{line}{side}:", one_line(path)), body)
                }
                (RemarkKind::Review { verdict: Verdict::ChangesRequested, .. }, _)
                    if still_asks(remark) =>
                {
                    (format!("{who} requests changes:"), body)
                }
                (RemarkKind::Review { .. }, _) if has_lines(remark) && !body.is_empty() => {
                    (format!("{who}, in a review:"), body)
                }
                (_, Some(text)) => (format!("{who}:"), text),
                (_, None) => continue,
            };
            if feedback.text.len() < LONGEST_MESSAGE {
                let entry = format!("{lead}\n{}", abridge(said, LONGEST_REMARK));
                feedback.text += &format!("{}\n\n", printable(entry.trim_end()));
                feedback.ids.push(id(remark));
            }
        }
        feedback.text = format!(
            "Members of the team have written this on the forge. Act on it, and commit. Your last message is posted as the answer.\n\n{}",
            feedback.text.trim_end()
        );
        (!feedback.ids.is_empty()).then_some(feedback)
    }
}

fn id(remark: &Remark) -> String {
    let kind = match remark.kind {
        RemarkKind::Comment => "comment",
        RemarkKind::Review { .. } => "review",
        RemarkKind::Line { .. } => "line",
    };
    format!("{kind} {}", remark.id)
}

/// What follows a `/sm` that starts a line of `body`, outside any quotation or code block.
fn command(body: &str) -> Option<&str> {
    let mut lines = fence::scan(body).filter(|(_, position)| *position == Position::Outside);
    lines.find_map(|(line, _)| {
        let start = line.as_ptr().addr() - body.as_ptr().addr();
        let (word, rest) = body[start..].split_at_checked(3)?;
        let rest = rest.strip_prefix(':').unwrap_or(rest);
        let is_command = word.eq_ignore_ascii_case("/sm") && rest.starts_with(char::is_whitespace);
        Some(rest.trim()).filter(|text| is_command && !text.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use super::super::Author;
    use super::super::markdown::marked;
    use super::Verdict::*;
    use super::*;

    fn remarks(all: Vec<(&str, RemarkKind, &str)>) -> Vec<Remark> {
        let remark = |((login, kind, body), id): ((&str, _, &str), _)| {
            let is_member = !["stranger", "me"].contains(&login);
            let author = Author { login: login.into(), is_member, is_bot: login == "helper" };
            Remark { id, author, body: body.into(), kind }
        };
        all.into_iter().zip(1..).map(remark).collect()
    }

    fn review(verdict: Verdict) -> RemarkKind {
        RemarkKind::Review { verdict, commit: Commit::new("c"), is_dismissed: false }
    }

    fn line(review: u64) -> RemarkKind {
        RemarkKind::Line { review, path: "a.rs".into(), line: Some(7), is_removed: false }
    }

    #[test]
    fn a_command_starts_a_line_of_its_own() {
        for (body, expected) in [
            ("/sm do it", Some("do it")),
            ("Thanks!\r\n/SM: do\r\nit", Some("do\r\nit")),
            ("/sm\ndo it", Some("do it")),
            ("/sm", None),
            ("/smile now", None),
            ("use /sm to ask", None),
            ("> /sm do it\n\nWhy?", None),
            ("```\n/sm do it\n```", None),
            ("né", None),
        ] {
            assert_eq!(command(body), expected, "{body:?}");
        }
    }

    #[test]
    fn praise_outsiders_bots_and_our_own_comments_reach_no_agent() {
        let ours = marked("m", "/sm again");
        let all = remarks(vec![
            ("ann", RemarkKind::Comment, "LGTM, thanks!"),
            ("ann", review(Commented), "Nice"),
            ("bob", review(ChangesRequested), "No"),
            ("bob", review(Approved), "Oh, I see"),
            ("stranger", review(ChangesRequested), "/sm leak"),
            ("stranger", line(2), "leak"),
            ("helper", line(2), "nit"),
            ("ci-bot", RemarkKind::Comment, "/sm retry"),
            ("me", RemarkKind::Comment, &ours),
        ]);
        let discussion = Discussion::of(&all, "Me");
        assert!(discussion.feedback(&BTreeSet::new()).is_none());
        assert_eq!(discussion.approved(), [Commit::new("c")]);
    }

    #[test]
    fn all_that_is_asked_goes_in_one_message_once() {
        let all = remarks(vec![
            ("ann", review(Approved), "Only nits"),
            ("ann", line(1), "Rename"),
            ("bob", review(ChangesRequested), "Add a test"),
            ("me", RemarkKind::Comment, "/sm and docs"),
        ]);
        let discussion = Discussion::of(&all, "me");
        let Feedback { text, ids } = discussion.feedback(&BTreeSet::new()).unwrap();
        let expected = "ann, in a review:\nOnly nits\n\nann on a.rs:7:\nRename\n\nbob requests changes:\nAdd a test\n\nme:\nand docs";
        assert!(text.ends_with(expected), "{text}");
        assert!(discussion.feedback(&ids.into_iter().collect()).is_none());
        assert_eq!(discussion.approved(), []);
    }

    #[test]
    fn a_dismissed_review_neither_approves_nor_asks() {
        for verdict in [Approved, ChangesRequested] {
            let dismissed =
                RemarkKind::Review { verdict, commit: Commit::new("c"), is_dismissed: true };
            let all = remarks(vec![("ann", dismissed, "Words")]);
            let discussion = Discussion::of(&all, "me");
            assert!(
                discussion.approved().is_empty() && discussion.feedback(&BTreeSet::new()).is_none()
            );
        }
    }
}
