//! Git's config: reading it once, and writing entries to a file.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;

use super::refs::file_stamp;
use super::{Repo, common_dir, git_dir};
use crate::config::expand_home;
use crate::util::mask::without_credentials;

#[derive(Clone, Debug, PartialEq)]
pub struct ConfigEntry {
    /// As git prints it: the section and the name are in lower case.
    pub key: String,
    /// A key with no value is true.
    pub value: Option<String>,
}

impl ConfigEntry {
    pub fn new(key: &str, value: impl Into<String>) -> ConfigEntry {
        ConfigEntry { key: key.into(), value: Some(value.into()) }
    }

    fn parse(entry: &str) -> ConfigEntry {
        match entry.split_once('\n') {
            Some((key, value)) => ConfigEntry::new(key, value),
            None => ConfigEntry { key: entry.into(), value: None },
        }
    }

    fn is_true(&self) -> bool {
        let value = self.value.as_deref().unwrap_or("true").to_lowercase();
        !matches!(&*value, "false" | "no" | "off" | "0" | "")
    }

    pub fn section(&self) -> &str {
        self.key.split('.').next().unwrap_or_default()
    }

    /// If the entry gives a remote's URL as a relative path, where that leads from the checkout `top`.
    pub fn remote_path(&self, top: &Path) -> Option<PathBuf> {
        let is_url = self.section() == "remote"
            && [".url", ".pushurl"].iter().any(|end| self.key.ends_with(end));
        // A URL with a colon names a host, and a bare word may be one that `insteadOf` rewrites.
        let is_relative =
            |url: &&str| !url.is_empty() && !url.contains(':') && !url.starts_with('/');
        let url = self.value.as_deref().filter(|_| is_url).filter(is_relative)?;
        Some(top.join(url)).filter(|path| path.exists())
    }

    /// The entry without any login for a web server. `None` if it is there only to give one.
    pub fn without_login(&self) -> Option<ConfigEntry> {
        let bare = |text: &str| {
            if text.contains("http") { without_credentials(text) } else { text.to_owned() }
        };
        let is_login = self.key.ends_with(".extraheader") || bare(&self.key) != self.key;
        (!is_login)
            .then(|| ConfigEntry { key: self.key.clone(), value: self.value.as_deref().map(bare) })
    }

    /// The entry as lines of a config file.
    pub fn text(&self) -> String {
        let quoted = |text: &str| {
            format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
        };
        let (path, name) = self.key.rsplit_once('.').unwrap_or_default();
        let header = match path.split_once('.') {
            Some((section, subsection)) => format!("{section} {}", quoted(subsection)),
            None => path.to_owned(),
        };
        let value = self.value.as_deref().map(|value| format!(" = {}", quoted(value)));
        format!("[{header}]\n\t{name}{}\n", value.unwrap_or_default())
    }
}

/// Every entry that is in force in a repository.
pub struct GitConfig {
    /// In git's order, each after the name of its scope, such as `global` or `local`.
    pub entries: Vec<(String, ConfigEntry)>,
    /// The files that the entries depend on, each with the stamp that it had.
    sources: Vec<(PathBuf, String)>,
}

impl GitConfig {
    fn last(&self, key: &str) -> Option<&ConfigEntry> {
        self.entries.iter().map(|(_, entry)| entry).rfind(|entry| entry.key == key)
    }

    /// `key` is spelt as in [`ConfigEntry::key`].
    pub fn get(&self, key: &str) -> Option<&str> {
        self.last(key)?.value.as_deref()
    }

    pub fn get_bool(&self, key: &str) -> Option<bool> {
        self.last(key).map(ConfigEntry::is_true)
    }

    /// The subsections of `section`, such as the names of the remotes.
    pub fn subsections(&self, section: &str) -> impl Iterator<Item = &str> {
        let entries = self.entries.iter().filter(move |(_, entry)| entry.section() == section);
        entries.filter_map(|(_, entry)| Some(entry.key.split_once('.')?.1.rsplit_once('.')?.0))
    }

    /// The remote and the branch there that a name such as `origin/main` stands for.
    pub fn split_remote<'a>(&self, name: &'a str) -> Option<(&'a str, &'a str)> {
        let mut remotes = self.subsections("remote");
        remotes
            .find_map(|it| Some((name.get(..it.len())?, name.strip_prefix(it)?.strip_prefix('/')?)))
    }

    /// The remote's branch that a local branch follows, such as `origin/main`.
    pub fn upstream_of(&self, branch: &str) -> Option<String> {
        let remote = self.get(&format!("branch.{branch}.remote")).filter(|it| *it != ".")?;
        let there = self.get(&format!("branch.{branch}.merge"))?.strip_prefix("refs/heads/")?;
        Some(format!("{remote}/{there}"))
    }

    /// The repository's own entries that hold a login, as a remote's URL may.
    pub fn logins(&self) -> impl Iterator<Item = &ConfigEntry> {
        let own = self.entries.iter().filter(|(scope, _)| scope == "local").map(|(_, entry)| entry);
        own.filter(|entry| entry.without_login().as_ref() != Some(entry))
    }

    /// The files that git reads because of this config.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let keys = ["core.excludesfile", "core.attributesfile", "commit.template"];
        let named =
            keys.into_iter().filter_map(|key| self.get(key)).map(|it| expand_home(it.as_ref()));
        self.sources.iter().map(|(path, _)| path.clone()).chain(named.filter(|it| it.is_absolute()))
    }

    /// Whether any scope signs commits or tags, even if a narrower one does not.
    pub fn signs_anywhere(&self) -> bool {
        let is_about_signing = |key: &str| ["commit.gpgsign", "tag.gpgsign"].contains(&key);
        self.entries.iter().any(|(_, entry)| is_about_signing(&entry.key) && entry.is_true())
    }

    pub fn signs_commits(&self) -> bool {
        self.get_bool("commit.gpgsign") == Some(true)
    }
}

