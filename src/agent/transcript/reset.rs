//! Parses the time at which a limit resets from its error message.
//!
//! Text that can't be parsed gives no time rather than a guess. The queue then backs off and
//! retries, which costs far less than sleeping through a night.

use std::time::Duration;

use jiff::civil::{self, Date};
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, ZonedDateTime};
use regex_lite::{Captures, Regex};

use super::field::epoch;
use crate::util::time::Time;

/// Messages round their times and are read late, so a time up to this far in the past means "soon",
/// not "tomorrow".
const JUST_PAST: Duration = Duration::from_secs(3600);
const MONTHS: &str = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec";
const WEEKDAYS: &str = "mon|tue|wed|thu|fri|sat|sun";

pub fn read(message: &str, now: &ZonedDateTime) -> Option<Time> {
    // Newer locale data puts a narrow space before "pm".
    let message = message.replace(|c: char| c.is_whitespace() && !c.is_ascii(), " ");
    if let Some(found) = find(r"\|\s*(\d{9,13})\b", &message) {
        return epoch(number(&found, 1)?);
    }
    let lead = r"\b(?:reset(?:s|ting)?|again|regain access|retry|until|renews)\b(.*)";
    let mut rest = message.as_str();
    while let Some(found) = find(lead, rest) {
        let words = found.get(1)?;
        let time = after_a_while(words.as_str(), now).or_else(|| on_the_clock(words.as_str(), now));
        if time.is_some() {
            return time;
        }
        rest = rest.get(words.start()..)?;
    }
    None
}

fn find<'a>(pattern: &str, text: &'a str) -> Option<Captures<'a>> {
    Regex::new(&format!("(?i){pattern}")).ok()?.captures(text)
}

fn number<T: std::str::FromStr>(found: &Captures, group: usize) -> Option<T> {
    found.get(group)?.as_str().parse().ok()
}

/// "in 3h", "in 2 hours and 5 minutes".
fn after_a_while(words: &str, now: &ZonedDateTime) -> Option<Time> {
    let lead = find(r"^\s*(?:in|after)\s+(?:about |~)?(.*)", words)?;
    let mut rest = lead.get(1)?.as_str();
    let part =
        r"^(?:[ ,]|and)*(\d+(?:\.\d+)?|an?\b) ?(days?|d|hours?|hrs?|h|min[a-z]*|m|sec[a-z]*|s)";
    let mut seconds = None;
    while let Some(found) = find(part, rest) {
        rest = rest.get(found.get(0)?.end()..)?;
        if rest.starts_with(char::is_alphabetic) {
            return None;
        }
        let unit = match found.get(2)?.as_str().to_ascii_lowercase().chars().next()? {
            'd' => 86_400.0,
            'h' => 3600.0,
            'm' => 60.0,
            _ => 1.0,
        };
        *seconds.get_or_insert(0.0) += number(&found, 1).unwrap_or(1.0) * unit;
    }
    Some(Time(now.timestamp()).plus(Duration::try_from_secs_f64(seconds?).ok()?))
}

/// "3am", "Jul 17 at 6am (Europe/Oslo)", "Mon 12:00am", "on 2026-08-01 at 00:00 UTC".
fn on_the_clock(words: &str, now: &ZonedDateTime) -> Option<Time> {
    if let Some(found) = find(r"\d{4}-\d\d-\d\dT[0-9:.]+(?:Z|[+-]\d\d:?\d\d)", words) {
        return number(&found, 0);
    }
    let zone = zone(words, now)?;
    let today = zone.to_datetime(now.timestamp()).date();
    let now = Time(now.timestamp());
    let clock = clock(words);
    let instants = |date: Date| {
        let local = date.to_datetime(clock.unwrap_or(civil::Time::MIN));
        // When the clocks go back, an hour comes twice.
        let both = [
            zone.to_ambiguous_timestamp(local).compatible(),
            zone.to_ambiguous_timestamp(local).later(),
        ];
        both.into_iter().flatten().map(Time)
    };
    let distance = |time: &Time| time.since(now).max(now.since(*time));
    if let Some(dates) = dates(words, today) {
        return dates.into_iter().flat_map(instants).min_by_key(distance);
    }
    let weekday = find(&format!(r"\b({WEEKDAYS})(?:s|rs?)?(?:[a-z]{{0,3}}day)?\b"), words);
    let weekday = weekday.and_then(|found| position(WEEKDAYS, found.get(1)?.as_str()));
    if weekday.is_none() {
        clock?;
    }
    (-1..=7)
        .filter_map(|days| today.checked_add(Span::new().days(days)).ok())
        .filter(|date| weekday.is_none_or(|day| date.weekday().to_monday_one_offset() == day))
        .flat_map(instants)
        .filter(|time| now.since(*time) < JUST_PAST)
        .min_by_key(distance)
}

