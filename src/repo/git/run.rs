//! Runs the `git` program, so that hooks, config and signing behave as the person expects.
//!
//! It gets no terminal, a time limit, and none of the variables by which a hook that called us
//! would point it at another repository.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::exec::env::{self, RunEnv};
use crate::exec::spec::Spec;
use crate::exec::sys::procs::{self, Process, Stat};
use crate::exec::{child, crash, output};
use crate::job::{Commit, RunId};
use crate::sandbox::Needs;
use crate::sandbox::prepared::{Sandbox, Temporary};
use crate::util::error::Hint;
use crate::util::{mask, text};

const TIME_LIMIT: Duration = Duration::from_secs(10 * 60);

/// What we write is on disk before we record it, and starts no maintenance that outlives us. On
/// macOS git's default method leaves it in the drive's cache.
const SETTINGS: [&str; 5] = [
    "core.fsync=committed,reference",
    "core.fsyncMethod=fsync",
    "gc.auto=0",
    "maintenance.auto=false",
    "core.fsmonitor=false",
];

/// Git, run in one directory.
#[derive(Clone, Debug)]
pub struct Repo {
    pub dir: PathBuf,
    env: Vec<(&'static str, OsString)>,
    settings: Vec<OsString>,
    input: Vec<u8>,
    time_limit: Option<Duration>,
    is_confined: bool,
    sandbox: Option<Arc<Needs>>,
}

#[derive(Debug)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Output {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).trim_end_matches('\n').to_owned()
    }

    /// Git's own words for a failure, on one line.
    pub fn complaint(&self) -> String {
        let lines = self.stderr.lines().filter(|line| !line.starts_with("hint:"));
        let said = text::one_line(&lines.collect::<Vec<_>>().join(" "));
        if said.is_empty() { self.status.to_string() } else { text::clip(&said, 600).into_owned() }
    }
}

impl Repo {
    pub fn new(dir: impl Into<PathBuf>) -> Repo {
        Repo {
            dir: dir.into(),
            env: Vec::new(),
            settings: Vec::new(),
            input: Vec::new(),
            time_limit: Some(TIME_LIMIT),
            is_confined: false,
            sandbox: None,
        }
    }

    /// A git of a run's, which carries its marks.
    pub fn of_run(dir: impl Into<PathBuf>, run: &RunEnv) -> Repo {
        run.variables()
            .into_iter()
            .fold(Repo::new(dir), |git, (name, value)| git.with_env(name, value))
    }

    /// The same git in another directory.
    pub fn at(&self, dir: impl Into<PathBuf>) -> Repo {
        Repo { dir: dir.into(), ..self.clone() }
    }

    /// For a git that is only ever run at the top of a repository. If that one is gone, it fails
    /// rather than act on another further up, such as a home directory's.
    pub fn confined(self) -> Repo {
        Repo { is_confined: true, ..self }
    }

    /// For a git that reads a config and runs hooks that an agent may have written.
    pub fn in_sandbox(self, needs: Option<Needs>) -> Repo {
        Repo { sandbox: needs.map(Arc::new), ..self }
    }

    pub fn is_in_sandbox(&self) -> bool {
        self.sandbox.is_some()
    }

    /// The same git, which may write here too if it is in a sandbox.
    pub fn also_writing(&self, path: impl Into<PathBuf>) -> Repo {
        let mut git = self.clone();
        if let Some(needs) = &mut git.sandbox {
            Arc::make_mut(needs).own.push(path.into());
        }
        git
    }

    pub fn with_env(mut self, name: &'static str, value: impl Into<OsString>) -> Repo {
        self.env.push((name, value.into()));
        self
    }

    /// `setting` is `key=value`, and beats every config file.
    pub fn with_setting(mut self, setting: impl Into<OsString>) -> Repo {
        self.settings.extend(["-c".into(), setting.into()]);
        self
    }

