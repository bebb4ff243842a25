//! The rule `secret_committed`.
//!
//! A finding stops work from landing, so this knows only shapes that little else has. Of a secret
//! it keeps a digest, and so has nothing that it could print.

use std::collections::HashSet;

use super::code::has_any;
use super::finding::{Change, Finding, Rule};
use super::paths::{self, Language};
use crate::base::text;

#[derive(Clone)]
pub struct Secret {
    line: usize,
    kind: &'static str,
    digest: String,
}

impl Secret {
    fn new(line: usize, kind: &'static str, value: &str) -> Secret {
        Secret { line, kind, digest: text::digest(value) }
    }
}

struct Shape {
    kind: &'static str,
    prefixes: &'static [&'static str],
    /// How many characters follow the prefix, at least and at most.
    length: (usize, usize),
    allows: fn(char) -> bool,
}

const fn shape(
    kind: &'static str,
    prefixes: &'static [&'static str],
    length: (usize, usize),
    allows: fn(char) -> bool,
) -> Shape {
    Shape { kind, prefixes, length, allows }
}

const SHAPES: [Shape; 13] = [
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
];

fn is_capital_or_digit(c: char) -> bool {
    c.is_ascii_uppercase() || c.is_ascii_digit()
}

fn is_alphanumeric(c: char) -> bool {
    c.is_ascii_alphanumeric()
}

fn is_url_safe(c: char) -> bool {
    is_alphanumeric(c) || matches!(c, '_' | '-')
}

fn is_base64(c: char) -> bool {
    is_alphanumeric(c) || matches!(c, '+' | '/')
}

pub fn scan(file: &str, text: &str) -> Vec<Secret> {
    let mut found = tokens(text);
    if !paths::is_fixture(file) {
        found.extend(private_keys(text));
        found.extend(environment(file, text));
    }
    found
}

pub fn holds_secret(text: &str) -> bool {
    !scan("", text).is_empty()
}

/// Gives the line of each offset, as long as they come in order.
fn line_counter(text: &str) -> impl FnMut(usize) -> usize {
    let mut line = 1;
    let mut counted = 0;
    move |offset| {
        line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..offset]).count();
        counted = offset;
        line
    }
}

fn tokens(text: &str) -> Vec<Secret> {
    let mut found = Vec::new();
    for shape in &SHAPES {
        let (least, most) = shape.length;
        for prefix in shape.prefixes.iter().filter(|prefix| text.contains(**prefix)) {
            let mut line_of = line_counter(text);
            for (at, _) in text.match_indices(prefix) {
                let rest = &text[at + prefix.len()..];
                let length = rest.chars().take(most + 1).take_while(|c| (shape.allows)(*c)).count();
                let (body, after) = rest.split_at(length);
                let stands_alone =
                    !text[..at].ends_with(is_alphanumeric) && !after.starts_with(is_alphanumeric);
                if stands_alone && (least..=most).contains(&length) && !is_placeholder(body) {
                    found.push(Secret::new(line_of(at), shape.kind, body));
                }
            }
        }
    }
    found
}

/// Whether it is what documentation puts where a secret would be.
fn is_placeholder(value: &str) -> bool {
    let value = value.to_ascii_lowercase();
    let words =
        ["example", "xxxxxx", "your-", "your_", "placeholder", "changeme", "redacted", "dummy"];
    has_any(&value, &words) || value.chars().collect::<HashSet<_>>().len() < 5
}

/// A PEM header counts only with a body, so code that looks for one is not a key.
fn private_keys(text: &str) -> Vec<Secret> {
    let mut line_of = line_counter(text);
    let mut found = Vec::new();
    for (at, begin) in text.match_indices("-----BEGIN ") {
        let mut parts = text[at + begin.len()..].split("-----");
        let label = parts.next().unwrap_or_default();
        if !label.ends_with("PRIVATE KEY") && !label.ends_with("PRIVATE KEY BLOCK") {
            continue;
        }
        let words = parts.next().unwrap_or_default().split(|c| !is_base64(c));
        let is_encoded = |word: &&str| word.len() >= 32 && word.contains(char::is_uppercase);
        if words.clone().take(40).any(|word| is_encoded(&word) && !is_placeholder(word)) {
            let body: String = words.filter(is_encoded).collect();
            found.push(Secret::new(line_of(at), "a private key", &body));
        }
    }
    found
}

/// A `.env` is private whatever it sets. Its variants, such as `.env.production`, are often shared,
/// and count only for a value that is named like a secret.
fn environment(file: &str, text: &str) -> Vec<Secret> {
    let name = paths::name(file);
    let is_template =
        has_any(name, &["example", "sample", "template", "tmpl", "dist", "default", "test"]);
    if name != ".env" && !name.starts_with(".env.") || is_template || Language::of(file).is_some() {
        return Vec::new();
    }
    let is_private = name == ".env" || name.ends_with(".local");
    let mut found = Vec::new();
    for (line, setting) in (1..).zip(text.lines().map(str::trim)) {
        let Some((key, value)) = setting.split_once('=') else { continue };
        let value = value.trim().trim_matches(['"', '\'']);
        if key.starts_with('#') || value.is_empty() {
            continue;
        }
        if is_private && found.is_empty() {
            found.push(Secret::new(line, ENV, file));
        }
        let is_named = has_any(&key.to_uppercase(), &["SECRET", "PASSWORD", "TOKEN", "_KEY"]);
        if is_named && !key.contains("PUBLIC") && !value.starts_with('$') && !is_placeholder(value)
        {
            found.push(Secret::new(line, ENV, setting));
        }
    }
    found
}

const ENV: &str = "a .env file's settings";

/// `changes` are those of each commit, oldest first. What was there before them is not theirs.
pub fn judge(changes: &[Change<Secret>]) -> Vec<Finding> {
    let mut inherited = HashSet::new();
    let mut brought = HashSet::new();
    let mut told = HashSet::new();
    let mut found = Vec::new();
    for commit in changes.chunk_by(|a, b| a.commit == b.commit) {
        let before = commit.iter().flat_map(|change| &change.before).map(|secret| &secret.digest);
        inherited.extend(before.filter(|digest| !brought.contains(digest)));
        for change in commit {
            for secret in change.after.iter().filter(|secret| !inherited.contains(&secret.digest)) {
                brought.insert(&secret.digest);
                // A `.env` is one finding, however much it sets.
                if told
                    .insert((&change.file, if secret.kind == ENV { ENV } else { &secret.digest }))
                {
                    let detail = format!("commit {:.12} adds {}", change.commit, secret.kind);
                    found.push(change.finding(Rule::SecretCommitted, secret.line, detail));
                }
            }
        }
    }
    found
}