/// The 1-based position of `name` in a `|`-separated list.
fn position(names: &str, name: &str) -> Option<i8> {
    names.split('|').zip(1..).find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, n)| n)
}

fn clock(words: &str) -> Option<civil::Time> {
    if let Some(found) = find(r"\b(\d\d?)(?:[:.](\d\d))?(?::\d\d)? ?([ap])\.?m\b", words) {
        let hour = number(&found, 1).filter(|hour: &i8| (1..=12).contains(hour))? % 12;
        let half = if found.get(3)?.as_str().eq_ignore_ascii_case("p") { 12 } else { 0 };
        return civil::Time::new(hour + half, number(&found, 2).unwrap_or(0), 0, 0).ok();
    }
    if let Some(found) = find(r"(?:^|[ T])(\d\d?):(\d\d)", words) {
        return civil::Time::new(number(&found, 1)?, number(&found, 2)?, 0, 0).ok();
    }
    let found = find(r"\b(?:(noon)|midnight)\b", words)?;
    civil::Time::new(if found.get(1).is_some() { 12 } else { 0 }, 0, 0, 0).ok()
}

/// The dates that the text may mean, if it names one. With no year, those are this year's and its
/// neighbours'.
fn dates(words: &str, today: Date) -> Option<Vec<Date>> {
    if let Some(found) = find(r"(\d{4})-(\d\d)-(\d\d)", words) {
        let date = Date::new(number(&found, 1)?, number(&found, 2)?, number(&found, 3)?);
        return Some(date.into_iter().collect());
    }
    if find(r"\btomorrow\b", words).is_some() {
        return Some(today.tomorrow().into_iter().collect());
    }
    let month = format!(r"(?<month>{MONTHS})[a-z]*\.?");
    let day = r"(?<day>\d\d?)(?:st|nd|rd|th)?";
    let year = r"\b(?:,? (?<year>\d{4})\b)?";
    let found = find(&format!(r"\b{day} {month}{year}"), words)
        .or_else(|| find(&format!(r"\b{month} {day}{year}"), words))?;
    let month = position(MONTHS, found.name("month")?.as_str())?;
    let day = found.name("day")?.as_str().parse().ok()?;
    let years = match found.name("year").and_then(|year| year.as_str().parse().ok()) {
        Some(year) => year..=year,
        None => today.year() - 1..=today.year() + 1,
    };
    Some(years.filter_map(|year| Date::new(year, month, day).ok()).collect())
}

