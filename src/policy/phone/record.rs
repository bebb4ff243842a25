//! What has been sent to a topic, and what has been heard on it.
//!
//! There is no queue of news to send. Each sync compares the jobs with this record, so a message is
//! neither lost in an outage nor sent once its job has moved on.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::message::{self, Message, OWN_TAG};
use super::reply::{self, Code, Order, Verb};
use crate::job::{Commit, Hold, Job, JobId, Reason};
use crate::policy::attention::DigestMark;
use crate::util::text::digest;
use crate::util::time::Time;

/// How long a spent code is told apart from chatter.
const REMEMBERED: Duration = Duration::from_secs(7 * 24 * 3600);
/// How many replies with one code get a response, so that a flood gets no echo.
const MOST_RESPONSES: usize = 5;
/// A hold lifts for each job that tries again. It is news again only after this long without it.
const TROUBLE_OVER: Duration = Duration::from_secs(30 * 60);
/// Ticks can come many times a second, and ntfy allows a request every five.
const POLL_EVERY: Duration = Duration::from_secs(10);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// A digest of the topic's URL.
    pub topic: String,
    pub polled_at: Option<Time>,
    /// The id of the last message that was read.
    pub cursor: Option<String>,
    /// Why the last sync could not use the server.
    pub hold: Option<Hold>,
    pub tickets: Vec<Ticket>,
    /// Responses to replies, which have yet to be sent.
    pub responses: Vec<Message>,
    /// Each trouble that has been sent, and when it was last seen.
    pub troubles: BTreeMap<String, Time>,
    /// Since when completed jobs are to be sent, and the [`state_of`] each one that has been.
    pub completed_since: Option<Time>,
    pub completed: BTreeSet<String>,
    pub digest: Option<DigestMark>,
}

/// A code, and what it may do.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ticket {
    pub code: Code,
    pub job: JobId,
    /// The [`state_of`] the job when the code was made.
    pub state: String,
    pub verbs: Vec<Verb>,
    /// The commit that `Accept` is for.
    pub commit: Option<Commit>,
    pub is_sent: bool,
    /// The ids of the replies that have had a response.
    pub heard: Vec<String>,
    /// What the reply that spent the code asks for, until that has been carried out.
    pub order: Option<Order>,
    pub is_used: bool,
    /// When the code was used, or its job was found to have moved on.
    pub closed_at: Option<Time>,
}

/// A message on the topic, as ntfy gives it.
#[derive(Deserialize)]
pub struct Heard {
    pub id: String,
    pub event: String,
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub tags: Vec<String>,
}

/// Changes whenever a job runs, is steered, or is parked for another reason.
pub fn state_of(job: &Job) -> String {
    digest(serde_json::to_vec(&(job.id(), job.ending(), &job.reason)).unwrap_or_default())
}

impl Ticket {
    pub fn new(code: Code, job: &Job, verbs: Vec<Verb>, commit: Option<Commit>) -> Ticket {
        Ticket {
            code,
            job: job.id(),
            state: state_of(job),
            verbs,
            commit,
            is_sent: false,
            heard: Vec::new(),
            order: None,
            is_used: false,
            closed_at: None,
        }
    }
}

impl Record {
    /// Codes are for the topic that they were sent to, so another topic starts afresh.
    pub fn for_topic(self, url: &str) -> Record {
        let topic = digest(url);
        match self.topic == topic {
            true => self,
            false => Record { topic, digest: self.digest, ..Record::default() },
        }
    }

    /// A person who asks for a sync waits only for a rate limit. A tick waits out any hold.
    pub fn must_wait(&self, is_asked: bool, now: Time) -> bool {
        let waits = |hold: &Hold| !is_asked || hold.reason == Reason::RateLimited;
        self.hold.as_ref().is_some_and(|hold| hold.until > Some(now) && waits(hold))
    }

