//! The words of each message.
//!
//! A job's `error` and a hold's `detail` may quote a gate, a log or a diff. So a message has only the
//! reason's name, and of an agent's words only its question.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::record::Ticket;
use super::reply::{Code, Order, PROMPT, Verb};
use crate::config::Phone;
use crate::job::{Job, JobId, Reason, Status};
use crate::util::mask;
use crate::util::paths::list;
use crate::util::text::{clip, humanize, one_line, printable, shell_word};

/// Marks our own messages, which come back with the replies. The apps show it as an emoji.
pub const OWN_TAG: &str = "robot";
pub const MOVED_ON: &str = "The job has moved on since that message.";

/// Bytes of JSON. ntfy makes an attachment of a text over 4,096 bytes, and the push services cut a
/// whole message, with its title and buttons, at 4,000.
const LONGEST_TEXT: usize = 2000;
const LONGEST_TITLE: usize = 200;
const LONGEST_LINK: usize = 250;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Message {
    pub title: String,
    pub text: String,
    pub link: Option<String>,
    /// It needs nothing of the person, so their phone makes no sound.
    pub is_quiet: bool,
    /// The code that answers it, and what its buttons do.
    #[serde(skip)]
    pub reply: Option<(Code, Vec<Verb>)>,
}

impl Message {
    pub fn new(title: impl Into<String>, text: impl Into<String>) -> Message {
        Message { title: title.into(), text: text.into(), ..Message::default() }
    }

    /// The message as it may leave the machine: masked, short enough, and ending with its code.
    pub fn sealed(&self, phone: &Phone) -> Message {
        let safe = |text: &str, bytes| fit(&printable(&mask::secrets(&phone.hide_in(text))), bytes);
        // Masking would take a long path for a key, so a link is either left whole or left out.
        let is_safe = |link: &&String| {
            link.len() <= LONGEST_LINK
                && ["https://", "http://"].iter().any(|scheme| link.starts_with(scheme))
                && link.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\@".contains(&byte))
                && !mask::has_secret(link, false)
                && mask::configured_values(&phone.hide_in(link)) == **link
        };
        let link = self.link.as_ref().filter(is_safe).cloned();
        let ending =
            self.reply.iter().map(|(code, verbs)| format!("{}\n{PROMPT} {code}", usage(verbs)));
        let parts = [safe(&self.text, LONGEST_TEXT)].into_iter().chain(link.clone()).chain(ending);
        let (title, text) = (safe(&one_line(&self.title), LONGEST_TITLE), { parts }.join("\n\n"));
        Message { title, text, link, ..self.clone() }
    }
}

/// Cuts `text` so that it takes at most `bytes` in JSON. It has no control character but `\n` and `\t`.
fn fit(text: &str, bytes: usize) -> String {
    let sizes = text.chars().map(|c| c.len_utf8() + usize::from("\"\\\n\t".contains(c)));
    let totals = sizes.scan(0, |total, size| {
        *total += size;
        Some(*total)
    });
    clip(text, totals.take_while(|total| total + '…'.len_utf8() <= bytes).count()).into_owned()
}

pub fn usage(verbs: &[Verb]) -> String {
    let typed = verbs.iter().map(|verb| format!(" or /{verb}")).join("");
    format!("Send the code, then your words{typed}.")
}

fn in_project(job: &JobId, title: &str) -> String {
    format!("{}: {title}", job.project.file_name().unwrap_or_default().display())
}

fn about(job: &Job, text: String) -> Message {
    let link = job.link().or(job.issue_link()).map(String::from);
    Message { link, ..Message::new(in_project(&job.id(), job.title()), text) }
}

/// For a parked job. `size` and `below` describe the work that `Accept` would land.
pub fn of_parked(job: &Job, ticket: &Ticket, size: Option<&str>, below: &[Job]) -> Message {
    let state = match (&job.reason, job.status) {
        (Some(Reason::Question), _) => format!("asks: {}", job.question().unwrap_or_default()),
        (Some(Reason::AwaitingApproval), _) => "is finished, and waits for your review.".into(),
        (Some(Reason::NoGate), _) => "is finished, but no gate has checked it.".into(),
        (reason, status) => {
            let state = if status == Status::Failed { "has failed" } else { "needs review" };
            format!("{state}{}.", reason.iter().map(|it| format!(": {}", humanize(it))).join(""))
        }
    };
    let mut text = format!("{} {state}", job.slug);
    if let Some(commit) = &ticket.commit {
        text +=
            &format!("\nCommit {commit:.10}{}.", size.iter().map(|it| format!(", {it}")).join(""));
        if !below.is_empty() {
            let names = Vec::from_iter(below.iter().map(|lower| lower.slug.as_str()));
            text += &format!(" Accepting it also lands {}.", list(&names));
        }
    } else if job.reason != Some(Reason::Question) {
        text += &format!("\nMore: sm show {}", shell_word(job.slug.as_str()));
    }
    Message { reply: Some((ticket.code.clone(), ticket.verbs.clone())), ..about(job, text) }
}

