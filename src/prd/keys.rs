//! The keys of the front matter, and their likely misspellings.

#[derive(Clone, Copy, PartialEq)]
pub enum ValueType {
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

/// Every key, in the order in which they are written.
pub const KEYS: [(&str, ValueType); 23] = [
    ("title", ValueType::Text),
    ("cwd", ValueType::Text),
    ("base", ValueType::Word),
    ("branch", ValueType::Word),
    ("estimateMinutes", ValueType::Minutes),
    ("parallelGroup", ValueType::Integer),
    ("dependsOn", ValueType::List),
    ("quietMachine", ValueType::Flag),
    ("tag", ValueType::Text),
    ("agent", ValueType::Word),
    ("agentType", ValueType::Word),
    ("model", ValueType::Word),
    ("effort", ValueType::Word),
    ("gate", ValueType::Gate),
    ("changesTests", ValueType::Flag),
    ("report", ValueType::Flag),
    ("deliverable", ValueType::Deliverable),
    ("artifactPaths", ValueType::List),
    ("isFixPlan", ValueType::Flag),
    ("sourcePromptId", ValueType::Text),
    ("sourceTabId", ValueType::Text),
    ("createdVia", ValueType::Text),
    ("issuedAt", ValueType::Text),
];

/// Other tools' names for keys that would be harmful to ignore.
const SYNONYMS: [(&str, &str); 12] = [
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
    ("branch", "base"),
    ("targetbranch", "base"),
];

/// Keys that may be another tool's own, or may be meant for ours.
const LOOKALIKES: [(&str, &str); 4] = [
    ("check checks test tests validate verify", "gate"),
    ("dir directory project repo repository workdir workingdirectory", "cwd"),
    ("into onto target", "base"),
    ("blockers prerequisites waitfor", "dependsOn"),
];

/// What an unsupported key seems to ask for.
pub enum Intent {
    /// The job should not run yet.
    Draft,
    /// The job may not be meant to run yet, as in `status: draft` or `skip: slow tests`.
    MaybeDraft,
    /// The work should be reviewed before it lands.
    Review,
    /// Some other setting that belongs in the project's config.
    Setting,
}

pub fn intent(key: &str, value: &str) -> Option<Intent> {
    let is_off =
        is_among("false no off 0 null none never", value) || folded(value).next().is_none();
    if (is_among("draft isdraft disabled hold paused", key) && !is_off)
        || (is_among("skip", key) && is_among("true yes on 1", value))
        || (is_among("enabled", key) && is_among("false no off 0", value))
    {
        Some(Intent::Draft)
    } else if (is_among("skip", key) && !is_off)
        || (is_among("status state", key) && is_among("draft", value))
    {
        Some(Intent::MaybeDraft)
    } else if is_among("land", key) && !is_among("auto", value) && !is_off {
        Some(Intent::Review)
    } else {
        is_among("isolation setup copy publish", key).then_some(Intent::Setting)
    }
}

/// The known key that `key` may be another word for.
pub fn lookalike(key: &str) -> Option<&'static str> {
    LOOKALIKES.iter().find(|(names, _)| is_among(names, key)).map(|(_, ours)| *ours)
}

fn is_among(names: &str, word: &str) -> bool {
    names.split(' ').any(|name| folded(word).eq(name.chars()))
}

pub fn value_type(key: &str) -> Option<ValueType> {
    KEYS.iter().find(|(name, _)| *name == key).map(|(_, value_type)| *value_type)
}

/// The known key that `key` equals, misspells or is a synonym of.
pub fn intended(key: &str) -> Option<&'static str> {
    let ours = KEYS.iter().map(|(name, _)| (*name, *name));
    SYNONYMS.into_iter().chain(ours).find(|(name, _)| is_near(key, name)).map(|(_, key)| key)
}

/// The text's letters and digits, in lower case.
pub fn folded(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
}

/// Whether two names are equal apart from case, punctuation and one or two typos. A short name must
/// keep its first letter, so `date` is not near `gate`.
pub fn is_near(word: &str, name: &str) -> bool {
    let is_long = name.len() >= 8;
    word.len().abs_diff(name.len()) <= 5
        && (is_long || folded(word).next() == folded(name).next())
        && strsim::osa_distance(&String::from_iter(folded(word)), &String::from_iter(folded(name)))
            <= 1 + usize::from(is_long)
}
