//! The words of one shell command.

use itertools::Itertools;

use super::is_among;

/// The commands that run the rest of their line, each with those of its flags that take a value. A
/// `+` joins the words of a name.
const RUNNERS: &[(&str, &str)] = &[
    (
        "uv+run",
        "--group --only-group --no-group --extra --with --with-requirements --python -p --directory --project --package --resolution",
    ),
    ("uv+tool+run uvx", "--with --from --python -p"),
    ("pipx+run", "--spec --python"),
    ("poetry+run pdm+run pipenv+run bundle+exec pnpm+exec yarn+exec npm+exec", ""),
    ("npx bunx", "-p --package"),
    (
        "nyc c8",
        "-r --reporter -x --exclude -n --include --lines --branches --functions --statements -o",
    ),
    ("coverage+run", "--source --include --omit --rcfile --data-file --context"),
    ("cross-env env xvfb-run exec shx xargs", "-n -P -I"),
];

/// One simple command, split where its runners end.
pub struct Call<'a> {
    /// Such as `uv run --frozen`.
    pub runner: &'a [String],
    /// The program and its arguments, as they were written.
    pub words: &'a [String],
    /// The same without quotes, and without the program's path or version.
    pub plain: Vec<String>,
}

impl Call<'_> {
    pub fn text(&self) -> String {
        self.runner.iter().chain(self.words).join(" ")
    }
}

/// Splits a command where its runners end.
pub fn split(all: &[String]) -> Call<'_> {
    let mut start = 0;
    while let Some(length) =
        runner_length(&all[start..]).filter(|length| start + length < all.len())
    {
        start += length;
    }
    let (runner, words) = all.split_at(start);
    let mut plain = Vec::from_iter(words.iter().map(|word| unquoted(word)));
    if let Some(program) = plain.first_mut() {
        let bare = program.rsplit_once("bin/").map_or(&**program, |(_, name)| name);
        *program = bare.split(['@', '=']).next().unwrap_or_default().replace("py.test", "pytest");
    }
    Call { runner, words, plain }
}

/// How many of `words` are a runner with its flags, if they start with one.
fn runner_length(words: &[String]) -> Option<usize> {
    let first = words.first()?;
    if first.rsplit('/').next()?.starts_with("python") {
        let is_option = |word: &&String| word.starts_with('-') || is_among("dev error utf8", word);
        let options = words[1..].iter().take_while(is_option);
        return options.into_iter().position(|word| is_among("-m -Im", word)).map(|at| at + 2);
    }
    let names =
        RUNNERS.iter().flat_map(|(names, flags)| names.split(' ').map(move |it| (it, *flags)));
    let is_first =
        |(name, _): &(&str, _)| words.iter().take(name.split('+').count()).join("+") == *name;
    let (name, with_value) = names.into_iter().find(is_first)?;
    let mut length = name.split('+').count();
    while let Some(word) =
        words.get(length).filter(|it| it.starts_with('-') || assignment(it).is_some())
    {
        length += if is_among(with_value, word) { 2 } else { 1 };
    }
    words.get(length).is_some_and(|next| next != "report").then_some(length)
}

pub fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| !c.is_ascii_digit())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| is_name(name))
}

pub fn unquoted(word: &str) -> String {
    word.replace(['\'', '"'], "")
}

/// The script between the first opening of a command substitution in `word`, and its last end.
pub fn substitution_in(word: &str) -> Option<&str> {
    let between = |open, close| Some(word.split_once(open)?.1.rsplit_once(close)?.0);
    let found = between("$(", ")").or_else(|| between("<(", ")")).or_else(|| between("`", "`"));
    found.filter(|script| !script.starts_with('('))
}

pub fn speaks_of_release(text: &str) -> bool {
    let words = "release publish deploy upload push twine goreleaser codecov coveralls rsync scp";
    let text = text.to_lowercase().replace("--release", "");
    let is_it = |part: &str| words.split(' ').any(|word| part.starts_with(word));
    text.split(|c: char| !c.is_alphanumeric()).any(is_it)
}

/// Whether a file is named as a program that runs tests is, and not as one that makes their data.
pub fn is_named_as_a_test_program(file: &str) -> bool {
    let file = file.to_lowercase();
    let words = || file.split(|c: char| !c.is_alphabetic());
    let makers = "update generate regenerate gen regen make create seed setup fixtures data";
    words().any(|word| is_among("test tests runtest runtests unittest unittests testsuite", word))
        && !words().any(|word| is_among(makers, word))
}