impl Repo {
    /// Git is asked once, and again only after one of the config's files has changed.
    pub fn config(&self) -> Result<Rc<GitConfig>> {
        let cache = self.cached::<RefCell<Option<Rc<GitConfig>>>>();
        let is_current = |config: &Rc<GitConfig>| {
            config.sources.iter().all(|(path, stamp)| file_stamp(path) == *stamp)
        };
        if let Some(config) = cache.borrow().clone().filter(is_current) {
            return Ok(config);
        }
        let list =
            self.neutral().run(["config", "--list", "--show-scope", "--show-origin", "-z"])?;
        let fields: Vec<&str> = list.split_terminator('\0').collect();
        // `includeIf "onbranch:..."` depends on HEAD.
        let mut files = ["HEAD", "config.worktree"].map(|it| git_dir(&self.dir).join(it)).to_vec();
        let mut entries = Vec::new();
        for [scope, origin, entry] in fields.as_chunks().0 {
            files.extend(origin.strip_prefix("file:").map(|path| self.dir.join(path)));
            entries.push(((*scope).to_owned(), ConfigEntry::parse(entry)));
        }
        files.dedup();
        let sources = files.into_iter().map(|path| (path.clone(), file_stamp(&path))).collect();
        Ok(cache.borrow_mut().insert(Rc::new(GitConfig { entries, sources })).clone())
    }

    /// The entries of one file, without those that it includes. An unreadable file has none.
    pub fn config_in_file(&self, path: &Path) -> Result<Vec<ConfigEntry>> {
        let list = ["config", "-z", "--list", "--file"].map(Path::new);
        let list = self.try_run(list.into_iter().chain([path]))?.text();
        Ok(list.split_terminator('\0').map(ConfigEntry::parse).collect())
    }

    pub fn set_config_in_file(&self, path: &Path, key: &str, value: &Path) -> Result<()> {
        self.run(["config".as_ref(), "--file".as_ref(), path, key.as_ref(), value]).map(drop)
    }

    pub fn remove_config_section(&self, section: &str) -> Result<()> {
        self.run(["config", "--remove-section", section]).map(drop)
    }

    /// Where git looks for hooks. `dir` must be the top level.
    pub fn hooks_dir(&self) -> Result<PathBuf> {
        Ok(match self.config()?.get("core.hookspath") {
            Some(path) => self.dir.join(expand_home(Path::new(path))),
            None => common_dir(&self.dir).join("hooks"),
        })
    }

    /// Whether git may start a hook, a filter or a driver here.
    pub fn runs_other_programs(&self) -> Result<bool> {
        let is_program = |key: &str| {
            let ends =
                [".clean", ".smudge", ".process", ".driver", ".textconv", ".command", ".external"];
            ends.iter().any(|end| key.ends_with(end))
        };
        let mut hooks = self.hooks_dir()?.read_dir().into_iter().flatten().flatten();
        Ok(self.config()?.entries.iter().any(|(_, entry)| is_program(&entry.key))
            || hooks.any(|hook| hook.path().extension().is_none_or(|end| end != "sample")))
    }

    /// The `Name <address>` that git would commit with, if it has one.
    pub fn committer(&self) -> Result<Option<String>> {
        let output = self.try_run(["var", "GIT_COMMITTER_IDENT"])?;
        let identity = output.text().split_inclusive('>').next().map(String::from);
        Ok(identity.filter(|_| output.status.success()))
    }

    /// Whether the config or the environment gives a name and an address for both the author and the
    /// committer. If not, git may still guess them.
    pub fn has_explicit_identity(&self) -> Result<bool> {
        let config = self.config()?;
        let is_given = |role: &str, field: &str| {
            let configured = |section| config.get(&format!("{section}.{field}")).map(String::from);
            let variable = std::env::var(format!("git_{role}_{field}").to_uppercase()).ok();
            let value = variable.or_else(|| configured(role)).or_else(|| configured("user"));
            value.is_some_and(|value| value.contains(char::is_alphanumeric))
        };
        Ok(["author", "committer"].iter().all(|it| is_given(it, "name") && is_given(it, "email")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn git_reads_back_what_was_written() {
        let settings = [
            ConfigEntry::new("url.https://a.b/\"c\"\\.insteadof", " a\t\"b\" \\ #c\n[core]\n;d "),
            ConfigEntry::new("user.name", ""),
            ConfigEntry { key: "core.flag".into(), value: None },
        ];
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, settings.iter().map(ConfigEntry::text).collect::<String>()).unwrap();
        assert_eq!(Repo::new("/").config_in_file(file.path()).unwrap(), settings);
    }
}
