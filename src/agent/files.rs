//! The files that a launch keeps beside its log.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use crate::store::file;

pub fn create(path: &Path, text: &str) -> Result<File> {
    let written = file::private().read(true).append(true).open(path).and_then(|mut file| {
        file.set_len(0)?;
        file.write_all(text.as_bytes())?;
        Ok(file)
    });
    written.with_context(|| format!("cannot write {}", path.display()))
}
