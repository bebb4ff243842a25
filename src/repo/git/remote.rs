//! Pushing, fetching and cloning: with a remote, from a room, and for submodules.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::command::Args;
use super::objects::split_at_byte;
use super::{ConfigEntry, Repo, common_dir};
use crate::config::forge_tokens;
use crate::job::Commit;
use crate::sandbox::prepared::real;
use crate::util::text::has_any;

const NETWORK_TIME_LIMIT: Duration = Duration::from_secs(60);
const FETCH: [&str; 6] = [
    "fetch",
    "--quiet",
    "--no-tags",
    "--no-prune",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
];

/// For a question that a person waits on.
const PATIENCE_OF_A_PERSON: Duration = Duration::from_secs(10);
/// Git has no terminal, and these keep it, SSH and Git Credential Manager from opening a window.
const NO_PROMPTS: [(&str, &str); 3] =
    [("GIT_ASKPASS", ""), ("SSH_ASKPASS_REQUIRE", "never"), ("GCM_INTERACTIVE", "never")];

/// What git says of a remote that answers, but wants a login that we lack.
const LOGIN_WANTED: [&str; 4] = [
    "terminal prompts disabled",
    "unable to get password",
    "Authentication failed",
    "Permission denied (",
];

#[derive(Debug, PartialEq)]
pub enum PushRefusal {
    /// The remote's branch has commits that ours lacks.
    Behind,
    /// Holds git's message.
    Denied(String),
}

impl PushRefusal {
    /// Reads what `git push --porcelain` printed. A missing login is no refusal, as a person may have one.
    fn of(report: &str, complaint: &str) -> Option<PushRefusal> {
        let denials = [
            "permission to",
            "error: 403",
            "not allowed",
            "read-only",
            "read only",
            "archived",
            "write access",
            "repository not found",
            "does not appear to be a git repository",
        ];
        if has_any(report, &["(fetch first)", "(non-fast-forward)"]) {
            return Some(PushRefusal::Behind);
        }
        let said = complaint.split(" fatal: Could not read").next().unwrap_or(complaint);
        has_any(&said.to_lowercase(), &denials).then(|| PushRefusal::Denied(said.into()))
    }
}

impl Repo {
    /// Runs `git fetch`, which then does nothing but what `args` ask for.
    pub(super) fn fetch(&self, args: impl Args) -> Result<()> {
        let args = args.into_iter().map(|arg| arg.as_ref().to_owned());
        let repo = self.skipping_broken_refs().with_login();
        repo.run(FETCH.map(OsString::from).into_iter().chain(args)).map(drop)
    }

    /// Gives git the forge's tokens, which a credential helper may need, unless it runs a job's code.
    fn with_login(self) -> Repo {
        if self.is_in_sandbox() || !self.is_top_level {
            self
        } else {
            self.with_variables(forge_tokens())
        }
    }

    /// For a command that talks to a remote, and whose messages are matched.
    fn online(&self) -> Repo {
        self.clone().with_env("LC_ALL", "C").with_time_limit(Some(NETWORK_TIME_LIMIT))
    }

    /// Sends this header with each HTTP request under `url`. It stays off the command line.
    pub fn with_http_header(self, url: &str, header: &str) -> Repo {
        self.with_variables([
            ("GIT_CONFIG_COUNT", "1"),
            ("GIT_CONFIG_KEY_0", &format!("http.{url}.extraHeader")),
            ("GIT_CONFIG_VALUE_0", header),
        ])
    }

    /// The URL that git fetches from or pushes to, after any `insteadOf`.
    pub fn remote_url(&self, remote: &str, is_for_push: bool) -> Result<String> {
        let push = is_for_push.then_some("--push");
        self.run(["remote", "get-url"].into_iter().chain(push).chain(["--", remote]))
    }

    /// The branches at `url` whose names start with `prefix`, and their tips.
    pub fn remote_branches(&self, url: &str, prefix: &str) -> Result<HashMap<String, Commit>> {
        let pattern = format!("refs/heads/{prefix}*");
        let listed =
            self.online().with_login().run(["ls-remote", "--heads", "--", url, &pattern])?;
        let pairs = listed.lines().filter_map(|line| line.split_once("\trefs/heads/"));
        Ok(pairs.map(|(id, name)| (name.to_owned(), Commit::new(id))).collect())
    }

    /// Points the ref `to` at what `branch` now is at `url`.
    pub fn fetch_branch_to(&self, url: &str, branch: &str, to: &str) -> Result<()> {
        self.online().fetch(["--", url, &format!("+refs/heads/{branch}:{to}")])
    }

