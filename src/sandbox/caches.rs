//! Points each toolchain at the project's own caches, so that a job never writes the person's.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::known::{MACOS_VARIABLES, Variables, place};
use crate::config::toolchains::{TOOLCHAINS, Toolchain};

/// Most tools need no row of their own, as they obey these.
const FOR_ANY_TOOL: [(&str, &str); 3] =
    [("XDG_CACHE_HOME", "{cache}/xdg"), ("XDG_RUNTIME_DIR", "{tmp}"), ("TMPDIR", "{tmp}")];

/// What the placeholders in a [`Toolchain`] stand for.
pub struct Caches<'a> {
    pub root: &'a Path,
    pub tmpdir: &'a Path,
    pub slot: Option<u32>,
    /// The directories that the process works in.
    pub own: &'a [PathBuf],
}

impl Caches<'_> {
    /// The variables to set. `{proxy}` is left in their values.
    pub fn variables(&self) -> Vec<(String, String)> {
        let is_wanted = |tool: &&Toolchain| {
            !tool.has_noisy_variables || self.own.iter().any(|own| is_used_near(tool, own))
        };
        let of_tools = TOOLCHAINS.iter().filter(is_wanted).flat_map(|tool| tool.variables);
        let of_system = MACOS_VARIABLES.iter().filter(|_| cfg!(target_os = "macos"));
        let all = FOR_ANY_TOOL.iter().chain(of_system).chain(of_tools);
        all.map(|(name, value)| ((*name).to_owned(), self.fill(value))).collect()
    }

    /// The links by which tools still find the person's settings and installations.
    pub fn borrowed(&self, variables: &Variables) -> BTreeMap<PathBuf, PathBuf> {
        let mut links = BTreeMap::new();
        for (theirs, folder) in TOOLCHAINS.iter().flat_map(|tool| tool.borrows) {
            let Some(pattern) = place(theirs, variables) else { continue };
            let (Some(parent), Some(names)) = (pattern.parent(), pattern.file_name()) else {
                continue;
            };
            // Cargo reads each `.cargo` above its directory, and would apply that config twice.
            let is_above = |own: &PathBuf| own.ancestors().any(|it| it.join(".cargo") == parent);
            if self.own.first().is_some_and(is_above) {
                continue;
            }
            for found in crate::config::patterns::expand(names.as_ref(), parent) {
                links.insert(Path::new(&self.fill(folder)).join(&found), parent.join(found));
            }
        }
        links
    }

    fn fill(&self, template: &str) -> String {
        let slot = self.slot.map_or("by-hand".into(), |slot| slot.to_string());
        let text = template.replace("{slot}", &slot);
        text.replace("{tmp}", &self.tmpdir.to_string_lossy())
            .replace("{cache}", &self.root.to_string_lossy())
    }
}

/// Whether `directory`, or a directory in it, is a project that uses the tool.
fn is_used_near(tool: &Toolchain, directory: &Path) -> bool {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut folders = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir()));
    tool.is_used_in(directory) || folders.any(|folder| tool.is_used_in(&folder.path()))
}

/// Makes the links that are missing. Call it from inside the sandbox, since a job may have made any
/// of their folders a link to elsewhere. A tool that lacks its link reports that itself.
pub fn borrow(links: &BTreeMap<PathBuf, PathBuf>) {
    for (link, target) in links {
        if fs::read_link(link).ok().as_ref() != Some(target) {
            let _ = link.parent().map(fs::create_dir_all);
            let _ = fs::remove_file(link);
            let _ = symlink(target, link);
        }
    }
}
