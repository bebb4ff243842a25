//! `sm-forge`

use std::env;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process;
use std::time::Duration;

use anyhow::{Context, Result};

use super::shared::Tool;
use crate::config::{Config, forge_tokens};
use crate::exec::env::ENV_FILE_READ;
use crate::forge::sync::{self, Action, Scope};
use crate::forge::{Remote, issues};
use crate::intake::create::place::real_directory;
use crate::setup::unattended;
use crate::store::{Lock, Store, tick_request};
use crate::util::error::say;
use crate::util::process::close_inherited;
use crate::util::stream;

/// Carry jobs from issues to merged pull requests
///
/// It acts on the projects that have `land = "pr"`. It reaches GitHub through `gh`, with your own
/// login, and Gitea or Forgejo through curl, with GITEA_TOKEN.
#[derive(clap::Parser)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Push finished work, open its pull requests, and act on their checks, reviews and merges
    ///
    /// Prints a line for each thing that it did: {action, project, slug, number, url, reason, detail,
    /// until}. The action is pushed, opened, retargeted, commented, queued, reported, merged, closed or
    /// held. A job that it queues starts at the next tick.
    Sync {
        /// Return at once, and sync in the background unless that was done in the last minute
        #[arg(long)]
        background: bool,
        /// Sync only what a tick would, and the projects in which a job has just stopped.
        #[arg(long, hide = true, exclusive = true)]
        for_drain: bool,
        /// This is the process that --background leaves behind.
        #[arg(long, hide = true, exclusive = true)]
        for_tick: bool,
    },
    /// Print a task for each open issue that has a label, for sm-prd-create
    ///
    /// Each is queued only once. An issue that a member wrote runs, and any other is a draft.
    Issues {
        /// The label; repeat it to ask for issues that have them all
        #[arg(long, required = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
        label: Vec<String>,
        /// Where the tasks' agents work [default: the current directory]
        #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
        cwd: Option<PathBuf>,
    },
    /// Fetch a base for a supervisor whose git has no login.
    #[command(hide = true)]
    Fetch { project: PathBuf, base: String },
}

impl Tool for Args {
    const NAME: &str = "sm-forge";
    const STARTS_KEEPERS: bool = false;
    const EXAMPLES: &str = "\
# Ask the forge now, instead of within a minute
sm-forge sync
# Queue each issue that has the label `overnight`, if this project has a remote
if git remote | grep -q .; then sm-forge issues --label overnight | sm-prd-create; fi";
    const EXIT_CODES: [&str; 3] = [
        "Done, or there was nothing to do",
        "A forge could not be used, or refused something; no job has failed for it",
        "Bad usage",
    ];

    fn run(self) -> Result<()> {
        let config = Config::load()?;
        if let Command::Sync { background: true, .. } = self.command {
            return start_background(&config);
        }
        read_env_file()?;
        match self.command {
            Command::Issues { label, cwd } => {
                let cwd = real_directory(cwd.as_deref().unwrap_or(Path::new(".")))?;
                stream::print_all(issues::tasks(&config, &cwd, &label)?)
            }
            Command::Fetch { project, base } => {
                Remote::of_base(&project, &config.project(&project), &base)?.fetch(&base)
            }
            Command::Sync { .. } if !config.has_pull_requests() => {
                say("no project has `land = \"pr\"`, so there is nothing to do");
                Ok(())
            }
            Command::Sync { for_tick: true, .. } => sync_for_tick(&config),
            Command::Sync { for_drain, .. } => {
                let store = Store::open()?;
                let lock = Lock::take(&sync::lock_file(&store))?;
                let scope = if for_drain { Scope::DueOrNew } else { Scope::All };
                // A reader that has gone must not stop the sync halfway.
                sync::sync(&store, &config, scope, &lock, &mut |done| drop(stream::print(&done)))
            }
        }
    }
}

/// Starts this program again with the variables of the person's `env` file, as a tick from cron has
/// them. A token that is set already stays.
fn read_env_file() -> Result<()> {
    let file = unattended::env_file()?;
    if env::var_os(ENV_FILE_READ).is_some() || !file.is_file() {
        return Ok(());
    }
    let mut shell = process::Command::new("/bin/sh");
    let mut script = String::from(r#"set -a; . "$0" >&2; "#);
    for (name, token) in forge_tokens().filter(|(_, token)| !token.is_empty()) {
        shell.env(format!("OWN_{name}"), token);
        script += &format!("{name}=$OWN_{name}; unset OWN_{name}; ");
    }
    shell.args(["-c", &(script + r#"exec "$@""#)]).arg(file).arg(env::current_exe()?);
    Err(shell.args(env::args_os().skip(1)).env(ENV_FILE_READ, "1").exec())
        .context("cannot run /bin/sh")
}

fn start_background(config: &Config) -> Result<()> {
    if !config.has_pull_requests() {
        return Ok(());
    }
    let store = Store::open()?;
    if Lock::is_held(&sync::lock_file(&store)) || !sync::is_wanted(&store, config, Scope::Due)? {
        return Ok(());
    }
    let mut command = process::Command::new(env::current_exe()?);
    tick_request::detach(command.args(["sync", "--for-tick"]), &store)
        .context("cannot start a sync")
}

/// What goes wrong here is kept on the jobs' rows and in each project's record, for `sm-status`.
fn sync_for_tick(config: &Config) -> Result<()> {
    close_inherited();
    let store = Store::open()?;
    // Another tick holds the lock for a moment when it looks for a sync.
    let Some(lock) = Lock::take_within(&sync::lock_file(&store), Duration::from_millis(250))?
    else {
        return Ok(());
    };
    let mut needs_tick = false;
    let synced = sync::sync(&store, config, Scope::Due, &lock, &mut |done| {
        needs_tick |= matches!(
            done.action,
            Action::Queued | Action::Merged | Action::Closed | Action::Opened
        );
    });
    if needs_tick {
        tick_request::spawn();
    }
    synced
}
