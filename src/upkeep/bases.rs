//! Has a red base tried again as soon as someone has moved it.

use anyhow::Result;

use crate::base::time::Time;
use crate::git::Git;
use crate::job::Health;
use crate::store::Store;

pub fn look_for_repairs(store: &Store) -> Result<()> {
    let now = Time::now();
    let has_moved = |health: &Health| {
        let Some(red) = health.red.as_ref().filter(|red| red.until > now) else { return false };
        let tip = Git::new(&health.cwd).commit(&health.base);
        tip.ok().flatten().is_some_and(|tip| tip != red.commit)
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
