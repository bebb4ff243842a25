//! Detects a plan's format, and calls its reader.

use std::fmt;

use anyhow::Result;
use clap::ValueEnum;

use super::cancelled::DashMeaning;
use super::outline::Outline;
use super::plan::{Plan, Source};
use super::{
    backlog, checklist, github, json, numbered, prompt_queue, ralph, ralphex, spec_kit, taskmaster,
};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    /// spec-kit's tasks.md
    #[value(alias = "speckit")]
    SpecKit,
    /// Kiro's tasks.md
    Kiro,
    /// An OpenSpec change
    Openspec,
    /// Taskmaster's tasks.json
    Taskmaster,
    /// ralph's prd.json
    Ralph,
    /// A ralphex plan
    Ralphex,
    /// Backlog.md's task files
    Backlog,
    /// claude-code-queue's prompt files
    ClaudeCodeQueue,
    /// The output of `gh issue list --json number,title,body,url`
    #[value(alias = "gh")]
    Github,
    /// Any markdown checklist
    #[value(alias = "markdown")]
    Checklist,
}

impl Format {
    pub fn has_a_file_for_each_task(self) -> bool {
        matches!(self, Format::Backlog | Format::ClaudeCodeQueue)
    }

    /// The documents that the tool keeps beside its plan, which a job should read.
    pub fn documents(self) -> &'static [&'static str] {
        match self {
            Format::SpecKit => spec_kit::DOCUMENTS,
            Format::Kiro => numbered::KIRO_DOCUMENTS,
            Format::Openspec => numbered::OPENSPEC_DOCUMENTS,
            _ => &[],
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

/// Detects the format of a file. Fails if the file starts like JSON but is invalid.
pub fn recognise(source: &Source) -> Result<Option<Format>> {
    let mut start = source.text.chars().filter(|c| !c.is_whitespace());
    if matches!([start.next(), start.next()], [Some('{'), Some('"' | '}')] | [Some('['), Some('{')])
    {
        return recognise_json(source);
    }
    let outline = Outline::of(source);
    Ok(if backlog::detect(source) {
        Some(Format::Backlog)
    } else if prompt_queue::detect(source) {
        Some(Format::ClaudeCodeQueue)
    } else if spec_kit::detect(&outline) {
        Some(Format::SpecKit)
    } else if ralphex::detect(&outline) {
        Some(Format::Ralphex)
    } else if !checklist::detect(&outline) {
        None
    } else if numbered::detect(&outline) {
        Some(if numbered::is_openspec(&outline) { Format::Openspec } else { Format::Kiro })
    } else {
        Some(Format::Checklist)
    })
}

fn recognise_json(source: &Source) -> Result<Option<Format>> {
    let values = json::values(source)?;
    let first =
        github::issues(&values).first().map(|first| json::members(first)).unwrap_or_default();
    Ok(if ralph::stories(&first).is_some() {
        Some(Format::Ralph)
    } else if !taskmaster::tags(&first).is_empty() {
        Some(Format::Taskmaster)
    } else {
        let has = |key| first.contains_key(key);
        (has("number") || (has("title") && has("body"))).then_some(Format::Github)
    })
}

/// Only a format with a file for each task has more than one source. `tag` is Taskmaster's.
pub fn read(format: Format, sources: &[Source], tag: Option<&str>) -> Result<Plan> {
    let Some(source) = sources.first() else { return Ok(Plan::default()) };
    match format {
        Format::SpecKit => spec_kit::read(source),
        Format::Kiro => numbered::read(source, DashMeaning::InProgress),
        Format::Openspec => numbered::read(source, DashMeaning::Cancelled),
        Format::Taskmaster => taskmaster::read(source, tag),
        Format::Ralph => ralph::read(source),
        Format::Ralphex => ralphex::read(source),
        Format::Backlog => backlog::read(sources),
        Format::ClaudeCodeQueue => prompt_queue::read(sources),
        Format::Github => github::read(source),
        Format::Checklist => checklist::read(source),
    }
}
