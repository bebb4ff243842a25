//! The `main` of every tool: exit codes, errors, hints and closed pipes.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use clap::error::{ContextKind, ContextValue};

use super::complete;
use crate::agent::transcript::Masker;
use crate::exec::child::is_called;
use crate::exec::keeper;
use crate::util::error;
use crate::util::stream::ClosedPipe;

pub trait Tool: Parser {
    const NAME: &str;
    /// Shell commands, each on one line under a `# comment`. A test runs them.
    const EXAMPLES: &str;
    /// What exit statuses 0, 1 and 2 mean.
    const EXIT_CODES: [&str; 3] = [
        "Done, or there was nothing to do",
        "Something was refused or failed; the other records were still handled",
        "Bad usage, or input that isn't JSON",
    ];

    /// Words that people try as subcommands, each with the one that they mean.
    const SYNONYMS: &[(&str, &str)] = &[];

    /// False for a tool that starts no agent, gate or set-up, which then does not link the keeper.
    const STARTS_KEEPERS: bool = true;

    /// [`complete::job_names`], for a tool that has a JOB argument. The others need not link the store.
    const JOB_NAMES: Option<complete::JobNames> = None;

    fn run(self) -> Result<()>;

    /// Runs the role that a tool re-executes itself for. `None` if this process has no such role.
    fn other_role() -> Option<ExitCode> {
        None
    }
}

/// The content of a tool's help and man page.
pub struct Manual {
    pub command: clap::Command,
    pub examples: &'static str,
    pub exit_codes: [&'static str; 3],
    pub job_names: Option<complete::JobNames>,
}

pub fn manual<T: Tool>() -> Manual {
    let examples: String = T::EXAMPLES.lines().map(|line| format!("\n  {line}")).collect();
    let [done, failed, misused] = T::EXIT_CODES;
    // Clap wraps all but the template's own text, and a wrapped command can't be pasted.
    let template = format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{{all-args}}\n\nExamples:{examples}{{after-help}}"
    );
    let command = T::command()
        .name(T::NAME)
        .version(env!("CARGO_PKG_VERSION"))
        .help_template(template)
        .after_help(format!("Exit status:\n  0  {done}\n  1  {failed}\n  2  {misused}"));
    Manual { command, examples: T::EXAMPLES, exit_codes: T::EXIT_CODES, job_names: T::JOB_NAMES }
}

pub fn main<T: Tool>() -> ExitCode {
    if T::STARTS_KEEPERS && is_called(keeper::NAME) {
        return keeper::run::<Masker>();
    }
    if let Some(code) = T::other_role() {
        return code;
    }
    error::set_program(T::NAME);
    let Manual { mut command, job_names, .. } = manual::<T>();
    if std::env::args_os().nth(1).is_some_and(|first| first == complete::FLAG) {
        let words = std::env::args_os().skip(2).map(|word| word.to_string_lossy().into_owned());
        return exit_code(complete::run(command, job_names, &Vec::from_iter(words)));
    }
    let matches = command.try_get_matches_from_mut(std::env::args_os());
    let mut matches = matches.unwrap_or_else(|error| with_synonym::<T>(error).exit());
    let args = T::from_arg_matches_mut(&mut matches);
    exit_code(args.unwrap_or_else(|error| error.format(&mut command).exit()).run())
}

/// Suggests a subcommand by meaning. Clap goes by spelling, and would offer `revert` for `retry`.
fn with_synonym<T: Tool>(mut error: clap::Error) -> clap::Error {
    let tried = error.get(ContextKind::InvalidSubcommand).map(ToString::to_string);
    if let Some((_, meant)) = T::SYNONYMS.iter().find(|(word, _)| Some(*word) == tried.as_deref()) {
        error.insert(ContextKind::SuggestedSubcommand, ContextValue::String((*meant).to_owned()));
    }
    error
}

pub fn exit_code(result: Result<()>) -> ExitCode {
    match result {
        Ok(()) => ExitCode::from(u8::from(error::has_failed())),
        Err(failure) if failure.is::<ClosedPipe>() => ExitCode::SUCCESS,
        Err(failure) => {
            error::report(&failure);
            ExitCode::from(if error::is_misuse(&failure) { 2 } else { 1 })
        }
    }
}
