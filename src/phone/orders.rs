//! Carries out a reply, through the commands that the shell uses.

use anyhow::{Context, Result};

use super::news::acceptable;
use crate::commands::{self, Acceptance};
use crate::job::{Job, StoryEvent};
use crate::policy::lifecycle::Request;
use crate::policy::phone::message::MOVED_ON;
use crate::policy::phone::record::{Ticket, state_of};
use crate::policy::phone::reply::{Order, Verb};
use crate::store::Store;
use crate::tick;
use crate::util::error::warn;

/// Returns why not, in words that may be sent. Each order changes its job's state, so taking this step
/// twice does it once.
pub fn carry_out(store: &Store, ticket: &Ticket, order: &Order) -> Result<(), String> {
    try_to_carry_out(store, ticket, order).unwrap_or_else(|error| {
        warn(format_args!("{error:#}"));
        // A command's refusal starts with the job's name. Any other error may quote git.
        let what = error.to_string();
        Err(match what.starts_with(ticket.job.slug.as_str()) {
            true => format!("{what}."),
            false => "It failed on the machine; try it there.".into(),
        })
    })
}

fn try_to_carry_out(store: &Store, ticket: &Ticket, order: &Order) -> Result<Result<(), String>> {
    if *order == Order::Press(Verb::Accept) {
        tick::settle_stacks(store, store.job(&ticket.job)?.as_slice())?;
    }
    let Some(job) = store.job(&ticket.job)? else { return Ok(Err(MOVED_ON.into())) };
    if state_of(&job) != ticket.state {
        return Ok(if was_carried_out(&job, ticket, order) {
            Ok(())
        } else {
            Err(MOVED_ON.into())
        });
    }
    match order {
        Order::Say(words) => commands::reset_as_seen(store, &job, Some(words))?,
        Order::Press(Verb::Retry) => commands::reset_as_seen(store, &job, None)?,
        Order::Press(Verb::Cancel) => commands::ask_as_seen(store, &job, Request::Cancel)?,
        Order::Press(Verb::Accept) if acceptable(store, &job).is_none() => {
            return Ok(Err("Its work has changed since that message.".into()));
        }
        Order::Press(Verb::Accept) => {
            let commit = ticket.commit.as_ref().context("the code is for no commit")?;
            commands::accept(store, &job, &Acceptance::of_commit(commit))?
        }
    };
    Ok(Ok(()))
}

/// Whether a sync that was killed had already given the job this order.
fn was_carried_out(job: &Job, ticket: &Ticket, order: &Order) -> bool {
    let command = match order {
        Order::Say(_) | Order::Press(Verb::Retry) => StoryEvent::RESET,
        Order::Press(Verb::Accept) => "accept",
        Order::Press(Verb::Cancel) => "cancel",
    };
    job.story.iter().any(|entry| Some(entry.at) >= ticket.closed_at && entry.event.is_by(command))
}
