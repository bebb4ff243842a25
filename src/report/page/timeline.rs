//! When each job ran and how it ended, and when the queue was held, from `events.jsonl`. What a job did
//! meanwhile is from its row.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use maud::{Markup, html};

use super::{MAX_JOBS, colour_of, key, left_out};
use crate::job::{Activity, Event, EventKind, Job, Status};
use crate::queue::events::Follower;
use crate::report::entry::name;
use crate::report::overview::Overview;
use crate::report::phrases::{clock, humanize, roughly};
use crate::store::Store;
use crate::util::time::Time;

struct Segment {
    from: Time,
    /// The end of the segment, or `None` for a single moment.
    to: Option<Time>,
    class: &'static str,
    label: String,
}

struct Lane {
    name: String,
    segments: Vec<Segment>,
}

pub fn write(store: &Store, overview: &Overview) -> Result<Markup> {
    let lines = Follower::from_start(store).read()?;
    let mut events: Vec<Event> = lines.iter().filter_map(|line| line.event()).collect();
    events.retain(|event| event.at <= overview.now);
    let lanes = lanes(&events, overview);
    // Scale the axis to the jobs' runs only. A hold or a wait that lasts longer would squeeze them into a
    // corner.
    let work = lanes
        .iter()
        .flat_map(|lane| &lane.segments)
        .filter(|segment| !["held", "waiting"].contains(&segment.class));
    let times = work.flat_map(|segment| [segment.from, segment.to.unwrap_or(segment.from)]);
    let Some((start, end)) = times.minmax().into_option() else {
        return Ok(html! { p.note { "No job ran in this time." } });
    };
    let start = start.max(overview.since);
    let length = end.since(start).max(Duration::from_secs(1));
    let place = |time: Time| (time.since(start).div_duration_f64(length) * 98.0).min(99.0) + 1.0;

    let ticks = ticks(start, length);
    let left = |time: Time| format!("left:{:.2}%", place(time));
    let shape = |Segment { from, to, .. }: &Segment| match *to {
        Some(to) => ("span", format!("{};width:{:.2}%", left(*from), place(to) - place(*from))),
        None => ("dot", left(*from)),
    };
    let keys = [
        ("span agent", "agent"),
        ("span review", "review"),
        ("span gate", "gate"),
        ("span waiting", "waiting"),
        ("span run", "set-up and landing"),
        ("dot green", "landed"),
        ("dot yellow", "needs review"),
        ("dot red", "failed"),
        ("dot grey", "requeued or dropped"),
        ("span held", "held or paused"),
    ];
    Ok(html! {
        div.chart {
            div.row {
                span {}
                div.axis { @for (time, label) in &ticks { b style=(left(*time)) { (label) } } }
            }
            @for lane in lanes.iter().take(MAX_JOBS) {
                div.row {
                    code { (lane.name) }
                    div.lane {
                        @for (time, _) in &ticks { u style=(left(*time)) {} }
                        @for segment in &lane.segments {
                            @let (shape, style) = shape(segment);
                            i class={ (shape) " " (segment.class) } style=(style) title=(segment.label) {}
                        }
                    }
                }
            }
            (left_out(lanes.len()))
            (key(&keys))
        }
    })
}

/// The queue's lane, then one for each job in the order in which they first ran.
fn lanes(events: &[Event], overview: &Overview) -> Vec<Lane> {
    let Overview { since, now, .. } = *overview;
    let rows =
        overview.jobs.iter().map(|entry| ((entry.job.project(), &entry.job.slug), &entry.job));
    let rows: HashMap<_, _> = rows.collect();
    let changes = events.iter().filter(|event| event.event == EventKind::Status);
    let by_job = changes.filter_map(|it| Some((it.project.as_deref().zip(it.slug.as_ref())?, it)));
    let by_job = by_job.into_group_map();
    let has_several = !by_job.keys().map(|(project, _)| project).all_equal();
    let mut lanes = Vec::new();
    for ((project, slug), own) in by_job {
        let mut segments = runs(&own, now);
        segments
            .extend(rows.get(&(project, slug)).into_iter().flat_map(|job| activities(job, now)));
        lanes.push(Lane { name: name(project, slug, has_several), segments });
    }
    lanes.sort_by_cached_key(|lane| {
        (lane.segments.first().map(|segment| segment.from), lane.name.clone())
    });
    lanes.insert(0, Lane { name: "the queue".into(), segments: holds(events, now) });
    for lane in &mut lanes {
        lane.segments.retain(|segment| segment.to.unwrap_or(segment.from) >= since);
    }
    lanes.retain(|lane| !lane.segments.is_empty());
    lanes
}

