//! Estimates the cost of replies from their tokens.
//!
//! The CLI prints a reply as one event for each of its blocks, each with the usage as it stood when
//! the reply began. So the input is exact, and counts once. The output is not yet known, and is
//! estimated from the length of the blocks.

use std::collections::VecDeque;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use memchr::{memchr, memrchr};
use serde::Deserialize;
use serde_json::Deserializer;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use super::prices::{Price, Tokens};
use crate::agent::transcript::TICK_SIGNS;

/// Subagents' events are interleaved with the blocks of a reply, so this many replies stay open.
const MAX_OPEN: usize = 64;
const BYTES_PER_TOKEN: usize = 4;

/// Estimates the cost of a turn from its raw lines, which is much faster than parsing them.
#[derive(Default)]
pub struct TokenMeter {
    closed_usd: f64,
    open: VecDeque<Reply>,
    /// Caches the price of the last model that replied.
    last_model: (Vec<u8>, Option<Price>),
    /// A model with no known price has replied.
    pub has_guessed: bool,
}

struct Reply {
    id: Option<u64>,
    price: Price,
    tokens: Tokens,
    content_bytes: usize,
}

impl TokenMeter {
    pub fn is_reply(&self, line: &[u8]) -> bool {
        line.starts_with(br#"{"type":"assistant","#)
    }

    /// Whether a line is an ordinary message, which can't change how the run ends: it is neither
    /// synthetic nor a ticked checklist.
    pub fn is_plain_message(&self, line: &[u8]) -> bool {
        static SIGNS: LazyLock<Vec<Finder>> = LazyLock::new(|| {
            let signs = ["<synthetic>", r#""error":"#].iter().chain(&TICK_SIGNS);
            signs.map(|sign| Finder::new(*sign)).collect()
        });
        line.starts_with(br#"{"type":"user","#)
            || (self.is_reply(line) && !SIGNS.iter().any(|sign| sign.find(line).is_some()))
    }

    /// Adds the cost of a reply's line.
    pub fn read(&mut self, line: &[u8]) {
        let Some(part) = ReplyChunk::of(line) else { return };
        let id = part.id.map(xxh3_64);
        if let Some(reply) = self.open.iter_mut().rev().find(|it| id.is_some() && it.id == id) {
            reply.tokens = part.tokens;
            reply.content_bytes += part.content_bytes;
            return;
        }
        if self.open.len() == MAX_OPEN {
            self.closed_usd += self.open.pop_front().map_or(0.0, |reply| reply.usd());
        }
        if self.last_model.0 != part.model {
            let price = Price::of(&String::from_utf8_lossy(part.model));
            self.last_model = (part.model.to_vec(), price);
        }
        let ReplyChunk { tokens, content_bytes, .. } = part;
        let price = self.last_model.1.unwrap_or(Price::GUESS);
        self.has_guessed |= self.last_model.1.is_none();
        self.open.push_back(Reply { id, price, tokens, content_bytes });
    }

    pub fn usd(&self) -> f64 {
        self.open.iter().fold(self.closed_usd, |sum, reply| sum + reply.usd())
    }

    /// The id of a line's reply and the cost of its tokens, without adding them.
    pub fn charge<'a>(&self, line: &'a [u8]) -> Option<(Option<&'a [u8]>, f64)> {
        let part = ReplyChunk::of(line)?;
        let price = Price::of(&String::from_utf8_lossy(part.model)).unwrap_or(Price::GUESS);
        Some((part.id, price.usd(&part.tokens)))
    }
}

impl Reply {
    fn usd(&self) -> f64 {
        let estimate = (self.content_bytes / BYTES_PER_TOKEN) as u64;
        let output_tokens = self.tokens.output_tokens.max(Some(estimate));
        self.price.usd(&Tokens { output_tokens, ..self.tokens })
    }
}

/// The part of a reply that one event carries.
#[derive(Debug, PartialEq)]
struct ReplyChunk<'a> {
    id: Option<&'a [u8]>,
    model: &'a [u8],
    tokens: Tokens,
    content_bytes: usize,
}

impl<'a> ReplyChunk<'a> {
    fn of(line: &'a [u8]) -> Option<ReplyChunk<'a>> {
        ReplyChunk::scanned(line).unwrap_or_else(|| ReplyChunk::parsed(line))
    }

    /// Extracts the fields from a line in the CLI's usual layout, without parsing its content. The
    /// outer `None` means another layout, and the inner one that the line has no usage.
    fn scanned(line: &'a [u8]) -> Option<Option<ReplyChunk<'a>>> {
        static KEYS: LazyLock<[Finder; 4]> = LazyLock::new(|| {
            [r#""id":""#, r#""model":""#, r#""content":"#, r#""usage""#].map(Finder::new)
        });
        let [id, model, content, usage] = &*KEYS;
        let Some((before, after)) = split(line, usage) else { return Some(None) };
        // A tool's input may have a key of that name too.
        if usage.find(after).is_some() {
            return None;
        }
        let (head, content) = split(before, content)?;
        let string = |key| {
            let (_, rest) = split(head, key)?;
            rest.get(..memchr(b'"', rest)?)
        };
        Some(Some(ReplyChunk {
            id: Some(string(id)?),
            model: string(model)?,
            tokens: first_value(after.strip_prefix(b":")?)?,
            content_bytes: memrchr(b']', content)? + 1,
        }))
    }

    fn parsed(line: &'a [u8]) -> Option<ReplyChunk<'a>> {
        #[derive(Deserialize)]
        struct Event<'a> {
            #[serde(borrow)]
            message: Message<'a>,
        }
        #[derive(Deserialize)]
        struct Message<'a> {
            id: Option<&'a str>,
            model: Option<&'a str>,
            content: Option<&'a RawValue>,
            usage: Tokens,
        }
        let Event { message } = first_value(line.get(memchr(b'{', line)?..)?)?;
        Some(ReplyChunk {
            id: message.id.map(str::as_bytes),
            model: message.model.unwrap_or_default().as_bytes(),
            tokens: message.usage,
            content_bytes: message.content.map_or(0, |content| content.get().len()),
        })
    }
}

/// Splits `bytes` around the first `key`.
fn split<'a>(bytes: &'a [u8], key: &Finder) -> Option<(&'a [u8], &'a [u8])> {
    let (before, rest) = bytes.split_at(key.find(bytes)?);
    Some((before, &rest[key.needle().len()..]))
}

fn first_value<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Option<T> {
    T::deserialize(&mut Deserializer::from_slice(json)).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn event(id: &str, content: Value, usage: Value) -> Vec<u8> {
        let message =
            json!({"id": id, "model": "claude-sonnet-5-6", "content": content, "usage": usage});
        json!({"type": "assistant", "message": message}).to_string().into_bytes()
    }

    fn usd(events: impl IntoIterator<Item = Vec<u8>>) -> f64 {
        let mut meter = TokenMeter::default();
        for event in events {
            meter.read(&event);
            assert!(meter.open.len() <= MAX_OPEN);
        }
        (meter.usd() * 1e6).round() / 1e6
    }

    #[test]
    fn a_reply_counts_once_whatever_comes_between_its_blocks() {
        let block = |id: &str| {
            event(id, json!([]), json!({"input_tokens": 1_000_000, "output_tokens": 1000}))
        };
        assert_eq!(usd(["a", "b", "a", "b", "a"].map(block)), 4.02);
        assert_eq!(usd((0..1000).map(|n| block(&(n / 2).to_string()))), 1005.0);
    }

    #[test]
    fn output_that_is_not_yet_reported_is_estimated_from_its_length() {
        let block = event("a", json!(["x".repeat(3996)]), json!({"output_tokens": 1}));
        assert_eq!(usd([block.clone(), block]), 0.02);
    }

    #[test]
    fn a_tools_input_cannot_pass_for_the_usage() {
        let call = json!([{"input": {"model": "opus", "usage": {"input_tokens": 999_999_999}}}]);
        let usage = json!({"input_tokens": 1_000_000, "output_tokens": 1000});
        assert_eq!(usd([event("a", call, usage)]), 2.01);
    }

    #[test]
    fn a_glance_reads_what_parsing_does() {
        let log = include_str!("../../../tests/fixtures/claude-cli/logs/background_subagent.log");
        let replies = log.lines().filter(|line| line.starts_with(r#"{"type":"assistant""#));
        let replies: Vec<&[u8]> = replies.map(str::as_bytes).collect();
        assert!(replies.len() > 3);
        for line in replies {
            assert_eq!(ReplyChunk::scanned(line), Some(Some(ReplyChunk::parsed(line).unwrap())));
        }
    }
}
