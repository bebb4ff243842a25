//! Man pages and completions, made from the command lines.
//!
//! `sm-setup shell` installs what is made here, so it always matches the programs. A test keeps the
//! copies in `man/` and `completions/` in step: `SM_REGENERATE=1 cargo test --lib generated`.

mod man;
#[cfg(test)]
mod schemas;

use clap_complete::Generator;
use clap_complete_nushell::Nushell;

use super::TOOLS;
use super::shared::Manual;
use crate::setup::shell::{Asset, AssetKind};

/// `sm` has only completions here: its man page is `sm.7`, and its Nushell signature is in `sm.nu`.
pub fn assets() -> Vec<Asset> {
    let references = super::manuals().into_iter().flat_map(references);
    let all = references.chain(TOOLS.iter().copied().chain(["sm"]).flat_map(completions));
    all.map(|(kind, name, text)| Asset { kind, name, bytes: text.into() }).collect()
}

/// A tool's man page and Nushell signature.
fn references(mut manual: Manual) -> [(AssetKind, String, String); 2] {
    let name = manual.command.get_name().to_owned();
    manual.command = manual.command.bin_name(&name).disable_help_subcommand(true);
    manual.command.build();
    let mut signature = Vec::new();
    Nushell.generate(&manual.command, &mut signature);
    [
        (AssetKind::Man, format!("{name}.1"), man::page(&manual)),
        (AssetKind::Nushell, format!("{name}.nu"), String::from_utf8_lossy(&signature).into()),
    ]
}

/// The scripts that ask a tool what can come next. Each shell finds them by the tool's name.
fn completions(tool: &str) -> [(AssetKind, String, String); 3] {
    [
        (AssetKind::Bash, tool.to_owned(), include_str!("generated/complete.bash")),
        (AssetKind::Zsh, format!("_{tool}"), include_str!("generated/complete.zsh")),
        (AssetKind::Fish, format!("{tool}.fish"), include_str!("generated/complete.fish")),
    ]
    .map(|(kind, name, script)| (kind, name, script.replace("TOOL", tool)))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::fs;
    use std::path::{Path, PathBuf};

    use clap::Command;

    use super::*;

    #[test]
    fn man_and_completions_match_the_command_lines() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let place = |asset: Asset| {
            let directory = match asset.kind {
                AssetKind::Man => "man".to_owned(),
                shell => format!("completions/{shell:?}").to_lowercase(),
            };
            (root.join(directory).join(asset.name), asset.bytes)
        };
        let wanted: BTreeMap<PathBuf, Vec<u8>> = assets().into_iter().map(place).collect();
        let found = ["man", "completions"]
            .into_iter()
            .flat_map(|directory| walkdir::WalkDir::new(root.join(directory)))
            .filter_map(|entry| Some(entry.ok()?.path().to_owned()))
            .filter(|path| path.is_file() && !path.ends_with("sm.7"));
        let stale: Vec<PathBuf> = (found.filter(|path| !wanted.contains_key(path)))
            .chain(wanted.keys().filter(|p| fs::read(p).ok().as_ref() != wanted.get(*p)).cloned())
            .collect();
        if std::env::var_os("SM_REGENERATE").is_none() {
            let fix = "SM_REGENERATE=1 cargo test --lib generated";
            return assert!(stale.is_empty(), "out of date, so run `{fix}`: {stale:#?}");
        }
        for path in stale {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            match wanted.get(&path) {
                Some(bytes) => fs::write(path, bytes).unwrap(),
                None => fs::remove_file(path).unwrap(),
            }
        }
    }

    #[test]
    fn every_tool_subcommand_and_flag_is_described() {
        fn silent(command: &Command, path: &str) -> Vec<String> {
            let path = format!("{path} {}", command.get_name());
            let args =
                command.get_arguments().filter(|a| !a.is_hide_set() && a.get_help().is_none());
            let subcommands = command.get_subcommands().filter(|sub| !sub.is_hide_set());
            (command.get_about().is_none().then(|| path.clone()).into_iter())
                .chain(args.map(|arg| format!("{path} {}", arg.get_id())))
                .chain(subcommands.flat_map(|sub| silent(sub, &path)))
                .collect()
        }
        let silent: Vec<_> =
            crate::cli::manuals().iter().flat_map(|manual| silent(&manual.command, "")).collect();
        assert!(silent.is_empty(), "no help for {silent:#?}");
    }

    #[test]
    fn help_shows_every_example_whole_at_any_width() {
        for width in [20, 40, 80] {
            for Manual { command, examples, .. } in crate::cli::manuals() {
                let mut command = command.term_width(width);
                let shown: String = examples.lines().map(|line| format!("  {line}\n")).collect();
                for help in [command.render_help(), command.render_long_help()] {
                    assert!(help.to_string().contains(&shown), "{help}");
                }
            }
        }
    }
}
