//! Token prices, as Claude Code 2.1.358 calculates them.

use serde::Deserialize;

/// A reply's `usage`. The API may give `null` for a count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub struct Tokens {
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cache_read_input_tokens: Option<u64>,
    pub cache_creation_input_tokens: Option<u64>,
    pub cache_creation: Option<CacheWrites>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct CacheWrites {
    /// The part of `cache_creation_input_tokens` that is cached for an hour rather than five
    /// minutes.
    ephemeral_1h_input_tokens: Option<u64>,
}

/// Dollars for a million tokens. Output and cache writes cost the same multiples of `input` on
/// every model.
#[derive(Clone, Copy, Debug)]
pub struct Price {
    input: f64,
    cache_read: f64,
    /// The multiplier on a reply's whole cost when its prompt is longer than [`LONG_PROMPT`].
    long_prompt: f64,
}

const OUTPUT: f64 = 5.0;
const CACHE_WRITE: f64 = 1.25;
const HOUR_CACHE_WRITE: f64 = 2.0;
const LONG_PROMPT: f64 = 100_000.0;

/// A model has the price of the first row that its name contains. A family's last row is its latest
/// model.
const PRICES: [(&str, Price); 9] = [
    ("haiku-4", price(1.0, 0.1)),
    ("haiku", Price { long_prompt: 5.0, ..price(0.1, 0.01) }),
    ("sonnet-4", price(3.0, 0.3)),
    ("sonnet", price(2.0, 0.1)),
    ("opus-4", price(5.0, 0.5)),
    ("opus", OPUS),
    ("fable-5-1", price(10.0, 0.25)),
    ("fable", price(8.0, 0.2)),
    ("mythos", price(10.0, 1.0)),
];
/// Models whose name is a prefix of a later model's, so they are matched by suffix first.
const PRICES_BY_SUFFIX: [(&str, Price); 3] =
    [("sonnet-5", price(2.0, 0.2)), ("opus-5", price(5.0, 0.5)), ("fable-5", price(10.0, 1.0))];
const OPUS: Price = price(4.0, 0.2);

const fn price(input: f64, cache_read: f64) -> Price {
    Price { input, cache_read, long_prompt: 1.0 }
}

impl Default for Price {
    /// The CLI, too, prices a model that it doesn't know as Opus.
    fn default() -> Price {
        OPUS
    }
}

impl Price {
    pub fn of(model: &str) -> Price {
        let by_suffix = PRICES_BY_SUFFIX.iter().find(|(end, _)| model.ends_with(end));
        let row = by_suffix.or_else(|| PRICES.iter().find(|(name, _)| model.contains(name)));
        row.map(|(_, price)| *price).unwrap_or_default()
    }

    pub fn usd(&self, tokens: &Tokens) -> f64 {
        let count = |count: Option<u64>| count.unwrap_or(0) as f64;
        let input = count(tokens.input_tokens);
        let read = count(tokens.cache_read_input_tokens);
        let written = count(tokens.cache_creation_input_tokens);
        let for_an_hour = count(tokens.cache_creation.and_then(|it| it.ephemeral_1h_input_tokens));
        let as_input = input
            + count(tokens.output_tokens) * OUTPUT
            + (written - for_an_hour).max(0.0) * CACHE_WRITE
            + for_an_hour * HOUR_CACHE_WRITE;
        let surcharge = if input + read + written > LONG_PROMPT { self.long_prompt } else { 1.0 };
        (as_input * self.input + read * self.cache_read) * surcharge / 1e6
    }
}
