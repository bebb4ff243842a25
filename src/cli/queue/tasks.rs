//! The subcommands of `sm-queue` that go through a job's PRD.

use std::path::PathBuf;

use anyhow::Result;

use crate::commands::edit::{self, Change};
use crate::config::Config;
use crate::intake::create;
use crate::job::Job;
use crate::queue::names::Names;
use crate::report::table;
use crate::store::Store;
use crate::tick::{digest, sync};
use crate::util::error::{misuse, or_report};
use crate::util::stream;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Change a job's PRD, in $VISUAL or $EDITOR unless a flag says how
    ///
    /// The new text is checked as a new task is, dependencies and cycles included. If it is refused,
    /// the job is unchanged and the edit is kept in a file. The job's next run takes its gate from
    /// the new text. A running job cannot be edited.
    Edit {
        #[command(flatten)]
        names: Names,
        /// Set a key of the front matter, or remove it with an empty value; repeat it for more
        #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
        set: Vec<(String, String)>,
        /// Replace the PRD with this file
        #[arg(long, value_name = "FILE", conflicts_with = "set", value_hint = clap::ValueHint::FilePath)]
        from: Option<PathBuf>,
    },
    /// Let a quarantined job run: a draft, an imported job, or a file that appeared by itself
    ///
    /// Read its PRD first. The agent and the gate will run with all your rights.
    Adopt(Names),
    /// Bring jobs in line with their files
    ///
    /// An edited PRD updates its job; one that can't be read holds it. A pending job whose file is
    /// gone is skipped. A file with no job is quarantined. Every tick starts with this, so it also
    /// sends the digest of a queue that has drained.
    Sync,
}

impl Command {
    pub fn run(self) -> Result<()> {
        let store = &Store::open()?;
        match self {
            Command::Edit { names, set, from } => {
                let change = match from {
                    Some(_) if names.jobs.len() > 1 || names.jobs == ["-"] => {
                        return Err(misuse("--from replaces one job's PRD", "name one job"));
                    }
                    Some(path) => Change::Replace(create::read_bounded(&path)?),
                    None if set.is_empty() => Change::InEditor,
                    None => Change::Set(set),
                };
                for_each(store, &names, |config, job| edit::edit(store, config, job, &change))
            }
            Command::Adopt(names) => {
                for_each(store, &names, |config, job| edit::adopt(store, config, job))
            }
            Command::Sync => {
                let changed = sync::sync(store)?;
                digest::send_if_drained(store);
                stream::print_all(changed)
            }
        }
    }
}

/// Prints last, so that a reader that leaves early doesn't leave jobs unchanged.
fn for_each(
    store: &Store,
    names: &Names,
    change: impl Fn(&Config, &Job) -> Result<Job>,
) -> Result<()> {
    create::refuse_inside_a_job()?;
    let config = Config::load()?;
    let jobs = names.resolve(store)?;
    let changed = Vec::from_iter(jobs.iter().filter_map(|job| or_report(change(&config, job))));
    super::print(&changed, table::changed)
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE, such as tag=docs")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}
