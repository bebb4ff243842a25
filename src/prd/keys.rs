//! The keys of the front matter, and the words that are slips for them.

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

/// In the order that they are written.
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

/// What other tools call the keys whose loss would do harm.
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

/// A key that asks for something which a task's file has no say in.
pub enum Intent {
    /// That the job should not run yet.
    Draft,
    /// Perhaps the same, as in `status: draft` or `skip: slow tests`.
    MaybeDraft,
    /// That its work should not land unread.
    Review,
    /// One of a project's other settings.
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

/// The key of ours that `key` may stand for.
pub fn lookalike(key: &str) -> Option<&'static str> {
    LOOKALIKES.iter().find(|(names, _)| is_among(names, key)).map(|(_, ours)| *ours)
}

fn is_among(names: &str, word: &str) -> bool {
    names.split(' ').any(|name| folded(word).eq(name.chars()))
}

pub fn value_type(key: &str) -> Option<ValueType> {
    KEYS.iter().find(|(name, _)| *name == key).map(|(_, value_type)| *value_type)
}

/// The key of ours that `key` is, or nearly is.
pub fn intended(key: &str) -> Option<&'static str> {
    let ours = KEYS.iter().map(|(name, _)| (*name, *name));
    SYNONYMS.into_iter().chain(ours).find(|(name, _)| is_near(key, name)).map(|(_, key)| key)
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
