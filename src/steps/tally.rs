//! Adds a launch that has ended to the machine's accounts, once however often it is asked.

use anyhow::Result;

use crate::base::time::Time;
use crate::config::Config;
use crate::job::{Event, Job, Launch};
use crate::lifecycle::accounts;
use crate::schedule::holds::covers;
use crate::schedule::ledger::{self, Entry};
use crate::store::Store;
use crate::transcript::Classification;

/// `job` has yet to count it. Returns the event of a hold that it newly puts on the queue.
pub fn for_machine(
    store: &Store,
    config: &Config,
    job: &Job,
    launch: &Launch,
    run: &Classification,
) -> Result<Option<Event>> {
    if accounts::is_unresumable(launch, run) {
        return Ok(None);
    }
    let now = Time::now();
    let entry = Entry {
        key: format!("{}/{}", launch.started_at, job.slug),
        agent: launch.kind,
        run,
        usd: accounts::cost_of(job, launch, run),
        is_retry: job.work.backoffs > 0,
    };
    let txn = store.lock()?;
    let held = txn.update_machine(|machine| {
        if run.replied && !machine.counted.contains(&entry.key) {
            ledger::note_reply(machine, launch.kind, launch.started_at, |held| {
                covers(held, job, config)
            });
        }
        ledger::count(machine, &entry, &config.limits, &now.local())
    })?;
    Ok(held.map(|held| Event::of_hold(&held, now)).inspect(|event| txn.log(event)))
}
