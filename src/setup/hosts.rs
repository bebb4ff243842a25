//! `sm-setup hosts`: shows a project's package sources, and has them learned again.

use std::env;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use crate::job::Commit;
use crate::repo::{Checkout, Repo};
use crate::store::{PackageSources, Store};
use crate::util::error::say;
use crate::util::stream;
use crate::util::text::printable;
use crate::util::time::Time;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shown {
    project: PathBuf,
    hosts: Vec<String>,
    commit: Option<Commit>,
    learned_at: Option<Time>,
}

/// With `relearn`, the list is emptied, and the next job learns it on the commit that is checked out.
pub fn run(relearn: bool, dry_run: bool) -> Result<()> {
    let (store, here) = (Store::open()?, env::current_dir()?);
    let checkout = Checkout::of(&here)?;
    let project = checkout.as_ref().map_or(here, |checkout| checkout.project.clone());
    let mut sources = store.project(&project).package_sources()?.unwrap_or_default();
    if relearn {
        let commit = checkout.map(|it| Repo::new(it.top).commit("HEAD")).transpose()?.flatten();
        sources = PackageSources { commit, ..PackageSources::default() };
        if !dry_run {
            store.create()?;
            store.project(&project).save_package_sources(&sources)?;
        }
    }
    if sources.learned_at.is_none() {
        say("the project's next job in the sandbox learns its package sources");
    }
    if io::stdout().is_terminal() {
        let sentence = sources.learned_at.map(|_| sources.sentence(&project) + "\n");
        return stream::print_text(printable(&sentence.unwrap_or_default()).as_bytes());
    }
    let hosts = sources.names();
    stream::print(&Shown { project, hosts, commit: sources.commit, learned_at: sources.learned_at })
}
