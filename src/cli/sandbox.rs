//! `sm-sandbox`

use std::env;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::{self, ExitCode};

use anyhow::{Context, Result};

use super::shared::Tool;
use crate::agent::scope;
use crate::config::{Paths, SandboxPaths};
use crate::exec::foreground;
use crate::sandbox::prepared::{Sandbox, Temporary, real};
use crate::sandbox::{Access, Needs, backend, entry, seatbelt};
use crate::util::error::{refusal, say, warn};
use crate::util::stream;

/// Run a command that can write only to the current directory
///
/// This is the sandbox that jobs get. The command may also write to a private TMPDIR, the usual
/// files in /dev, and package caches. It can't read ~/.ssh, ~/.aws, ~/.gnupg and their like, nor the
/// queue's store. The network and sockets are not confined. It needs Linux 5.19 with Landlock, or
/// macOS, and no root. The config is not read.
#[derive(clap::Parser)]
pub struct Args {
    /// Let it write here too. A path that isn't there is made, as a directory
    #[arg(long, value_name = "PATH")]
    write: Vec<PathBuf>,

    /// Let it read this, which would be hidden
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,

    /// Keep it from reading or changing this. Nothing can then be added to the directories above it
    #[arg(long, value_name = "PATH")]
    hide: Vec<PathBuf>,

    /// Print the profile that macOS would be given, and run nothing
    #[arg(long, conflicts_with = "command")]
    print_seatbelt: bool,

    /// The program and its arguments
    #[arg(
        required_unless_present = "print_seatbelt",
        trailing_var_arg = true,
        value_name = "COMMAND"
    )]
    command: Vec<OsString>,
}

impl Tool for Args {
    const NAME: &str = entry::TOOL;
    const EXAMPLES: &str = "\
# Run a command that can change nothing outside this directory
sm-sandbox -- git status
# Give it one more place to write, and one less to read
sm-sandbox --write ~/.cache/app --hide ~/Documents -- ls";
    const EXIT_CODES: [&str; 3] = [
        "The command succeeded. Any other status of its own is passed on, and 128+N for signal N",
        "This system can't confine it. (126: it can't be run; 127: it wasn't found)",
        "Bad usage",
    ];

    fn run(self) -> Result<()> {
        process::exit(self.status()?)
    }

    fn other_role() -> Option<ExitCode> {
        entry::main().or_else(scope::main)
    }
}

impl Args {
    fn status(self) -> Result<i32> {
        let here = env::current_dir().context("cannot use the current directory")?;
        let asked = SandboxPaths { write: self.write, read: self.read, hide: self.hide };
        let needs = Needs {
            own: vec![here.clone()],
            store: Paths::from_env().ok().map(|paths| paths.store),
            asked: asked.map(|path| real(&here.join(path))),
            ..Needs::default()
        };
        let temporary = Temporary::unique();
        let sandbox = Sandbox::open(&needs, &temporary)?;
        let Some((program, arguments)) = self.command.split_first() else {
            return stream::print_text(seatbelt::profile(&sandbox.policy)).map(|()| 0);
        };
        backend::check().map_err(|why| refusal(why, backend::REMEDY))?;
        if let Some(kept) = sandbox.policy.exceptions(&here, Access::Write).next() {
            let here = here.display();
            let kept = kept.display();
            warn(format_args!("nothing can be added to {here} itself, as it holds {kept}"));
        }
        let mut command = backend::command(program, &sandbox.policy, true);
        command.args(arguments).env("TMPDIR", &sandbox.temporary);
        Ok(foreground::run(&mut command).unwrap_or_else(|error| {
            say(format_args!("cannot run {}: {error}", program.display()));
            if error.kind() == ErrorKind::NotFound { 127 } else { 126 }
        }))
    }
}
