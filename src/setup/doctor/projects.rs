//! Whether the config's project tables apply to anything, and whether their commands can run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::finding::Finding;
use crate::config::Config;
use crate::intake::create::check_lines;
use crate::policy::advice::remedy;
use crate::repo::git::project_root;
use crate::store::Store;
use crate::util::error::refusal;

/// Returns only faults, and nothing if all is well.
pub fn findings(config: &Config) -> Vec<Finding> {
    let store = Store::open().ok();
    let unmatched = config.projects.unmatched(|root| store.as_ref().is_some_and(|s| s.knows(root)));
    let fix = "give each project one table, named by its repository's root";
    let tables = unmatched.into_iter().map(|what| Finding::mild("config", Err(refusal(what, fix))));
    let broken = config
        .shell_lines()
        .into_iter()
        .filter_map(|(what, lines)| check_lines(&what, lines).err());
    let known = store.iter().flat_map(Store::projects).flatten().filter_map(|it| it.root().ok()?);
    let roots: BTreeSet<PathBuf> = known.chain(project_root(Path::new(".")).ok()).collect();
    let shared = roots.iter().filter_map(|root| {
        let what = config.projects.untrusted(root).or_else(|| config.projects.changed(root))?;
        Some(Finding::mild("config", Err(refusal(what, remedy::trust(root).command))))
    });
    tables.chain(shared).chain(broken.map(|error| Finding::of("config", Err(error)))).collect()
}
