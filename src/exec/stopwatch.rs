//! Measures time without counting system sleep, which a watchdog must not take for a hang.
//!
//! No system clock excludes both a suspended machine and a stopped process. So a stopwatch must be
//! read often, and treats a long gap between readings as sleep.

use std::time::{Duration, Instant, SystemTime};

use crate::util::time::Time;

/// The most time that one gap between readings adds. Callers must read more often than this.
const LONGEST_GAP: Duration = Duration::from_millis(500);

/// The shortest gap that counts as sleep. A shorter one may only mean a busy machine.
pub const SHORTEST_SLEEP: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Stopwatch {
    awake: Duration,
    asleep: Duration,
    /// Only the wall clock runs while the machine is suspended.
    read_at: (Instant, SystemTime),
}

impl Stopwatch {
    pub fn start() -> Stopwatch {
        Stopwatch::at(Duration::ZERO)
    }

    /// A stopwatch that has already run for `awake`.
    pub fn at(awake: Duration) -> Stopwatch {
        Stopwatch { awake, asleep: Duration::ZERO, read_at: (Instant::now(), SystemTime::now()) }
    }

    pub fn awake(&mut self) -> Duration {
        let now = (Instant::now(), SystemTime::now());
        let (instant, wall) = std::mem::replace(&mut self.read_at, now);
        self.pass(now.0 - instant, now.1.duration_since(wall).unwrap_or_default());
        self.awake
    }

    /// The value that [`Stopwatch::awake`] last returned.
    pub fn last_read(&self) -> Duration {
        self.awake
    }

    /// What the stopwatch showed at `moment`, which was not after its last reading.
    pub fn read_back_to(&self, moment: Time) -> Duration {
        self.awake.saturating_sub(Time::from(self.read_at.1).since(moment))
    }

    pub fn asleep(&mut self) -> Duration {
        self.awake();
        self.asleep
    }

    fn pass(&mut self, steady: Duration, wall: Duration) {
        let counted = steady.min(LONGEST_GAP);
        self.awake += counted;
        let gap = steady.max(wall);
        if gap >= SHORTEST_SLEEP {
            self.asleep += gap - counted;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_earlier_moment_is_reckoned_from_the_last_reading_however_long_ago_that_was() {
        let read_at = SystemTime::UNIX_EPOCH + Duration::from_secs(100);
        let watch = Stopwatch {
            read_at: (Instant::now(), read_at),
            ..Stopwatch::at(Duration::from_secs(9))
        };
        assert_eq!(watch.read_back_to((read_at - Duration::from_secs(2)).into()).as_secs(), 7);
    }

    #[test]
    fn neither_a_stop_nor_a_suspend_is_counted() {
        let mut watch = Stopwatch::start();
        let gaps = [(100, 100), (60_000, 60_000), (100, 3_600_100), (100, 0), (900, 900)];
        for (steady, wall) in gaps {
            watch.pass(Duration::from_millis(steady), Duration::from_millis(wall));
        }
        assert_eq!((watch.awake.as_millis(), watch.asleep.as_millis()), (1300, 3_659_500));
    }
}
