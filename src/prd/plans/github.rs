//! Reads the output of `gh issue list --json number,title,body,url`. Anyone can write an issue, so
//! each becomes a draft.

use anyhow::Result;
use serde_json::Value;
use serde_json::value::RawValue;

use super::json::{self, Record, text};
use super::{Item, Plan, Source, State};
use crate::prd::Spec;
use crate::util::error::refusal;

/// The issues in the input: one array, or one issue on each line.
pub fn issues<'a>(values: &[&'a RawValue]) -> Vec<&'a RawValue> {
    values.iter().flat_map(|value| json::elements(value).unwrap_or(vec![*value])).collect()
}

fn number(issue: &Value) -> Option<u64> {
    text(&issue["number"]).parse().ok()
}

pub fn read(source: &Source) -> Result<Plan> {
    let hint = "ask gh for `--json number,title,body,url`";
    let mut issues = json::records(source, &issues(&json::values(source)?))?;
    issues.sort_by_key(|issue| number(&issue.value));
    let mut plan = Plan::default();
    if issues.iter().any(|issue| issue.value.get("body").is_none()) {
        plan.warnings
            .push(format!("the issues have no `body`, so each task is only a title; {hint}"));
    }
    for Record { place, value } in issues {
        let Some(number) = number(&value) else {
            return Err(refusal(format!("{place}: this issue has no `number`"), hint));
        };
        let [title, url, body] = ["title", "url", "body"].map(|key| text(&value[key]));
        plan.items.push(Item {
            id: format!("issue-{number}"),
            place,
            state: State::named(&text(&value["state"])),
            spec: Spec::of_issue(number, &title, &url, &body),
            ..Item::default()
        });
    }
    Ok(plan)
}
