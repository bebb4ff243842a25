//! A room's own repository, laid out as `git clone --shared` would (see gitrepository-layout).
//!
//! It borrows the person's objects, and has copies of their refs, config and hooks. So nothing that
//! git does in a room changes their repository.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::branch::MOVED_BY_US;
use crate::job::{Commit, Grants};
use crate::repo::Base;
use crate::repo::git::{ConfigEntry, PROJECT_FILE, Repo, common_dir};
use crate::repo::provision::files::{copy, remove, replace};
use crate::store::file;

/// Copies of the config and the refs as we last wrote them, which show what has been added since.
const OUR_CONFIG: &str = "sm-config";
const OUR_REFS: &str = "sm-refs";
/// The version and the name of each hook that we have copied.
const OUR_HOOKS: &str = "sm-hooks";

/// The config sections that an agent or a person may set in a room, as none can run a program.
const HARMLESS: [&str; 6] = ["advice", "branch", "color", "pull", "push", "status"];

pub struct RoomGitDir<'a> {
    pub dir: PathBuf,
    /// The person's repository.
    pub repo: &'a Repo,
}

impl RoomGitDir<'_> {
    /// Makes the git directory, with HEAD on `branch_ref` and that branch at `start`.
    pub fn create(&self, branch_ref: &str, start: &Commit) -> Result<()> {
        let theirs = common_dir(&self.repo.dir);
        file::make_dir(&self.dir)?;
        self.write("objects/info/alternates", format!("{}\n", theirs.join("objects").display()))?;
        self.write(branch_ref, format!("{start}\n"))?;
        self.write(PROJECT_FILE, self.repo.dir.to_string_lossy())?;
        self.write("HEAD", format!("ref: {branch_ref}\n"))?;
        // git-crypt keeps its keys in the repository.
        let wanted = ["git-crypt", "info/sparse-checkout"];
        for name in wanted.into_iter().filter(|it| theirs.join(it).exists()) {
            fs::create_dir_all(self.dir.join("info"))?;
            copy(&theirs.join(name), &self.dir.join(name))?;
        }
        self.copy_hooks()
    }

    /// Copies the hooks that the person has added or changed since the last time, and removes those
    /// that they have removed. Any that set-up has installed stay.
    pub fn copy_hooks(&self) -> Result<()> {
        let own = self.dir.join("hooks");
        if !own.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            remove(&own)?;
            fs::create_dir(&own)?;
        }
        // With `core.hooksPath`, a room needs no copy of the hooks.
        if self.repo.config()?.get("core.hookspath").is_some() {
            return Ok(());
        }
        let theirs = common_dir(&self.repo.dir).join("hooks");
        let mut names = file::names_in(&theirs).unwrap_or_default();
        names.retain(|name| !name.ends_with(".sample"));
        let line = |name: &String| {
            Some(format!("{} {name}\n", file::stamp(theirs.join(name).metadata().ok()?)))
        };
        let (before, now) =
            (self.read(OUR_HOOKS), String::from_iter(names.iter().filter_map(line)));
        let [before, copied] = [&before, &now].map(|text| by_name(text));
        for name in
            file::names_in(&own)?.iter().filter(|it| before.get(&***it) != copied.get(&***it))
        {
            remove(&own.join(name))?;
        }
        for (name, _) in copied.iter().filter(|(name, stamp)| before.get(*name) != Some(stamp)) {
            copy(&theirs.join(name), &own.join(name))?;
        }
        // This needs no sync: without it, the hooks are only copied again.
        let list = self.dir.join(OUR_HOOKS);
        remove(&list)?;
        if !now.is_empty() {
            fs::write(list, &now)?;
        }
        Ok(())
    }

    pub fn exists(&self) -> bool {
        self.dir.join("objects/info/alternates").is_file() && self.dir.join("refs").is_dir()
    }

    pub fn has_valid_head(&self) -> bool {
        let head = self.read("HEAD");
        let is_id = head.len() >= 40 && head.trim_end().chars().all(|c| c.is_ascii_hexdigit());
        is_id || head.starts_with("ref: refs/")
    }

    /// Makes the room's config and `info/` match the person's. This removes any setting by which an
    /// agent could make our git run a program.
    pub fn reset_config(&self, sandbox: Option<&Grants>) -> Result<()> {
        let mut settings = shared_settings(self.repo)?;
        if sandbox.is_some_and(|grants| grants.hides_logins) {
            settings = settings.iter().filter_map(ConfigEntry::without_login).collect();
        }
        settings.extend(OWN_SETTINGS.map(|(key, value)| ConfigEntry::new(key, value)));
        if self.dir.join("reftable").is_dir() {
            settings.push(ConfigEntry::new("extensions.refstorage", "reftable"));
        }
        // The sandbox hides the person's keys, so we sign the commits afterwards.
        if sandbox.is_some() {
            settings.push(ConfigEntry::new("commit.gpgsign", "false"));
            settings.push(ConfigEntry::new("tag.gpgsign", "false"));
        }
        let ours: String = settings.iter().map(ConfigEntry::text).collect();
        if self.read("config") != ours {
            let added = self.harmless_additions()?;
            self.write(OUR_CONFIG, &ours)?;
            self.write("config", ours + &added)?;
        }
        // This file would send git to another directory's config.
        remove(&self.dir.join("commondir"))?;

        let theirs =
            |name| fs::read_to_string(common_dir(&self.repo.dir).join(name)).unwrap_or_default();
        let excluded = self.read("info/exclude");
        let wanted = theirs("info/exclude");
        if !excluded.contains(&wanted) {
            self.write("info/exclude", format!("{excluded}\n{wanted}"))?;
        }
        let attributes = theirs("info/attributes") + &self.read("info/sm-attributes");
        self.write("info/attributes", attributes)?;
        self.write("shallow", theirs("shallow"))
    }

    fn harmless_additions(&self) -> Result<String> {
        let config = self.dir.join("config");
        if !config.is_file() {
            return Ok(String::new());
        }
        let is_harmless = |entry: &&ConfigEntry| match entry.section() {
            "submodule" => entry.key.ends_with(".url") || entry.key.ends_with(".active"),
            section => HARMLESS.contains(&section),
        };
        let ours = self.read(OUR_CONFIG);
        let found = self.repo.config_in_file(&config)?;
        let texts = found.iter().filter(is_harmless).map(ConfigEntry::text);
        Ok(texts.filter(|text| !ours.contains(text)).collect())
    }

    /// Adds lines that outrank every `.gitattributes`, and that outlast [`RoomGitDir::reset_config`].
    pub fn add_attributes(&self, lines: &str) -> Result<()> {
        let add = |name| self.write(name, format!("{}\n{lines}", self.read(name)));
        add("info/sm-attributes").and_then(|()| add("info/attributes"))
    }

    /// Copies the person's branches and tags into the room, except other jobs' branches and the one
    /// that is checked out. Of the refs that were moved in the room, only `base` is moved back.
    pub fn copy_refs(&self, base: Option<&Base>) -> Result<()> {
        let refs = self.repo.list_refs(&["refs/heads", "refs/tags", "refs/remotes"])?;
        self.write_refs(refs.iter().map(|it| (&*it.name, &*it.id)).collect(), base)
    }

    /// If the last copy of the person's refs has `base` at its tip, puts that copy back and returns true.
    pub fn restore_refs(&self, base: &Base) -> Result<bool> {
        let last_copy = self.read(OUR_REFS);
        let refs = by_name(&last_copy);
        let is_current = refs.get(&*base.full_ref()) == Some(&&*base.tip);
        if is_current { self.write_refs(refs, Some(base)).map(|()| true) } else { Ok(false) }
    }

    fn write_refs(&self, mut copied: BTreeMap<&str, &str>, base: Option<&Base>) -> Result<()> {
        if self.dir.join("reftable").is_dir() {
            return Ok(());
        }
        let head = self.read("HEAD");
        let checked_out = head.trim_end().strip_prefix("ref: ").unwrap_or_default();

        copied.retain(|name, _| !name.starts_with("refs/heads/sm-job/") && *name != checked_out);

        let packed = self.read("packed-refs");
        let earlier = self.read(OUR_REFS);
        let earlier = by_name(&earlier);
        let mut all = by_name(&packed);
        all.retain(|name, id| earlier.get(name) != Some(id) || *name == checked_out);
        all.extend(&copied);
        let text = |refs: &BTreeMap<&str, &str>| -> String {
            refs.iter().map(|(name, id)| format!("{id} {name}\n")).collect()
        };
        self.write("packed-refs", text(&all))?;
        self.write(OUR_REFS, text(&copied))?;
        let loose = base.map(Base::full_ref).filter(|name| name != checked_out);
        loose.map_or(Ok(()), |name| remove(&self.dir.join(name)))
    }

    /// The commits of the branches and stashes that were made in the room, but for `branch_ref`.
    pub fn other_work(&self, git: &Repo, branch_ref: &str) -> Result<Vec<Commit>> {
        let ours = self.read(OUR_REFS);
        let mut loose = WalkDir::new(self.dir.join("refs")).into_iter().flatten();
        let is_other = |file: walkdir::DirEntry| {
            file.file_type().is_file() && !file.path().ends_with(branch_ref)
        };
        if !loose.any(is_other) && self.read("packed-refs") == ours {
            return Ok(Vec::new());
        }
        let ours = by_name(&ours);
        let mut heads = git.list_refs(&["refs/heads"]).unwrap_or_default();
        heads.retain(|it| it.name != branch_ref && ours.get(&*it.name) != Some(&&*it.id));
        let stashes = git.reflog("refs/stash", None).unwrap_or_default().into_iter();
        let heads = heads.into_iter().map(|head| Commit::new(head.id));
        Ok(heads.chain(stashes.map(|stash| stash.commit)).collect())
    }

    /// Copies a commit and all that it needs into the person's repository, and points `refs` there at it.
    pub fn fetch_into_user_repo(&self, commit: &Commit, refs: &[String]) -> Result<()> {
        // Git LFS keeps the contents of large files beside the objects.
        let large = self.dir.join("lfs/objects");
        for entry in WalkDir::new(&large).follow_root_links(false).into_iter().flatten() {
            let home = common_dir(&self.repo.dir).join(entry.path().strip_prefix(&self.dir)?);
            let is_new = entry.file_type().is_file() && !home.exists();
            if let Some(folder) = home.parent().filter(|_| is_new) {
                fs::create_dir_all(folder)?;
                let part = tempfile::NamedTempFile::new_in(folder)?;
                fs::copy(entry.path(), &part).and_then(|_| part.as_file().sync_all())?;
                part.persist(&home).with_context(|| format!("cannot write {}", home.display()))?;
            }
        }
        self.repo.fetch_commit(&self.dir, commit, refs, MOVED_BY_US)
    }

    /// Every lock file, including those of submodules and of a reftable.
    pub fn locks(&self) -> Vec<PathBuf> {
        let entries =
            WalkDir::new(&self.dir).into_iter().filter_entry(|it| it.file_name() != "objects");
        let paths = entries.flatten().map(walkdir::DirEntry::into_path);
        paths.filter(|path| path.extension().is_some_and(|end| end == "lock")).collect()
    }

    /// Anything but a regular file reads as empty.
    pub fn read(&self, name: &str) -> String {
        let path = self.dir.join(name);
        // A pipe would never end, and a link may lead to what the sandbox hides.
        let is_file = path.symlink_metadata().is_ok_and(|entry| entry.is_file());
        is_file.then(|| fs::read_to_string(path).ok()).flatten().unwrap_or_default()
    }

    /// Writing an empty text removes the file.
    pub fn write(&self, name: &str, text: impl AsRef<str>) -> Result<()> {
        match text.as_ref() {
            text if text == self.read(name) && !self.dir.join(name).is_symlink() => Ok(()),
            text => replace(&self.dir, Path::new(name), text.as_bytes()),
        }
    }
}

