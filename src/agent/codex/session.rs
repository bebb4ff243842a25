//! Reads the file that Codex keeps of each session, which names the model that its events leave out.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use glob::Pattern;

use crate::agent::transcript::field::{fields, first};

fields!("snake_case" Line { r#type, payload, model });

/// The model of the session's last turn.
pub fn model(home: &Path, id: &str) -> Option<String> {
    let [home, id] = [home.to_str()?, id].map(Pattern::escape);
    let path = glob::glob(&format!("{home}/sessions/*/*/*/rollout-*-{id}.jsonl"))
        .ok()?
        .flatten()
        .last()?;
    // A job can write there, and a pipe would never open.
    path.symlink_metadata().ok().filter(|file| file.is_file())?;
    let model = |line: String| {
        let line: Line = first(&line)?;
        line.r#type.is("turn_context").then(|| line.payload.or_default::<Line>().model.text())?
    };
    BufReader::new(File::open(path).ok()?).lines().map_while(Result::ok).filter_map(model).last()
}
