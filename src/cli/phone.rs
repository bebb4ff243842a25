//! `sm-phone`

use anyhow::Result;

use super::shared::Tool;
use crate::util::error::refusal;

/// Send what needs you to your phone, and carry out your replies
#[derive(clap::Parser)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Carry out the replies on the topic, and send what is new
    Sync,
}

impl Tool for Args {
    const NAME: &str = "sm-phone";
    const STARTS_KEEPERS: bool = false;
    const EXAMPLES: &str = "\
# See the options
sm-phone sync --help";

    fn run(self) -> Result<()> {
        let Command::Sync = self.command;
        Err(refusal("this build can't reach a phone", "use `notify` in the config"))
    }
}
