//! Tells one version of a file from another.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;

use crate::store::file;

/// Differs whenever the file has been written, without reading it. `None` if there is no file.
pub fn stamp_of(path: &Path) -> Result<Option<String>> {
    let stamp = |of: Metadata| {
        format!("{:x}-{:x}-{:x}.{:x}", of.ino(), of.size(), of.ctime(), of.ctime_nsec())
    };
    Ok(file::optional(path.metadata(), path)?.map(stamp))
}
