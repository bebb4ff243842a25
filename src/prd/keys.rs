//! The keys of the front matter, and the words that are slips for them.

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Anything at all, `#` included.
    Text,
    /// A name that is passed to another program, so a comment can't be part of it.
    Word,
    Deliverable,
    Minutes,
    Integer,
    Flag,
    List,
    Gate,
}

/// In the order that they are written.
pub const KEYS: [(&str, Kind); 19] = [
    ("title", Kind::Text),
    ("cwd", Kind::Text),
    ("base", Kind::Word),
    ("estimateMinutes", Kind::Minutes),
    ("parallelGroup", Kind::Integer),
    ("dependsOn", Kind::List),
    ("quietMachine", Kind::Flag),
    ("tag", Kind::Text),
    ("agentType", Kind::Word),
    ("model", Kind::Word),
    ("effort", Kind::Word),
    ("gate", Kind::Gate),
    ("deliverable", Kind::Deliverable),
    ("artifactPaths", Kind::List),
    ("isFixPlan", Kind::Flag),
    ("sourcePromptId", Kind::Text),
    ("sourceTabId", Kind::Text),
    ("createdVia", Kind::Text),
    ("issuedAt", Kind::Text),
];

/// What other tools call the keys whose loss would do harm.
const SYNONYMS: [(&str, &str); 10] = [
    ("after", "dependsOn"),
    ("blockedby", "dependsOn"),
    ("dependencies", "dependsOn"),
    ("dependency", "dependsOn"),
    ("depends", "dependsOn"),
    ("deps", "dependsOn"),
    ("needs", "dependsOn"),
    ("requires", "dependsOn"),
    ("gatecommands", "gate"),
    ("basebranch", "base"),
];

pub fn kind(key: &str) -> Option<Kind> {
    KEYS.iter().find(|(name, _)| *name == key).map(|(_, kind)| *kind)
}

/// The key of ours that `key` is, or nearly is.
pub fn meant(key: &str) -> Option<&'static str> {
    let ours = KEYS.iter().map(|(name, _)| (*name, *name));
    ours.chain(SYNONYMS).find(|(name, _)| is_near(key, name)).map(|(_, key)| key)
}

/// Less its case and punctuation.
pub fn folded(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
}

/// Equal but for case, punctuation and a slip or two. `date` is no slip for `gate`.
pub fn is_near(word: &str, name: &str) -> bool {
    let is_long = name.len() >= 8;
    word.len().abs_diff(name.len()) <= 5
        && (is_long || folded(word).next() == folded(name).next())
        && strsim::osa_distance(&String::from_iter(folded(word)), &String::from_iter(folded(name)))
            <= 1 + usize::from(is_long)
}
