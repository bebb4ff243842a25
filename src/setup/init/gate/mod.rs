//! Proposes a gate: the checks that a project's CI, its pre-commit config and its scripts run.
//!
//! Everything here is pure. `actions`, `gitlab`, `pre_commit` and `guess` find shell lines, `script`
//! judges each command in them against the allow-list of `tools`, and `choice` drops the repeats.

mod actions;
mod call;
mod choice;
mod expression;
mod failure;
mod finding;
mod gitlab;
mod guess;
mod matrix;
mod packages;
mod pre_commit;
mod python;
mod recipes;
mod script;
mod tasks;
#[cfg(test)]
mod tests;
mod tools;
mod tox;
mod yaml;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use serde_json::Value;

use crate::util::paths::normalize;
use crate::util::text::is_among;
use choice::Choice;
use recipes::Recipes;

/// A project's files, by their paths from its top, and the machine's programs.
pub trait Files {
    fn has(&self, path: &str) -> bool;
    /// A file's text, or why it can't be read. `None` if there is no such file.
    fn read(&self, path: &str) -> Option<Result<String, String>>;
    /// The names in a directory, sorted.
    fn list(&self, directory: &str) -> Vec<String>;
    fn has_program(&self, name: &str) -> bool;
}

#[derive(Debug, Default)]
pub struct Proposal {
    pub gate: Vec<Proposed>,
    /// The installs that the gate needs, and that a room would not run by itself.
    pub installs: Vec<String>,
    pub left_out: Vec<LeftOut>,
}

#[derive(Debug)]
pub struct Proposed {
    pub command: String,
    /// The file that it came from, with the job or hook.
    pub source: String,
    pub runs_tests: bool,
}

#[derive(Debug, PartialEq)]
pub struct LeftOut {
    pub what: String,
    pub source: String,
    pub why: String,
}

pub fn propose(files: &dyn Files) -> Proposal {
    let project =
        &Project { files, steps_left: Cell::new(MOST_STEPS), recipes: RefCell::default() };
    let mut choice = Choice::new(project);
    actions::read(project, &mut choice);
    gitlab::read(project, &mut choice);
    pre_commit::read(project, &mut choice);
    guess::read(project, &mut choice);
    choice.finish()
}

/// Scripts that call each other could otherwise keep us reading for ever.
const MOST_STEPS: usize = 20_000;

struct Project<'a> {
    files: &'a dyn Files,
    steps_left: Cell<usize>,
    /// Each makefile or justfile that has been parsed, by its path.
    recipes: RefCell<HashMap<String, Rc<Recipes>>>,
}

impl Project<'_> {
    fn text(&self, path: &str) -> Option<String> {
        Some(self.files.read(path)?.ok()?.replace("\r\n", "\n"))
    }

    /// A file in JSON, TOML or YAML. Null if it is missing or broken.
    fn data(&self, path: &str) -> Value {
        let parse = |text: String| match path.rsplit('.').next() {
            Some("json") => text.parse().ok(),
            Some("toml") => toml::from_str(&text).ok(),
            _ => yaml::parse(&text).ok(),
        };
        self.text(path).and_then(parse).unwrap_or_default()
    }

    /// A YAML file, or why it can't be read.
    fn yaml(&self, path: &str) -> Option<Result<Value, String>> {
        Some(self.files.read(path)?.and_then(|text| yaml::parse(&text)))
    }

    /// Counts one step of reading, and tells whether any was left.
    fn may_go_on(&self) -> bool {
        self.steps_left.replace(self.steps_left.get().saturating_sub(1)) > 0
    }
}

/// `path` as seen from the project's top, given that it is relative to `directory`. `None` if it
/// leads outside.
fn within(directory: &str, path: &str) -> Option<String> {
    let is_plain = !path.starts_with(['/', '~', '-']) && !path.contains(['$', '`']);
    let joined = normalize(&Path::new(directory).join(path))?;
    joined.to_str().filter(|_| is_plain).map(String::from)
}
