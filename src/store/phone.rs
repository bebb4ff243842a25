//! Keeps what `sm-phone` has sent and heard.

use std::path::PathBuf;

use anyhow::Result;

use super::{Store, file};
use crate::policy::phone::record::Record;

impl Store {
    pub fn phone_record(&self) -> Result<Record> {
        Ok(file::read_json(&self.phone_file())?.unwrap_or_default())
    }

    /// The caller holds the phone's lock.
    pub fn save_phone_record(&self, record: &Record) -> Result<()> {
        file::write_json(&self.phone_file(), record)
    }

    pub fn phone_file(&self) -> PathBuf {
        self.root().join("phone.json")
    }
}
