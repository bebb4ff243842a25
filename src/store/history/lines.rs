//! The lines of a history, without parsing their rows.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};

use serde::Deserialize;

use crate::job::Slug;
use crate::store::file;

/// Shows `visit` each line from the offset `from` on, with its own offset and its newline.
pub fn each_line(mut file: &File, from: u64, mut visit: impl FnMut(u64, &[u8])) -> io::Result<()> {
    let mut offset = file.seek(SeekFrom::Start(from))?;
    let mut reader = BufReader::with_capacity(64 << 10, file);
    let mut line = Vec::new();
    while reader.read_until(b'\n', &mut line)? > 0 {
        visit(offset, &line);
        offset += line.len() as u64;
        line.clear();
    }
    Ok(())
}

pub fn slug_of(line: &[u8]) -> Option<Slug> {
    #[derive(Deserialize)]
    struct Named {
        slug: Slug,
    }
    file::parse_json::<Named>(line).ok().map(|named| named.slug)
}
