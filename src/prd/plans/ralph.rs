//! ralph's `prd.json`: user stories, done one at a time, the lowest `priority` first.

use anyhow::Result;
use serde_json::value::RawValue;

use super::json::{self, Members, Record, text, texts};
use super::specs::identity_of;
use super::{Item, Plan, Position, Source, State, paragraphs};
use crate::prd::Spec;
use crate::util::error::refusal;

pub fn stories<'a>(top: &Members<'a>) -> Option<Vec<&'a RawValue>> {
    json::elements(top.get("userStories")?)
}

pub fn read(source: &Source) -> Result<Plan> {
    let top = json::values(source)?.first().map(|top| json::members(top)).unwrap_or_default();
    let field = |key: &str| {
        let value = serde_json::from_str(top.get(key)?.get()).ok()?;
        Some(text(&value)).filter(|text| !text.is_empty())
    };
    let mut ranked = Vec::new();
    for story in json::records(source, &stories(&top).unwrap_or_default())? {
        ranked.push((priority(&story)?, story));
    }
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    let item = |(position, (_, Record { place, value })): (usize, (f64, Record))| {
        let id = text(&value["id"]);
        let title = text(&value["title"]);
        let passes = text(&value["passes"]).eq_ignore_ascii_case("true");
        let heading = if id.is_empty() { title.clone() } else { format!("{id}: {title}") };
        Item {
            identity: if id.is_empty() { identity_of("", &title) } else { id.clone() },
            id,
            place,
            state: if passes { State::Done } else { State::Open },
            needs: texts(&value["dependsOn"]),
            position: Position::at(position),
            spec: Spec {
                acceptance_criteria: texts(&value["acceptanceCriteria"]),
                implementation_notes: Some(text(&value["notes"])),
                ..Spec::new(title, paragraphs([heading, text(&value["description"])]))
            },
            ..Item::default()
        }
    };
    Ok(Plan {
        title: field("project"),
        // Each feature's stories replace the last one's in the same file, from US-001 again.
        edition: field("branchName"),
        context: field("description").unwrap_or_default(),
        items: ranked.into_iter().enumerate().map(item).collect(),
        warnings: Vec::new(),
    })
}

fn priority(Record { place, value }: &Record) -> Result<f64> {
    match &*text(&value["priority"]) {
        "" => Ok(f64::INFINITY),
        given => given.trim_start_matches(['P', 'p']).parse().map_err(|_| {
            refusal(format!("{place}: this story's `priority` is no number"), "number them from 1")
        }),
    }
}
