//! `sm-prd-import`

use std::env;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;

use super::shared::Tool;
use crate::intake::plans::{self, Options};
use crate::report::table;
use crate::util::stream;
use crate::util::text::shell_word;

/// Turn a plan that another tool wrote into specs
///
/// Prints a spec for each open task, in an order that sm-prd-create takes as it is, and changes
/// nothing. Each spec carries the plan's context, and has a key, so importing a plan again queues only
/// the tasks that are new. Tasks keep the plan's order unless it says that they are independent.
/// On a terminal it lists the tasks instead.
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
        let specs = plans::import(&self.path, &self.options)?;
        if specs.is_empty() || !io::stdout().is_terminal() {
            return stream::print_all(specs);
        }
        let words = env::args_os()
            .skip(1)
            .map(|it| shell_word(&it.to_string_lossy()).into_owned())
            .join(" ");
        stream::print_text(table::proposed(&specs, format!("sm import {words} | sm add")))
    }
}
