//! What a reply's tokens cost, on each Claude model.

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

/// A family, the versions of it that share a price, and that price. Version 4.5 is written 45.
///
/// The prices are those that Claude Code 2.1.358 reports. It no longer runs Opus 4 and 4.1, whose price
/// is from Anthropic's list.
const PRICES: [(&str, &[u32], Price); 14] = [
    ("haiku", &[35], price(0.8, 0.08)),
    ("haiku", &[45], price(1.0, 0.1)),
    ("haiku", &[55], Price { long_prompt: 5.0, ..price(0.1, 0.01) }),
    ("sonnet", &[35, 37, 40, 45, 46], price(3.0, 0.3)),
    ("sonnet", &[50], price(2.0, 0.2)),
    ("sonnet", &[55, 56], price(2.0, 0.1)),
    ("opus", &[40, 41], price(15.0, 1.5)),
    ("opus", &[45, 46, 47, 48, 50], price(5.0, 0.5)),
    ("opus", &[55, 56], Price::GUESS),
    ("fable", &[50], price(10.0, 1.0)),
    ("fable", &[51], price(10.0, 0.25)),
    ("fable", &[52], price(8.0, 0.2)),
    ("mythos", &[50], price(10.0, 1.0)),
    ("mythos", &[51], price(10.0, 0.25)),
];

const fn price(input: f64, cache_read: f64) -> Price {
    Price { input, cache_read, long_prompt: 1.0 }
}

impl Price {
    /// What the limits on money take an unknown model to cost. The CLI, too, prices one as the latest
    /// Opus.
    pub const GUESS: Price = price(4.0, 0.2);

    /// The version may stand before the family or after it, and a date or a provider's own words may
    /// surround both.
    pub fn of(model: &str) -> Option<Price> {
        let words = Vec::from_iter(model.split(|c: char| !c.is_ascii_alphanumeric()));
        let is_digit = |word: &&&str| word.len() == 1 && word.as_bytes()[0].is_ascii_digit();
        PRICES.iter().find_map(|(family, versions, price)| {
            let at = words.iter().position(|word| word.eq_ignore_ascii_case(family))?;
            let before = words[..at].iter().rev().take_while(is_digit).count();
            let after = words[at + 1..].iter().take_while(is_digit).count();
            let digits =
                if before > 0 { &words[at - before..at] } else { &words[at + 1..][..after] };
            let version = format!("{:0<2}", digits.concat()).parse().ok()?;
            versions.contains(&version).then_some(*price)
        })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_has_its_price_however_its_name_is_dated_and_an_unknown_one_has_none() {
        let table = [
            ("claude-3-5-haiku-20241022", Some(0.8)),
            ("claude-3-7-sonnet-latest", Some(3.0)),
            ("claude-sonnet-4-20250514", Some(3.0)),
            ("claude-opus-4-20250514", Some(15.0)),
            ("claude-opus-4-1@20250805", Some(15.0)),
            ("claude-opus-4-5-20251101", Some(5.0)),
            ("claude-opus-5-20260724", Some(5.0)),
            ("claude-opus-5-6[1m]", Some(4.0)),
            ("claude-fable-5-20260601", Some(10.0)),
            ("us.anthropic.claude-haiku-4-5-20251001-v1:0", Some(1.0)),
            ("anthropic/claude-sonnet-4.5", Some(3.0)),
            ("claude-sonnet-5-7", None),
            ("glm-4.6", None),
            ("", None),
        ];
        for (model, input) in table {
            assert_eq!(Price::of(model).map(|price| price.input), input, "{model}");
        }
    }
}
