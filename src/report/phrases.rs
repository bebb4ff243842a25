//! The words that the summary, the page and the report share, including a job's story.

use std::time::Duration;

use itertools::Itertools;

use crate::config::{DEFAULT_AGENT, line_to_allow};
use crate::job::{
    Activity, Gate, Hold, Job, LaunchRecord, Purpose, Reason, Status, StoryEntry, StoryEvent,
};
use crate::repo::land::LANDING_HOOKS;
use crate::util::paths::list;
pub use crate::util::text::humanize;
use crate::util::time::{Time, brief};

pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.005 { "<$0.01".into() } else { format!("${:.2}", amount + 0.0) }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn need_you(count: usize) -> String {
    match count {
        0 => "Nothing needs you".into(),
        1 => "1 needs you".into(),
        many => format!("{many} need you"),
    }
}

/// A length of time, without its seconds once there are minutes.
pub fn roughly(length: Duration) -> String {
    let seconds = length.as_secs();
    brief(Duration::from_secs(if seconds < 60 { seconds } else { seconds / 60 * 60 }))
}

/// A local time, with as much of its date as it takes to tell it from today.
pub fn clock(time: Time, now: Time) -> String {
    let format = match time.since(now).max(now.since(time)).as_secs() / 86_400 {
        _ if time.local().date() == now.local().date() => "%H:%M",
        0..6 => "%a %H:%M",
        _ => "%-d %b %H:%M",
    };
    time.local().strftime(format).to_string()
}

pub fn gate(gate: &Gate) -> String {
    match gate {
        Gate::None => "none".to_owned(),
        Gate::Commands(commands) => commands.join("; "),
    }
}

/// The groups that running jobs are counted in, in their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Busy {
    Agent,
    Gate,
    #[strum(to_string = "in line")]
    InLine,
    Preparing,
    Landing,
}

fn busy(job: &Job) -> Busy {
    match job.activity() {
        Activity::Agent | Activity::Review => Busy::Agent,
        Activity::Gate => Busy::Gate,
        Activity::Line => Busy::InLine,
        _ if job.stage().is_landing() => Busy::Landing,
        _ => Busy::Preparing,
    }
}

/// What a running job is doing, in a word or two.
pub fn activity(job: &Job) -> String {
    match (job.status, job.activity()) {
        (Status::Investigating, _) => "investigating".into(),
        (_, Activity::Review) => "review".into(),
        _ => busy(job).to_string(),
    }
}

/// What the running `jobs` are doing, such as `2 agents` and `9 in line`.
pub fn at_work<'a>(jobs: impl IntoIterator<Item = &'a Job>) -> Vec<String> {
    let words = |(group, number): (Busy, usize)| match group {
        Busy::Agent | Busy::Gate => count(number, &group.to_string()),
        _ => format!("{number} {group}"),
    };
    let groups =
        Vec::from_iter(jobs.into_iter().map(busy).counts().into_iter().sorted().map(words));
    if groups.is_empty() { vec!["0 running".into()] } else { groups }
}

pub fn held(hold: &Hold, now: Time) -> String {
    let why = if hold.detail.is_empty() { humanize(&hold.reason) } else { hold.detail.clone() };
    let why = hold.agent.iter().fold(why, |why, agent| format!("{why} ({agent})"));
    match hold.until {
        Some(until) => format!("until {}: {why}", clock(until, now)),
        None => why,
    }
}

/// Warnings about a job that are shown whatever its status.
pub fn cautions(job: &Job) -> Vec<String> {
    let changed_hooks = job.skipped_hooks.iter().filter(|it| !is_hook_name(it)).cloned().collect();
    let cautions = [
        ("changed in your checkout while its agent ran", &job.checkout_changes),
        ("git hooks that it changed, so they were not run when it landed", &changed_hooks),
    ];
    let found = cautions.into_iter().filter(|(_, paths)| !paths.is_empty());
    let blocked = (!job.blocked_hosts.is_empty()).then(|| {
        let line = line_to_allow(&job.blocked_hosts);
        format!("the sandbox refused it hosts; if you trust them, add `{line}` under [project]")
    });
    found.map(|(what, paths)| format!("{what}: {}", list(paths))).chain(blocked).collect()
}

/// One sentence on the hooks that the landings of `jobs` skipped, which are mostly the same for all.
pub fn skipped_hooks<'a>(jobs: impl IntoIterator<Item = &'a Job>) -> Option<String> {
    let landed = jobs.into_iter().filter(|job| job.status == Status::Completed);
    let names = landed.flat_map(|job| &job.skipped_hooks).filter(|it| is_hook_name(it));
    let names = names.unique().join(", ");
    (!names.is_empty()).then(|| format!("Your git hooks skipped or timed out at landing: {names}"))
}

