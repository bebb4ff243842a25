//! A room's own repository, laid out as `git clone --shared` would (see gitrepository-layout).
//!
//! It borrows the person's objects, and has copies of their refs, config and hooks. So nothing that
//! git does in a room changes their repository.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::user_config::Persons;
use crate::job::Commit;
use crate::repo::git::settings::{self, Setting};
use crate::repo::git::{PROJECT_FILE, Repo, common_dir};
use crate::repo::provision::files::{copy, remove, replace};
use crate::store::file;

/// What we last wrote of the config and of the refs, to tell it from what has been added since.
const OUR_CONFIG: &str = "sm-config";
const OUR_REFS: &str = "sm-refs";

/// The sections that stay as whoever works in the room sets them, since none can run a program.
const HARMLESS: [&str; 6] = ["advice", "branch", "color", "pull", "push", "status"];

pub struct Private<'a> {
    pub dir: PathBuf,
    /// The person's repository.
    pub repo: &'a Repo,
}

impl Private<'_> {
    /// Makes it, with `branch` at `start` and checked out nowhere yet.
    pub fn create(&self, persons: &Persons, branch_ref: &str, start: &Commit) -> Result<()> {
        let theirs = common_dir(&self.repo.dir);
        file::make_dir(&self.dir)?;
        self.write("objects/info/alternates", format!("{}\n", theirs.join("objects").display()))?;
        self.write(branch_ref, format!("{start}\n"))?;
        self.write(PROJECT_FILE, self.repo.dir.to_string_lossy())?;
        self.write("HEAD", format!("ref: {branch_ref}\n"))?;
        // git-crypt keeps its keys in the repository.
        for name in
            ["git-crypt", "info/sparse-checkout"].into_iter().filter(|it| theirs.join(it).exists())
        {
            fs::create_dir_all(self.dir.join("info"))?;
            copy(&theirs.join(name), &self.dir.join(name))?;
        }
        fs::create_dir(self.dir.join("hooks"))?;
        let hooks = fs::read_dir(&persons.hooks).into_iter().flatten().flatten();
        for hook in hooks.filter(|_| !persons.has_hooks_path).map(|entry| entry.path()) {
            let name =
                hook.file_name().filter(|_| hook.extension().is_none_or(|it| it != "sample"));
            if let Some(name) = name.filter(|_| hook.exists()) {
                copy(&hook, &self.dir.join("hooks").join(name))?;
            }
        }
        Ok(())
    }

    pub fn exists(&self) -> bool {
        self.dir.join("objects/info/alternates").is_file() && self.dir.join("refs").is_dir()
    }

    /// Makes its config and its `info/` say what the person's do. Whatever an agent has set there
    /// that our git might run is gone afterwards.
    pub fn reset_config(&self, persons: &Persons, is_sandboxed: bool) -> Result<()> {
        let mut settings = persons.settings.clone();
        settings.extend([
            Setting::new("core.repositoryformatversion", "1"),
            Setting::new("core.bare", "false"),
            // The reflog is how we tell the job's commits from those that it merged.
            Setting::new("core.logallrefupdates", "true"),
            Setting::new("core.splitindex", "false"),
            Setting::new("gc.auto", "0"),
        ]);
        if self.dir.join("reftable").is_dir() {
            settings.push(Setting::new("extensions.refstorage", "reftable"));
        }
        // The keys are out of its reach, so we sign for it.
        if is_sandboxed {
            settings
                .extend(["commit.gpgsign", "tag.gpgsign"].map(|key| Setting::new(key, "false")));
        }
        let ours: String = settings.iter().map(Setting::text).collect();
        if self.read("config") != ours {
            let added = self.harmless_additions()?;
            self.write(OUR_CONFIG, &ours)?;
            self.write("config", ours + &added)?;
        }
        // It would send git to another directory's config.
        remove(&self.dir.join("commondir"))?;

        let theirs =
            |name| fs::read_to_string(common_dir(&self.repo.dir).join(name)).unwrap_or_default();
        let excluded = self.read("info/exclude");
        let wanted = theirs("info/exclude");
        if !excluded.contains(&wanted) {
            self.write("info/exclude", format!("{excluded}\n{wanted}"))?;
        }
        self.write(
            "info/attributes",
            theirs("info/attributes") + &self.read("info/sm-attributes"),
        )?;
        self.write("shallow", theirs("shallow"))
    }

    fn harmless_additions(&self) -> Result<String> {
        let config = self.dir.join("config");
        if !config.is_file() {
            return Ok(String::new());
        }
        let is_harmless = |Setting { key, .. }: &&Setting| {
            let is_about =
                |section: &str| key.strip_prefix(section).is_some_and(|it| it.starts_with('.'));
            HARMLESS.into_iter().any(is_about)
                || (is_about("submodule") && (key.ends_with(".url") || key.ends_with(".active")))
        };
        let ours = self.read(OUR_CONFIG);
        let found = settings::in_file(self.repo, &config)?;
        let texts = found.iter().filter(is_harmless).map(Setting::text);
        Ok(texts.filter(|text| !ours.contains(text)).collect())
    }

    /// Adds lines that outrank every `.gitattributes`, and that outlast [`Private::reset_config`].
    pub fn add_attributes(&self, lines: &str) -> Result<()> {
        let add = |name| self.write(name, format!("{}\n{lines}", self.read(name)));
        add("info/sm-attributes").and_then(|()| add("info/attributes"))
    }

    /// Gives it the person's branches and tags as they are now, but for other jobs' and the one that
    /// is checked out. Of those that were moved in the room, only the `base` is moved back.
    pub fn copy_refs(&self, base_ref: &str) -> Result<()> {
        if self.dir.join("reftable").is_dir() {
            return Ok(());
        }
        let list = ["for-each-ref", "--format=%(objectname) %(refname)"];
        let theirs =
            self.repo.run(list.into_iter().chain(["refs/heads", "refs/tags", "refs/remotes"]))?;
        let head = self.read("HEAD");
        let checked_out = head.trim_end().strip_prefix("ref: ").unwrap_or_default();
        let mut copied = by_name(&theirs);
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
        if base_ref == checked_out { Ok(()) } else { remove(&self.dir.join(base_ref)) }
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
        let heads = git
            .try_run(["for-each-ref", "--format=%(objectname) %(refname)", "refs/heads"])?
            .text();
        let ours = by_name(&ours);
        let mut heads = by_name(&heads);
        heads.retain(|name, id| *name != branch_ref && ours.get(name) != Some(id));
        let stashes = git.try_run(["rev-list", "--walk-reflogs", "refs/stash", "--"])?.text();
        Ok(heads.into_values().chain(stashes.lines()).map(Commit::new).collect())
    }

    /// Copies a commit and what it needs into the person's repository, which checks each object.
    pub fn send_home(&self, commit: &Commit) -> Result<()> {
        let repo = self
            .repo
            .clone()
            .with_setting("protocol.version=2")
            .with_setting("protocol.file.allow=always");
        let fetch =
            ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
        repo.run(fetch.into_iter().chain(["--", &*self.dir.to_string_lossy(), commit]))?;

        // Git LFS keeps the contents of large files beside the objects.
        let large = self.dir.join("lfs/objects");
        for entry in WalkDir::new(&large).follow_root_links(false).into_iter().flatten() {
            let home = common_dir(&self.repo.dir).join(entry.path().strip_prefix(&self.dir)?);
            if let Some(folder) =
                home.parent().filter(|_| entry.file_type().is_file() && !home.exists())
            {
                fs::create_dir_all(folder)?;
                let part = tempfile::NamedTempFile::new_in(folder)?;
                fs::copy(entry.path(), &part).and_then(|_| part.as_file().sync_all())?;
                part.persist(&home).with_context(|| format!("cannot write {}", home.display()))?;
            }
        }
        Ok(())
    }

    /// Every lock in it, its submodules' and a reftable's included.
    pub fn locks(&self) -> Vec<PathBuf> {
        let entries =
            WalkDir::new(&self.dir).into_iter().filter_entry(|it| it.file_name() != "objects");
        let paths = entries.flatten().map(walkdir::DirEntry::into_path);
        paths.filter(|path| path.extension().is_some_and(|end| end == "lock")).collect()
    }

    pub fn read(&self, name: &str) -> String {
        let path = self.dir.join(name);
        // A pipe would never end, and a link may lead to what the sandbox hides.
        let is_file = path.symlink_metadata().is_ok_and(|entry| entry.is_file());
        is_file.then(|| fs::read_to_string(path).ok()).flatten().unwrap_or_default()
    }

    /// An empty text is no file.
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
