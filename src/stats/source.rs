//! Reads one row for each job, from the store or from stdin.
//!
//! A job may have several rows, of which the latest holds all its launches. To find those jobs without
//! remembering every name, a file is read twice: first through a Bloom filter, and then for its rows.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Error, Result};
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use super::Row;
use crate::store::{ProjectDir, each_line, file, is_torn};
use crate::util::error::{misuse, or_report, report};
use crate::util::stream;

/// A filter of this many bits takes 1 MiB, and mistakes under one in a hundred of a million names.
const FILTER_BITS: u32 = 23;

/// The project's live jobs, then its archived ones.
pub fn from_project(project: &ProjectDir, visit: &mut dyn FnMut(Row)) -> Result<()> {
    // Live jobs go first, so that one which is being archived is in the history if it is missed here.
    let mut live = HashSet::new();
    for slug in project.job_slugs()? {
        if let Some(row) = or_report(file::read_json::<Row>(&project.job_file(&slug))).flatten() {
            live.insert(row.slug.clone());
            visit(row);
        }
    }
    let path = project.history_file();
    let Some(history) = file::optional(File::open(&path), &path)? else { return Ok(()) };
    let visit_archived = &mut |mut row: Row| {
        if !live.contains(&row.slug) {
            row.archived = true;
            visit(row)
        }
    };
    let fault = |number, line: &[u8], error: Error| {
        if !is_torn(line) {
            report(&error.context(format!("{}, line {number}", path.display())));
        }
    };
    latest_rows(&history, visit_archived, fault)
        .with_context(|| format!("cannot read {}", path.display()))
}

/// Returns whether the input held any record.
pub fn from_stream(input: impl Read, visit: &mut dyn FnMut(Row)) -> Result<bool> {
    let copy = tempfile::tempfile().context("cannot make a temporary file")?;
    stream::copy_as_lines(input, &copy).context("stdin")?;
    let mut not_json = None;
    latest_rows(&copy, visit, |number, _, error| match error.is::<serde_json::Error>() {
        true => not_json = not_json.or(Some(number)),
        false => report(&error.context(format!("row {number} of stdin"))),
    })?;
    match not_json {
        Some(number) => {
            Err(misuse(format!("row {number} of stdin is not JSON"), "`jq .` checks the rows"))
        }
        None => Ok(copy.metadata()?.len() > 0),
    }
}

/// `fault` is given the number, the text and the error of each line that is not a row.
fn latest_rows(
    lines: &File,
    visit: &mut dyn FnMut(Row),
    mut fault: impl FnMut(usize, &[u8], Error),
) -> Result<()> {
    let mut seen = vec![0_u64; 1 << (FILTER_BITS - 6)];
    let mut repeated = HashSet::new();
    let mut end = 0;
    each_line(lines, 0, |offset, line| {
        end = offset + line.len() as u64;
        repeated.extend(hash_of_slug(line).filter(|hash| !insert(&mut seen, *hash)));
    })?;

    let mut latest: HashMap<(PathBuf, String), Row> = HashMap::new();
    let mut number = 0;
    each_line(lines, 0, |offset, line| {
        number += 1;
        match file::parse_json::<Row>(line) {
            // The line has been added since the first reading.
            _ if offset >= end => {}
            Ok(row) if repeated.contains(&xxh3_64(row.slug.as_bytes())) => {
                let job = (row.project().to_owned(), row.slug.clone());
                if latest.get(&job).is_none_or(|earlier| earlier.progress() <= row.progress()) {
                    latest.insert(job, row);
                }
            }
            Ok(row) => visit(row),
            Err(error) => fault(number, line, error),
        }
    })?;
    latest.into_values().for_each(visit);
    Ok(())
}

fn hash_of_slug(line: &[u8]) -> Option<u64> {
    #[derive(Deserialize)]
    struct Named {
        slug: String,
    }
    let first_key = line.strip_prefix(br#"{"slug":""#);
    let plain = first_key.and_then(|rest| rest.split(|byte| *byte == b'"').next());
    match plain.filter(|slug| !slug.contains(&b'\\')) {
        Some(slug) => Some(xxh3_64(slug)),
        None => file::parse_json::<Named>(line).ok().map(|named| xxh3_64(named.slug.as_bytes())),
    }
}

/// Adds a hash to a Bloom filter. Returns false if it may have been there.
fn insert(filter: &mut [u64], hash: u64) -> bool {
    let mut is_new = false;
    for turn in [0, 16, 32, 48] {
        let bit = hash.rotate_left(turn) >> (u64::BITS - FILTER_BITS);
        let (word, mask) = (&mut filter[bit as usize / 64], 1 << (bit % 64));
        is_new |= *word & mask == 0;
        *word |= mask;
    }
    is_new
}
