//! The one description of a process that works on a job: an agent, set-up, a gate or git.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;

use super::env::scrub;

/// It inherits our environment, less what [`scrub`] removes.
#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub argv: Vec<OsString>,
    /// Absent means our own directory.
    pub dir: Option<PathBuf>,
    /// In order. A variable with no value is removed.
    env: Vec<(OsString, Option<OsString>)>,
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

    /// The process itself.
    pub fn command(&self) -> Command {
        let mut argv = self.argv.iter();
        let mut command = Command::new(argv.next().cloned().unwrap_or_default());
        self.surround(command.args(argv));
        command
    }

    /// Gives the directory and the environment to a process that will pass them on.
    pub fn surround(&self, command: &mut Command) {
        scrub(command);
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
