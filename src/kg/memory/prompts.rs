//! The index of a journal's prompts. Entries hold positions in the journal, not the prompts' text.

use std::fs::File;

use anyhow::Result;

use super::index::{Index, IndexEntry, Keys};
use crate::kg::graph::Stamp;
use crate::kg::journal::Journal;
use crate::kg::log::Offset;
use crate::kg::prompt::Prompt;
use crate::store::file;

pub fn refresh(journal: &Journal) -> Result<Index<Option<Offset>>> {
    let mut index = Index::<Option<Offset>>::open(journal.index_file("prompts"));
    let Some(log) = file::optional(File::open(&journal.path), &journal.path)? else {
        index.clear();
        return Ok(index);
    };
    if !index.cursor.as_ref().is_some_and(|cursor| cursor.fits(&log)) {
        index.clear();
    }
    let from = index.cursor.as_ref().map_or(0, |cursor| cursor.offset);
    let mut batches = journal.batches(from)?;
    let mut start = from;
    while let Some(batch) = batches.next()? {
        for (place, prompt) in batch.prompts.iter().enumerate().filter(|_| batch.is_counted()) {
            let mut keys = Keys::default();
            keys.add_text(&prompt.text, &journal.cwd);
            index.add(Stamp::from(prompt.ts).0, &keys, &(start, place))?;
        }
        start = batches.position;
    }
    if start != from {
        index.cursor = Some(Offset::at(&log, start)?);
        index.save();
    }
    Ok(index)
}

pub fn read(journal: &Journal, entry: &IndexEntry) -> Option<Prompt> {
    let (start, place): (u64, usize) = entry.body()?;
    journal.batches(start).ok()?.next().ok()??.prompts.into_iter().nth(place)
}
