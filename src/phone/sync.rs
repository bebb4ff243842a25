//! `sm-phone sync`: reads the topic, carries out the replies, and sends what is new.
//!
//! It holds no lock that a tick or a job needs while it talks to the server. A code is stored before it
//! is sent, and is stored as spent before its order is carried out, so a sync can be killed anywhere.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Error, Result};
use itertools::Itertools;
use serde::Serialize;
use uuid::Uuid;

use super::news::{self, Acceptable};
use super::{Ntfy, orders};
use crate::config::{Config, NotifyOn};
use crate::exec::http::Unavailable;
use crate::job::{Hold, Job, JobId, Reason, Status};
use crate::policy::attention::awaits_person;
use crate::policy::phone::message::{self, Message};
use crate::policy::phone::offer;
use crate::policy::phone::record::{Record, Ticket, state_of};
use crate::policy::phone::reply::{Code, Order, Verb};
use crate::report::digest::{self, Wording};
use crate::report::phrases::held;
use crate::store::{Listing, Lock, Store, tick_request};
use crate::tick::digest::{awaits_link, since_last};
use crate::util::error::{refusal, with_hint};
use crate::util::time::Time;

/// The most jobs that one sync sends of each kind. ntfy allows a burst of 60 requests, and the phone may
/// share our address.
const MOST_JOBS: usize = 20;
/// How long ticks leave the server alone after an outage, and after it has refused us.
const AFTER_OUTAGE: Duration = Duration::from_secs(30);
const AFTER_REFUSAL: Duration = Duration::from_secs(10 * 60);

/// One thing that a sync did.
#[derive(Serialize)]
pub struct Done {
    action: Action,
    #[serde(flatten)]
    job: Option<JobId>,
    detail: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Sent,
    Answered,
    Accepted,
    Retried,
    Cancelled,
    Refused,
}

pub fn lock_file(store: &Store) -> PathBuf {
    store.lock_file("phone")
}

/// Calls `tell` with each thing as it is done. A sync that a person `is_asked` for tries the server even
/// if a tick would not.
pub fn sync(
    store: &Store,
    config: &Config,
    ntfy: &Ntfy,
    is_asked: bool,
    _held: &Lock,
    tell: &mut dyn FnMut(Done),
) -> Result<()> {
    let stored = store.phone_record()?;
    let record = stored.clone().for_topic(&ntfy.topic.url());
    let mut session = Session { store, config, ntfy, record, stored, has_buttons: None, tell };
    session.note_choice();
    session.carry_out_orders()?;
    if !session.record.must_wait(is_asked, Time::now()) {
        let talked = session.listen(is_asked).and_then(|()| session.send_news());
        session.record.hold = talked.err().map(|error| hold_for(&error, config));
    }
    session.save()?;
    let Some(hold) = session.record.hold else { return Ok(()) };
    let what = format!("the phone's messages wait {}", held(&hold, Time::now()));
    Err(refusal(what, "none is lost, and ticks try again; `sm doctor` checks the set-up"))
}

fn hold_for(error: &Error, config: &Config) -> Hold {
    let hold = match error.downcast_ref() {
        Some(Unavailable(hold)) => (**hold).clone(),
        None => Hold::new(Reason::Transient, with_hint(error)),
    };
    let wait = if hold.reason == Reason::Transient { AFTER_OUTAGE } else { AFTER_REFUSAL };
    let until = hold.until.unwrap_or(Time::now().plus(wait));
    Hold::new(hold.reason, config.phone.hide_in(&hold.detail)).until(until)
}

struct Session<'a> {
    store: &'a Store,
    config: &'a Config,
    ntfy: &'a Ntfy<'a>,
    record: Record,
    /// The record as it is on disk.
    stored: Record,
    /// Asked of the server once, and only if it matters.
    has_buttons: Option<bool>,
    tell: &'a mut dyn FnMut(Done),
}

