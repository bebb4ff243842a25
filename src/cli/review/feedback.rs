//! Gets a person's words for a job: in their editor beside its diff or, with no editor, on one line.

use std::path::PathBuf;

use anyhow::Result;

use super::terminal;
use crate::commands::edit::draft_file;
use crate::exec::editor;
use crate::job::Job;
use crate::report::changes::Changes;
use crate::report::margin::Margin;
use crate::store::{Store, file};
use crate::util::error::say;
use crate::util::text;

/// Asks, and gives the words to `send`, which says whether they arrived. Words from an editor are
/// kept in a file until they have.
pub fn ask(store: &Store, job: &Job, send: impl FnOnce(&str) -> Result<bool>) -> Result<bool> {
    let Some(editor) = editor::chosen() else {
        let words = terminal::read_text("Tell the agent (an empty line goes back): ")?;
        return words.map_or(Ok(false), |words| send(&words));
    };
    let patch = Changes::of(store, job).and_then(|changes| changes.patch(80)).unwrap_or_default();
    let about =
        format!("{}: {}\n{}", job.slug, job.title(), job.error.as_deref().unwrap_or_default());
    let margin = Margin::new(&about, &patch);
    let draft = Draft { path: draft_file(store, job), before: margin.text() };
    file::write(&draft.path, draft.before.as_bytes())?;
    editor::open(&editor, &draft.path)?;
    let edited = text::decode(&file::read(&draft.path)?.unwrap_or_default())?;
    let remarks = margin.remarks(&edited);
    let is_sent = remarks.as_deref().map_or(Ok(false), send)?;
    if is_sent || remarks.is_none() {
        file::remove(&draft.path)?;
    }
    Ok(is_sent)
}

/// When it is dropped, a file that is still there is removed if it is untouched, and otherwise named.
struct Draft {
    path: PathBuf,
    before: String,
}

impl Drop for Draft {
    fn drop(&mut self) {
        match file::read(&self.path) {
            Ok(None) => {}
            Ok(Some(now)) if now == self.before.as_bytes() => drop(file::remove(&self.path)),
            _ => say(format_args!("what you wrote is kept in {}", self.path.display())),
        }
    }
}
