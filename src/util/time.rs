//! Instants and lengths of time as the stream, the config and the flags write them.

use std::str::FromStr;
use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Deserializer, de};
use serde_with::{DeserializeFromStr, SerializeDisplay};

/// An instant. It is written as RFC 3339 in UTC, and also read as Nushell writes it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    derive_more::Display,
    SerializeDisplay,
    DeserializeFromStr,
)]
pub struct Time(pub Timestamp);

impl Time {
    pub fn now() -> Time {
        SystemTime::now().into()
    }

    /// In this machine's time zone.
    pub fn local(self) -> ZonedDateTime {
        self.0.to_zoned_datetime(zone())
    }

    pub fn plus(self, length: Duration) -> Time {
        Time(self.0.checked_add(length).unwrap_or(Timestamp::MAX))
    }

    pub fn minus(self, length: Duration) -> Time {
        Time(self.0.checked_sub(length).unwrap_or(Timestamp::MIN))
    }

    /// How long after `earlier` this is; zero if the clock went back.
    pub fn since(self, earlier: Time) -> Duration {
        self.0.duration_since(earlier.0).try_into().unwrap_or_default()
    }
}

/// This machine's time zone.
pub fn zone() -> TimeZone {
    // `TimeZone::system` lists the whole zone database to find its name, which takes milliseconds.
    let local = || TimeZone::tzif("Local", &std::fs::read("/etc/localtime").ok()?).ok();
    std::env::var_os("TZ").is_none().then(local).flatten().unwrap_or_else(TimeZone::system)
}

impl From<SystemTime> for Time {
    /// Keeps milliseconds, which is what most readers of JSON can hold.
    fn from(time: SystemTime) -> Time {
        let exact = Timestamp::try_from(time).unwrap_or_default();
        Time(Timestamp::from_millisecond(exact.as_millisecond()).unwrap_or(exact))
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Time, String> {
        // Nushell puts a space before the offset.
        let joined = || text.trim().replace(" +", "+").replace(" -", "-").parse();
        text.parse()
            .or_else(|_| joined())
            .map(Time)
            .map_err(|_| format!("`{text}` is not a time such as 2026-01-31T22:00:00Z"))
    }
}

const UNITS: [(&str, f64); 6] =
    [("w", 604_800.0), ("d", 86_400.0), ("h", 3600.0), ("m", 60.0), ("s", 1.0), ("ms", 0.001)];

/// Reads `90s`, `20m`, `7d` or `1h30m`. A bare number is refused: its unit would be a guess.
///
/// jiff's parser refuses `1.5d` and `30m1h`, which a config may hold.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let wrong = || format!("`{text}` is not a duration such as 90s, 20m, 4h or 7d");
    let mut rest = text.trim();
    let mut seconds = 0.0;
    while rest != "0" {
        let (number, tail) = rest.split_at(rest.find(char::is_alphabetic).ok_or_else(wrong)?);
        let (unit, tail) =
            tail.split_at(tail.find(|c: char| !c.is_alphabetic()).unwrap_or(tail.len()));
        let number = number.trim().parse().ok().filter(|n: &f64| *n >= 0.0).ok_or_else(wrong)?;
        seconds += number * UNITS.iter().find(|(name, _)| *name == unit).ok_or_else(wrong)?.1;
        if tail.is_empty() {
            break;
        }
        rest = tail;
    }
    // Cap at a century, so that adding the duration to a time can't overflow.
    Ok(Duration::from_secs_f64(seconds.min(100.0 * 365.0 * 86_400.0)))
}

/// For `#[serde(deserialize_with)]`.
pub fn deserialize_duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(input)
        .map_err(|_| de::Error::custom("expected a duration in quotes, such as \"20m\""))?;
    parse_duration(&text).map_err(de::Error::custom)
}

/// A length of time in its two largest units, such as `1h30m`.
pub fn brief(length: Duration) -> String {
    let seconds = length.as_secs();
    let pair = |big: u64, big_name: &str, small: u64, small_name: &str| match seconds % big / small
    {
        0 => format!("{}{big_name}", seconds / big),
        rest => format!("{}{big_name}{rest}{small_name}", seconds / big),
    };
    match seconds {
        0..60 => format!("{seconds}s"),
        60..3600 => pair(60, "m", 1, "s"),
        3600..86_400 => pair(3600, "h", 60, "m"),
        _ => pair(86_400, "d", 3600, "h"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nushell_dates_are_times() {
        for text in ["2026-01-01 02:00:00 +02:00", "2025-12-31 19:00:00.000 -05:00"] {
            assert_eq!(text.parse::<Time>().unwrap().to_string(), "2026-01-01T00:00:00Z");
        }
        assert!("2026-01-01 00:00:00".parse::<Time>().is_err());
    }

    #[test]
    fn durations_need_a_unit() {
        for (text, millis) in [("90s", 90_000), ("1h30m", 5_400_000), ("250ms", 250), ("0", 0)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)));
        }
        for (text, seconds) in
            [("1.5d", 129_600), ("30m1h", 5400), (".5h", 1800), ("1 h 5 m", 3900)]
        {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)));
        }
        for text in ["", "20", "-1s", "5x", "m", "1h30"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn brief_keeps_two_units() {
        let shown = [5, 60, 95, 5430, 90_000].map(|s| brief(Duration::from_secs(s)));
        assert_eq!(shown, ["5s", "1m", "1m35s", "1h30m", "1d1h"]);
    }
}
