//! Polling, for conditions that the kernel offers no way to block on.

use std::thread;
use std::time::Duration;

use anyhow::Result;

use super::stopwatch::Stopwatch;

/// Calls `probe` until it returns a value or `patience` runs out: often at first, then 20 times a
/// second.
pub fn until<T>(patience: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let mut clock = Stopwatch::start();
    loop {
        if let Some(answer) = probe() {
            return Some(answer);
        }
        let waited = clock.awake();
        let left = patience.checked_sub(waited)?;
        let pause = (waited / 8).clamp(Duration::from_micros(500), Duration::from_millis(50));
        thread::sleep(pause.min(left));
    }
}

/// Calls `probe` until it returns a value or an error.
pub fn for_ever<T>(mut probe: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    loop {
        if let Some(answer) = until(Duration::MAX, || probe().transpose()) {
            return answer;
        }
    }
}
