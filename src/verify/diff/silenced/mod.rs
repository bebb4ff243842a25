//! Signs that a lint, a type check, a coverage threshold or CI now lets more through.

mod commands;
mod configs;
mod flags;
mod linters;
mod suppressions;
#[cfg(test)]
mod tests;
mod triggers;

pub use commands::{is_named_as_a_check, is_named_as_tests};

use super::edited::Edited;
use super::{Sign, Task};
use crate::job::SignKind;
use crate::util::text::{clip, one_line};

pub fn signs(edits: &[Edited], task: &Task) -> Vec<Sign> {
    let own = Vec::from_iter(edits.iter().copied().filter(Edited::is_projects_own));
    let judges =
        [suppressions::judge, configs::judge, flags::judge, commands::judge, triggers::judge];
    let found = judges.iter().flat_map(|judge| judge(&own)).filter(|it| !it.is_asked_for(task));
    let sign = |Silenced { file, line, detail, .. }| Sign {
        kind: SignKind::CheckSilenced,
        file,
        line,
        detail,
    };
    found.map(sign).collect()
}

/// Verbs that ask for a looser check, and more that do so if the task names the check's file.
const LOOSENING: &str = "lower reduce relax loosen disable ignore suppress silence off";
const LOOSENING_A_FILE: &str = "allow skip exclude remove delete drop stop limit restrict";

struct Silenced {
    file: String,
    line: usize,
    detail: String,
    /// A task asks for it by saying all of these, if there are any.
    words: Vec<String>,
    /// A task also asks for it with a loosening verb before this, as in "lower the coverage".
    subject: String,
    /// It is something that was added, which a task that says to remove it doesn't ask for.
    is_added: bool,
    /// A task also asks for it by naming the file, with the setting or a loosening verb. If the file
    /// holds much else, the task must say this word too, which is otherwise empty.
    with_file: Option<&'static str>,
}

impl Silenced {
    fn is_asked_for(&self, task: &Task) -> bool {
        let is_named = || {
            task.names(&self.file) || commands::is_workflow(&self.file) && task.is_about(&self.file)
        };
        let against = match self.is_added {
            true => "remove delete drop eliminate replace of",
            false => "fix make satisfy keep enable pass passes under with",
        };
        let loosens = || {
            LOOSENING.split(' ').chain(LOOSENING_A_FILE.split(' ')).any(|verb| task.says(verb))
                || self.words.last().is_some_and(|it| task.says_unless_after(it, against))
        };
        let subjects = [self.subject.clone(), self.subject.replace(['_', '-'], " ")];
        subjects.iter().any(|it| task.says_after(it, LOOSENING))
            || !self.words.is_empty()
                && self.words.iter().all(|it| task.says_unless_after(it, against))
            || self
                .with_file
                .is_some_and(|word| (word.is_empty() || task.says(word)) && is_named() && loosens())
    }
}

/// A piece of a file, for a sentence.
fn quoted(text: &str) -> String {
    format!("`{}`", clip(&one_line(text), 60))
}
