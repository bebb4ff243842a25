//! `sm-pick`

use super::shared::Tool;

#[derive(clap::Parser)]
pub struct Args {}

impl Tool for Args {
    const NAME: &str = "sm-pick";
    const EXAMPLES: &str = "";

    fn run(self) -> anyhow::Result<()> {
        anyhow::bail!("not built yet")
    }
}
