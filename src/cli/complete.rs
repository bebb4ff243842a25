//! Answers a shell's Tab key, so that it can offer the names of jobs.
//!
//! `TOOL --complete WORDS...` prints what the last word could become, a line each, with a tab
//! before any description. If it prints nothing, the shell offers files.

use anyhow::Result;
use clap::{Arg, Command};
use itertools::Itertools;

use crate::job::Job;
use crate::queue::names;
use crate::store::Store;
use crate::util::stream;
use crate::util::text::{clip, one_line, printable, shell_word};

pub const FLAG: &str = "--complete";

/// A word, and its description.
type Offer = (String, String);
pub type JobNames = fn(start: &str) -> Vec<Offer>;

pub fn run(mut command: Command, job_names: Option<JobNames>, words: &[String]) -> Result<()> {
    command.build();
    let Some((start, before)) = words.split_last() else { return Ok(()) };
    let offers =
        offers(&command, before, start, &|| job_names.map(|of| of(start)).unwrap_or_default());
    print(start, offers.iter().map(|(word, help)| (&**word, &**help)))
}

/// Prints the offers that begin with `start`.
pub fn print<'a>(start: &str, offers: impl Iterator<Item = (&'a str, &'a str)>) -> Result<()> {
    // A shell puts the word on its command line as it is.
    let offers = offers.filter(|(word, _)| word.starts_with(start) && shell_word(word) == *word);
    let line = |(word, help)| format!("{word}\t{}\n", printable(&clip(&one_line(help), 70)));
    stream::print_text(offers.map(line).collect::<String>())
}

fn offers(
    mut command: &Command,
    before: &[String],
    start: &str,
    jobs: &dyn Fn() -> Vec<Offer>,
) -> Vec<Offer> {
    let mut awaited: Option<&Arg> = None;
    let mut positionals = 0;
    for word in before {
        if awaited.take().is_some() {
            continue;
        }
        if word.len() > 1 && word.starts_with('-') {
            let mut flags = command.get_arguments().filter(|arg| arg.get_action().takes_values());
            awaited = flags.find(|arg| spellings(arg).contains(word));
        } else if let Some(subcommand) = command.find_subcommand(word).filter(|_| positionals == 0)
        {
            command = subcommand;
        } else {
            positionals += 1;
        }
    }
    let text = |help: Option<&clap::builder::StyledStr>| help.map(ToString::to_string);
    let values = |arg: &Arg| match arg.get_value_names() {
        Some([name]) if name == "JOB" => jobs(),
        _ => Vec::from_iter(arg.get_possible_values().iter().map(|value| {
            (value.get_name().to_owned(), text(value.get_help()).unwrap_or_default())
        })),
    };
    if let Some(flag) = awaited {
        return values(flag);
    }
    if start.starts_with('-') {
        let flags = command.get_arguments().filter(|arg| !arg.is_hide_set());
        let long = |arg: &Arg| Some((format!("--{}", arg.get_long()?), text(arg.get_help())?));
        return flags.filter_map(long).collect();
    }
    let is_too_late =
        positionals > 0 || (command.is_args_conflicts_with_subcommands_set() && !before.is_empty());
    let subcommands = command.get_subcommands().filter(|it| !it.is_hide_set() && !is_too_late);
    let subcommands =
        subcommands.filter_map(|it| Some((it.get_name().into(), text(it.get_about())?)));
    let repeats = |arg: &&Arg| arg.get_num_args().is_some_and(|count| count.max_values() > 1);
    let next = command.get_positionals().nth(positionals);
    let next = next.or_else(|| command.get_positionals().last().filter(repeats));
    subcommands.chain(next.map(values).unwrap_or_default()).collect()
}

fn spellings(flag: &Arg) -> Vec<String> {
    let long = flag.get_long().map(|long| format!("--{long}"));
    long.into_iter().chain(flag.get_short().map(|short| format!("-{short}"))).collect()
}

/// The live jobs of the project that we are in or, if it has none, of all. A name is given without
/// its number once a letter has been typed.
pub fn job_names(start: &str) -> Vec<Offer> {
    let live = |store: &Store, cwd: Option<&str>| -> Vec<Job> {
        let projects = names::projects(store, cwd.map(AsRef::as_ref)).unwrap_or_default();
        projects.iter().filter_map(|project| project.jobs().ok()).flat_map(|it| it.jobs).collect()
    };
    let Ok(store) = Store::open() else { return Vec::new() };
    let here = Some(live(&store, Some("."))).filter(|jobs| !jobs.is_empty());
    let jobs = here.unwrap_or_else(|| live(&store, None));
    let is_bare = start.starts_with(|c: char| !c.is_ascii_digit());
    let offer = |job: &Job| {
        let name = if is_bare { job.slug.bare() } else { job.slug.as_str() };
        (name.to_owned(), format!("{}: {}", job.status, job.title()))
    };
    jobs.iter().map(offer).unique_by(|(name, _)| name.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_can_name_jobs_if_and_only_if_it_takes_one() {
        fn takes_a_job(command: &Command) -> bool {
            let is_job = |arg: &Arg| matches!(arg.get_value_names(), Some([name]) if name == "JOB");
            command.get_arguments().any(is_job) || command.get_subcommands().any(takes_a_job)
        }
        for mut manual in crate::cli::manuals() {
            manual.command.build();
            let name = manual.command.get_name();
            assert_eq!(manual.job_names.is_some(), takes_a_job(&manual.command), "{name}");
        }
    }

    #[test]
    fn the_offers_follow_the_place_in_the_command_line() {
        let manuals = crate::cli::manuals();
        for (line, expected) in [
            ("sm-queue hist", "history"),
            ("sm-queue list --stat", "--status"),
            ("sm-queue list --status fai", "failed"),
            ("sm-queue accept ", "job"),
            ("sm-queue accept a --force j", "job"),
            ("sm-queue accept --cwd ", ""),
            ("sm-queue reset -m list ", "job"),
            ("sm-queue answer ", "job"),
            ("sm-queue tell job ", ""),
            ("sm-status log -f ", "job"),
            ("sm-prd-create --after ", "job"),
            ("sm-status --cwd . ", ""),
            ("sm-prd-import ", ""),
            ("sm-tick --if", ""),
        ] {
            let words = Vec::from_iter(line.split(' ').map(String::from));
            let manual = manuals.iter().find(|it| it.command.get_name() == words[0]).unwrap();
            let mut command = manual.command.clone();
            command.build();
            let (start, before) = words[1..].split_last().unwrap();
            let found = offers(&command, before, start, &|| vec![("job".into(), String::new())]);
            let mut found = found.iter().map(|it| &it.0).filter(|word| word.starts_with(start));
            assert_eq!(found.join(" "), expected, "{line}");
        }
    }
}
