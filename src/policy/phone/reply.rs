//! Codes, and the replies that start with one.

use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use crate::util::text::printable;

/// Letters alone need no second keyboard, and consonants spell no word for a phone to correct.
const LETTERS: &[u8; 20] = b"BCDFGHJKLMNPQRSTVWXZ";
const CODE_LENGTH: usize = 10;

/// What a message ends with, before its code.
pub const PROMPT: &str = "Reply:";

/// Names one job in one state. It holds 43 random bits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
pub struct Code(String);

impl Code {
    pub fn from_random(mut random: u64) -> Code {
        let mut letter = || {
            let letter = LETTERS[(random % LETTERS.len() as u64) as usize];
            random /= LETTERS.len() as u64;
            char::from(letter)
        };
        Code((0..CODE_LENGTH).map(|_| letter()).collect())
    }

    fn parse(word: &str) -> Option<Code> {
        let word = word.trim_end_matches([':', ',', '.']).to_ascii_uppercase();
        let is_code = word.len() == CODE_LENGTH && word.bytes().all(|it| LETTERS.contains(&it));
        is_code.then_some(Code(word))
    }
}

/// What a button does. Typed, it is written with a `/` before it.
#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display, strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verb {
    Accept,
    Retry,
    Cancel,
}

/// What a reply asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Press(Verb),
    /// An answer to the agent's question, or feedback on its work.
    Say(String),
}

/// `None` unless the text starts with a code. The order is `None` if it is not clear.
pub fn parse(text: &str) -> Option<(Code, Option<Order>)> {
    let (first, rest) = first_word(text);
    // The line may have been copied whole.
    let (first, rest) =
        if first.eq_ignore_ascii_case(PROMPT) { first_word(rest) } else { (first, rest) };
    Some((Code::parse(first)?, order(rest)))
}

fn order(text: &str) -> Option<Order> {
    let say = |words: &str| Order::Say(printable(words).into_owned());
    let (first, rest) = first_word(text);
    let Some(word) = first.strip_prefix('/') else {
        return (!text.is_empty()).then(|| say(text));
    };
    let word = word.trim_end_matches(['.', '!', ',', ':']).to_lowercase();
    let is_near = |verb: &Verb| strsim::damerau_levenshtein(&word, &verb.to_string()) <= 1;
    match Verb::iter().find(is_near) {
        // Such as a path.
        None if !word.is_empty() => Some(say(text)),
        Some(verb) if word == verb.to_string() && rest.is_empty() => Some(Order::Press(verb)),
        Some(Verb::Retry) if word == "retry" => Some(say(rest)),
        _ => None,
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_a_code_and_then_words_or_a_verb() {
        let say = |words: &str| Some(Order::Say(words.into()));
        for (text, expected) in [
            ("BCDFGHJKLM use cents", say("use cents")),
            ("  bcdfgHJKLM\n\ntwo\nlines ", say("two\nlines")),
            ("Reply: BCDFGHJKLM: yes", say("yes")),
            ("BCDFGHJKLM\u{a0}accept", say("accept")),
            ("BCDFGHJKLM /tmp or /var", say("/tmp or /var")),
            ("BCDFGHJKLM /retry with cents", say("with cents")),
            ("BCDFGHJKLM a\0b", say("a\\u{0}b")),
            ("BCDFGHJKLM /accept", Some(Order::Press(Verb::Accept))),
            ("BCDFGHJKLM /Cancel.", Some(Order::Press(Verb::Cancel))),
            ("BCDFGHJKLM /accept --force", None),
            ("BCDFGHJKLM /acept", None),
            ("BCDFGHJKLM / accept", None),
            ("BCDFGHJKLM", None),
        ] {
            assert_eq!(parse(text), Some((Code("BCDFGHJKLM".into()), expected)), "{text}");
        }
    }

    #[test]
    fn text_that_does_not_start_with_a_code_is_no_reply() {
        for text in ["", "/accept", "ok BCDFGHJKLM", "BCDFGHJKL x", "BCDFGHJKLMN x", "everything x"]
        {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn every_code_can_be_read_back_and_each_letter_has_its_own_bits() {
        let codes = [0, 1, 20u64.pow(9), u64::MAX].map(Code::from_random);
        assert_eq!([&*codes[1].0, &*codes[2].0], ["CBBBBBBBBB", "BBBBBBBBBC"]);
        assert!(codes.iter().all(|code| Code::parse(&code.0).as_ref() == Some(code)));
    }
}
