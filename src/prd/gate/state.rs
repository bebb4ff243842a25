//! Recognises commands that set shell state for later commands.

use super::lexer::Token;

const SETTERS: [&str; 15] = [
    ".",
    "alias",
    "cd",
    "deactivate",
    "declare",
    "export",
    "popd",
    "pushd",
    "readonly",
    "set",
    "shopt",
    "source",
    "ulimit",
    "umask",
    "unset",
];

/// Shell functions that choose a toolchain, such as `nvm use` and `conda activate`.
const MANAGERS: [&str; 10] =
    ["conda", "fnm", "mamba", "micromamba", "module", "nvm", "pyenv", "rbenv", "rvm", "sdk"];
const CHOICES: [&str; 5] = ["activate", "deactivate", "load", "shell", "use"];

/// Commands that handle a failure after `||`, as in `cd web || exit 1`.
const HANDLERS: [&str; 6] = [":", "echo", "exit", "false", "printf", "true"];

/// Whether a command sets state and runs nothing afterwards. True for `mkdir b && cd b`, but not
/// `cd a && x`.
pub fn sets_state(tokens: &[Token]) -> bool {
    let mut has_set = false;
    let mut is_handling = false;
    for token in tokens {
        match token {
            Token::Function => has_set = true,
            Token::Words(words) if is_setter(words) => has_set = true,
            Token::Words(words) if is_handling && HANDLERS.contains(&&*words[0]) => {}
            // A block's redirection, as in `{ cd a; } >log`.
            Token::Words(words) if is_redirection(&words[0]) => {}
            Token::Words(_) if has_set => return false,
            Token::Words(_) => {}
            Token::Otherwise => is_handling = true,
            Token::Semicolon(_) => is_handling = false,
        }
    }
    has_set
}

fn is_setter(words: &[String]) -> bool {
    let words = words.iter().map(String::as_str).skip_while(|word| is_assignment(word));
    let mut words = words.skip_while(|word| ["builtin", "command"].contains(word));
    match (words.next(), words.next()) {
        (None, _) => true,
        (Some("eval"), Some(code)) => code.trim_start_matches('"').starts_with(['$', '`']),
        (Some(name), Some(verb)) if MANAGERS.contains(&name) => CHOICES.contains(&verb),
        (Some(name), _) => SETTERS.contains(&name.trim_start_matches('\\')),
    }
}

fn is_assignment(word: &str) -> bool {
    let rest = word.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && (rest.starts_with('=') || rest.starts_with("+="))
}

fn is_redirection(word: &str) -> bool {
    word.trim_start_matches(|c: char| c.is_ascii_digit() || c == '&').starts_with(['<', '>'])
}
