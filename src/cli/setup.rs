//! `sm-setup`

use std::env;
use std::path::PathBuf;

use anyhow::Result;

use super::generated;
use super::shared::Tool;
use crate::setup::{
    apply, claude_hook, cron, doctor, git_hook, hosts, init, launchd, log, phone, shell, skill,
    systemd, trust, uninstall,
};
use crate::util::stream;
use crate::util::time::Time;

/// Install the scheduler, hooks, man pages and completions; check them; remove them
///
/// Each subcommand can be repeated, keeps what is yours, and prints one JSON line for each thing that
/// it looked at: {part, action, path, detail, applied}, where action is install, remove or keep. On a
/// terminal it prints them in words.
#[derive(clap::Parser)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Print what would change, and change nothing
    #[arg(long, short = 'n', global = true)]
    dry_run: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    Init(init::Options),
    /// Have cron run sm-tick every minute and sm-retention --apply daily
    ///
    /// The entries carry the PATH, USER and store of now, so run this again when those change. No
    /// secret is copied: put any in the file `env` beside the config. Output goes to cron.log in the store.
    Cron(Schedule),
    /// The same as cron, with systemd user timers; output goes to the journal
    Systemd(Schedule),
    /// The same as cron, with launch agents on macOS
    Launchd(Schedule),
    /// In this repository, make a job of each commit that has an `SM-Task: title` trailer
    GitHook,
    /// Have Claude Code pass each prompt that you type to `sm-kg record`
    ClaudeHook,
    /// Install man pages, completions for bash, zsh, fish and Nushell, and the Nushell module
    Shell,
    /// Install a Claude Code skill, so that a session can queue work and say what happened
    Skill,
    Phone(phone::Options),
    /// Let the project's .sm.toml count, until it changes
    ///
    /// The file holds `[project]` keys that a team shares, and its commands run as you. On a terminal
    /// it is shown first, and you are asked. Your own config wins over it.
    Trust(trust::Options),
    /// Print the package sources that this project's jobs may reach from the sandbox
    ///
    /// Prints {project, hosts, commit, learnedAt}. The project's first job learns them on a commit of
    /// yours. To allow other hosts, use `network` in the config.
    Hosts {
        /// Forget them, and have the next job learn them on the commit that is checked out now
        #[arg(long)]
        relearn: bool,
    },
    /// Look, in cron's bare environment, for what would stop a job
    ///
    /// Prints {check, level, detail, fix} for each check, where level is ok, warning or error. On a
    /// terminal it prints a table instead. It asks no model.
    Doctor {
        /// Print JSON, even on a terminal
        #[arg(long)]
        json: bool,
        /// The time to judge the last tick by, in place of the clock's
        #[arg(long, value_name = "TIME")]
        now: Option<Time>,
        /// Check in this very environment, for a person whose store is at this path
        #[arg(long, hide = true)]
        here_for: Option<PathBuf>,
    },
    /// Print a JSON Schema, for an editor or a script's checks
    Schema {
        /// What it describes
        of: Schema,
    },
    /// Remove all that sm-setup installed; unmerged work is listed first, and kept
    Uninstall {
        /// Also delete the store: tasks, history, logs and graphs. The config stays, less its [phone]
        #[arg(long)]
        purge: bool,
    },
    /// Add stdin to cron.log in the store, which is rotated at 1 MiB; cron's entries pipe into this
    Log,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Schema {
    /// A task, as sm-prd-create reads it
    Spec,
    /// A job, as sm-queue prints it
    Row,
    /// config.toml, and the [project] of .sm.toml
    Config,
}

#[derive(clap::Args)]
struct Schedule {
    /// Also run sm-kg-ingest hourly, which spends model calls unless kg.extractor is lexical
    #[arg(long)]
    kg: bool,
    /// Print the text that would be installed, and change nothing
    #[arg(long)]
    print: bool,
}

impl Tool for Args {
    const NAME: &str = "sm-setup";
    const EXAMPLES: &str = "\
# Set everything up, with a gate for this project
sm-setup init --gate 'make test'
# See the crontab entries
sm-setup cron --print
# Let commit trailers make jobs
sm-setup git-hook
# What needs mending
sm-setup doctor | jq 'select(.level != \"ok\")'
# What would go
sm-setup uninstall --purge --dry-run";
    const EXIT_CODES: [&str; 3] = [
        "Done, or it already was",
        "Something was refused or failed, or a check found an error",
        "Bad usage",
    ];

    fn run(self) -> Result<()> {
        let dry_run = self.dry_run;
        match self.command {
            Command::Init(options) => init::run(&options, dry_run, generated::assets()),
            Command::Cron(Schedule { kg, print: true }) => stream::print_text(cron::show(kg)?),
            Command::Cron(Schedule { kg, .. }) => apply([cron::install(kg)?], dry_run),
            Command::Systemd(Schedule { kg, print: true }) => {
                stream::print_text(systemd::show(kg)?)
            }
            Command::Systemd(Schedule { kg, .. }) => apply([systemd::install(kg)?], dry_run),
            Command::Launchd(Schedule { kg, print: true }) => {
                stream::print_text(launchd::show(kg)?)
            }
            Command::Launchd(Schedule { kg, .. }) => apply([launchd::install(kg)?], dry_run),
            Command::GitHook => apply([git_hook::install(&env::current_dir()?)?], dry_run),
            Command::ClaudeHook => apply([claude_hook::install()?], dry_run),
            Command::Shell => apply(shell::install(generated::assets())?, dry_run),
            Command::Skill => apply([skill::install()?], dry_run),
            Command::Phone(options) => phone::run(&options, dry_run),
            Command::Trust(options) => trust::run(&options, dry_run),
            Command::Hosts { relearn } => hosts::run(relearn, dry_run),
            Command::Doctor { here_for: Some(store), .. } => doctor::run_here(&store),
            Command::Doctor { now, json, .. } => doctor::run(now.unwrap_or_else(Time::now), json),
            Command::Schema { of } => stream::print_text(match of {
                Schema::Spec => include_str!("../../schemas/spec.json"),
                Schema::Row => include_str!("../../schemas/row.json"),
                Schema::Config => include_str!("../../schemas/config.json"),
            }),
            Command::Uninstall { purge } => uninstall::run(purge, dry_run, generated::assets()),
            Command::Log => log::keep(dry_run),
        }
    }
}