    /// Runs the hooks of this directory, and no others.
    pub fn with_hooks(self, directory: impl AsRef<OsStr>) -> Repo {
        self.with_setting(OsString::from_iter(["core.hooksPath=".as_ref(), directory.as_ref()]))
    }

    pub fn with_input(&self, input: impl Into<Vec<u8>>) -> Repo {
        Repo { input: input.into(), ..self.clone() }
    }

    /// `None` is for a command that must never be signalled.
    pub fn with_time_limit(self, time_limit: Option<Duration>) -> Repo {
        Repo { time_limit, ..self }
    }

    /// Runs git, whatever its exit status turns out to be.
    pub fn try_run<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Result<Output> {
        let args: Vec<OsString> = args.into_iter().map(|arg| arg.as_ref().to_owned()).collect();
        let name = args.join(OsStr::new(" "));
        crash::point("git", name.display());
        // Files, not pipes: git must outlive us unharmed, and a hook's daemon must not hold us up.
        let mut stdout = child::scratch_file()?;
        let stderr = child::scratch_file()?;
        let confined = self.sandbox.as_ref().map(|needs| (needs, Temporary::unique()));
        let sandbox = confined.as_ref().map(|(needs, temporary)| Sandbox::open(needs, temporary));
        let mut command = self.spec(&args).confined(sandbox.transpose()?.as_ref()).command();
        command.stdin(self.stdin()?).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let mut git = child::in_own_session(&mut command)
            .spawn()
            .context("cannot run git")
            .hint("install git, and put it on PATH")?;
        crash::point("started git", name.display());
        let mut has_flooded = false;
        let ended = child::wait_unless(&mut git, self.time_limit, || {
            has_flooded |= output::spill(&stderr);
            has_flooded
        });
        let Some(status) = ended? else {
            let most = output::MOST_SAID_MB;
            ensure!(!has_flooded, "git {} or its hook printed more than {most} MB", name.display());
            bail!("git {} did not finish in time", name.display());
        };
        // A hook may quote what an agent wrote.
        let stderr = mask::configured_values(&output::said(&stderr)?).into_owned();
        Ok(Output { status, stdout: read_back(&mut stdout)?, stderr })
    }

    fn spec(&self, args: &[OsString]) -> Spec {
        let ceiling = self.dir.parent().filter(|_| self.is_confined);
        Spec::new(["git".as_ref(), "-C".as_ref(), self.dir.as_os_str()])
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .args(&self.settings)
            .args(args)
            .envs([
                ("GIT_TERMINAL_PROMPT", "0"),
                ("GIT_EDITOR", "true"),
                ("GIT_OPTIONAL_LOCKS", "0"),
            ])
            .envs(self.env.iter().cloned())
            .envs(ceiling.map(|parent| ("GIT_CEILING_DIRECTORIES", parent)))
    }

    fn stdin(&self) -> Result<Stdio> {
        if self.input.is_empty() {
            return Ok(Stdio::null());
        }
        let mut file = child::scratch_file()?;
        file.write_all(&self.input)?;
        file.rewind()?;
        Ok(file.into())
    }

    /// Runs git; a failure is an error in git's own words.
    pub fn output<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Result<Output> {
        let args: Vec<S> = args.into_iter().collect();
        let output = self.try_run(&args)?;
        if !output.status.success() {
            let verb = args.first().map(AsRef::as_ref).unwrap_or_default();
            bail!(
                "git {} failed in {}: {}",
                verb.display(),
                self.dir.display(),
                output.complaint()
            );
        }
        Ok(output)
    }

    /// Git's stdout, less its final newline.
    pub fn run<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Result<String> {
        Ok(self.output(args)?.text())
    }

    /// The answer to a question that git says no to with exit status 1.
    pub fn ask<S: AsRef<OsStr>>(
        &self,
        args: impl IntoIterator<Item = S>,
    ) -> Result<Option<String>> {
        let output = self.try_run(args)?;
        match output.status.code() {
            Some(0) => Ok(Some(output.text())),
            Some(1) => Ok(None),
            _ => bail!("git failed in {}: {}", self.dir.display(), output.complaint()),
        }
    }