    /// Moves `branch` of `remote` to `commit`, but only from `expected`. With `None`, the branch must
    /// not exist.
    pub fn push(
        &self,
        remote: &str,
        branch: &str,
        commit: &Commit,
        expected: Option<&Commit>,
    ) -> Result<()> {
        let repo = self.skipping_broken_refs().with_login().with_env("LC_ALL", "C");
        // Git LFS uploads its files from a hook, and we run none.
        if common_dir(&self.dir)
            .join("lfs/objects")
            .read_dir()
            .is_ok_and(|mut it| it.next().is_some())
        {
            repo.run(["lfs", "push", remote, commit])?;
        }
        let expected = expected.map_or("", |commit| commit);
        let lease = format!("--force-with-lease=refs/heads/{branch}:{expected}");
        let only = ["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", &lease, "--"];
        repo.run(only.into_iter().chain([remote, &format!("{commit}:refs/heads/{branch}")]))
            .map(drop)
    }

    /// Updates one remote-tracking branch. Returns false if the remote has no such branch.
    pub fn fetch_branch(&self, remote: &str, branch: &str) -> Result<bool> {
        match self.fetch_branch_to(remote, branch, &format!("refs/remotes/{remote}/{branch}")) {
            Err(error) if error.to_string().contains("couldn't find remote ref") => Ok(false),
            fetched => fetched.map(|()| true),
        }
    }

    /// Fails unless `remote` would take a push from us. It sends nothing.
    pub fn try_push(&self, remote: &str) -> Result<()> {
        let dry_run = ["push", "--quiet", "--dry-run", "--recurse-submodules=no", "--", remote];
        let repo = self.online().with_login();
        repo.run(dry_run.into_iter().chain(["HEAD:refs/heads/sm-job/doctor"])).map(drop)
    }

    /// Why `remote` would refuse `commit` for `branch`, by a dry run that sends nothing and asks nobody
    /// for a password. Fails if the remote is out of reach.
    pub fn would_refuse_push(
        &self,
        remote: &str,
        branch: &str,
        commit: &Commit,
    ) -> Result<Option<PushRefusal>> {
        let repo = self.online().with_login().with_time_limit(Some(PATIENCE_OF_A_PERSON));
        let repo = repo.with_variables(NO_PROMPTS).with_setting("credential.interactive=false");
        let dry_run =
            ["push", "--dry-run", "--porcelain", "--no-verify", "--no-signed", "--no-follow-tags"];
        let refspec = format!("{commit}:refs/heads/{branch}");
        let output = repo.try_run(dry_run.into_iter().chain([
            "--recurse-submodules=no",
            "--",
            remote,
            &refspec,
        ]))?;
        match PushRefusal::of(&output.text(), &output.complaint()) {
            Some(refusal) if !output.status.success() => Ok(Some(refusal)),
            _ if has_any(&output.stderr, &LOGIN_WANTED) => Ok(None),
            _ => repo.succeeded("push".as_ref(), output).map(|_| None),
        }
    }

    /// Copies `commit` and all that it needs from a repository on this machine, and points `refs` at
    /// it in one transaction. Their log entries start with `reason`.
    pub fn fetch_commit(
        &self,
        from: &Path,
        commit: &str,
        refs: &[String],
        reason: &str,
    ) -> Result<()> {
        // Only version 2 of the protocol serves a commit that is at no ref.
        let settings =
            ["protocol.version=2", "protocol.file.allow=always", "core.logAllRefUpdates=true"];
        let repo = settings.into_iter().fold(self.clone(), Repo::with_setting);
        let (repo, from) = (repo.with_env("GIT_REFLOG_ACTION", reason), from.to_string_lossy());
        let args = ["--atomic", "--update-head-ok", "--", &from, commit].map(String::from);
        let refspecs = refs.iter().map(|name| format!("+{commit}:{name}"));
        repo.fetch(args.into_iter().chain(refspecs))
    }

    /// Clones this repository to `to`, borrowing its objects. The clone has no remote to push to.
    pub fn clone_shared(&self, to: &Path) -> Result<()> {
        let clone = ["clone", "--quiet", "--shared", "--origin=origin", "--"].map(Path::new);
        self.skipping_broken_refs().run(clone.into_iter().chain([&*self.dir, to]))?;
        Repo::open(to).remove_config_section("remote.origin")
    }

    /// The submodules of the index that `.gitmodules` has a path for. `git submodule` itself gives
    /// up at one that the file lacks.
    fn declared_submodules(&self) -> Result<Vec<PathBuf>> {
        let file = self.dir.join(".gitmodules");
        if !file.exists() {
            return Ok(Vec::new());
        }
        let paths = self.config_in_file(&file)?.into_iter().filter(|it| it.key.ends_with(".path"));
        let paths: Vec<PathBuf> = paths.filter_map(|entry| Some(entry.value?.into())).collect();
        // An entry reads `<mode> <id> <stage>\t<path>`.
        let gitlink = |entry: &PathBuf| {
            let rest = entry.as_os_str().as_bytes().strip_prefix(b"160000 ")?;
            Some(PathBuf::from(OsStr::from_bytes(split_at_byte(rest, b'\t')?.1)))
        };
        let entries = self.paths(["ls-files", "-z", "--stage"])?;
        Ok(entries.iter().filter_map(gitlink).filter(|path| paths.contains(path)).collect())
    }

