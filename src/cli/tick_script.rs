//! `scripts/tick.sh` in one process, for a person who has no script of their own.
//!
//! Starting its nine processes is half of what a short job costs. Each line here calls what the tools
//! of that line call, and a test holds the two to the same result.

use std::process::ExitCode;

use anyhow::Result;

use super::shared::exit_code;
use crate::config::Config;
use crate::job::Job;
use crate::queue::list;
use crate::run;
use crate::store::Store;
use crate::tick::digest;
use crate::tick::reap::{GRACE, Reaper};
use crate::tick::sync;
use crate::util::error::{self, or_report};
use crate::util::stream;
use crate::util::time::Time;

pub fn main() -> ExitCode {
    error::set_program("sm-tick");
    let mut printed = Vec::new();
    let ran = Store::open().and_then(|store| lines(&store, &mut printed));
    // Last, so that a closed pipe leaves no job unstarted.
    let told = stream::print_all(printed);
    exit_code(ran.and(told))
}

fn lines(store: &Store, printed: &mut Vec<Job>) -> Result<()> {
    // sm-queue sync
    printed.extend(or_report(sync::sync(store)).unwrap_or_default());
    digest::send_if_drained(store);
    let live = store.jobs()?.jobs;

    // sm-queue list --status running,investigating | sm-reap | sm-run
    let reaper = Reaper { store: store.clone(), grace: GRACE, now: Time::now() };
    let lost = live.iter().filter(|job| reaper.judge(job).is_some());
    printed.extend(lost.filter_map(|job| Some(run::start_or_say(store, job, true)?.0)));

    // sm-queue list | sm-pick | sm-memgate | sm-run
    let config = Config::load()?;
    let jobs = list::with_holds(store, &config, live, Time::now())?;
    let ready = list::admitted(store, &config, &jobs).start.into_iter().map(|row| &jobs[row]);
    printed.extend(ready.filter_map(|job| Some(run::start_or_say(store, job, false)?.0)));
    Ok(())
}