    /// With no code out, nothing on the topic could matter to a tick.
    pub fn should_poll(&self, is_asked: bool, now: Time) -> bool {
        // A clock that has been put back must not silence the phone.
        let is_due = self.polled_at.is_none_or(|at| now.since(at) >= POLL_EVERY || at > now);
        is_asked || (is_due && !self.tickets.is_empty())
    }

    /// Takes in one message of the topic. The first clear reply spends its code, and leaves an order.
    pub fn hear(&mut self, heard: &Heard, now: Time) {
        if heard.event != "message" {
            return;
        }
        self.cursor = Some(heard.id.clone());
        if heard.tags.iter().any(|tag| tag == OWN_TAG) {
            // A sync may have been killed before it could note that it had sent this.
            let unsent = self.tickets.iter_mut().filter(|ticket| !ticket.is_sent);
            unsent.for_each(|it| it.is_sent = heard.message.ends_with(&it.code.to_string()));
            return;
        }
        let Some((code, order)) = reply::parse(&heard.message) else { return };
        let Some(ticket) = self.tickets.iter_mut().find(|it| it.code == code) else { return };
        if ticket.heard.contains(&heard.id) {
            return;
        }
        let why = match order {
            _ if ticket.is_used => "That code has been used.".into(),
            _ if ticket.closed_at.is_some() => message::MOVED_ON.into(),
            None => format!("That reply is not clear. {}", message::usage(&ticket.verbs)),
            Some(Order::Press(verb)) if !ticket.verbs.contains(&verb) => {
                format!("/{verb} is not offered for this job. {}", message::usage(&ticket.verbs))
            }
            order => {
                (ticket.order, ticket.is_used, ticket.closed_at) = (order, true, Some(now));
                return ticket.heard.push(heard.id.clone());
            }
        };
        if ticket.heard.len() < MOST_RESPONSES {
            ticket.heard.push(heard.id.clone());
            self.responses.push(message::refused(&ticket.job, &why));
        }
    }

    /// Ends the codes whose state is not among those that still wait, and forgets old ones.
    pub fn close_all_but(&mut self, waiting: &BTreeSet<String>, now: Time) {
        for ticket in self.tickets.iter_mut().filter(|ticket| !waiting.contains(&ticket.state)) {
            ticket.closed_at.get_or_insert(now);
        }
        self.tickets.retain(|ticket| ticket.closed_at.is_none_or(|at| now.since(at) < REMEMBERED));
    }

    /// The index of the code that serves a job in this state.
    pub fn open_ticket(&self, state: &str) -> Option<usize> {
        self.tickets.iter().position(|ticket| ticket.closed_at.is_none() && ticket.state == state)
    }

