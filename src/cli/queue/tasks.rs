//! The subcommands of `sm-queue` that go through a job's PRD.

use anyhow::Result;

use crate::queue::sync;
use crate::store::Store;
use crate::stream;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Bring jobs in line with their files
    ///
    /// An edited PRD updates its job; one that can't be read holds it. A pending job whose file is
    /// gone is skipped. A file with no job is quarantined. Every tick starts with this.
    Sync,
}

impl Command {
    pub fn run(self) -> Result<()> {
        let store = Store::open()?;
        match self {
            Command::Sync => stream::print_all(sync::sync(&store)?),
        }
    }
}
