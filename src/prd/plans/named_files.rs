//! Finds the file paths that a task's text mentions.

use std::collections::HashSet;

use crate::util::paths::EXTENSIONS;

/// Well-known file names that lack any of the `EXTENSIONS`. A suffix is allowed, as in
/// `Dockerfile.dev`.
const NAMES: &str = "Brewfile CODEOWNERS Caddyfile Containerfile Dockerfile GNUmakefile Gemfile \
    Jenkinsfile Justfile LICENSE Makefile Pipfile Podfile Procfile Rakefile Vagrantfile justfile \
    .editorconfig .env .gitattributes .gitmodules .htaccess";
/// As in `.gitignore`, `.npmrc` and `.python-version`.
const DOTFILE_ENDINGS: [&str; 4] = ["ignore", "rc", "-version", "-versions"];

pub fn named_files(text: &str) -> Vec<String> {
    let parts_words = |c: char| {
        c.is_whitespace() || "`\"',;:=".contains(c) || !(c.is_ascii() || c.is_alphanumeric())
    };
    let text = text.replace("://", "//").replace("](", " ");
    let mut seen = HashSet::new();
    let words = text.split(parts_words).map(unwrapped).filter(|word| is_file(word));
    words.filter(|word| seen.insert(*word)).map(String::from).collect()
}

/// Strips the surrounding sentence's punctuation. Brackets inside `app/(shop)/[id].tsx` are kept.
fn unwrapped(word: &str) -> &str {
    let word = word.trim_end_matches(['.', ')', ']', '*', '!', '?']);
    word.trim_start_matches(['(', '[']).trim_start_matches("**").trim_start_matches("./")
}

fn is_file(word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or(word);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_a_path = !word.starts_with(['/', '~', '@', '-'])
        && !word.contains(['*', '{', '}', '<', '>', '$', '|', '\\', '#'])
        && !word.contains("//")
        && !word.contains("..");
    let is_known = EXTENSIONS.contains(&extension);
    // A folder with a dot suggests alternatives, as in `key.create/key.revoke`, and not a path.
    let is_likely = word
        .rsplit_once('/')
        .is_some_and(|(folder, _)| !folder.trim_start_matches('.').contains('.'))
        && (1..=10).contains(&extension.len())
        && extension.starts_with(|c: char| c.is_ascii_lowercase())
        && extension.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    let is_a_product = extension == "js" && stem.starts_with(char::is_uppercase) && word == name;
    let is_well_known = NAMES.split(' ').any(|known| known == name || known == stem)
        || (stem.is_empty() && DOTFILE_ENDINGS.iter().any(|ending| extension.ends_with(ending)));
    is_a_path && !is_a_product && (is_likely || is_well_known || (is_known && !stem.is_empty()))
}
