//! Evaluates the `${{ }}` expressions of a workflow, as far as they can be known without running it.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use super::yaml;

/// Stands for a value that only CI has. The shell would take it for a variable, as `script` does.
pub const UNKNOWN: &str = "$CI_VALUE";
pub const SECRET: &str = "$CI_SECRET";

const MOST_TOKENS: usize = 300;
const MOST_BYTES: usize = 64 << 10;

/// `text` with each expression replaced by its value in `context`.
pub fn expand(text: &str, context: &Value) -> String {
    let (mut done, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${{")
        && let Some((inside, after)) = after.split_once("}}")
    {
        let is_secret = inside.contains("secrets.") && !inside.contains("secrets.GITHUB_TOKEN");
        let unknown = if is_secret { SECRET } else { UNKNOWN };
        let value = evaluate(inside, context).filter(|_| done.len() < MOST_BYTES);
        done += before;
        done += value.as_deref().unwrap_or(unknown);
        rest = after;
    }
    done + rest
}

/// Whether a condition such as `if:` holds. `None` if that can't be known, or there is none.
pub fn holds(condition: &Value, context: &Value) -> Option<bool> {
    let text = condition.as_str()?.trim();
    let bare = text.strip_prefix("${{").and_then(|it| it.strip_suffix("}}")).unwrap_or(text);
    evaluate(bare, context).map(|value| is_true(&value))
}

fn is_true(value: &str) -> bool {
    !matches!(value, "" | "false" | "0")
}

fn evaluate(expression: &str, context: &Value) -> Option<String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"'(?:[^']|'')*'|[\w.*-]+|&&|\|\||[=!]=|\S").expect("it is valid")
    });
    let tokens = Vec::from_iter(TOKEN.find_iter(expression).map(|it| it.as_str()));
    let tokens = Some(&tokens[..]).filter(|all| all.len() <= MOST_TOKENS)?;
    let mut reader = Reader { tokens, context };
    reader.either().filter(|_| reader.tokens.is_empty())
}

/// Each method reads one level of precedence, and returns `None` for a value that can't be known.
struct Reader<'a> {
    tokens: &'a [&'a str],
    context: &'a Value,
}

impl Reader<'_> {
    fn takes(&mut self, token: &str) -> bool {
        self.tokens.first() == Some(&token) && self.tokens.split_off_first().is_some()
    }

    fn either(&mut self) -> Option<String> {
        let left = self.both();
        if !self.takes("||") {
            return left;
        }
        let right = self.either();
        left.and_then(|left| if is_true(&left) { Some(left) } else { right })
    }

    fn both(&mut self) -> Option<String> {
        let left = self.comparison();
        if !self.takes("&&") {
            return left;
        }
        let right = self.both();
        match left {
            Some(left) if is_true(&left) => right,
            Some(left) => Some(left),
            None => right.filter(|right| !is_true(right)),
        }
    }

    fn comparison(&mut self) -> Option<String> {
        let left = self.operand();
        let wants_equal = self.takes("==");
        if !wants_equal && !self.takes("!=") {
            return left;
        }
        let right = self.operand();
        Some((left?.eq_ignore_ascii_case(&right?) == wants_equal).to_string())
    }

    fn operand(&mut self) -> Option<String> {
        let token = *self.tokens.split_off_first()?;
        match token {
            "!" => Some((!is_true(&self.operand()?)).to_string()),
            "(" => {
                let value = self.either();
                self.takes(")").then_some(value)?
            }
            "null" => Some(String::new()),
            "true" | "false" => Some(token.into()),
            _ if token.starts_with('\'') => Some(token.get(1..token.len() - 1)?.replace("''", "'")),
            _ if token.parse::<f64>().is_ok() => Some(token.into()),
            _ if self.takes("(") => self.call(token),
            _ => self.look_up(token),
        }
    }

    fn call(&mut self, name: &str) -> Option<String> {
        let mut arguments = Vec::new();
        while !self.tokens.is_empty() && !self.takes(")") {
            arguments.push(self.either());
            self.takes(",");
        }
        let arguments: Vec<String> = arguments.into_iter().collect::<Option<_>>()?;
        let lower = Vec::from_iter(arguments.iter().map(|it| it.to_lowercase()));
        let answer = match (&*name.to_lowercase(), &lower[..]) {
            ("always" | "success", []) => true,
            ("failure" | "cancelled", []) => false,
            ("contains", [whole, part]) => whole.contains(part),
            ("startswith", [whole, part]) => whole.starts_with(part),
            ("endswith", [whole, part]) => whole.ends_with(part),
            ("format", [_, ..]) => {
                let fill = |text: String, (at, value): (usize, &String)| {
                    (text.len() + value.len() < 1000)
                        .then(|| text.replace(&format!("{{{at}}}"), value))
                };
                return arguments[1..].iter().enumerate().try_fold(arguments[0].clone(), fill);
            }
            _ => return None,
        };
        Some(answer.to_string())
    }

    /// A key that a known matrix or the inputs lack is empty. One that any other context lacks is
    /// unknown.
    fn look_up(&self, path: &str) -> Option<String> {
        let value = path.split('.').fold(self.context, |value, key| &value[key]);
        let is_whole =
            |name: &str| matches!(name, "matrix" | "inputs") && self.context[name].is_object();
        let is_known = value.is_string() || path.split('.').next().is_some_and(is_whole);
        let text = yaml::text(value);
        (is_known && !text.contains("${{") && !text.contains(UNKNOWN)).then(|| text.into())
    }
}