    /// Notes which of the troubles that were sent are still there, and forgets those that are over.
    pub fn see_troubles(&mut self, is_there: impl Fn(&str) -> bool, now: Time) {
        self.troubles.retain(|key, seen| {
            *seen = if is_there(key) { now } else { *seen };
            now.since(*seen) < TROUBLE_OVER
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::Status;

    const START: Time = Time(jiff::Timestamp::UNIX_EPOCH);

    fn after(minutes: u64) -> Time {
        START.plus(Duration::from_secs(60 * minutes))
    }

    /// A record with the code BBBBBBBBBB, which may retry but not accept.
    fn record() -> Record {
        let job = Job::new("01-a".parse().unwrap(), Status::Failed);
        let ticket = Ticket::new(Code::from_random(0), &job, vec![Verb::Retry], None);
        Record { tickets: vec![ticket], ..Record::default() }
    }

    fn heard(id: impl ToString, text: &str) -> Heard {
        let message = text.replace("CODE", "BBBBBBBBBB");
        Heard { id: id.to_string(), event: "message".into(), message, tags: Vec::new() }
    }

    #[test]
    fn only_the_first_clear_reply_gives_an_order() {
        let say = |words: &str| Some(Order::Say(words.into()));
        let cases: [(&[_], _, &[&str]); 6] = [
            (&[(1, "hello"), (2, "CCCCCCCCCC /retry")], None, &[]),
            (&[(1, "CODE a"), (1, "CODE a")], say("a"), &[]),
            (&[(1, "CODE a"), (2, "CODE b"), (2, "CODE b")], say("a"), &["has been used"]),
            (&[(1, "CODE"), (2, "CODE b")], say("b"), &["not clear"]),
            (&[(1, "CODE /accept")], None, &["/accept is not offered"]),
            (&[(1, "CODE /retry")], Some(Order::Press(Verb::Retry)), &[]),
        ];
        for (messages, order, responses) in cases {
            let mut record = record();
            messages.iter().for_each(|(id, text)| record.hear(&heard(id, text), START));
            assert_eq!(record.tickets[0].order, order, "{messages:?}");
            assert_eq!(record.responses.len(), responses.len(), "{messages:?}");
            assert!(record.responses.iter().zip(responses).all(|(it, has)| it.text.contains(has)));
        }
    }

    #[test]
    fn a_flood_gets_few_responses_and_does_not_spoil_the_code() {
        let mut record = record();
        (0..1000).for_each(|id| record.hear(&heard(id, "CODE"), START));
        record.hear(&heard("last", "CODE /retry"), START);
        assert_eq!(record.responses.len(), MOST_RESPONSES);
        assert!(record.tickets[0].order.is_some());
    }

    #[test]
    fn our_own_message_is_no_reply_but_proves_that_it_was_sent() {
        let mut record = record();
        let own = Heard { tags: vec![OWN_TAG.into()], ..heard(1, "CODE /retry\nReply: CODE") };
        record.hear(&own, START);
        assert!(record.tickets[0].is_sent && !record.tickets[0].is_used);
    }

    #[test]
    fn a_code_ends_with_its_state_even_if_that_returns_and_is_forgotten_in_a_week() {
        let mut record = record();
        let state = record.tickets[0].state.clone();
        let waiting = BTreeSet::from([state.clone()]);
        record.close_all_but(&waiting, after(99_999));
        assert_eq!(record.open_ticket(&state), Some(0));
        record.close_all_but(&BTreeSet::new(), START);
        record.close_all_but(&waiting, START);
        record.hear(&heard(1, "CODE /retry"), START);
        assert_eq!((record.open_ticket(&state), &record.tickets[0].order), (None, &None));
        assert_eq!(record.responses[0].text, message::MOVED_ON);
        record.close_all_but(&waiting, START.plus(REMEMBERED));
        assert!(record.tickets.is_empty() && !record.should_poll(false, START));
    }

    #[test]
    fn codes_are_for_one_topic() {
        let record = Record { topic: digest("a"), ..record() };
        assert_eq!(record.clone().for_topic("a").tickets.len(), 1);
        assert_eq!(record.for_topic("b").tickets.len(), 0);
    }

    #[test]
    fn a_trouble_that_lifts_for_a_moment_is_not_news_again() {
        let mut record = Record { troubles: [("auth".into(), START)].into(), ..record() };
        for (minute, is_there, is_known) in
            [(5, false, true), (600, true, true), (620, false, true), (631, false, false)]
        {
            record.see_troubles(|_| is_there, after(minute));
            assert_eq!(record.troubles.contains_key("auth"), is_known, "{minute}");
        }
    }

    #[test]
    fn a_tick_waits_out_any_hold_and_a_person_only_a_rate_limit() {
        for (reason, is_asked, minute, waits) in [
            (Reason::Transient, false, 0, true),
            (Reason::Transient, true, 0, false),
            (Reason::RateLimited, true, 0, true),
            (Reason::RateLimited, false, 2, false),
        ] {
            let record = Record { hold: Some(Hold::new(reason, "").until(after(1))), ..record() };
            assert_eq!(record.must_wait(is_asked, after(minute)), waits);
        }
        let polled = Record { polled_at: Some(after(1)), ..record() };
        assert_eq!([0, 1, 2].map(|it| polled.should_poll(false, after(it))), [true, false, true]);
    }
}