    /// The paths that a command given `-z` prints.
    pub fn paths<S: AsRef<OsStr>>(
        &self,
        args: impl IntoIterator<Item = S>,
    ) -> Result<Vec<PathBuf>> {
        let stdout = self.output(args)?.stdout;
        let entries = stdout.split(|byte| *byte == 0).filter(|entry| !entry.is_empty());
        Ok(entries.map(|entry| OsStr::from_bytes(entry).into()).collect())
    }

    /// The commit that `revision` names, if it names one.
    pub fn commit(&self, revision: &str) -> Result<Option<Commit>> {
        let revision = format!("{revision}^{{commit}}");
        let id = self.ask(["rev-parse", "-q", "--verify", "--end-of-options", &revision])?;
        Ok(id.map(Commit::new))
    }

    pub fn head(&self) -> Result<Commit> {
        self.run(["rev-parse", "--verify", "HEAD"]).map(Commit::new)
    }

    /// The flag that makes `commit-tree` sign as `commit` would.
    pub fn signing(&self) -> Result<&'static str> {
        let signs = self.ask(["config", "--type=bool", "commit.gpgsign"])?;
        Ok(if signs.as_deref() == Some("true") { "--gpg-sign" } else { "--no-gpg-sign" })
    }

    /// The branch that is checked out, born or not; `None` on a detached HEAD.
    pub fn branch(&self) -> Result<Option<String>> {
        let name = self.ask(["symbolic-ref", "-q", "HEAD"])?;
        Ok(name.and_then(|name| name.strip_prefix("refs/heads/").map(String::from)))
    }

    pub fn is_ancestor(&self, ancestor: &str, of: &str) -> Result<bool> {
        Ok(ancestor == of || self.ask(["merge-base", "--is-ancestor", ancestor, of])?.is_some())
    }
}

/// The gits that a run's dead supervisor left at work.
pub fn left_by(run: &RunId) -> Vec<Process> {
    let leads_session = |stat: &Stat| stat.session == stat.process.pid;
    let is_git = |stat: &Stat| {
        stat.process.arguments().is_some_and(|words| words.iter().any(|word| word == SETTINGS[0]))
    };
    let table = procs::all().into_iter();
    table
        .filter(|stat| leads_session(stat) && is_git(stat) && env::is_of(stat, run))
        .map(|stat| stat.process)
        .collect()
}

fn read_back(file: &mut File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_git_that_hangs_is_ended_at_its_time_limit() {
        let git = Repo::new("/").with_time_limit(Some(Duration::from_millis(50)));
        let error = git.run(["-c", "alias.hang=!sleep 600", "hang"]).unwrap_err();
        assert!(error.to_string().contains("did not finish in time"), "{error}");
    }

    #[test]
    fn a_git_that_floods_is_ended_unless_it_must_never_be_signalled() {
        let error = Repo::new("/").run(["-c", "alias.flood=!yes >&2", "flood"]).unwrap_err();
        assert!(error.to_string().contains("printed more than 64 MB"), "{error}");

        let flood = "alias.flood=!exec >&2; echo first; yes | head -c 70M; \
            until [ $(stat -Lc %b /dev/stderr) -lt 99999 ]; do sleep 0.01; done; echo last #";
        let said =
            Repo::new("/").with_time_limit(None).output(["-c", flood, "flood"]).unwrap().stderr;
        assert!(said.starts_with("first\n") && said.ends_with("last\n") && said.len() < 1 << 20);
    }

    #[test]
    fn every_repository_variable_of_this_git_is_cleared() {
        let listed = Repo::new("/").run(["rev-parse", "--local-env-vars"]).unwrap();
        assert!(listed.lines().count() > 10);
        for variable in listed.lines() {
            assert!(env::REPOSITORY_VARIABLES.contains(&variable), "{variable}");
        }
    }
}
