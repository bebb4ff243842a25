//! A JSON value that is decoded only when asked for.
//!
//! Events change between versions of a CLI. A field of an unexpected shape reads as absent, and the
//! rest of its event is still read.

use jiff::Timestamp;
use serde::Deserialize;
use serde_bytes::ByteBuf;
use serde_json::value::RawValue;

use crate::util::time::Time;

#[derive(Clone, Copy, Default, Deserialize)]
pub struct Field<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Field<'a> {
    pub fn is_set(self) -> bool {
        self.0.is_some()
    }

    pub fn is_true(self) -> bool {
        self.get() == Some(true)
    }

    pub fn is(self, word: &str) -> bool {
        self.get() == Some(word)
    }

    pub fn get<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.0?.get()).ok()
    }

    pub fn or_default<T: Deserialize<'a> + Default>(self) -> T {
        self.get().unwrap_or_default()
    }

    pub fn items(self) -> impl Iterator<Item = Field<'a>> {
        self.or_default::<Vec<Field>>().into_iter()
    }

    /// Decodes lossily: JavaScript may cut a string in the middle of a surrogate pair, which
    /// `String` would reject.
    pub fn text(self) -> Option<String> {
        // `ByteBuf` would also take a list.
        self.0.filter(|raw| raw.get().starts_with('"'))?;
        Some(String::from_utf8_lossy(&self.get::<ByteBuf>()?).into_owned())
    }

    pub fn text_or_empty(self) -> String {
        self.text().unwrap_or_default()
    }

    /// A time in RFC 3339, or counted from the epoch.
    pub fn time(self) -> Option<Time> {
        self.get().or_else(|| epoch(self.get::<f64>()? as i64))
    }
}

/// The value that `json` starts with, whatever follows it.
pub fn first<'a, T: Deserialize<'a>>(json: &'a str) -> Option<T> {
    T::deserialize(&mut serde_json::Deserializer::from_str(json)).ok()
}

/// Seconds or milliseconds since 1970, whichever is plausible.
pub fn epoch(count: i64) -> Option<Time> {
    match count {
        ..=0 => None,
        1..100_000_000_000 => Timestamp::from_second(count).ok().map(Time),
        _ => Timestamp::from_millisecond(count).ok().map(Time),
    }
}

/// Declares the keys that we read of a JSON object.
macro_rules! fields {
    ($case:literal $name:ident { $($field:ident),* $(,)? }) => {
        #[derive(Default, serde::Deserialize)]
        #[serde(default, rename_all = $case)]
        struct $name<'a> { $(#[serde(borrow)] $field: $crate::agent::transcript::field::Field<'a>),* }
    };
}
pub(in crate::agent) use fields;
