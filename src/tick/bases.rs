//! Has a red base tried again as soon as someone has moved it.

use anyhow::Result;

use crate::job::Health;
use crate::store::Store;
use crate::util::time::Time;
use crate::verify::base_gate::has_moved_since_red;

pub fn look_for_repairs(store: &Store) -> Result<()> {
    let now = Time::now();
    let has_moved = |health: &Health| {
        health.red.as_ref().is_some_and(|red| red.until > now) && has_moved_since_red(health)
    };
    // The listing reports a file that can't be read.
    let mut moved = store.machine().unwrap_or_default().bases;
    moved.retain(has_moved);
    if moved.is_empty() {
        return Ok(());
    }
    store.lock()?.update_machine(|machine| {
        let due = machine.bases.iter_mut().filter(|health| moved.contains(health));
        due.filter_map(|health| health.red.as_mut()).for_each(|red| red.until = now);
    })
}
