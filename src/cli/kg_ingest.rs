//! `sm-kg-ingest`

use super::shared::Tool;

#[derive(clap::Parser)]
pub struct Args {}

impl Tool for Args {
    const NAME: &str = "sm-kg-ingest";
    const EXAMPLES: &str = "";

    fn run(self) -> anyhow::Result<()> {
        anyhow::bail!("not built yet")
    }
}
