//! Finds the forge behind a project's remote, and the repository that its branches are pushed to.

use std::cell::OnceCell;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::api::{Forge, GitHub, Gitea};
use crate::config::{ForgeKind, GITEA_TOKEN, Project};
use crate::policy::forge::address::{Address, host_of};
use crate::repo::{Base, Repo};
use crate::store::Store;
use crate::util::error::refusal;
use crate::util::text::digest;

const GITHUB: &str = "github.com";
/// Gitea's web address, for a remote that git reaches by SSH.
const GITEA_URL: &str = "GITEA_URL";

pub struct Remote {
    pub(super) forge: Box<dyn Forge>,
    /// The project's repository, with what git needs in order to log in.
    pub(super) repo: Repo,
    /// The remote that branches go to, which is a fork if `push_repository` is not the forge's.
    pub(super) push_remote: String,
    pub(super) push_url: String,
    pub(super) push_repository: String,
    login: OnceCell<String>,
    site: OnceCell<String>,
}

impl Remote {
    pub fn of_project(root: &Path, project: &Project) -> Result<Remote> {
        let base = Base::for_requests(&Repo::open(root), project)?;
        Remote::of_base(root, project, &base.unwrap_or_default())
    }

    pub fn of_base(root: &Path, project: &Project, base: &str) -> Result<Remote> {
        let mut repo = Repo::open(root);
        let config = repo.config()?;
        let Some((name, _)) = config.split_remote(base) else {
            let what =
                format!("{} has no remote's branch for pull requests to go to", root.display());
            return Err(refusal(
                what,
                "fetch from the remote, and set `base = \"origin/main\"` under [project]",
            ));
        };
        let target = address(&repo, name, false)?;
        // With `upstream` as the base's remote, `origin` is by custom the person's fork.
        let is_beside =
            |other: &&str| address(&repo, other, true).is_ok_and(|it| it.host == target.host);
        let origin = Some("origin").filter(|origin| *origin != name).filter(is_beside);
        let push_remote = config.get("remote.pushdefault").or(origin).unwrap_or(name).to_owned();
        let pushed_to = address(&repo, &push_remote, true)?;
        if pushed_to.host != target.host {
            let what = format!(
                "branches are pushed to {}, but the base is on {}",
                pushed_to.host, target.host
            );
            return Err(refusal(
                what,
                "point `remote.pushDefault` at that repository, or at a fork of it",
            ));
        }
        let Address { host, site, repository } = target;
        let forge: Box<dyn Forge> = match project.forge {
            _ if host == GITHUB => Box::new(GitHub::new(host, repository)),
            Some(ForgeKind::Github) => Box::new(GitHub::new(host, repository)),
            Some(ForgeKind::Gitea) => {
                let gitea = Gitea::new(gitea_site(&host, site)?, repository)?;
                repo = repo.with_http_header(&gitea.site, &gitea.header_for_git());
                Box::new(gitea)
            }
            None => {
                let what = format!("the kind of forge at {host} is not known");
                return Err(refusal(
                    what,
                    "set `forge = \"gitea\"` or `forge = \"github\"` under [project]",
                ));
            }
        };
        Ok(Remote {
            forge,
            push_url: repo.remote_url(&push_remote, true)?,
            repo,
            push_remote,
            push_repository: pushed_to.repository,
            login: OnceCell::new(),
            site: OnceCell::new(),
        })
    }

    pub(super) fn is_fork(&self) -> bool {
        !self.push_repository.eq_ignore_ascii_case(self.forge.name())
    }

    /// Whose login we use.
    pub(super) fn login(&self) -> Result<&str> {
        once(&self.login, || self.forge.login())
    }

    /// The web address of the repository that requests go to.
    pub(super) fn site(&self) -> Result<&str> {
        once(&self.site, || Ok(self.forge.repository(self.forge.name())?.0))
    }

    /// Fetches `base` with the forge's login.
    pub fn fetch(&self, base: &str) -> Result<()> {
        let (remote, branch) = self.repo.config()?.split_remote(base).unwrap_or_default();
        self.repo.fetch_branch(remote, branch).map(drop)
    }

    /// Whether the forge protects `branch`, unless it also says that we may push there.
    pub fn is_protected(&self, branch: &str) -> Result<bool> {
        let name = utf8_percent_encode(branch, NON_ALPHANUMERIC);
        let found = self.forge.get(&self.forge.path(&format!("branches/{name}")))?;
        Ok(found["protected"] == true && found["user_can_push"] != true)
    }

