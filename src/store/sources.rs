//! The package sources that have been learned for a project.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{ProjectDir, Store, file};
use crate::config::Destination;
use crate::job::Commit;
use crate::util::time::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PackageSources {
    pub hosts: Vec<Destination>,
    /// The person's commit that they are learned on. Absent outside git.
    pub commit: Option<Commit>,
    /// A digest of each set-up, gate and directory that they have been learned for.
    pub recipes: Vec<String>,
    /// When `hosts` last changed.
    pub learned_at: Option<Time>,
    /// Since when every try at learning has been cut short by a host that could not be reached.
    pub failing_since: Option<Time>,
}

impl PackageSources {
    pub fn add(&mut self, hosts: impl IntoIterator<Item = Destination>) {
        let before = self.hosts.len();
        self.hosts.extend(hosts);
        self.hosts.sort();
        self.hosts.dedup();
        if self.hosts.len() > before || self.learned_at.is_none() {
            self.learned_at = Some(Time::now());
        }
    }

    /// The hosts as a person would list them.
    pub fn names(&self) -> Vec<String> {
        itertools::Itertools::dedup(self.hosts.iter().map(Destination::short)).collect()
    }

    pub fn sentence(&self, project: &Path) -> String {
        format!("jobs in {} may reach {}", project.display(), self.names().join(", "))
    }
}

impl Store {
    /// The projects that have package sources, for reports. A file that can't be read holds the
    /// project's next job, which reports it.
    pub fn package_sources(&self) -> Vec<(PathBuf, PackageSources)> {
        let read = |project: ProjectDir| {
            let sources = project.package_sources().ok()?.filter(|it| !it.hosts.is_empty())?;
            Some((project.root().ok()??, sources))
        };
        self.projects().into_iter().flatten().filter_map(read).collect()
    }
}

impl ProjectDir {
    fn sources_file(&self) -> PathBuf {
        self.path.join("hosts.json")
    }

    pub fn package_sources(&self) -> Result<Option<PackageSources>> {
        file::read_json(&self.sources_file())
    }

    pub fn save_package_sources(&self, sources: &PackageSources) -> Result<()> {
        file::write_json(&self.sources_file(), sources)
    }
}