/// Whether an entry of a job's `skipped_hooks` names a hook, rather than a file that the job changed.
fn is_hook_name(entry: &str) -> bool {
    LANDING_HOOKS.contains(&entry)
}

/// Explains a job's status, if there is more to say than its reason code.
pub fn why(job: &Job, now: Time) -> Option<String> {
    let why = match (&job.hold, job.status) {
        (Some(hold), _) => held(hold, now),
        (None, Status::Pending) if job.repair().is_none() => "it starts at the next tick".into(),
        (None, _) => job.error.clone()?,
    };
    // Strip the repair command from the sentence. It is listed with the commands, which are never
    // wrapped.
    let sentence = job.repair().and_then(|command| why.strip_suffix(&format!(": {command}")));
    Some(sentence.unwrap_or(&why).to_owned())
}

/// Formats each story entry with its time, and any message indented below.
pub fn story(chapters: &[StoryEntry]) -> String {
    let mut text = String::new();
    for StoryEntry { at, event } in chapters {
        let Some((sentence, said)) = chapter_words(event) else { continue };
        text += &format!("{}  {sentence}\n", at.local().strftime("%a %H:%M"));
        for line in said.unwrap_or_default().lines() {
            text.extend([format!("    | {line}").trim_end(), "\n"]);
        }
    }
    text
}

/// Who is doing the task or last did: its agent unless that is `[agent]`, and its model.
pub fn author(job: &Job) -> Option<String> {
    let running = job.stage().launch().filter(|launch| launch.purpose == Purpose::Work);
    let last = job.launches.iter().rfind(|launch| launch.is_by_author());
    match (running, last) {
        (Some(running), _) => agent_and_model(running.agent.as_deref(), running.model.as_deref()),
        (None, Some(last)) => agent_and_model(last.agent.as_deref(), last.model.as_deref()),
        (None, None) => agent_and_model(job.agent.as_deref(), None),
    }
}

fn agent_and_model(agent: Option<&str>, model: Option<&str>) -> Option<String> {
    match (agent.filter(|name| *name != DEFAULT_AGENT), model) {
        (Some(agent), Some(model)) => Some(format!("{agent} ({model})")),
        (agent, model) => agent.or(model).map(String::from),
    }
}

/// A line for each launch.
pub fn launches(launches: &[LaunchRecord]) -> String {
    let line = |launch: &LaunchRecord| {
        let cost = launch.cost_usd.map(dollars);
        let facts = [
            agent_and_model(launch.agent.as_deref(), launch.model.as_deref()),
            launch.outcome.as_ref().map(humanize),
            launch.seconds.map(seconds),
            launch.tokens.map(|tokens| format!("{tokens} tokens")),
            cost.or_else(|| launch.has_run().then(|| "cost unknown".into())),
        ];
        format!("{:<6}  {}\n", launch.purpose, facts.into_iter().flatten().join(" · "))
    };
    launches.iter().map(line).collect()
}

/// A length of time in its two largest units.
pub fn seconds(seconds: f64) -> String {
    brief(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}

/// Names the agent that was launched for an `SM_PURPOSE`.
pub fn who(purpose: &str) -> &'static str {
    match purpose {
        "review" => "the reviewer",
        "investigate" => "an investigation",
        _ => "the agent",
    }
}

/// ` (reason): detail`, as far as those are known, to follow a status.
pub fn because(reason: Option<&Reason>, detail: Option<&str>) -> String {
    let reason = reason.map(|reason| format!(" ({reason})"));
    reason.into_iter().chain(detail.map(|detail| format!(": {detail}"))).collect()
}

fn chapter_words(event: &StoryEvent) -> Option<(String, Option<&str>)> {
    Some(match event {
        StoryEvent::Launched { purpose, told, rewritten, .. } => {
            let task = if *rewritten { " with the rewritten task" } else { "" };
            let more = if told.is_some() { ", and told:" } else { "" };
            (format!("{} was started{task}{more}", who(purpose)), told.as_deref())
        }
        StoryEvent::SentBack { reason, detail, to } => {
            let what = to.as_ref().map_or("sent back".into(), |to| format!("moved up to {to}"));
            (format!("{what}{}", because(Some(reason), Some(detail))), None)
        }
        StoryEvent::Became { status, reason, detail } => {
            (format!("{status}{}", because(reason.as_ref(), detail.as_deref())), None)
        }
        StoryEvent::Steered { command, message } => {
            let more = if message.is_some() { ", and said:" } else { "" };
            // `retry`, `answer` and `tell` are all stored as a reset.
            let what = match &**command {
                StoryEvent::RESET => "queued it again".to_owned(),
                StoryEvent::FRESH_RESET => "had it start over".to_owned(),
                command => format!("ran `{command}`"),
            };
            (format!("you {what}{more}"), message.as_deref())
        }
        StoryEvent::Unknown => return None,
    })
}
