//! Hides keys, tokens and passwords. Masking twice gives the same text as masking once.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

const MASK: &str = "[masked]";

/// A pattern whose last group that took part is the secret, and a test that the groups must pass.
type Rule = (&'static str, fn(&Captures) -> bool);

const RULES: [Rule; 6] = [
    // A private key, to its end or to the end of the text.
    (r"-----BEGIN [A-Z ]*PRIVATE KEY(?s:.*?)(?:-----END [A-Z ]*-----|\z)", |_| true),
    // Tokens that announce their issuer.
    (
        r"(?x) (?-u:\b) (?:
            (?: sk-ant- | sk-proj- | [sr]k_(?:live|test)_ | whsec_ | gh[pousr]_ | github_pat_
              | glpat- | xox[a-z]- | xapp- | AIza | ya29\. | pypi-Ag ) [A-Za-z0-9_-]{8,}
          | (?: sk- | npm_ | hf_ ) [A-Za-z0-9]{16,} [A-Za-z0-9_-]*
          | (?: AKIA | ASIA ) [A-Z0-9]{16}
          | (?: eyJ [A-Za-z0-9_-]{6,} | SG ) \. [A-Za-z0-9_-]{6,} \. [A-Za-z0-9_-]*
          | hooks\.slack\.com/services/ [A-Za-z0-9/]+ )",
        |_| true,
    ),
    // The password in a URL.
    (r"://[^\s:/@]*:([^\s/]+)@", |_| true),
    // An HTTP credential.
    (r"(?i-u:bearer|authorization: *(?:basic|token)) +([A-Za-z0-9._~+/=-]{8,})", |found| {
        found[1].len() >= 20 || !is_word(&found[1])
    }),
    // A value that is given to a name such as `DB_PASSWORD`.
    (
        r#"(?x) ( (?i-u: passw(?:or)?d | passphrase | secret | token | _pass | _pwd | _key
                       | (?:api|access|secret|private) [\ -]? key ) )
           ( ["']? [\ \t]* (?: => | := | [=:] ) [\ \t]* | \ is\  | \  )
           ( "[^"\n]+" | '[^'\n]+' | [^\s"'`=:] [^\s"'`]* )"#,
        is_given,
    ),
    // Whatever else looks random.
    (r"[A-Za-z0-9+/_-]{32,}={0,2}", |found| looks_random(&found[0])),
];

static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    RULES.iter().map(|(pattern, _)| Regex::new(pattern).expect("a constant pattern")).collect()
});

pub fn secrets(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for (pattern, (_, confirms)) in PATTERNS.iter().zip(RULES) {
        let mut from = 0;
        let (mut masked, mut copied) = (String::new(), 0);
        while pattern.is_match_at(&text, from)
            && let Some(found) = pattern.captures_at(&text, from)
            && let Some(secret) = found.iter().flatten().last()
        {
            if confirms(&found) {
                masked.extend([&text[copied..secret.start()], MASK]);
                (from, copied) = (secret.end(), secret.end());
            } else {
                // What was taken for a value may be the next name, as in `token password=x`.
                from = if found.len() > 1 { secret.start() } else { secret.end() };
            }
        }
        if copied > 0 {
            text = Cow::Owned(masked + &text[copied..]);
        }
    }
    text
}

fn is_word(text: &str) -> bool {
    text.trim_end_matches(['.', ',', '?', '!', ')']).chars().all(|c| c.is_alphabetic() || c == '-')
}

/// `token=abc` gives a value; `the token: it expires` and `the password is wrong` do not.
fn is_given(found: &Captures) -> bool {
    let (name, link, value) = (found[1].to_ascii_lowercase(), found[2].trim(), &found[3]);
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

/// Paths and long identifiers keep to one kind of character for a word at a time. Keys don't.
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
        let prefixed = ["sk-ant-api03-", "sk-", "sk_live_", "ghp_", "github_pat_", "xoxb-", "AIza"];
        let bare = prefixed.map(|prefix| format!("{prefix}{body}")).into_iter().chain([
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