/// The zone that the words name, else the local one. None if they name one that we don't know.
fn zone(words: &str, now: &ZonedDateTime) -> Option<TimeZone> {
    if let Some(found) = find(r"(?:^|[ (])(?:UTC|GMT)(?: ?([+-])(\d\d?)(?::?(\d\d))?)?\b", words) {
        let seconds = number(&found, 2).unwrap_or(0) * 3600 + number(&found, 3).unwrap_or(0) * 60;
        let sign = if found.get(1).is_some_and(|sign| sign.as_str() == "-") { -1 } else { 1 };
        return Offset::from_seconds(sign * seconds).ok().map(TimeZone::fixed);
    }
    let named = find(r"\(((?-i:[A-Z])[a-z0-9_/+-]+)\)", words)
        .or_else(|| find(r"(?:\d|[ap]m) ((?-i:[A-Z]{1,4}T|[A-Z][a-z]+/[A-Za-z_/+-]+))\b", words));
    let Some(found) = named else { return Some(now.time_zone().clone()) };
    let name = match found.get(1)?.as_str() {
        "PT" | "PST" | "PDT" => "America/Los_Angeles",
        "ET" | "EST" | "EDT" => "America/New_York",
        "CET" | "CEST" => "Europe/Paris",
        // JavaScript still reports these names, which some systems' zone files have dropped.
        "Asia/Calcutta" => "Asia/Kolkata",
        "Asia/Katmandu" => "Asia/Kathmandu",
        "Asia/Rangoon" => "Asia/Yangon",
        "Asia/Saigon" => "Asia/Ho_Chi_Minh",
        "America/Buenos_Aires" => "America/Argentina/Buenos_Aires",
        "Europe/Kiev" => "Europe/Kyiv",
        name => name,
    };
    TimeZone::get(name).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reset_times_are_read_across_zones_days_years_and_clock_changes() {
        let summer = "2026-07-13T10:03:00+00:00[UTC]";
        let new_york = |time: &str| format!("{time}[America/New_York]");
        for (now, words, expected) in [
            (summer, "resets in 3h", "2026-07-13T13:03:00Z"),
            (summer, "resets in 1h30m", "2026-07-13T11:33:00Z"),
            (summer, "Try again in 2 hours and 5 minutes.", "2026-07-13T12:08:00Z"),
            (summer, "resets in an hour", "2026-07-13T11:03:00Z"),
            (summer, "resets at 14:30", "2026-07-13T14:30:00Z"),
            (summer, "resets 8am", "2026-07-14T08:00:00Z"),
            (summer, "resets 3:05\u{202f}PM (UTC+05:30)", "2026-07-13T09:35:00Z"),
            (summer, "resets 9am PT", "2026-07-13T16:00:00Z"),
            (summer, "resets tomorrow at noon", "2026-07-14T12:00:00Z"),
            (summer, "resets Wednesday 9am", "2026-07-15T09:00:00Z"),
            (summer, "resets 17 July, 9:30am", "2026-07-17T09:30:00Z"),
            (summer, "resets Aug 1", "2026-08-01T00:00:00Z"),
            (summer, "resets Feb 3, 2027, 9am", "2027-02-03T09:00:00Z"),
            (summer, "resets at 2026-07-13T15:00:00+02:00", "2026-07-13T13:00:00Z"),
            (summer, "reached|1783951200000", "2026-07-13T14:00:00Z"),
            ("2026-07-14T00:05:00+00:00[UTC]", "resets 11:50pm", "2026-07-13T23:50:00Z"),
            ("2026-12-30T10:00:00+00:00[UTC]", "resets Jan 2, 9am", "2027-01-02T09:00:00Z"),
            ("2027-01-01T00:10:00+00:00[UTC]", "resets Dec 31, 11pm", "2026-12-31T23:00:00Z"),
            (&new_york("2026-03-07T23:00:00-05:00"), "resets 4am", "2026-03-08T08:00:00Z"),
            (&new_york("2026-03-07T23:00:00-05:00"), "resets 2:30am", "2026-03-08T07:30:00Z"),
            (&new_york("2026-11-01T01:10:00-05:00"), "resets 1:30am", "2026-11-01T06:30:00Z"),
        ] {
            let time = read(words, &now.parse().unwrap()).map(|time| time.to_string());
            assert_eq!(time.as_deref(), Some(expected), "{words}");
        }
    }

    #[test]
    fn words_that_cannot_be_read_give_no_time() {
        let now = "2026-07-13T10:03:00+00:00[UTC]".parse().unwrap();
        for words in [
            "resets 3am (Mars/Olympus)",
            "resets 25:00",
            "resets Feb 31, 9am",
            "resets in 2 months",
            "resets monthly",
            "try again in a moment (127.0.0.1:42517)",
        ] {
            assert_eq!(read(words, &now), None, "{words}");
        }
    }
}
