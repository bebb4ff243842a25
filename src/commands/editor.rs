//! The person's editor, on a copy of a PRD: a tick never sees a half-made edit.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::intake::create::read_bounded;
use crate::job::Slug;
use crate::store::{ProjectDir, file};
use crate::util::error::{misuse, refusal};

/// The copy that is edited. It is kept in the store, so that not even a reboot loses a saved edit.
pub struct Draft {
    pub path: PathBuf,
}

impl Draft {
    pub fn new(project: &ProjectDir, slug: &Slug, text: &[u8]) -> Result<Draft> {
        let unique = uuid::Uuid::new_v4().as_fields().0;
        let path = project.path.join(format!("edits/{slug}.{unique:08x}.md"));
        file::write(&path, text)?;
        Ok(Draft { path })
    }

    /// Runs the editor, and returns the file's contents afterwards.
    pub fn edit(&self) -> Result<Vec<u8>> {
        let chosen = |name| std::env::var(name).ok().filter(|editor| !editor.trim().is_empty());
        let editor = match chosen("VISUAL").or_else(|| chosen("EDITOR")) {
            Some(editor) => editor,
            None if io::stderr().is_terminal() => "vi".into(),
            None => {
                return Err(misuse(
                    "there is no editor to run",
                    "set EDITOR, or use --set KEY=VALUE",
                ));
            }
        };
        // Our stdin may have been job rows, and our stdout is for job rows alone.
        let keyboard = File::open("/dev/tty").ok().filter(|_| !io::stdin().is_terminal());
        let status = Command::new("/bin/sh")
            .args(["-c", &format!("{editor} \"$@\""), &editor])
            .arg(&self.path)
            .stdin(keyboard.map_or_else(Stdio::inherit, Stdio::from))
            .stdout(io::stderr())
            .status()
            .context("cannot run /bin/sh")?;
        if !status.success() {
            let what = format!("the editor `{editor}` failed ({status}), so nothing was changed");
            return Err(refusal(what, "check VISUAL and EDITOR, or use --set KEY=VALUE"));
        }
        read_bounded(&self.path)
    }

    pub fn differs_from(&self, text: &[u8]) -> bool {
        read_bounded(&self.path).map_or_else(|_| self.path.exists(), |own| own != text)
    }
}
