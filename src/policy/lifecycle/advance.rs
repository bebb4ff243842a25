//! The one function that moves a job.

use anyhow::{Result, anyhow};

use super::{Input, Request, notices, reports, requests, story};
use crate::job::{Job, Stage};
use crate::util::time::Time;

#[derive(Debug)]
pub struct Transition {
    pub job: Job,
    /// It is worth a `status` event.
    pub is_move: bool,
}

/// The job after `input`. An input that doesn't fit its stage is refused, and changes nothing.
pub fn advance(before: &Job, input: Input, now: Time) -> Result<Transition> {
    let mut job = before.clone();
    let is_command = matches!(
        input,
        Input::Person(Request::Take { .. } | Request::Reset { .. } | Request::Accept { .. })
    );
    let happening = story::of_input(before, &input);
    let misfit = || anyhow!("{} has become {}", before.slug, before.status);
    let stage = match input {
        Input::Step(report, rules) => {
            reports::after(&mut job, report, rules, now).ok_or_else(misfit)?
        }
        Input::Person(request) => requests::after(&mut job, request)?,
        Input::Queue(notice) => notices::after(&mut job, notice, now).ok_or_else(misfit)?,
    };

    let status = stage.status();
    let is_move = is_command || status != before.status;
    if is_move {
        job.finished_at = (status.is_finished() || status.is_parked()).then_some(now);
    }
    if !matches!(stage, Stage::Queued { .. }) {
        job.not_before = None;
    }
    if before.status.is_active() && !status.is_active() && !matches!(stage, Stage::Stopping { .. })
    {
        job.runtime = None;
    }
    // A row from elsewhere can say more than its stage does, and keeps that while it stays put.
    if is_move || stage != *before.stage() {
        job.set_stage(stage);
    }
    story::record(&mut job, before, happening, is_move, now);
    Ok(Transition { job, is_move })
}
