//! `sm-sandbox`

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{self, ExitCode};

use anyhow::{Context, Result};

use super::shared::Tool;
use crate::agent::{self, scope};
use crate::config::{Config, Destination, SandboxConfig, home, line_to_allow};
use crate::exec::foreground;
use crate::job::Grants;
use crate::repo::{Checkout, confine};
use crate::sandbox::prepared::{Sandbox, real};
use crate::sandbox::temporary::Temporary;
use crate::sandbox::{Needs, entry, fence, seatbelt};
use crate::store::Store;
use crate::util::error::{refusal, warn};
use crate::util::stream;

/// Run a command that can write only to the current directory
///
/// This is the sandbox that a gate gets, with what the config adds for this project. The command may
/// also write to a private /tmp and to the project's own caches. It can't read your secrets, the
/// folders of your home that aren't hidden, or the queue's store. It gets no secret variable, and
/// reaches no socket, no local service and no host but the project's package sources. It needs Linux
/// 5.12 with user namespaces, or macOS, and no root.
#[derive(clap::Parser)]
pub struct Args {
    /// Let it write here too, or use this socket. A path that isn't there is made, as a directory
    #[arg(long, value_name = "PATH")]
    write: Vec<PathBuf>,

    /// Let it read this, which would be hidden
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,

    /// Keep it from reading or changing this
    #[arg(long, value_name = "PATH")]
    hide: Vec<PathBuf>,

    /// Let it reach this too: example.org, '*.example.org', localhost:5432, or `open` for everything
    #[arg(long, value_name = "HOST")]
    network: Vec<Destination>,

    /// Give it this variable even if it is a secret. The name may hold a `*`
    #[arg(long, value_name = "NAME")]
    pass_env: Vec<String>,

    /// Print the profile that macOS would be given, and run nothing
    #[arg(long, conflicts_with = "command")]
    print_seatbelt: bool,

    /// Print the AppArmor profile that Ubuntu needs before this tool can confine, and run nothing
    #[arg(long, conflicts_with_all = ["command", "print_seatbelt"])]
    print_apparmor: bool,

    /// The program and its arguments
    #[arg(
        required_unless_present_any = ["print_seatbelt", "print_apparmor"],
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
# Give it one more place to write, and one more host to reach
sm-sandbox --write ~/.cache/app --network docs.example.org -- ls";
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
        if self.print_apparmor {
            return stream::print_text(entry::apparmor_profile()?).map(|()| 0);
        }
        let here = env::current_dir().context("cannot use the current directory")?;
        let temporary = Temporary::unique();
        let log = temporary.top.join("network.jsonl");
        let needs = Needs { network_log: Some(log.clone()), ..self.needs(&here)? };
        let sandbox = Sandbox::open(&needs, &temporary)?;
        let Some((program, arguments)) = self.command.split_first() else {
            return stream::print_text(seatbelt::profile(&sandbox.policy, &[].into())).map(|()| 0);
        };
        let mut guarded = sandbox.policy.rules.exceptions().map(|(path, _)| path);
        if let Some(kept) = guarded.find(|path| path.parent() == Some(&here) && !path.exists()) {
            let (here, kept) = (here.display(), kept.display());
            warn(format_args!("nothing can be added to {here} itself, or {kept} could be"));
        }
        let status = foreground::run(entry::command(&sandbox.policy, program).args(arguments))?;
        // A trial costs as much as the sandbox itself, so it is made only if the command did not start.
        if matches!(status, 126 | 127) {
            entry::check().map_err(|why| refusal(why, entry::remedy()))?;
        }
        let refused = fence::refused(&log, 0);
        if !refused.is_empty() {
            let (hosts, line) = (refused.join(", "), line_to_allow(&refused));
            warn(format_args!(
                "refused {hosts}\nhint: pass --network, or add `{line}` under [project] in the config"
            ));
        }
        Ok(status)
    }

    fn needs(&self, here: &Path) -> Result<Needs> {
        let (store, config) = (Store::open()?, Config::load()?);
        // A repository that holds the whole home is no project, and must not open it.
        let is_project = |it: &Checkout| !home().is_ok_and(|home| real(&home).starts_with(&it.top));
        // At the top of an ordinary checkout, there is no need to start a git.
        let found = (!here.join(".git").is_dir()).then(|| Checkout::of(here).ok()?).flatten();
        let Checkout { top, project } = (found.filter(is_project))
            .unwrap_or_else(|| Checkout { top: here.into(), project: here.into() });
        let grants = confine::grants(&config.project(&project), &project);
        let grants = Grants { agent_folders: agent::folders(&config), ..grants };
        let mut needs = confine::in_project(&store, &project, &grants);
        needs.own = vec![here.into()];
        needs.inputs.push(top);
        needs.inputs.retain(|input| !input.starts_with(here));
        needs.programs.extend(self.command.first().and_then(|it| which::which(it).ok()));

        let given = SandboxConfig {
            write: self.write.clone(),
            read: self.read.clone(),
            hide: self.hide.clone(),
            ..SandboxConfig::default()
        };
        let SandboxConfig { write, read, hide, .. } = given.anchored(here);
        needs.asked.write.extend(write.iter().map(|path| real(path)));
        needs.asked.read.extend(read.iter().map(|path| real(path)));
        needs.asked.hide.extend(hide);
        needs.asked.network.extend(self.network.iter().cloned());
        needs.asked.pass_env.extend(self.pass_env.iter().cloned());
        Ok(needs)
    }
}