/// Reads lines of `<id> <name>`, as in `packed-refs`.
fn by_name(lines: &str) -> BTreeMap<&str, &str> {
    let pairs =
        lines.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '));
    pairs.map(|(id, name)| (name, id)).collect()
}

/// Settings that describe the layout of a repository, with a room's own values for them.
const OWN_SETTINGS: [(&str, &str); 5] = [
    ("core.repositoryformatversion", "1"),
    ("core.bare", "false"),
    // The reflog is how we tell the job's commits from those that it merged.
    ("core.logallrefupdates", "true"),
    ("core.splitindex", "false"),
    ("gc.auto", "0"),
];

const SHARED_EXTENSIONS: [&str; 3] =
    ["extensions.objectformat", "extensions.compatobjectformat", "extensions.partialclone"];

/// What a room's config must say for git to act there as it does in the person's repository.
///
/// A room reads the global files by itself, but an `includeIf "gitdir:..."` in them, which often
/// holds an identity, doesn't match there. So all from the first such line on is repeated.
fn shared_settings(repo: &Repo) -> Result<Vec<ConfigEntry>> {
    let all = repo.config()?.entries.clone();
    let is_read_anyway = |(scope, setting): &(String, ConfigEntry)| {
        !matches!(&**scope, "local" | "worktree") && setting.section() != "includeif"
    };
    let is_shared = |setting: &ConfigEntry| match setting.section() {
        "include" | "includeif" => false,
        "extensions" => SHARED_EXTENSIONS.contains(&&*setting.key),
        _ if matches!(&*setting.key, "core.fsmonitor" | "core.worktree") => false,
        _ => OWN_SETTINGS.iter().all(|(key, _)| *key != setting.key),
    };
    let own = all.into_iter().skip_while(is_read_anyway).filter(|(scope, _)| scope != "command");
    Ok(own.map(|(_, it)| it).filter(is_shared).map(|it| anchored(it, &repo.dir)).collect())
}

/// A remote such as `../app.git` is found from the top of their checkout, which is not the room's.
fn anchored(setting: ConfigEntry, top: &Path) -> ConfigEntry {
    match setting.remote_path(top) {
        Some(path) => ConfigEntry::new(&setting.key, path.to_string_lossy()),
        None => setting,
    }
}
