//! The changes that make up a plan, their steps, and the code that carries them out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::job::word;
use crate::report::terminal::{Screen, Style};
use crate::store::{Store, file};
use crate::util::stream::{self, ClosedPipe};
use crate::util::text::printable;

/// One line of output, and the steps that bring it about. Adding a step touches nothing.
#[derive(Serialize)]
pub struct Change {
    pub part: Part,
    action: ChangeKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    pub detail: String,
    applied: bool,
    /// The parts of `detail`, each of which a person gets on a line of its own.
    #[serde(skip)]
    lines: Vec<String>,
    #[serde(skip)]
    steps: Vec<Box<dyn FnOnce() -> Result<()>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    Store,
    Config,
    Cron,
    Systemd,
    Launchd,
    GitHook,
    ClaudeHook,
    Shell,
    Skill,
    Phone,
    Trust,
    Work,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Install,
    Remove,
    Keep,
}

impl Change {
    pub fn new(part: Part, action: ChangeKind, detail: impl Into<String>) -> Change {
        Change::with_details(part, action, vec![detail.into()])
    }

    pub fn with_details(part: Part, action: ChangeKind, lines: Vec<String>) -> Change {
        let detail = lines.join("; ");
        Change { part, action, path: None, detail, applied: false, lines, steps: vec![] }
    }

    /// Writes the change for a person: as done if it has been applied, and else as planned.
    pub fn describe(&self, screen: &mut Screen) {
        const VERB: usize = 11;
        const PART: usize = 13;
        let (style, verb) = match (self.action, self.applied) {
            (ChangeKind::Keep, _) => (Style::Dim, "kept"),
            (ChangeKind::Install, true) => (Style::Green, "installed"),
            (ChangeKind::Remove, true) => (Style::Yellow, "removed"),
            (ChangeKind::Install, false) => (Style::Green, "to install"),
            (ChangeKind::Remove, false) => (Style::Yellow, "to remove"),
        };
        let path = self.path.as_ref().map(|path| Style::Dim.on(&path.to_string_lossy()));
        let lead = [style.on(verb).padded(VERB), Style::Bold.on(&word(&self.part)).padded(PART)];
        screen.line(0, lead.into_iter().chain(path));
        self.lines.iter().for_each(|line| screen.paragraph(VERB, Style::Plain, line, usize::MAX));
    }

    pub fn at(self, path: impl Into<PathBuf>) -> Change {
        Change { path: Some(path.into()), ..self }
    }

    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }

    pub fn then(&mut self, step: impl FnOnce() -> Result<()> + 'static) {
        self.steps.push(Box::new(step));
    }

    /// Adds a step that prepares for the others, if there are any. Call it after adding those.
    pub fn prepare(&mut self, step: impl FnOnce() -> Result<()> + 'static) {
        if self.has_steps() {
            self.steps.insert(0, Box::new(step));
        }
    }

    /// Adds a step unless the file already holds `bytes`. `mode` is for a file that is new.
    pub fn write(&mut self, path: &Path, bytes: impl Into<Vec<u8>>, mode: u32) -> Result<()> {
        let (path, bytes) = (path.to_owned(), bytes.into());
        if file::read(&path)?.as_ref() != Some(&bytes) {
            self.overwrite(path, bytes, mode);
        }
        Ok(())
    }

    pub fn overwrite(&mut self, path: PathBuf, bytes: Vec<u8>, mode: u32) {
        self.then(move || {
            replace(&path, &bytes, mode).with_context(|| format!("cannot write {}", path.display()))
        });
    }

    /// Adds a step if there is such a file.
    pub fn remove(&mut self, path: PathBuf) {
        if path.symlink_metadata().is_ok() {
            self.then(move || file::remove(&path));
        }
    }
}

/// Where a chain of symbolic links ends, whether or not a file is there.
pub fn link_target(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..40 {
        match fs::read_link(&path) {
            Ok(target) => path = path.parent().unwrap_or(Path::new("")).join(target),
            Err(_) => return Ok(path),
        }
    }
    Err(nix::errno::Errno::ELOOP.into())
}

