//! `sm-phone`

use std::path::PathBuf;
use std::time::Duration;
use std::{env, process};

use anyhow::{Context, Result};

use super::shared::Tool;
use crate::config::Config;
use crate::intake::create::refuse_inside_a_job;
use crate::phone::{Ntfy, sync};
use crate::store::{Lock, Store, tick_request};
use crate::util::error::say;
use crate::util::process::close_inherited;
use crate::util::stream;

/// Send what needs you to your phone, and carry out your replies
///
/// It talks through curl to the ntfy topic that `sm-setup phone` made. Each tick runs it, so nothing
/// listens on a port.
#[derive(clap::Parser)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Carry out the replies on the topic, and send what is new
    ///
    /// Prints a line for each thing that it did: {action, project, slug, detail}. The action is sent,
    /// answered, accepted, retried, cancelled or refused.
    Sync {
        /// Return at once, and sync in the background
        #[arg(long)]
        background: bool,
        /// This is the process that --background leaves behind.
        #[arg(long, hide = true, exclusive = true)]
        for_tick: bool,
    },
}

impl Tool for Args {
    const NAME: &str = "sm-phone";
    const STARTS_KEEPERS: bool = false;
    const EXAMPLES: &str = "\
# Look for replies now, instead of within a minute
sm-phone sync
# As a line of your own tick.sh
sm-phone sync --background";
    const EXIT_CODES: [&str; 3] = [
        "Done, or there was nothing to do",
        "The server could not be used; no message is lost, and no job waits for it",
        "Bad usage",
    ];

    fn run(self) -> Result<()> {
        let Command::Sync { background, for_tick } = self.command;
        if for_tick {
            return sync_for_tick();
        }
        let config = Config::load()?;
        let Some(ntfy) = Ntfy::of(&config.phone) else {
            if !background {
                say("no phone is set up, so there is nothing to do\nhint: run `sm setup phone`");
            }
            return Ok(());
        };
        refuse_inside_a_job()?;
        let store = Store::open()?;
        if background {
            return start_background(&store);
        }
        store.create()?;
        let lock = Lock::take(&sync::lock_file(&store))?;
        // A reader that has gone must not stop the sync halfway.
        sync::sync(&store, &config, &ntfy, true, &lock, &mut |done| drop(stream::print(&done)))
    }
}

/// A sync that is under way may have missed what this tick did, so one more may wait behind it, with
/// this lock.
fn next_in_turn(store: &Store) -> PathBuf {
    store.lock_file("phone.next")
}

fn start_background(store: &Store) -> Result<()> {
    if Lock::is_held(&next_in_turn(store)) {
        return Ok(());
    }
    let mut command = process::Command::new(env::current_exe()?);
    tick_request::detach(command.args(["sync", "--for-tick"]), store).context("cannot start a sync")
}

/// What goes wrong with the server is kept in the phone's record, for `sm-setup doctor`.
fn sync_for_tick() -> Result<()> {
    close_inherited();
    let store = Store::open()?;
    store.create()?;
    // Another tick holds the lock for a moment when it looks for a sync.
    let Some(turn) = Lock::take_within(&next_in_turn(&store), Duration::from_millis(250))? else {
        return Ok(());
    };
    let lock = Lock::take(&sync::lock_file(&store))?;
    drop(turn);
    let config = Config::load()?;
    let Some(ntfy) = Ntfy::of(&config.phone) else { return Ok(()) };
    sync::sync(&store, &config, &ntfy, false, &lock, &mut drop)
}
