//! A sandbox's private temporary files.

use std::env;
use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::unistd::geteuid;
use serde::{Deserialize, Serialize};

use crate::util::{text, tree};

/// The longest TMPDIR that we nest ours in. A socket's path is limited to about 100 bytes, and
/// programs need most of them.
const LONGEST_PARENT: usize = 22;

/// The directory of one sandbox's temporary files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TemporaryLayout {
    pub top: PathBuf,
}

impl TemporaryLayout {
    /// The sandbox's `TMPDIR`, which has the same path outside it.
    pub fn tmpdir(&self) -> PathBuf {
        self.top.join("t")
    }

    /// What the sandbox sees as `/tmp`, on a system that can arrange that.
    pub fn system_tmp(&self) -> PathBuf {
        self.top.join("tmp")
    }

    /// A file that nobody may open, which is mounted over hidden ones.
    pub fn closed_file(&self) -> PathBuf {
        self.top.join("closed")
    }

    /// Checks the parent directory, which another user could have created first.
    pub fn make(&self) -> Result<()> {
        let make = |path: &Path| {
            let made = private_directories().create(path);
            made.with_context(|| format!("cannot make {}", path.display()))
        };
        let parent = self.top.parent().unwrap_or(&self.top);
        make(parent)?;
        ensure!(
            is_private(parent),
            "{} is not a directory that only you can use; remove it, or set TMPDIR",
            parent.display()
        );
        make(&self.tmpdir())?;
        make(&self.system_tmp())?;
        let _ = File::options().write(true).create_new(true).mode(0o0).open(self.closed_file());
        Ok(())
    }
}

/// A private directory for temporary files. Whatever is there is removed when this is dropped.
#[derive(derive_more::Deref)]
pub struct Temporary(TemporaryLayout);

impl Temporary {
    /// The same `key` gives the same path, so that a process that takes over a run can remove it.
    pub fn of(key: &str) -> Temporary {
        let is_usable = |path: &PathBuf| {
            path.is_absolute() && path.is_dir() && path.as_os_str().len() <= LONGEST_PARENT
        };
        // Inside another sandbox, `/tmp/sm-UID` is read-only.
        let is_nested = |path: &PathBuf| path.ancestors().any(|it| it.ends_with(parent_name()));
        let usual = Some(env::temp_dir()).filter(|path| is_usable(path) || is_nested(path));
        let parent = usual.unwrap_or_else(|| "/tmp".into()).join(parent_name());
        Temporary(TemporaryLayout { top: parent.join(&text::digest(key)[..10]) })
    }

    pub fn unique() -> Temporary {
        Temporary::of(&uuid::Uuid::new_v4().to_string())
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if self.top.parent().is_some_and(is_private) {
            let _ = tree::remove(&self.top);
        }
    }
}

fn parent_name() -> String {
    format!("sm-{}", geteuid())
}

fn is_private(directory: &Path) -> bool {
    directory.symlink_metadata().is_ok_and(|found| {
        found.is_dir() && found.uid() == geteuid().as_raw() && found.mode() & 0o077 == 0
    })
}

pub(super) fn private_directories() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.recursive(true).mode(0o700);
    builder
}
