//! A task as data: what `sm-prd-create` takes, and what a file is read as.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Deserializer, Serialize};

use super::gate::gate_of;
use super::markdown::paragraphs;
use crate::job::Gate;
use crate::util::error::refusal;
use crate::util::text;

#[serde_with::apply(
    Option => #[serde(skip_serializing_if = "Option::is_none")],
    Vec => #[serde(deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")],
    bool => #[serde(skip_serializing_if = "std::ops::Not::not")],
)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Spec {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub title: String,
    pub cwd: Option<PathBuf>,
    pub base: Option<String>,
    /// What other tools call the base, or else the branch to work on. It chooses neither here.
    pub branch: Option<String>,
    pub estimate_minutes: Option<serde_json::Number>,
    pub parallel_group: Option<i64>,
    pub depends_on: Vec<String>,
    pub quiet_machine: bool,
    pub tag: Option<String>,
    pub agent: Option<String>,
    pub agent_type: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// Absent means the project's.
    pub gate: Option<Gate>,
    pub deliverable: Option<String>,
    pub artifact_paths: Vec<String>,
    pub is_fix_plan: bool,
    /// It is meant to change what existing tests expect.
    pub changes_tests: bool,
    /// It is to change nothing, and its result is what it found.
    pub report: bool,
    pub source_prompt_id: Option<String>,
    pub source_tab_id: Option<String>,
    pub created_via: Option<String>,
    pub issued_at: Option<String>,

    pub goal: Option<String>,
    pub acceptance_criteria: Vec<String>,
    pub files: Vec<String>,
    #[serde(deserialize_with = "lines")]
    pub implementation_notes: Option<String>,
    pub out_of_scope: Vec<String>,

    /// The job's name, less its number. Like `key`, it is for creation and is not in the file.
    pub slug: Option<String>,
    pub key: Option<String>,
    /// The job waits for a person to read and adopt it. This too is only for creation.
    pub draft: bool,
}

impl Spec {
    pub fn new(title: impl Into<String>, goal: impl Into<String>) -> Spec {
        Spec { title: title.into(), goal: Some(goal.into()), ..Spec::default() }
    }

    /// The task of resolving an issue. Anyone can write one, so the task is a draft.
    pub fn of_issue(number: u64, title: &str, url: &str, body: &str) -> Spec {
        let [title, body] = [title, body].map(|text| text.replace('\0', ""));
        let request = format!("Resolve issue #{number}: {title}");
        let goal = paragraphs([&request, url, &body].map(str::trim));
        Spec {
            tag: Some("issue".into()),
            draft: true,
            // An issue's key does not depend on where it was read.
            key: Some(if url.is_empty() { format!("issue#{number}") } else { url.into() }),
            ..Spec::new(title, goal)
        }
    }

    /// What the work is judged by: the acceptance criteria, or else the goal, or else `title`.
    pub fn criteria(&self, title: &str) -> Vec<String> {
        match &self.acceptance_criteria[..] {
            [] => vec![self.goal.as_deref().unwrap_or(title).to_owned()],
            criteria => criteria.to_vec(),
        }
    }

    /// Whether the task's result is the files in `artifact_paths` rather than commits.
    pub fn is_artifact(&self) -> bool {
        self.deliverable.as_deref().is_some_and(|kind| kind.eq_ignore_ascii_case("artifact"))
    }

    /// Normalises the spec so that a file can hold it: single-line fields are joined, and empty
    /// fields are removed.
    pub fn tidied(mut self) -> Result<Spec> {
        self.title = text::one_line(&self.title);
        for line in [
            &mut self.base,
            &mut self.branch,
            &mut self.tag,
            &mut self.agent,
            &mut self.agent_type,
            &mut self.model,
            &mut self.effort,
            &mut self.deliverable,
            &mut self.source_prompt_id,
            &mut self.source_tab_id,
            &mut self.created_via,
            &mut self.issued_at,
        ] {
            *line = line.as_deref().map(text::one_line).filter(|line| !line.is_empty());
        }
        for prose in [&mut self.goal, &mut self.implementation_notes] {
            let unix = prose.as_deref().map(|text| text.replace("\r\n", "\n").replace('\r', "\n"));
            *prose = unix.as_deref().and_then(super::markdown::trimmed).map(String::from);
        }
        for sentences in [&mut self.acceptance_criteria, &mut self.out_of_scope] {
            *sentences = sentences.iter().map(|sentence| text::one_line(sentence)).collect();
            sentences.retain(|sentence| !sentence.is_empty());
        }
        self.depends_on = exact_lines("dependsOn", &self.depends_on)?;
        self.artifact_paths = exact_lines("artifactPaths", &self.artifact_paths)?;
        self.files = exact_lines("files", &self.files)?;
        if let Some(Gate::Commands(commands)) = &self.gate {
            self.gate = tidied_gate(commands)?;
        }
        Ok(self)
    }
}

/// Validates a gate's entries. An entry with no command is refused, as it probably came from an
/// unset variable.
fn tidied_gate(entries: &[String]) -> Result<Option<Gate>> {
    let refuse = |fault: String| refusal(fault, "give one whole command for each entry");
    for entry in entries {
        let is_remark = |line: &str| line.trim().is_empty() || line.trim().starts_with('#');
        if entry.trim().is_empty() {
            return Err(empty_entry("gate"));
        } else if entry.lines().all(is_remark) {
            let entry = text::clip(entry, 60);
            return Err(refuse(format!("the gate `{entry}` is not a whole command")));
        }
    }
    gate_of(entries).map_err(refuse)
}

fn empty_entry(key: &str) -> anyhow::Error {
    refusal(format!("{key} has an empty entry"), "fill it in, or leave it out")
}

/// Validates names and paths, which are never reworded. An empty entry is refused, because it
/// probably came from an unset variable, and skipping it would drop a dependency.
fn exact_lines(key: &str, items: &[String]) -> Result<Vec<String>> {
    let exact = |item: &String| match item.trim() {
        "" => Err(empty_entry(key)),
        item if item.contains(['\n', '\r']) => Err(refusal(
            format!("{key} has an entry of several lines: {:?}", text::clip(item, 60)),
            "give each line as an entry of its own",
        )),
        item => Ok(item.to_owned()),
    };
    items.iter().map(exact).collect()
}

fn one_or_many<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string or a list of strings")]
    enum Form {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Form::deserialize(input)? {
        Form::One(blank) if blank.is_empty() => Vec::new(),
        Form::One(item) => vec![item],
        Form::Many(items) => items,
    })
}

fn lines<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    Ok(Some(one_or_many(input)?.join("\n")))
}