    /// Checks the login and the right to push, and changes nothing. Returns what it found.
    pub fn check(&self) -> Result<String> {
        let (login, site) = (self.login()?, self.site()?);
        let name = &self.push_repository;
        if !self.forge.repository(name)?.1 {
            let fix = "ask for that right, or make a fork your `origin` and set `base = \"upstream/main\"`";
            return Err(refusal(format!("{login} may not push to {name}"), fix));
        }
        self.repo.try_push(&self.push_remote).map_err(|error| {
            refusal(
                format!("{error:#}"),
                "give git a key or a credential helper that works with no terminal",
            )
        })?;
        Ok(format!("{login} pushes to {name}, and opens pull requests at {site}"))
    }
}

fn once(cell: &OnceCell<String>, ask: impl FnOnce() -> Result<String>) -> Result<&str> {
    match cell.get() {
        Some(known) => Ok(known),
        None => ask().map(|answer| &**cell.get_or_init(|| answer)),
    }
}

/// The host of the remote of `base`, if that may be a forge.
pub fn host_of_base(repo: &Repo, base: &str) -> Option<String> {
    let (name, _) = repo.config().ok()?.split_remote(base)?;
    Some(address(repo, name, false).ok()?.host)
}

fn address(repo: &Repo, remote: &str, is_for_push: bool) -> Result<Address> {
    let config = repo.config()?;
    let value = |key: &str| config.get(&format!("remote.{remote}.{key}"));
    let written =
        value("pushurl").filter(|_| is_for_push).or(value("url")).and_then(Address::parse);
    // `insteadOf` may lead to a mirror, so it counts only where it spells out a shorthand.
    let is_whole = |it: &Address| it.site.is_some() || it.host.contains('.');
    let found = match written.filter(is_whole) {
        None => Address::parse(&repo.remote_url(remote, is_for_push)?),
        whole => whole,
    };
    let Some(mut found) = found else {
        let what = format!("the remote {remote} is not a repository on a forge");
        return Err(refusal(what, "`git remote -v` must show HOST/OWNER/NAME for it"));
    };
    if found.site.is_none() && found.host != GITHUB {
        found.host = behind_alias(&found.host).unwrap_or(found.host);
    }
    if ["ssh.github.com", "www.github.com"].contains(&&*found.host) {
        found.host = GITHUB.into();
    }
    Ok(found)
}

/// The host that a name in the person's SSH config stands for. This connects to nothing.
fn behind_alias(alias: &str) -> Option<String> {
    let settings =
        Command::new("ssh").args(["-G", "--", alias]).stdin(Stdio::null()).output().ok()?;
    let settings = String::from_utf8(settings.stdout).ok()?;
    settings.lines().find_map(|line| Some(line.strip_prefix("hostname ")?.to_owned()))
}

/// Gitea's web address.
fn gitea_site(host: &str, of_remote: Option<String>) -> Result<String> {
    let named = std::env::var(GITEA_URL).ok().filter(|url| !url.is_empty());
    match (named, of_remote) {
        (Some(named), Some(_)) if !host_of(&named).eq_ignore_ascii_case(host) => Err(refusal(
            format!("the remote is on {host}, but {GITEA_URL} names {}", host_of(&named)),
            format!("correct {GITEA_URL}, or unset it"),
        )),
        (Some(_), Some(site)) => Ok(site),
        (Some(named), None) => Ok(named.trim_end_matches('/').to_owned()),
        (None, site) => {
            check_is_tokens_host(host).map(|()| site.unwrap_or(format!("https://{host}")))
        }
    }
}

/// `forge` may be set for every project, and another project may be hosted elsewhere. So a token goes
/// only to the first host that it was used for.
fn check_is_tokens_host(host: &str) -> Result<()> {
    let Some(token) = std::env::var_os(GITEA_TOKEN).filter(|token| !token.is_empty()) else {
        return Ok(());
    };
    let first = Store::open()?.host_of_token(&digest(token.as_encoded_bytes()), host)?;
    if first == host {
        return Ok(());
    }
    let what = format!("the remote is on {host}, but {GITEA_TOKEN} has been used for {first}");
    Err(refusal(what, format!("if the token is for {host}, set {GITEA_URL} to its address")))
}
