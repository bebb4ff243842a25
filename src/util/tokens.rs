//! The one table of API tokens that have a known prefix, shared by masking and the secret scan.
//!
//! Any word that starts like a token is masked. Only a token of the full length blocks a commit.

use std::ops::Range;

pub struct TokenShape {
    pub kind: &'static str,
    prefixes: &'static [&'static str],
    /// The minimum and maximum length after the prefix of a complete token. `None` for a token that
    /// is masked but never blocks a commit, because it is often harmless or has no fixed shape.
    length: Option<(usize, usize)>,
    allows: fn(char) -> bool,
}

pub struct Token<'a> {
    pub at: Range<usize>,
    /// The text after the prefix.
    pub body: &'a str,
    pub is_whole: bool,
}

const fn shape(
    kind: &'static str,
    prefixes: &'static [&'static str],
    length: (usize, usize),
    allows: fn(char) -> bool,
) -> TokenShape {
    TokenShape { kind, prefixes, length: Some(length), allows }
}

const fn loose(kind: &'static str, prefixes: &'static [&'static str]) -> TokenShape {
    TokenShape { kind, prefixes, length: None, allows: is_url_safe }
}

pub const SHAPES: &[TokenShape] = &[
    shape("an AWS access key", &["AKIA", "ASIA"], (16, 16), is_capital_or_digit),
    shape("a GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], (36, 255), is_alphanumeric),
    shape("a GitHub token", &["github_pat_"], (60, 255), is_url_safe),
    shape("a GitLab token", &["glpat-"], (20, 255), is_url_safe),
    shape("a Slack token", &["xoxb-", "xoxp-", "xoxa-", "xapp-"], (24, 255), is_url_safe),
    shape("a Stripe key", &["sk_live_", "rk_live_"], (24, 255), is_alphanumeric),
    shape("an Anthropic key", &["sk-ant-"], (32, 255), is_url_safe),
    shape("an OpenAI key", &["sk-proj-", "sk-svcacct-"], (40, 255), is_url_safe),
    shape("an OpenAI key", &["sk-"], (48, 48), is_alphanumeric),
    shape("a Google API key", &["AIza"], (35, 35), is_url_safe),
    shape("an npm token", &["npm_"], (36, 36), is_alphanumeric),
    shape("a PyPI token", &["pypi-AgE"], (50, 1000), is_url_safe),
    shape("a Hugging Face token", &["hf_"], (34, 34), is_alphanumeric),
    loose("a Slack token", &["xoxc-", "xoxd-", "xoxe-", "xoxo-", "xoxr-", "xoxs-"]),
    loose("a Stripe key", &["sk_test_", "rk_test_", "whsec_"]),
    loose("a Google token", &["ya29."]),
];

impl TokenShape {
    /// Each word of `text` that starts like this token, in order.
    pub fn find<'a>(&self, text: &'a str) -> impl Iterator<Item = Token<'a>> {
        let mut found = Vec::new();
        for prefix in self.prefixes.iter().filter(|prefix| text.contains(**prefix)) {
            found
                .extend(text.match_indices(prefix).filter_map(|(at, _)| self.at(text, at, prefix)));
        }
        found.sort_by_key(|token| token.at.start);
        found.into_iter()
    }

    fn at<'a>(&self, text: &'a str, start: usize, prefix: &str) -> Option<Token<'a>> {
        if text[..start].ends_with(is_alphanumeric) {
            return None;
        }
        let rest = &text[start + prefix.len()..];
        let length = rest.chars().take(LONGEST + 1).take_while(|c| (self.allows)(*c)).count();
        let (body, after) = rest.split_at(length);
        let is_whole = !after.starts_with(is_alphanumeric)
            && self.length.is_some_and(|(least, most)| (least..=most).contains(&length));
        let least = if COMMON_PREFIXES.contains(&prefix) { 16 } else { 8 };
        let at = start..start + prefix.len() + length;
        (length >= least).then_some(Token { at, body, is_whole })
    }
}

/// Prefixes that also start harmless names, and so need a longer body to match.
const COMMON_PREFIXES: [&str; 5] = ["sk-", "npm_", "hf_", "AKIA", "ASIA"];

/// The maximum length of any token's body.
const LONGEST: usize = 1000;

fn is_capital_or_digit(c: char) -> bool {
    c.is_ascii_uppercase() || c.is_ascii_digit()
}

fn is_alphanumeric(c: char) -> bool {
    c.is_ascii_alphanumeric()
}

pub fn is_url_safe(c: char) -> bool {
    is_alphanumeric(c) || matches!(c, '_' | '-')
}
