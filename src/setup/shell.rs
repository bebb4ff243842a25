//! Man pages, completions and the Nushell module, each where its program looks by itself.

use std::path::PathBuf;

use anyhow::Result;

use super::change::{Change, ChangeKind, Part};
use super::unattended::{MARK, word};
use crate::config::{config_home, home, xdg};
use crate::store::file;

const OVERVIEW: &str = include_str!("../../man/sm.7");
const MODULE: &str = include_str!("../../scripts/sm.nu");

pub struct Asset {
    pub kind: AssetKind,
    pub name: String,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AssetKind {
    Man,
    Bash,
    Zsh,
    Fish,
    Nushell,
    NushellModule,
}

impl AssetKind {
    /// The directory for files of this kind, and a note for the user.
    fn place(self) -> Result<(PathBuf, String)> {
        let data = xdg("XDG_DATA_HOME", ".local/share")?;
        let (directory, what) = match self {
            AssetKind::Man => {
                // `man` looks in share/man beside each bin on PATH, such as ~/.cargo/bin.
                let programs = crate::util::paths::own_directory()?;
                let home = home()?;
                let is_own = programs.starts_with(home.canonicalize().unwrap_or(home));
                if is_own && programs.ends_with("bin") {
                    (programs.with_file_name("share").join("man"), "man pages; start with `man sm`")
                } else {
                    (data.join("man"), "man pages; if `man sm` fails, add the path to MANPATH")
                }
            }
            AssetKind::Bash => (data.join("bash-completion/completions"), "bash completions"),
            AssetKind::Zsh => {
                let directory = data.join("zsh/site-functions");
                let line = format!("fpath+=({})", word(&directory)?);
                return Ok((directory, format!("zsh completions; put `{line}` before compinit")));
            }
            AssetKind::Fish => (data.join("fish/vendor_completions.d"), "fish completions"),
            AssetKind::Nushell => (data.join("nushell/vendor/autoload"), "Nushell completions"),
            AssetKind::NushellModule => (
                config_home()?.join("nushell/scripts"),
                "the Nushell module; put `use sm.nu` in config.nu",
            ),
        };
        Ok((directory, what.into()))
    }
}

pub fn install(generated: Vec<Asset>) -> Result<Vec<Change>> {
    plan(ChangeKind::Install, generated)
}

/// Plans to install or remove the files, with one change for each place.
pub(super) fn plan(action: ChangeKind, mut assets: Vec<Asset>) -> Result<Vec<Change>> {
    assets.push(Asset { kind: AssetKind::Man, name: "sm.7".into(), bytes: OVERVIEW.into() });
    assets.push(Asset {
        kind: AssetKind::NushellModule,
        name: "sm.nu".into(),
        bytes: MODULE.into(),
    });
    assets.sort_by_key(|asset| asset.kind);
    let mut changes = Vec::new();
    for mut group in assets.chunk_by(|a, b| a.kind == b.kind) {
        let (directory, mut detail) = group[0].kind.place()?;
        // `sm.nu` is the only name that someone else might also have chosen.
        let module = file::read(&directory.join("sm.nu"))?;
        if module.is_some_and(|text| !text.starts_with(MARK.as_bytes())) {
            detail = "an sm.nu that we didn't write; move it away to get ours".into();
            group = &[];
        }
        if action == ChangeKind::Remove {
            // The advice after the `;` is only for files that are installed.
            detail.truncate(detail.find(';').unwrap_or(detail.len()));
        }
        let mut change = Change::new(Part::Shell, action, detail).at(&directory);
        for Asset { kind, name, bytes } in group {
            let path = directory.join(match (kind, name.rsplit_once('.')) {
                (AssetKind::Man, Some((_, section))) => format!("man{section}/{name}"),
                _ => name.clone(),
            });
            match action {
                ChangeKind::Remove => change.remove(path),
                _ => change.write(&path, &bytes[..], 0o644)?,
            }
        }
        changes.push(change);
    }
    Ok(changes)
}