/// Makes the changes, unless this is a dry run, and prints each. A closed pipe stops none of them.
/// With no steps, an installation is printed as `keep`, and a removal is not printed. A terminal gets
/// words, and anything else JSON.
pub fn apply(changes: impl IntoIterator<Item = Change>, dry_run: bool) -> Result<()> {
    apply_with(changes, dry_run, Change::describe)
}

/// Like [`apply`], for a plan that the person has just read, so a terminal is not told it again.
pub fn apply_agreed(changes: impl IntoIterator<Item = Change>) -> Result<()> {
    apply_with(changes, false, |_, _| {})
}

fn apply_with(
    changes: impl IntoIterator<Item = Change>,
    dry_run: bool,
    describe: fn(&Change, &mut Screen),
) -> Result<()> {
    let mut screen = io::stdout().is_terminal().then(Screen::for_stdout);
    for mut change in changes {
        match change.action {
            _ if change.has_steps() => change.applied = !dry_run,
            ChangeKind::Remove => continue,
            _ => change.action = ChangeKind::Keep,
        }
        if !dry_run {
            change.steps.drain(..).try_for_each(|step| step())?;
        }
        let printed = match &mut screen {
            Some(screen) => {
                describe(&change, screen);
                stream::print_text(screen.take())
            }
            None => stream::print(&change),
        };
        match printed {
            Err(error) if !error.is::<ClosedPipe>() => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

/// Writes for the person to stderr, where the questions go, so that stdout holds only results.
pub fn tell(write: impl FnOnce(&mut Screen)) {
    let mut screen = Screen::for_stdout();
    write(&mut screen);
    let choice = anstream::AutoStream::choice(&io::stderr());
    // With stderr gone there is nobody left to tell.
    let _ = anstream::AutoStream::new(io::stderr(), choice).write_all(screen.take().as_bytes());
}

/// Asks on the terminal. `default` is the answer if the user only presses Enter.
pub fn confirm(question: &str, default: bool) -> Result<bool> {
    write!(io::stderr(), "{} {} ", printable(question), if default { "[Y/n]" } else { "[y/N]" })?;
    let mut answer = String::new();
    let has_answered = io::stdin().read_line(&mut answer)? > 0;
    let answer = answer.trim().to_lowercase();
    Ok(answer == "y" || answer == "yes" || (answer.is_empty() && has_answered && default))
}

/// Replaces a file by rename, so that a reader never sees half of it. A symbolic link stays a link,
/// and a file keeps its mode and its owner.
fn replace(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let path = link_target(path)?;
    let directory = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(directory)?;
    let mut builder = tempfile::Builder::new();
    let old = fs::metadata(&path).ok();
    builder.permissions(Permissions::from_mode(old.as_ref().map_or(mode, |_| 0o600)));
    let mut temporary = builder.prefix(".sm-").tempfile_in(directory)?;
    temporary.write_all(bytes)?;
    if let Some(old) = old {
        // Only root can chown, but only root could be writing another user's file.
        let _ = fchown(temporary.as_file(), Some(old.uid()), Some(old.gid()));
        temporary.as_file().set_permissions(old.permissions())?;
    }
    temporary.as_file().sync_all()?;
    temporary.persist(&path)?;
    Ok(())
}

pub const INSTALLED_FILE: &str = "setup.json";

/// Records what `uninstall` could not discover: which repositories have the hook, where the skill
/// is, and what Claude Code's settings were before we changed them.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Installed {
    /// Directories of hooks.
    pub git_hooks: BTreeSet<PathBuf>,
    /// Each settings file's earlier text, or `None` where we made the file.
    pub claude_settings: BTreeMap<PathBuf, Option<String>>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub skills: BTreeSet<PathBuf>,
}

impl Installed {
    pub fn path() -> Result<PathBuf> {
        Ok(Store::open()?.root().join(INSTALLED_FILE))
    }

    pub fn load() -> Result<Installed> {
        Ok(file::read_json(&Installed::path()?)?.unwrap_or_default())
    }

    pub fn save(&self) -> Result<()> {
        Store::open()?.create()?;
        file::write_json(&Installed::path()?, self)
    }
}
