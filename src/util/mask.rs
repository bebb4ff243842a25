//! Hides keys, tokens and passwords. Masking twice gives the same text as masking once.

use std::borrow::Cow;
use std::sync::OnceLock;

use regex_lite::{Captures, Regex};

use super::literals::Literals;
pub use super::literals::MASK;
use super::text::has_any;
use super::tokens::{SHAPES, is_url_safe};

/// The values of the variables that the config passes to agents.
static CONFIGURED: OnceLock<Literals> = OnceLock::new();

/// Registers these variables' values, to be masked wherever this process masks text.
pub fn also<'a>(variables: impl Iterator<Item = (&'a str, &'a str)>) {
    CONFIGURED.get_or_init(|| Literals::of_variables(variables));
}

pub fn configured() -> Option<&'static Literals> {
    CONFIGURED.get().filter(|values| !values.is_empty())
}

/// Masks only the values registered with [`also`].
pub fn configured_values(text: &str) -> Cow<'_, str> {
    configured().map_or(Cow::Borrowed(text), |values| values.hide(text).into())
}

struct Rule {
    /// A regular expression whose last matching group is the secret.
    pattern: &'static str,
    spans_lines: bool,
    /// A cheap prefilter on lower-case text. It must return true whenever the pattern would match.
    may_match: fn(&str) -> bool,
    /// A test that the groups must pass.
    confirms: fn(&Captures) -> bool,
}

