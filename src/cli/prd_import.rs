//! `sm-prd-import`

use std::path::PathBuf;

use anyhow::Result;

use super::shared::Tool;
use crate::intake::plans::{self, Options};
use crate::util::stream;

/// Turn a plan that another tool wrote into specs
///
/// Prints a spec for each open task, in an order that sm-prd-create takes as it is, and changes
/// nothing. Each spec carries the plan's context, and has a key, so importing a plan again queues only
/// the tasks that are new. Tasks keep the plan's order unless it says that they are independent.
#[derive(clap::Parser)]
pub struct Args {
    /// The plan's file, or a folder that holds it; `-` is stdin
    #[arg(value_name = "FILE|DIR|-", value_hint = clap::ValueHint::AnyPath)]
    path: PathBuf,
    #[command(flatten)]
    options: Options,
}

impl Tool for Args {
    const NAME: &str = "sm-prd-import";
    const EXAMPLES: &str = r"# Queue a checklist, each item after the one before
printf '%s\n' '- [ ] Add the model' '- [ ] Add the view' >TODO.md && sm-prd-import TODO.md | sm-prd-create --gate 'make test'
# See what waits for what
sm-prd-import TODO.md | jq -c '{slug, dependsOn}'";
    const EXIT_CODES: [&str; 3] = [
        "The specs were printed, or every task is done",
        "It is no plan, or a dependency is missing or in a cycle; nothing was printed",
        "Bad usage",
    ];

    fn run(self) -> Result<()> {
        stream::print_all(plans::import(&self.path, &self.options)?)
    }
}
