//! Splits a script into the simple commands that it runs, for a reader who wants to pick some out.

use super::commands::commands;
use super::lexer::{Command, Token};

/// One complete command.
pub struct Chain {
    pub text: String,
    /// The words of each simple command in it, with their quotes.
    pub commands: Vec<Vec<String>>,
    /// The operators and keywords before each of those, and after the last.
    pub gaps: Vec<String>,
}

impl Chain {
    /// Whether only `&&`, `;` and parentheses join its commands, so that each can have a line of its own.
    pub fn is_plain(&self) -> bool {
        self.gaps.iter().all(|gap| matches!(gap.trim_matches(['(', ')', ' ']), "" | "&&" | ";"))
    }
}

/// A function's body is not split, so its definition counts as a command named `function`.
pub fn chains(script: &str) -> Vec<Chain> {
    let chain = |Command { text, tokens, .. }| {
        let words = |token| match token {
            Token::Words(words) => Some(words),
            Token::Function => Some(vec!["function".into()]),
            Token::Otherwise | Token::Semicolon(_) => None,
        };
        let mut commands = Vec::from_iter(tokens.into_iter().filter_map(words));
        let gaps = gaps(&text, &commands);
        for heading in commands.iter_mut().filter(|words| matches!(&*words[0], "for" | "case")) {
            heading.insert(0, ":".into());
        }
        Chain { text, commands, gaps }
    };
    commands(&[script]).into_iter().map(chain).collect()
}

fn gaps(mut text: &str, commands: &[Vec<String>]) -> Vec<String> {
    let mut gaps = Vec::new();
    for words in commands {
        let mut words = words.iter().map(String::as_str);
        let mut pass = |word| {
            let (before, rest) = text.split_once(word)?;
            text = rest;
            Some(before)
        };
        gaps.push(words.next().and_then(&mut pass).unwrap_or("function").trim().to_owned());
        words.for_each(|word| _ = pass(word));
    }
    gaps.push(text.split('#').next().unwrap_or_default().trim().to_owned());
    gaps
}
