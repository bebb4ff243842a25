//! Extracts search terms from a text.

use super::pasted::{self, PLACEHOLDERS};
use super::tokens::{self, Shape};
use super::words::{self, Class};

#[derive(Debug, Default)]
pub struct Terms {
    /// Paths, as written.
    pub paths: Vec<String>,
    /// Whole identifiers, in lower case.
    pub identifiers: Vec<String>,
    /// The stems of the significant words, including the words inside identifiers.
    pub words: Vec<String>,
}

impl Terms {
    pub fn of(text: &str) -> Terms {
        let mut terms = Terms::default();
        for token in tokens::tokens(&pasted::without(text, PLACEHOLDERS)) {
            match token.shape {
                Shape::Gap => {}
                Shape::Path => terms.paths.push(token.text.to_owned()),
                Shape::Code => {
                    terms.words.extend(words_in(token.text));
                    terms.identifiers.push(token.lower.into_owned());
                }
                _ if token.text.contains('-') => terms.words.extend(words_in(token.text)),
                _ => terms.words.push(words::stem(&token.lower).to_owned()),
            }
        }
        terms
    }
}

/// The stems in `csv_export` or `CsvExport`.
pub fn words_in(name: &str) -> Vec<String> {
    let mut spaced = String::with_capacity(name.len() + 4);
    let mut follows_lowercase = false;
    for c in name.chars() {
        if follows_lowercase && c.is_uppercase() {
            spaced.push(' ');
        }
        follows_lowercase = c.is_lowercase();
        spaced.extend(c.to_lowercase());
    }
    let telling = |word: &&str| word.len() > 1 && words::class(word) != Some(Class::Stop);
    let parts = spaced.split(|c: char| !c.is_alphanumeric()).filter(telling);
    parts.map(|word| words::stem(word).to_owned()).collect()
}
