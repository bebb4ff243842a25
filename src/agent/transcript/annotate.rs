//! Notes on how a run went, for the user to read. Annotations never affect the outcome.
//!
//! Most concern how the run ended, so they come from its last messages. A subagent's errors and the
//! CLI's own (an unknown tool, a malformed call) are noise, and are left out.

use std::collections::VecDeque;
use std::time::Duration;

use super::event::{AnswerState, Block, Call, Event, LogLine, ToolResult};
use super::parse;
use crate::job::{Annotation, AnnotationKind};
use crate::util::text::{clip, one_line};
use crate::util::time::{Time, brief};

/// A message that ticks off a criterion holds one of these.
pub const TICK_SIGNS: [&str; 2] = ["[x]", r#""todos":"#];
const RECENT_MESSAGES: usize = 60;
const RECENT_BYTES: usize = 2 << 20;
const MAX_DENIALS: usize = 10;
/// More messages or time than this after the last criterion is ticked counts as an overrun.
const OVERRUN: (usize, Duration) = (60, Duration::from_secs(15 * 60));

#[derive(Default)]
pub struct Annotator {
    recent: VecDeque<Vec<u8>>,
    recent_bytes: usize,
    messages: usize,
    /// How many messages came before the last result.
    before_this_turn: usize,
    /// The number and time of the message that ticked the last criterion.
    ticked: Option<(usize, Option<Time>)>,
    denied: Vec<(String, String)>,
    background: Vec<String>,
    /// The tasks that were still in the background at the last result.
    abandoned: Vec<String>,
}

impl Annotator {
    /// Stores a message unparsed, in a bounded window of the most recent ones.
    pub fn set_aside(&mut self, bytes: &[u8]) {
        self.messages += 1;
        self.recent_bytes += bytes.len();
        let mut spare = Vec::new();
        while self.recent.len() >= RECENT_MESSAGES || self.recent_bytes > RECENT_BYTES {
            let Some(oldest) = self.recent.pop_front() else { break };
            self.recent_bytes -= oldest.len();
            spare = oldest;
        }
        spare.clear();
        spare.shrink_to(bytes.len().max(16 << 10));
        spare.extend_from_slice(bytes);
        self.recent.push_back(spare);
    }

    pub fn see(&mut self, line: &LogLine, bytes: &[u8]) {
        if matches!(line.event, Event::Assistant(_) | Event::User(_)) {
            self.set_aside(bytes);
        }
        match &line.event {
            _ if line.nested => {}
            Event::Assistant(blocks) => {
                if let Some(all_ticked) = blocks.iter().filter_map(ticks).next_back() {
                    self.ticked = all_ticked.then_some((self.messages, line.at));
                }
            }
            Event::Background(tasks) => self.background.clone_from(tasks),
            Event::Denied(call) => self.deny(call),
            Event::Result(ending) => {
                ending.denied.iter().for_each(|call| self.deny(call));
                self.abandoned.clone_from(&self.background);
            }
            _ => {}
        }
    }

    /// The main agent's blocks in this turn, as far back as they are kept, the latest first.
    pub fn latest_blocks(&self) -> impl Iterator<Item = Block> {
        let messages = self.recent.iter().rev().take(self.messages - self.before_this_turn);
        let own = messages.filter_map(|bytes| parse(bytes)).filter(|line| !line.nested);
        own.flat_map(|line| match line.event {
            Event::Assistant(blocks) => blocks.into_iter().rev(),
            _ => Vec::new().into_iter().rev(),
        })
    }

    pub fn end_turn(&mut self) {
        self.before_this_turn = self.messages;
    }

    fn deny(&mut self, call: &Call) {
        let is_full = self.denied.len() == MAX_DENIALS;
        match self.denied.iter_mut().find(|(id, _)| *id == call.id) {
            Some((_, detail)) if !call.subject.is_empty() => *detail = describe(call),
            None if !is_full => self.denied.push((call.id.clone(), describe(call))),
            _ => {}
        }
    }

    pub fn finish(mut self) -> Vec<Annotation> {
        let lines: Vec<_> = self.recent.iter().filter_map(|bytes| parse(bytes)).collect();
        let overrun = self.overrun(lines.last().and_then(|line| line.at));
        let steps = steps(lines);
        for step in steps.iter().filter(|step| step.state() == Some(AnswerState::Denied)) {
            self.deny(&step.call);
        }
        let mut notes = Vec::new();
        let mut note = |kind, details: Vec<String>| {
            notes.extend(details.into_iter().map(|detail| Annotation { kind, detail }));
        };
        let all = Vec::from_iter;
        note(AnnotationKind::PolicyDenial, self.denied.into_iter().map(|(_, what)| what).collect());
        note(AnnotationKind::ToolError, all(unrecovered(&steps)));
        note(AnnotationKind::Traceback, all(late_traceback(&steps)));
        let abandoned = self.abandoned.iter().take(MAX_DENIALS).map(|task| short(task));
        note(AnnotationKind::AbandonedBackgroundTask, abandoned.collect());
        note(AnnotationKind::StuckLoop, all(stuck(&steps)));
        note(AnnotationKind::PostAcOverrun, all(overrun));
        let queued = steps.iter().rev().find(|step| queues_work(&step.call));
        note(AnnotationKind::SelfQueue, all(queued.map(|step| describe(&step.call))));
        notes
    }

    fn overrun(&self, end: Option<Time>) -> Option<String> {
        let (message, at) = self.ticked?;
        let messages = self.messages - message;
        let time = end.zip(at).map(|(end, at)| end.since(at)).unwrap_or_default();
        (messages >= OVERRUN.0 || time >= OVERRUN.1).then(|| {
            format!("{messages} messages and {} after the last criterion was ticked", brief(time))
        })
    }
}

/// Whether a block that ticks a list leaves nothing unticked.
fn ticks(block: &Block) -> Option<bool> {
    let in_text = |text: &str| text.contains("- [x]").then(|| !text.contains("- [ ]"));
    match block {
        Block::Text(text) => in_text(text),
        Block::Call(call) => call.all_done.or_else(|| in_text(call.written.as_deref()?)),
        Block::Answer(_) | Block::Fragment(_) => None,
    }
}

/// A tool call of the main agent, and its answer if one came.
struct ToolUse {
    call: Call,
    answer: Option<ToolResult>,
}

impl ToolUse {
    fn state(&self) -> Option<AnswerState> {
        self.answer.as_ref().map(|answer| answer.state)
    }
}

fn steps(lines: Vec<LogLine>) -> Vec<ToolUse> {
    let mut steps: Vec<ToolUse> = Vec::new();
    for line in lines.into_iter().filter(|line| !line.nested) {
        let (Event::Assistant(blocks) | Event::User(blocks)) = line.event else { continue };
        for block in blocks {
            match block {
                Block::Call(call) => steps.push(ToolUse { call, answer: None }),
                Block::Answer(answer) => {
                    if let Some(step) = steps.iter_mut().rfind(|step| step.call.id == answer.id) {
                        step.answer = Some(answer);
                    }
                }
                Block::Text(_) | Block::Fragment(_) => {}
            }
        }
    }
    steps
}

/// A failed call after which that tool never worked again.
fn unrecovered(steps: &[ToolUse]) -> Option<String> {
    let last = steps.iter().rposition(|step| step.state() == Some(AnswerState::Failed))?;
    let (failed, later) = steps.get(last..)?.split_first()?;
    let works = |step: &ToolUse| {
        step.call.tool == failed.call.tool && step.state() == Some(AnswerState::Ok)
    };
    let how = failed.answer.as_ref()?.text.lines().next().unwrap_or_default();
    (!later.iter().any(works)).then(|| format!("{} ({})", describe(&failed.call), short(how)))
}

/// A crash in the output of one of the last commands, unless the same command then ran without.
fn late_traceback(steps: &[ToolUse]) -> Option<String> {
    let mut clean = Vec::new();
    for step in steps.iter().rev().filter(|step| step.call.tool == "Bash").take(3) {
        let Some(answer) = &step.answer else { continue };
        match crash(&answer.text) {
            Some(cause) if !clean.contains(&&step.call.subject) => return Some(short(cause)),
            _ => clean.push(&step.call.subject),
        }
    }
    None
}

/// The line that names the cause of a crash.
fn crash(output: &str) -> Option<&str> {
    let mut lines = output.lines();
    while let Some(line) = lines.next() {
        if line.starts_with("Traceback (most recent call last)") {
            return lines.find(|line| !line.starts_with(' ')).or(Some(line));
        }
        let starts = ["panic: ", "Exception in thread ", "Segmentation fault", "Uncaught "];
        if starts.iter().any(|start| line.starts_with(start))
            || (line.starts_with("thread '") && line.contains(" panicked at "))
        {
            return Some(line);
        }
    }
    None
}

/// The last call, if it polls without a bound and never returned successfully.
fn stuck(steps: &[ToolUse]) -> Option<String> {
    let last = steps.last().filter(|step| step.call.tool == "Bash")?;
    let polls = |words: &Vec<&str>| match words.as_slice() {
        ["watch", ..] | ["sleep", "infinity"] | ["gh", "run", "watch", ..] => true,
        ["while", "true" | ":", ..] => true,
        ["while" | "until", rest @ ..] => {
            last.call.subject.contains("sleep")
                && !rest.iter().any(|w| ["read", "-lt", "-le"].contains(w))
        }
        ["tail" | "journalctl" | "docker" | "kubectl", rest @ ..] => {
            let follows = rest.iter().any(|word| ["-f", "-F", "--follow"].contains(word));
            follows && (rest.contains(&"logs") || matches!(words[0], "tail" | "journalctl"))
        }
        ["gh", rest @ ..] => rest.contains(&"--watch"),
        _ => false,
    };
    let is_bounded = last.call.subject.trim_start().starts_with("timeout ");
    let came_back = matches!(last.state(), Some(AnswerState::Ok | AnswerState::Denied));
    (!is_bounded && !came_back && commands(&last.call.subject).iter().any(polls))
        .then(|| describe(&last.call))
}

fn queues_work(call: &Call) -> bool {
    let queues = |words: &Vec<&str>| {
        let program = words.first().and_then(|path| path.rsplit('/').next());
        program == Some("sm-prd-create") && !words.contains(&"--help")
    };
    match call.tool.as_str() {
        "ScheduleWakeup" | "CronCreate" | "RemoteTrigger" => true,
        "Skill" => ["loop", "schedule"].contains(&call.subject.as_str()),
        "Bash" => commands(&call.subject).iter().any(queues),
        _ => false,
    }
}

/// The words of each simple command, roughly: quoting is not followed.
fn commands(script: &str) -> Vec<Vec<&str>> {
    let words = |command| {
        let words = str::split_whitespace(command);
        words.skip_while(|word| ["do", "then", "else", "{"].contains(word)).collect()
    };
    script.split([';', '&', '|', '\n', '(', ')']).map(words).collect()
}

fn describe(call: &Call) -> String {
    short(format!("{}: {}", call.tool, call.subject).trim_end_matches([':', ' ']))
}

fn short(text: &str) -> String {
    clip(&one_line(&clip(text, 1000)), 200).into_owned()
}