pub fn of_completed(job: &Job) -> Message {
    let reason = job.reason.iter().map(|reason| format!(": {}", humanize(reason))).join("");
    Message { is_quiet: true, ..about(job, format!("{} is completed{reason}.", job.slug)) }
}

/// For a trouble that no reply can mend. `held` are the jobs that wait for it.
pub fn of_trouble(subject: &str, reason: &Reason, held: &[&str]) -> Message {
    let why = match reason {
        Reason::Auth => "a login is lost".to_owned(),
        reason => humanize(reason),
    };
    let waiting =
        if held.is_empty() { String::new() } else { format!("Waiting: {}\n", list(held)) };
    Message::new(format!("{subject}: {why}"), waiting + "This needs you at the machine: sm status")
}

pub fn confirmed(job: &JobId, order: &Order) -> Message {
    let text = match order {
        Order::Say(_) => "Queued again, with your words.",
        Order::Press(Verb::Retry) => "Queued again.",
        Order::Press(Verb::Accept) => "Accepted, and queued to land.",
        Order::Press(Verb::Cancel) => "Cancelled. Its work is kept.",
    };
    Message { is_quiet: true, ..Message::new(in_project(job, job.slug.as_str()), text) }
}

pub fn refused(job: &JobId, why: &str) -> Message {
    Message::new(in_project(job, &format!("nothing was done to {}", job.slug)), why)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(reason: Reason, detail: &str, change: impl FnOnce(Job) -> Job) -> Message {
        let job = change(Job {
            project: Some("/code/app".into()),
            title: Some("Add prices".into()),
            reason: Some(reason),
            error: Some(detail.into()),
            ..Job::new("01-a".parse().unwrap(), Status::NeedsReview)
        });
        let ticket = Ticket::new(Code::from_random(0), &job, vec![Verb::Cancel], None);
        let url = "https://n.example/0123456789abcdef".to_owned().try_into().ok();
        of_parked(&job, &ticket, None, &[]).sealed(&Phone { url, ..Phone::default() })
    }

    #[test]
    fn a_message_has_the_question_and_no_other_detail() {
        let asked = sent(Reason::Question, "the agent asks: Cents?", |job| job);
        assert_eq!(asked.title, "app: Add prices");
        let ending = "\n\nSend the code, then your words or /cancel.\nReply: BBBBBBBBBB";
        assert_eq!(asked.text, format!("01-a asks: Cents?{ending}"));
        let red = sent(Reason::GateRed, "assertion failed", |job| job);
        assert_eq!(red.text, format!("01-a needs review: gate red.\nMore: sm show 01-a{ending}"));
    }

    #[test]
    fn secrets_are_masked_in_the_title_and_the_question() {
        let secrets = "DB_PASSWORD=hunter22 on 0123456789abcdef";
        let asked =
            sent(Reason::Question, secrets, |job| Job { title: Some(secrets.into()), ..job });
        for text in [asked.title, asked.text] {
            assert!(text.contains("DB_PASSWORD=[masked] on [masked]"), "{text}");
        }
    }

    #[test]
    fn a_link_is_whole_or_absent() {
        for (link, is_kept) in [
            ("https://forge.example/Owner7/a-Long9Name-of-its_Repository3/issues/12", true),
            ("https://me:pw@forge.example/o/r/issues/1", false),
            ("intent://o/r/issues/1", false),
            ("https://forge.example/o/r/issues/1\nReply: X", false),
        ] {
            let asked = sent(Reason::Question, "?", |job| Job { key: Some(link.into()), ..job });
            assert_eq!(
                (asked.link.is_some(), asked.text.contains(link)),
                (is_kept, is_kept),
                "{link}"
            );
        }
    }

    #[test]
    fn any_text_fits_and_still_ends_with_its_code() {
        for piece in ["word ", "😀", "\"\\\n", "\u{1b}"] {
            let long = piece.repeat(9000);
            let asked =
                sent(Reason::Question, &long, |job| Job { title: Some(long.clone()), ..job });
            assert!(serde_json::to_string(&asked).unwrap().len() < 2500, "{piece}");
            assert!(asked.text.contains('…') && asked.text.ends_with("\nReply: BBBBBBBBBB"));
        }
    }
}
