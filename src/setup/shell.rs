//! Man pages, completions and the Nushell module, each where its program looks by itself.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use super::change::{Action, Change, Part, Step};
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

/// The files that go in one place.
struct Group {
    directory: PathBuf,
    detail: String,
    files: Vec<(PathBuf, Vec<u8>)>,
}

fn groups(generated: Vec<Asset>) -> Result<Vec<Group>> {
    let written = [(AssetKind::Man, "sm.7", OVERVIEW), (AssetKind::NushellModule, "sm.nu", MODULE)]
        .map(|(kind, name, text)| Asset { kind, name: name.into(), bytes: text.into() });
    let mut kinds: BTreeMap<AssetKind, Vec<Asset>> = BTreeMap::new();
    for asset in generated.into_iter().chain(written) {
        kinds.entry(asset.kind).or_default().push(asset);
    }
    let group = |(kind, assets): (AssetKind, Vec<Asset>)| {
        let (directory, detail) = kind.place()?;
        let placed = |Asset { name, bytes, .. }| match name.rsplit_once('.') {
            Some((_, n)) if kind == AssetKind::Man => {
                (directory.join(format!("man{n}/{name}")), bytes)
            }
            _ => (directory.join(name), bytes),
        };
        let path = directory.join("sm.nu");
        // `sm.nu` is the only name that someone else might also have chosen.
        if file::read(&path)?.is_some_and(|text| !text.starts_with(MARK.as_bytes())) {
            let detail = "an sm.nu that we didn't write; move it away to get ours".into();
            return Ok(Group { files: Vec::new(), directory, detail });
        }
        Ok(Group { files: assets.into_iter().map(placed).collect(), directory, detail })
    };
    kinds.into_iter().map(group).collect()
}

pub fn install(generated: Vec<Asset>) -> Result<Vec<Change>> {
    let change = |Group { directory, detail, files }| {
        let steps = files.into_iter().map(|(path, bytes)| Step::write(&path, bytes, 0o644));
        let steps = steps.filter_map(Result::transpose).collect::<Result<_>>()?;
        Ok(Change::new(Part::Shell, Action::Install, detail, steps).at(directory))
    };
    groups(generated)?.into_iter().map(change).collect()
}

pub(super) fn uninstall(generated: Vec<Asset>) -> Result<Vec<Change>> {
    let change = |Group { directory, detail, files }| {
        let steps = files.iter().filter_map(|(path, _)| Step::remove(path)).collect();
        let what = detail.split(';').next().unwrap_or_default();
        Change::removal(Part::Shell, what, &directory, steps)
    };
    Ok(groups(generated)?.into_iter().filter_map(change).collect())
}
