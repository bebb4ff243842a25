//! Reads `.gitlab-ci.yml`, without the files that it includes.

use itertools::Itertools;
use serde_json::Value;

use super::Project;
use super::call::speaks_of_release;
use super::choice::Choice;
use super::finding::Why;
use super::script::Scope;
use super::yaml::{entries, list, text, texts};
use crate::util::text::has_any;

const FILE: &str = ".gitlab-ci.yml";
const MOST_PARENTS: usize = 20;

pub fn read(project: &Project, choice: &mut Choice) {
    let file = match project.yaml(FILE) {
        Some(Ok(file)) => file,
        Some(Err(why)) => return choice.note_unreadable(FILE, why),
        None => return,
    };
    for (name, job) in entries(&file).filter(|(name, _)| !name.starts_with('.')) {
        // The job, and then what it extends, nearest first.
        let mut line = vec![job];
        let mut next = 0;
        while let Some(&child) = line.get(next).filter(|_| next < MOST_PARENTS) {
            line.extend(texts(&child["extends"]).into_iter().rev().map(|parent| &file[parent]));
            next += 1;
        }
        line.push(&file["default"]);
        let key = |key: &str| line.iter().find_map(|it| it.get(key)).unwrap_or(&Value::Null);

        let mut scope = Scope::new(project);
        for (name, value) in
            line.iter().chain([&&file]).rev().flat_map(|it| entries(&it["variables"]))
        {
            scope.set(name, text(value), false);
        }
        let steps = [key("before_script"), key("script")].map(|it| referred(&file, it));
        let script =
            steps.into_iter().flat_map(list).flat_map(|it| texts(referred(&file, it))).join("\n");
        let mut found = if key("script").is_null() { Vec::new() } else { scope.judge(&script) };
        let fault = fault(name, &key);
        found.iter_mut().for_each(|finding| finding.rule_out(fault.as_ref()));
        choice.add(&format!("{FILE}, job {name}"), found, true);
    }
}

/// What `!reference [job, key]` stands for. Anything else stands for itself.
fn referred<'a>(file: &'a Value, value: &'a Value) -> &'a Value {
    let path = value.as_array().filter(|path| path.len() >= 2);
    path.and_then(|path| path.iter().try_fold(file, |it, key| it.get(text(key)))).unwrap_or(value)
}

fn fault<'a>(name: &str, key: &dyn Fn(&str) -> &'a Value) -> Option<Why> {
    let is_off = |when: &Value| matches!(text(when), "manual" | "never" | "on_failure");
    let is_rare = |text: &str| {
        let is_denied = has_any(text, &["== null", "!= \"", "!= '", "!~", "||"]);
        text == "tags" || has_any(text, &["CI_COMMIT_TAG", "schedule"]) && !is_denied
    };
    let has_only_rare = |all: Vec<bool>| !all.is_empty() && all.iter().all(|is_rare| *is_rare);
    let rules = list(key("rules")).iter().map(|it| is_off(&it["when"]) || is_rare(text(&it["if"])));
    let services =
        list(key("services")).iter().map(|it| text(it.get("name").unwrap_or(it))).join(", ");
    if speaks_of_release(name) || speaks_of_release(text(key("stage"))) {
        Some(Why::Release)
    } else if is_off(key("when"))
        || has_only_rare(rules.collect())
        || has_only_rare(texts(key("only")).into_iter().map(is_rare).collect())
    {
        Some(Why::NotOnPush)
    } else if key("allow_failure") == "true" {
        Some(Why::MayFail)
    } else if let Some((name, _)) = entries(key("secrets")).next() {
        Some(Why::Secret(name.clone()))
    } else {
        (!services.is_empty()).then_some(Why::Services(services))
    }
}