fn runs(events: &[&Event], now: Time) -> Vec<Segment> {
    let ends = events.iter().skip(1).map(|next| next.at).chain([now]);
    let segment = |(event, end): (&&Event, Time)| {
        let status = event.to?;
        let to = status.is_active().then_some(end);
        let more = match (to, &event.reason) {
            (Some(to), _) => format!(" for {}", roughly(to.since(event.at))),
            (None, Some(reason)) => format!(": {}", humanize(reason)),
            (None, None) => String::new(),
        };
        let label = format!("{} {}{more}", clock(event.at, now), humanize(status));
        let class = if status.is_active() { "run" } else { colour_of(status) };
        (status != Status::Quarantined).then_some(Segment { from: event.at, to, class, label })
    };
    events.iter().zip(ends).filter_map(segment).collect()
}

/// The segments that are drawn over a job's runs, and between them.
fn activities(job: &Job, now: Time) -> impl Iterator<Item = Segment> {
    let ends = job.timeline.iter().skip(1).map(move |next| next.at.min(now)).chain([now]);
    job.timeline.iter().zip(ends).filter(move |(it, _)| it.at <= now).filter_map(
        move |(change, end)| {
            let (class, what) = match change.to {
                Activity::Agent => ("agent", "agent"),
                Activity::Review => ("review", "review"),
                Activity::Gate => ("gate", "gate"),
                Activity::Line => ("waiting", "in line"),
                Activity::Limit => ("waiting", "stopped by a limit"),
                Activity::Person => ("waiting", "waiting for you"),
                Activity::Other => return None,
            };
            let label =
                format!("{} {what} for {}", clock(change.at, now), roughly(end.since(change.at)));
            Some(Segment { from: change.at, to: Some(end), class, label })
        },
    )
}

fn holds(events: &[Event], now: Time) -> Vec<Segment> {
    let mut segments = Vec::new();
    let mut resumed = now;
    for event in events.iter().rev() {
        let (to, what) = match event.event {
            // The queue's lane does not show the pause of a single project.
            EventKind::Paused | EventKind::Resumed if event.project.is_some() => continue,
            EventKind::Resumed => {
                resumed = event.at;
                continue;
            }
            EventKind::Paused => (resumed, "paused".into()),
            EventKind::Held => {
                (event.until.unwrap_or(now).min(resumed), event.detail.clone().unwrap_or_default())
            }
            _ => continue,
        };
        let label = format!("{} {what}", clock(event.at, now));
        segments.push(Segment { from: event.at, to: Some(to.max(event.at)), class: "held", label });
    }
    segments
}

/// Up to ten round local times.
fn ticks(start: Time, length: Duration) -> Vec<(Time, String)> {
    const STEPS: [u64; 13] = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];
    let least = length.as_secs() / 10 + 1;
    let step =
        STEPS.into_iter().find(|step| *step >= least).unwrap_or(least.next_multiple_of(86_400));
    let format = match step {
        0..60 => "%H:%M:%S",
        60..21_600 => "%H:%M",
        21_600..86_400 => "%a %H:%M",
        _ => "%-d %b",
    };
    let midnight = start.local().start_of_day().map_or(start, |day| Time(day.timestamp()));
    let first = start.since(midnight).as_secs() / step;
    let times = (first..first + 12).map(|n| midnight.plus(Duration::from_secs(n * step)));
    let within = times.filter(|time| (start..=start.plus(length)).contains(time));
    within.map(|time| (time, time.local().strftime(format).to_string())).collect()
}