const RULES: [Rule; 6] = [
    // A private key, to its end or to the end of the text.
    Rule {
        pattern: r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?s:.*?)(?:-----END [A-Z0-9 ]*-----|\z)",
        spans_lines: true,
        may_match: |text| text.contains("-----begin "),
        confirms: |_| true,
    },
    // Signed tokens in three parts, and a webhook.
    Rule {
        pattern: r"(?x) \b (?:
            (?: eyJ [A-Za-z0-9_-]{6,} | SG ) \. [A-Za-z0-9_-]{6,} \. [A-Za-z0-9_-]*
          | hooks\.slack\.com/services/ [A-Za-z0-9/]+ )",
        spans_lines: false,
        may_match: |text| has_any(text, &["eyj", "sg.", "hooks.slack"]),
        confirms: |_| true,
    },
    // The password in a URL.
    Rule {
        pattern: r"://[^\s:/@]*:([^\s/]+)@",
        spans_lines: false,
        may_match: |text| text.contains('@') && text.contains("://"),
        confirms: |_| true,
    },
    // An HTTP credential.
    Rule {
        pattern: r"(?i:bearer|authorization: *(?:basic|token)) +([A-Za-z0-9._~+/=-]{8,})",
        spans_lines: false,
        may_match: |text| has_any(text, &["bearer ", "authorization:"]),
        confirms: |found| found[1].len() >= 20 || !is_word(&found[1]),
    },
    // A value that is given to a name such as `DB_PASSWORD`.
    Rule {
        pattern: r#"(?x) ( (?i: passw(?:or)?d | passphrase | secret | token | _pass | _pwd | _key
                       | (?:api|access|secret|private) [\ -]? key ) )
           ( ["']? [\ \t]* (?: => | := | [=:] ) [\ \t]* | \ is\  | \  )
           ( "[^"\n]+" | '[^'\n]+' | [^\s"'`=:] [^\s"'`]* )"#,
        spans_lines: false,
        may_match: may_give_a_value,
        confirms: is_given,
    },
    // Whatever else looks random.
    Rule {
        pattern: r"[A-Za-z0-9+/_-]{32,}={0,2}",
        spans_lines: false,
        may_match: |text| has_a_long_word(text),
        confirms: |found| looks_random(&found[0]),
    },
];

static PATTERNS: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];

pub fn secrets(text: &str) -> Cow<'_, str> {
    by_rules(configured_values(text), &RULES)
}

/// Removes the user and the password from each URL in `text`.
pub fn without_credentials(text: &str) -> String {
    let mut pieces = text.split("://");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |all, rest| {
        let authority = rest.split(['/', ' ']).next().unwrap_or_default();
        all + "://" + &rest[authority.rfind('@').map_or(0, |at| at + 1)..]
    })
}

/// Whether `text` holds a secret of a known shape or, if it `may_be_random`, just a random word.
pub fn has_secret(text: &str, may_be_random: bool) -> bool {
    let rules = if may_be_random { &RULES } else { &RULES[..RULES.len() - 1] };
    by_rules(text.into(), rules) != text
}

/// `rules` starts with the first of [`RULES`].
fn by_rules<'a>(text: Cow<'a, str>, rules: &[Rule]) -> Cow<'a, str> {
    let mut text = without_tokens(&text).map_or(text, Cow::Owned);
    let mut lower = text.to_ascii_lowercase();
    for (rule, compiled) in rules.iter().zip(&PATTERNS) {
        if !(rule.may_match)(&lower) {
            continue;
        }
        let pattern =
            compiled.get_or_init(|| Regex::new(rule.pattern).expect("a constant pattern"));
        let ends_piece = |c: char| c == '\n' && !rule.spans_lines;
        let mut masked = String::with_capacity(text.len());
        for (piece, lower) in
            text.split_inclusive(ends_piece).zip(lower.split_inclusive(ends_piece))
        {
            match (rule.may_match)(lower) {
                true => push_masked(&mut masked, piece, pattern, rule.confirms),
                false => masked.push_str(piece),
            }
        }
        lower = masked.to_ascii_lowercase();
        text = Cow::Owned(masked);
    }
    text
}

/// Masks the tokens in [`SHAPES`]. Returns `None` if there are none.
fn without_tokens(text: &str) -> Option<String> {
    let mut found: Vec<_> = SHAPES.iter().flat_map(|shape| shape.find(text)).collect();
    found.sort_by_key(|token| token.at.start);
    found.first()?;
    let mut masked = String::with_capacity(text.len());
    let mut copied = 0;
    for token in found {
        if token.at.start >= copied {
            masked.extend([&text[copied..token.at.start], MASK]);
            copied = text.len() - text[token.at.end..].trim_start_matches(is_url_safe).len();
        }
    }
    Some(masked + &text[copied..])
}

fn push_masked(masked: &mut String, text: &str, pattern: &Regex, confirms: fn(&Captures) -> bool) {
    let mut from = 0;
    let mut copied = 0;
    while let Some(found) = pattern.captures_at(text, from)
        && let Some(secret) = found.iter().flatten().last()
    {
        if confirms(&found) {
            masked.extend([&text[copied..secret.start()], MASK]);
            copied = secret.end();
            from = secret.end();
        } else {
            // What was taken for a value may be the next name, as in `token password=x`.
            from = if found.len() > 1 { secret.start() } else { secret.end() };
        }
    }
    masked.push_str(&text[copied..]);
}

/// Whether the text has a word of 32 bytes or more. Such a word covers an aligned 16-byte block,
/// which is quick to check first.
fn has_a_long_word(text: &str) -> bool {
    let has_no_space = |block: &[u8; 16]| !block.contains(&b' ');
    let is_gap = |byte: &u8| !byte.is_ascii_alphanumeric() && !b"+/_-".contains(byte);
    text.as_bytes().as_chunks().0.iter().any(has_no_space)
        && text.as_bytes().split(is_gap).any(|word| word.len() >= 32)
}

/// Whether a word such as "token" has a separator, a quote or a digit within three words.
fn may_give_a_value(text: &str) -> bool {
    let names = ["pass", "secret", "token", "_pwd", "key"].into_iter();
    let mut found =
        names.filter(|name| text.contains(name)).flat_map(|name| text.match_indices(name));
    found.any(|(at, _)| {
        let mut words = text[at..].split_ascii_whitespace().take(3);
        words.any(|word| {
            word.len() > 64 || word.contains(|c: char| c.is_ascii_digit() || "=:\"'".contains(c))
        })
    })
}

fn is_word(text: &str) -> bool {
    text.trim_end_matches(['.', ',', '?', '!', ')']).chars().all(|c| c.is_alphabetic() || c == '-')
}

/// `token=abc` gives a value; `the token: it expires` and `the password is wrong` do not.
fn is_given(found: &Captures) -> bool {
    let name = found[1].to_ascii_lowercase();
    let link = found[2].trim();
    let value = &found[3];
    let quoted = value.starts_with(['"', '\'']);
    let coded = value.len() >= 6 && value.contains(|c: char| c.is_ascii_digit());
    match link {
        _ if value.starts_with(MASK) => false,
        "" => coded && !value.contains(['.', '/']),
        "is" => coded || quoted,
        ":" => coded || quoted || value.len() >= 16 || name.contains("pass"),
        _ => true,
    }
}

/// Whether a word switches between digits and cases often, as a key does and a path or an
/// identifier does not.
fn looks_random(text: &str) -> bool {
    let kind = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let changes = text.as_bytes().chunk_by(|a, b| kind(a) == kind(b)).count();
    let unbroken = text.split(['/', '_', '-']).any(|part| part.len() >= 12);
    unbroken && text.contains(|c: char| c.is_ascii_digit()) && changes * 3 >= text.len()
        || text
            .split(['/', '_', '-'])
            .any(|part| part.len() >= 32 && part.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_and_their_surroundings_stay() {
        let body = "a1B2c3D4e5F6g7H8i9J0";
        let prefixes = "sk-ant- sk-proj- sk- sk_live_ rk_test_ whsec_ ghp_ gho_ ghu_ ghs_ ghr_ \
                        github_pat_ glpat- xoxb- xapp- AIza ya29. pypi-AgE npm_ hf_ SG.abcdef. \
                        sk-svcacct- hooks.slack.com/services/";
        let bare = prefixes.split(' ').map(|prefix| format!("{prefix}{}", &body[..16])).chain([
            format!("ASIA{}", "A1".repeat(8)),
            format!("AKIA{}", "A1".repeat(8)),
            format!("eyJ{body}.{body}.{body}"),
            format!("-----BEGIN RSA PRIVATE KEY-----\n{body}\n-----END RSA PRIVATE KEY-----"),
            format!("{body}/{body}"),
            "0123456789abcdef".repeat(2),
        ]);
        for secret in bare {
            assert_eq!(secrets(&format!("use {secret} now")), "use [masked] now");
        }
        for (text, masked) in [
            ("postgres://app:p@ss@db/main", "postgres://app:[masked]@db/main"),
            ("Authorization: Bearer abc123def", "Authorization: Bearer [masked]"),
            ("DB_PASSWORD=hunter make", "DB_PASSWORD=[masked] make"),
            (r#"{"apiKey": "two words"}"#, r#"{"apiKey": [masked]}"#),
            ("password: swordfish", "password: [masked]"),
            ("my password is hunter22", "my password is [masked]"),
            ("--token abc123def x", "--token [masked] x"),
            ("the token password=x", "the token password=[masked]"),
            ("-----BEGIN PRIVATE KEY-----\ncut sho", "[masked]"),
        ] {
            assert_eq!(secrets(text), masked);
            assert_eq!(secrets(masked), masked);
        }
    }

    #[test]
    fn talk_of_secrets_and_long_names_are_left_alone() {
        for text in [
            "the token is expired, and the password reset needs bearer authentication",
            "about the token: it expires; see Token::new and token == other",
            "task-scheduler-for-the-night and risk_test_helpers",
            "src/components/Checkout2/AddressFormValidation/index",
            "db/migrations/20260114093000_add_invoices_table",
            "https://example.invalid:8080/a@b",
        ] {
            assert_eq!(secrets(text), text);
        }
    }
}
