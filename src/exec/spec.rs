//! Describes a process that works on a job: an agent, set-up, a gate or git.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;

use super::env::scrub;
use crate::config::withheld_variables;
use crate::sandbox::prepared::Sandbox;
use crate::sandbox::{Policy, entry};

/// The process inherits our environment, except what [`scrub`] removes and a forge's tokens.
#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub argv: Vec<OsString>,
    /// `None` means our own working directory.
    pub dir: Option<PathBuf>,
    /// Applied in order. A variable with no value is removed.
    env: Vec<(OsString, Option<OsString>)>,
    policy: Option<Policy>,
}

impl Spec {
    pub fn new(argv: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Spec {
        Spec::default().args(argv)
    }

    /// For a caller that knows where a process runs before it knows what runs.
    pub fn at(dir: impl Into<PathBuf>) -> Spec {
        Spec { dir: Some(dir.into()), ..Spec::default() }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Spec {
        self.argv.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn envs(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Spec {
        self.env
            .extend(variables.into_iter().map(|(name, value)| (name.into(), Some(value.into()))));
        self
    }

    pub fn without(mut self, name: &str) -> Spec {
        self.env.push((name.into(), None));
        self
    }

    /// Confines the process and all that it starts.
    pub fn confined(self, sandbox: Option<&Sandbox>) -> Spec {
        let Some(sandbox) = sandbox else { return self };
        Spec { policy: Some(sandbox.policy.clone()), ..self }
    }

    /// Confines only the command whose arguments are added next. The arguments so far, a
    /// launcher's, stay outside the sandbox.
    pub fn confined_from_here(self, sandbox: Option<&Sandbox>) -> Spec {
        match sandbox {
            Some(sandbox) if !self.argv.is_empty() => self.args(entry::words(&sandbox.policy)),
            _ => self.confined(sandbox),
        }
    }

    /// The command that runs the process directly, without a keeper.
    pub fn command(&self) -> Command {
        let mut argv = self.argv.iter();
        let program = argv.next().cloned().unwrap_or_default();
        let mut command = match self.policy() {
            Some(policy) => entry::command(&policy, &program),
            None => Command::new(program),
        };
        self.apply_environment(command.args(argv));
        command
    }

    /// Gives the directory, the environment and the policy to a keeper, which will pass them on.
    pub fn configure_keeper(&self, keeper: &mut Command) {
        self.apply_environment(keeper);
        keeper.envs(self.policy().map(|policy| (entry::FOR_CHILD, entry::encode(&policy))));
    }

    pub fn is_confined(&self) -> bool {
        self.policy.is_some()
    }

    /// The sandbox filters what the process would inherit, and never what we set for it.
    fn policy(&self) -> Option<Policy> {
        let mut policy = self.policy.clone()?;
        let set = self.env.iter().filter(|(_, value)| value.is_some());
        policy.environment.passed.extend(set.map(|(name, _)| name.to_string_lossy().into_owned()));
        Some(policy)
    }

    fn apply_environment(&self, command: &mut Command) {
        withheld_variables().iter().fold(scrub(command), Command::env_remove);
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
    }
}