impl Session<'_> {
    fn save(&mut self) -> Result<()> {
        if self.record != self.stored {
            self.store.save_phone_record(&self.record)?;
            self.stored = self.record.clone();
        }
        Ok(())
    }

    /// Jobs that completed before the person chose to hear of them are not news.
    fn note_choice(&mut self) {
        let since = self.record.completed_since.unwrap_or_else(Time::now);
        self.record.completed_since =
            (self.config.phone.notify_on == NotifyOn::All).then_some(since);
    }

    fn listen(&mut self, is_asked: bool) -> Result<()> {
        if !self.record.should_poll(is_asked, Time::now()) {
            return Ok(());
        }
        self.record.polled_at = Some(Time::now());
        for heard in self.ntfy.poll(self.record.cursor.as_deref())? {
            self.record.hear(&heard, Time::now());
        }
        self.save()?;
        self.carry_out_orders()
    }

    fn carry_out_orders(&mut self) -> Result<()> {
        for index in 0..self.record.tickets.len() {
            let ticket = &mut self.record.tickets[index];
            let Some(order) = ticket.order.take() else { continue };
            let (action, response) = match orders::carry_out(self.store, ticket, &order) {
                Err(why) => (Action::Refused, message::refused(&ticket.job, &why)),
                Ok(()) => {
                    tick_request::spawn();
                    let action = match order {
                        Order::Say(_) => Action::Answered,
                        Order::Press(Verb::Accept) => Action::Accepted,
                        Order::Press(Verb::Retry) => Action::Retried,
                        Order::Press(Verb::Cancel) => Action::Cancelled,
                    };
                    (action, message::confirmed(&ticket.job, &order))
                }
            };
            (self.tell)(Done {
                action,
                job: Some(ticket.job.clone()),
                detail: response.text.clone(),
            });
            self.record.responses.push(response);
            self.save()?;
        }
        Ok(())
    }

    fn send_news(&mut self) -> Result<()> {
        while let Some(response) = self.record.responses.first().cloned() {
            self.send(&response, None)?;
            self.record.responses.remove(0);
            self.save()?;
        }
        let listing = self.store.jobs()?;
        let are_all_sent = self.send_parked(&listing.jobs)? & self.send_completed(&listing.jobs)?;
        self.send_troubles(&listing)?;
        if are_all_sent { self.send_digest(&listing.jobs) } else { Ok(()) }
    }

    /// Sends questions first. Returns whether none is left for the next sync.
    fn send_parked(&mut self, jobs: &[Job]) -> Result<bool> {
        let now = Time::now();
        let parked = jobs.iter().filter(|job| awaits_person(job.status, job.reason.as_ref()));
        let parked = Vec::from_iter(parked.map(|job| (state_of(job), job)));
        self.record.close_all_but(&parked.iter().map(|(state, _)| state.clone()).collect(), now);
        let is_sent = |state| {
            self.record.open_ticket(state).is_some_and(|it| self.record.tickets[it].is_sent)
        };
        let unsent = parked.iter().filter(|(state, job)| {
            !is_sent(state) && job.is_at_rest() && !awaits_link(job, self.config, now)
        });
        let unsent =
            Vec::from_iter(unsent.sorted_by_key(|(_, job)| job.reason != Some(Reason::Question)));
        for (state, job) in unsent.iter().take(MOST_JOBS) {
            // The calls before this one may have been slow.
            if self.store.job(&job.id())?.is_some_and(|job| state_of(&job) == *state) {
                self.send_ticket(job, state)?;
            }
        }
        Ok(unsent.len() <= MOST_JOBS)
    }

    fn send_ticket(&mut self, job: &Job, state: &str) -> Result<()> {
        let (commit, size, below) = match news::acceptable(self.store, job) {
            Some(Acceptable { commit, size, below }) => (Some(commit), size, below),
            None => (None, None, Vec::new()),
        };
        let verbs = offer::verbs(job, commit.is_some(), Time::now());
        // A code that was not known to be sent may yet have arrived, so it never changes its meaning.
        let earlier = self.record.open_ticket(state).map(|index| self.record.tickets.remove(index));
        let earlier = earlier.filter(|ticket| ticket.commit == commit && ticket.verbs == verbs);
        let ticket = earlier.unwrap_or_else(|| Ticket::new(new_code(), job, verbs, commit));
        let message = message::of_parked(job, &ticket, size.as_deref(), &below);
        let index = self.record.tickets.len();
        self.record.tickets.push(ticket);
        self.save()?;
        self.send(&message, Some(job))?;
        self.record.tickets[index].is_sent = true;
        self.save()
    }

    /// Returns whether none is left for the next sync.
    fn send_completed(&mut self, jobs: &[Job]) -> Result<bool> {
        let since = self.record.completed_since;
        let is_new = |job: &&Job| {
            job.status == Status::Completed && since.is_some() && job.finished_at >= since
        };
        let completed = Vec::from_iter(jobs.iter().filter(is_new).map(|job| (state_of(job), job)));
        let live = BTreeSet::from_iter(completed.iter().map(|(state, _)| state));
        self.record.completed.retain(|state| live.contains(state));
        let unsent = completed.iter().filter(|(state, _)| !self.record.completed.contains(state));
        let unsent = Vec::from_iter(unsent);
        for (state, job) in unsent.iter().take(MOST_JOBS) {
            self.send(&message::of_completed(job), Some(job))?;
            self.record.completed.insert(state.clone());
            self.save()?;
        }
        Ok(unsent.len() <= MOST_JOBS)
    }

    fn send_troubles(&mut self, listing: &Listing) -> Result<()> {
        let now = Time::now();
        let troubles = news::troubles(self.store, self.config, listing, now)?;
        self.record.see_troubles(|name| troubles.contains_key(name), now);
        for (name, message) in troubles {
            if !self.record.troubles.contains_key(&name) {
                self.send(&message, None)?;
                self.record.troubles.insert(name, now);
                self.save()?;
            }
        }
        Ok(())
    }

    fn send_digest(&mut self, jobs: &[Job]) -> Result<()> {
        let last = self.record.digest.as_ref();
        let Some(drained) = since_last(self.store, self.config, jobs, last, Time::now())? else {
            return Ok(());
        };
        if drained.is_news {
            let lines = digest::lines(&drained.overview, Wording::ReasonsOnly);
            let text = ["The queue has drained.".to_owned()].into_iter().chain(lines).join("\n");
            let is_quiet = drained.mark.needs.is_empty();
            let message = Message::new(digest::headline(&drained.overview), text);
            self.send(&Message { is_quiet, ..message }, None)?;
        }
        self.record.digest = Some(drained.mark);
        self.save()
    }

    fn send(&mut self, message: &Message, job: Option<&Job>) -> Result<()> {
        if message.reply.is_some() && self.has_buttons.is_none() {
            self.has_buttons = Some(self.ntfy.takes_buttons()?);
        }
        self.ntfy.publish(message, self.has_buttons == Some(true))?;
        let detail = message.sealed(&self.config.phone).title;
        (self.tell)(Done { action: Action::Sent, job: job.map(Job::id), detail });
        Ok(())
    }
}

fn new_code() -> Code {
    // The low 62 bits of such an id are all random.
    Code::from_random(Uuid::new_v4().as_u64_pair().1)
}
