//! Classifies words by the lists in `words.txt`.

use std::sync::LazyLock;

use crate::kg::graph::{ByDigest, digest};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    /// Never part of a name: grammar, and the verbs and adjectives of any request.
    Stop,
    /// Part of a name, such as `audit log`, but too plain to be one alone.
    Generic,
    Tool,
    Tech,
}

static CLASSES: LazyLock<ByDigest<Class>> = LazyLock::new(|| {
    let mut classes = ByDigest::default();
    let mut class = Class::Stop;
    let lines = include_str!("words.txt").lines().filter(|line| !line.starts_with('#'));
    let mut listed = Vec::new();
    for word in lines.flat_map(str::split_whitespace) {
        match word {
            "[stop]" => class = Class::Stop,
            "[generic]" => class = Class::Generic,
            "[tool]" => class = Class::Tool,
            "[tech]" => class = Class::Tech,
            _ => listed.push((word, class)),
        }
    }
    for (word, class) in &listed {
        let endings: &[_] = match class {
            Class::Stop if word.len() > 2 => &["s", "es", "ed", "ing"],
            Class::Generic => &["s", "es"],
            _ => &[],
        };
        classes.extend(inflected(word, endings).map(|form| (digest(&form), *class)));
    }
    // A word that is listed beats the inflection of another: `setting` is not a form of `set`.
    classes.extend(listed.iter().map(|(word, class)| (digest(word), *class)));
    classes
});

/// Every possible spelling of the word with each ending. The wrong spellings are harmless, as
/// nobody types them.
fn inflected(word: &str, endings: &[&str]) -> impl Iterator<Item = String> {
    let (stem, last) = word.split_at(word.len() - 1);
    endings.iter().flat_map(move |ending| {
        let changed = match (last, *ending) {
            ("y", "es" | "ed") => format!("{stem}i{ending}"),
            ("e", "ed" | "ing") => format!("{stem}{ending}"),
            _ => format!("{word}{last}{ending}"),
        };
        [format!("{word}{ending}"), changed]
    })
}

/// `word` is in lower case.
pub fn class(word: &str) -> Option<Class> {
    CLASSES.get(&digest(word)).copied()
}

/// Strips a plural `s`, judging by spelling alone.
pub fn singular(word: &str) -> &str {
    word.strip_suffix('s').filter(|stem| stem.len() > 2 && !stem.ends_with('s')).unwrap_or(word)
}

/// The common stem of forms such as `cache`, `caches` and `caching`.
pub fn stem(word: &str) -> &str {
    let word = singular(word);
    let cut = ["ing", "ed", "e", "y"].iter().find_map(|ending| word.strip_suffix(ending));
    cut.filter(|stem| stem.len() >= 4).unwrap_or(word)
}
