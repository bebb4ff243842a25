//! `sm-queue take`: gives the terminal to a job's session, or says how to open it.

use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result};

use crate::config::Config;
use crate::exec::spec::Spec;
use crate::job::Job;
use crate::store::Store;
use crate::util::error::say;
use crate::util::stream;
use crate::util::text::shell_word;
use crate::{agent, commands, repo};

pub fn take(store: &Store, job: &Job) -> Result<()> {
    let config = Config::load()?;
    let job = commands::wait_until_stopped(store, &commands::take(store, job)?)?;
    let directory = repo::cwd(&job);
    let session = agent::resumption(&config, &job);
    let accept =
        format!("when it is done, `sm-queue accept {}` lands it", shell_word(job.slug.as_str()));
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        let words = session.iter().flat_map(|spec| &spec.argv);
        let open: String =
            words.map(|word| format!(" {}", shell_word(&word.to_string_lossy()))).collect();
        let and = if open.is_empty() { "" } else { " &&" };
        say(format_args!(
            "to work on it: cd {}{and}{open}\n{accept}",
            shell_word(&directory.to_string_lossy())
        ));
        if let Some(agent) =
            config.agent_named(job.agent.as_deref()).filter(|it| !it.env.is_empty())
        {
            say(format_args!("first set the variables of {}.env", agent.table()));
        }
        return stream::print(&job);
    }
    say(format_args!("you are in {}; {accept}", directory.display()));
    let shell = || Spec::new([std::env::var_os("SHELL").unwrap_or("sh".into())]);
    let mut command = session.unwrap_or_else(shell).command();
    let error = command.current_dir(directory).exec();
    Err(error).with_context(|| format!("cannot run {}", command.get_program().display()))
}
