//! What is wrong with the queue itself rather than with one job.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::time::Duration;

use anyhow::Error;
use serde::Serialize;

use super::phrases::{clock, held, roughly};
use crate::base::error::hint_of;
use crate::base::text::shell_word;
use crate::base::time::Time;
use crate::decide::remedy::{self, Context, Remedy};
use crate::job::{Event, EventKind, Hold, Machine, Reason};
use crate::store::Store;

/// Cron ticks every minute.
const LATE: Duration = Duration::from_secs(10 * 60);

#[derive(Serialize)]
pub struct Trouble {
    pub reason: Reason,
    /// What it is about, as a headline.
    #[serde(skip)]
    pub subject: String,
    pub detail: String,
    pub commands: Vec<Remedy>,
}

pub fn of_hold(hold: &Hold, machine: &Machine, context: Context, now: Time) -> Trouble {
    let stored = machine.holds.iter().find(|s| s.reason == hold.reason && s.detail == hold.detail);
    let model = stored.and_then(|stored| stored.model.as_ref());
    let project = stored.and_then(|stored| stored.project.as_ref());
    let (subject, detail) = match (machine.paused, model, project) {
        (Some(pause), ..) if hold.reason == Reason::Paused => {
            ("The queue is paused".into(), format!("paused since {}", clock(pause.at, now)))
        }
        (_, Some(model), _) => (format!("Jobs that use {model} are held"), held(hold, now)),
        (.., Some(project)) => (format!("Jobs in {} are held", project.display()), held(hold, now)),
        _ => ("The queue is held".into(), held(hold, now)),
    };
    Trouble {
        reason: hold.reason.clone(),
        subject,
        detail,
        commands: remedy::for_queue(hold, context),
    }
}

pub fn of_error(error: &Error) -> Trouble {
    let hint = hint_of(error).map(|hint| format!("; {hint}")).unwrap_or_default();
    Trouble {
        reason: Reason::Other("unreadable".into()),
        subject: "A file in the store can't be read".into(),
        detail: format!("{error:#}{hint}"),
        commands: Vec::new(),
    }
}

pub fn late_tick(last: Option<Time>, now: Time) -> Option<Trouble> {
    let subject = match last.map(|at| now.since(at)) {
        Some(age) if age < LATE => return None,
        Some(age) => format!("No tick has run for {}", roughly(age)),
        None => "No tick has run yet".into(),
    };
    let commands =
        [("sm-tick --drain", "run the queue now"), ("sm-setup cron", "tick every minute")];
    Some(Trouble {
        reason: Reason::Other("no_tick".into()),
        subject,
        detail: "nothing starts without one".into(),
        commands: commands.map(|(command, does)| Remedy { command: command.into(), does }).into(),
    })
}

/// The projects whose latest check found that landed jobs break each other.
pub fn red_tips(store: &Store, since: Time) -> Vec<Trouble> {
    let files = [store.rotated_events_file(), store.events_file()].map(File::open);
    let lines = files
        .into_iter()
        .flatten()
        .flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
    // Few events are checks, and parsing the rest would be most of the summary's time.
    let checks = lines.filter(|line| line.contains(r#""checked""#));
    let checks = checks.filter_map(|line| serde_json::from_str::<Event>(&line).ok());
    let checks = checks.filter(|event| event.event == EventKind::Checked && event.at >= since);
    let latest: BTreeMap<_, _> = checks.filter_map(|e| Some((e.project.clone()?, e))).collect();
    let red = latest.into_iter().filter(|(_, event)| event.reason == Some(Reason::GateRed));
    red.map(|(project, event)| {
        let place = project.to_string_lossy();
        let command =
            format!("sm-queue list --status completed --cwd {} | sm-gate", shell_word(&place));
        Trouble {
            reason: Reason::GateRed,
            subject: format!("What landed in {place} no longer passes"),
            detail: event.detail.unwrap_or_default(),
            commands: vec![Remedy { command, does: "run the gates again" }],
        }
    })
    .collect()
}
