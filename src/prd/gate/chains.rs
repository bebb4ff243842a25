//! Splits a script into the simple commands that it runs, for a reader who wants to pick some out.

use super::commands::commands;
use super::lexer::{Command, Token};

/// One complete command.
pub struct Chain {
    pub text: String,
    /// The words of each simple command in it, with their quotes.
    pub commands: Vec<Vec<String>>,
    /// Whether only `&&` and `;` join them, so that each means the same on a line of its own.
    pub is_plain: bool,
}

/// A function's body is not split, so its definition counts as a command named `function`.
pub fn chains(script: &str) -> Vec<Chain> {
    let chain = |Command { text, tokens, .. }| {
        let words = |token| match token {
            Token::Words(words) if matches!(&*words[0], "for" | "case") => {
                Some([":".into()].into_iter().chain(words).collect())
            }
            Token::Words(words) => Some(words),
            Token::Function => Some(vec!["function".into()]),
            Token::Otherwise | Token::Semicolon(_) => None,
        };
        let commands = Vec::from_iter(tokens.into_iter().filter_map(words));
        let is_plain =
            after(&text, &commands).is_some_and(|it| it.is_empty() || it.starts_with('#'));
        Chain { text, commands, is_plain }
    };
    commands(&[script]).into_iter().map(chain).collect()
}

/// The rest of `text`, if it starts with `commands` and only `&&` and `;` join them.
fn after<'a>(text: &'a str, commands: &[Vec<String>]) -> Option<&'a str> {
    commands.iter().try_fold(text, |rest, words| {
        let rest =
            words.iter().try_fold(rest, |rest, word| rest.trim_start().strip_prefix(word))?;
        let rest = rest.trim_start();
        Some(rest.strip_prefix("&&").or(rest.strip_prefix(';')).unwrap_or(rest).trim_start())
    })
}