    /// Each submodule that is checked out, at any depth.
    pub fn submodules(&self) -> Result<Vec<Repo>> {
        let mut found = Vec::new();
        for path in self.declared_submodules()? {
            let inner = self.at(self.dir.join(path));
            if !inner.dir.is_symlink() && inner.dir.join(".git").exists() {
                found.extend(inner.submodules()?);
                found.push(inner);
            }
        }
        Ok(found)
    }

    /// The URL of each submodule that has been cloned here, and the path of that clone.
    pub fn submodule_clones(&self) -> Result<Vec<(String, PathBuf)>> {
        let own = self.config()?.entries.iter().map(|(_, entry)| entry.clone()).collect();
        let mut unread: Vec<(PathBuf, Vec<ConfigEntry>)> = vec![(common_dir(&self.dir), own)];
        let mut found = Vec::new();
        while let Some((git_dir, entries)) = unread.pop() {
            for ConfigEntry { key, value } in entries {
                let name = key.strip_prefix("submodule.").and_then(|it| it.strip_suffix(".url"));
                let clone = name.map(|name| git_dir.join("modules").join(name));
                let Some((url, clone)) = value.zip(clone.filter(|it| it.is_dir())) else {
                    continue;
                };
                if clone.join("modules").is_dir() {
                    unread.push((clone.clone(), self.config_in_file(&clone.join("config"))?));
                }
                found.push((url, clone));
            }
        }
        Ok(found)
    }

    /// The other repositories on this machine that this one needs: those whose objects it borrows,
    /// and those that its submodules were cloned from.
    pub fn local_sources(&self) -> Result<Vec<PathBuf>> {
        let mut found = vec![common_dir(&self.dir).join("objects")];
        let mut next = 0;
        while let Some(objects) = found.get(next).cloned() {
            let listed =
                std::fs::read_to_string(objects.join("info/alternates")).unwrap_or_default();
            let listed = listed.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
            let new = Vec::from_iter(
                listed.map(|line| real(&objects.join(line))).filter(|it| !found.contains(it)),
            );
            found.extend(new);
            next += 1;
        }
        let urls = self.submodule_clones()?.into_iter().map(|(url, _)| PathBuf::from(url));
        let repository = |top: PathBuf| {
            if top.join(".git").exists() {
                vec![top.join(".git"), common_dir(&top)]
            } else {
                vec![top]
            }
        };
        let is_repository = |top: &PathBuf| top.join(".git").exists() || top.join("HEAD").exists();
        found.extend(
            urls.filter(|url| url.is_absolute()).filter(is_repository).flat_map(repository),
        );
        Ok(found.split_off(1))
    }

    /// The URLs of the submodules of `commit` that have no clone here.
    pub fn missing_submodules(&self, commit: &str) -> Result<Vec<String>> {
        if self.object_id(&format!("{commit}:.gitmodules"))?.is_none() {
            return Ok(Vec::new());
        }
        let blob = format!("--blob={commit}:.gitmodules");
        let listed = self.ask(["config", &blob, "--get-regexp", r"^submodule\..*\.url$"])?;
        let cloned = self.submodule_clones()?;
        let urls =
            listed.iter().flat_map(|it| it.lines()).filter_map(|line| line.rsplit(' ').next());
        Ok(urls.filter(|url| cloned.iter().all(|(own, _)| own != url)).map(String::from).collect())
    }

    /// Checks out each submodule at the commit that the index names. Each of `mirrors` is a URL,
    /// and a local clone to fetch from in its place.
    pub fn update_submodules(&self, mirrors: &[(String, PathBuf)]) -> Result<()> {
        let paths = self.declared_submodules()?;
        if paths.is_empty() {
            return Ok(());
        }
        // Git refuses local paths to protect those who clone from strangers. This is the person's own project.
        let repo = self.clone().with_setting("protocol.file.allow=always");
        let rewrites =
            mirrors.iter().map(|(url, to)| format!("url.{}.insteadOf={url}", to.display()));
        let update =
            ["submodule", "update", "--quiet", "--init", "--recursive", "--"].map(PathBuf::from);
        rewrites.fold(repo, Repo::with_setting).run(update.iter().chain(&paths)).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_remotes_own_no_is_a_refusal() {
        for (complaint, is_refusal) in [
            ("ERROR: Permission to a/b.git denied to me.", true),
            ("fatal: unable to access 'x': The requested URL returned error: 403", true),
            ("remote: You are not allowed to push code to this project.", true),
            ("git@example.org: Permission denied (publickey).", false),
            ("fatal: could not read Username for 'x': terminal prompts disabled", false),
            ("ssh: Could not resolve hostname example.org", false),
        ] {
            assert_eq!(PushRefusal::of("", complaint).is_some(), is_refusal, "{complaint}");
        }
    }
}
