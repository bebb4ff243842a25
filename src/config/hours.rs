//! `schedule.hours`: the part of each day, in local time, in which jobs may start.

use std::fmt;

use jiff::ZonedDateTime;
use jiff::civil::Time as Clock;
use serde::Deserialize;

use crate::util::time::Time;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Hours {
    from: Clock,
    to: Clock,
}

impl Hours {
    /// When the hours next open, or `None` while they are open.
    pub fn next_opening(&self, now: &ZonedDateTime) -> Option<Time> {
        let started = now.time() >= self.from;
        let ended = now.time() >= self.to;
        let open = if self.from < self.to { started && !ended } else { started || !ended };
        if open {
            return None;
        }
        let day = if started { now.date().tomorrow().ok()? } else { now.date() };
        let opening = day.to_datetime(self.from).to_zoned_datetime(now.time_zone().clone()).ok()?;
        Some(Time(opening.timestamp()))
    }
}

impl TryFrom<String> for Hours {
    type Error = String;

    fn try_from(text: String) -> Result<Hours, String> {
        let clock = |text: &str| match text.trim() {
            "24:00" => Some(Clock::midnight()),
            text => Clock::strptime("%H:%M", text).ok(),
        };
        text.split_once(['-', '–'])
            .and_then(|(from, to)| Some(Hours { from: clock(from)?, to: clock(to)? }))
            .ok_or_else(|| format!("`{text}` is not a span of hours such as \"22:00-07:00\""))
    }
}

impl fmt::Display for Hours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.from.strftime("%H:%M"), self.to.strftime("%H:%M"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hours_may_cross_midnight_and_follow_the_zone() {
        let cases = [
            ("22:00-07:00", "23:00", None),
            ("22:00-07:00", "06:59", None),
            ("22:00-07:00", "07:00", Some("2026-07-13T20:00:00Z")),
            ("9:00-17:00", "12:00", None),
            ("9:00-17:00", "18:00", Some("2026-07-14T07:00:00Z")),
            ("00:00-24:00", "18:00", None),
        ];
        for (hours, clock, opening) in cases {
            let now = format!("2026-07-13T{clock}[+02:00]").parse().unwrap();
            let found = Hours::try_from(hours.to_owned()).unwrap().next_opening(&now);
            assert_eq!(found, opening.map(|time| time.parse().unwrap()), "{hours} at {clock}");
        }
    }
}
