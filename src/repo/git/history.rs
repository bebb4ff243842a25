//! Questions about the commit graph, and making commits without a checkout.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;

use super::objects::split_at_byte;
use super::{CommitInfo, Repo, common_dir};
use crate::job::{Commit, Range};
use crate::util::time::Time;

/// How far we follow parents ourselves before asking git, which is quicker over a long history.
const MAX_WALK: usize = 32;

/// A commit as [`Repo::log_with_renames`] lists it.
#[derive(Default)]
pub struct LoggedCommit {
    pub seconds: i64,
    pub subject: String,
    pub files: Vec<String>,
    /// Each old path, with its new one.
    pub renames: Vec<(String, String)>,
}

impl Repo {
    /// The commits from `to` back to `from`, newest first, if they are few and each has one parent.
    fn short_line(&self, from: &str, to: &str) -> Option<Vec<(Commit, Vec<Commit>)>> {
        // A partial clone would fetch the parents that lie beyond the edge of a shallow one.
        if from != to && common_dir(&self.dir).join("shallow").exists() {
            return None;
        }
        let mut line = Vec::new();
        let mut next = Commit::new(to);
        while *next != *from {
            let commit = self.commit_info(&next).ok().filter(|_| line.len() < MAX_WALK)?;
            let [parent] = &commit.parents[..] else { return None };
            line.push((std::mem::replace(&mut next, parent.clone()), commit.parents.clone()));
        }
        Some(line)
    }

    /// The commits of `range`, each after its parents and listed with them. At the edge of a
    /// shallow clone, a commit has none.
    pub fn commits_with_parents(&self, range: &Range) -> Result<Vec<(Commit, Vec<Commit>)>> {
        if let Some(line) = self.short_line(&range.from, &range.to) {
            return Ok(line.into_iter().rev().collect());
        }
        self.commits_beyond(&range.to, &[&range.from])
    }

    /// Like [`Repo::commits_with_parents`], for the commits of `tip` that none of `excluded` has.
    pub fn commits_beyond(
        &self,
        tip: &str,
        excluded: &[&str],
    ) -> Result<Vec<(Commit, Vec<Commit>)>> {
        let repo = self.clone().without_replacements();
        let walk = ["rev-list", "--reverse", "--topo-order", "--parents", tip, "--not"];
        let list = repo.run(walk.iter().chain(excluded).chain(&["--"]))?;
        let parse = |line: &str| {
            let mut ids = line.split(' ').map(Commit::new);
            Some((ids.next()?, ids.collect()))
        };
        Ok(list.lines().filter_map(parse).collect())
    }

    /// Both are full ids. A commit is its own ancestor.
    pub fn is_ancestor(&self, ancestor: &str, of: &str) -> Result<bool> {
        Ok(self.short_line(ancestor, of).is_some()
            || self.ask(["merge-base", "--is-ancestor", ancestor, of])?.is_some())
    }

    pub fn merge_base(&self, one: &str, other: &str) -> Result<Option<Commit>> {
        if self.short_line(one, other).is_some() {
            return Ok(Some(Commit::new(one)));
        }
        Ok(self.ask(["merge-base", one, other])?.map(Commit::new))
    }

    /// Those of `commits` that are not an ancestor of another.
    pub fn independent(&self, commits: &[&str]) -> Result<Vec<Commit>> {
        Ok(ids(self.run(["merge-base", "--independent"].iter().chain(commits))?))
    }

    /// The first-parent line of `range`, oldest first. With `paths`, only commits that touch one.
    pub fn first_parents(&self, range: &Range, paths: &[PathBuf]) -> Result<Vec<Commit>> {
        let paths = paths.iter().map(|path| path.to_string_lossy()).filter(|it| !it.contains('\n'));
        let query = paths.fold(format!("{range}\n--\n"), |all, it| all + ":(literal)" + &it + "\n");
        self.with_input(query).run(["rev-list", "--first-parent", "--reverse", "--stdin"]).map(ids)
    }

    /// The parent of the oldest commit that leads to `tip` and has a line that matches `pattern`. No
    /// such commit leads to that parent. `None` if there is no such commit.
    pub fn last_commit_without(&self, tip: &Commit, pattern: &str) -> Result<Option<Commit>> {
        let grep = format!("--grep={pattern}");
        let found = self.run(["rev-list", "--topo-order", "--basic-regexp", &grep, tip, "--"])?;
        let Some(oldest) = ids(found).pop() else { return Ok(None) };
        Ok(self.commit_info(&oldest)?.parents.first().cloned())
    }

    /// The latest commit that leads to HEAD, added or removed `text` in the file at `path`, and has no
    /// line which matches `pattern`.
    pub fn last_to_touch_without(
        &self,
        text: &str,
        path: &Path,
        pattern: &str,
    ) -> Result<Option<Commit>> {
        let (search, grep) = (format!("-S{text}"), format!("--grep={pattern}"));
        let options = "log -1 --format=%H --no-patch --no-textconv --no-follow --no-show-signature --basic-regexp --invert-grep";
        let file = format!(":(literal){}", path.display());
        Ok(ids(self.run(options.split(' ').chain([&*search, &grep, "HEAD", "--", &file]))?).pop())
    }

    /// The commits that lead to `tip` and not to `excluded`, and whose message holds `text`. Each
    /// comes after its parents.
    pub fn commits_that_say(
        &self,
        text: &str,
        tip: &str,
        excluded: Option<&str>,
    ) -> Result<Vec<Commit>> {
        let grep = format!("--grep={text}");
        let walk =
            ["rev-list", "--reverse", "--topo-order", "--fixed-strings", &grep, tip, "--not"];
        self.run(walk.into_iter().chain(excluded).chain(["--"])).map(ids)
    }

    /// The first of `tips` that comes after `ancestor`.
    pub fn first_descendant(&self, ancestor: &str, tips: &[Commit]) -> Result<Option<Commit>> {
        let query = format!("^{ancestor}\n{}\n", tips.iter().join("\n"));
        let after = ids(self.with_input(query).run(["rev-list", "--ancestry-path", "--stdin"])?);
        Ok(tips.iter().find(|tip| after.contains(tip)).cloned())
    }

    /// The commits that lead to `tip` and were made after the second of `time`.
    pub fn commits_after(&self, tip: &str, time: Time) -> Result<Vec<Commit>> {
        self.run(["rev-list", &format!("--max-age={}", time.0.as_second() + 1), tip]).map(ids)
    }

    /// How many commits lead to `tip`, itself included.
    pub fn depth(&self, tip: &str) -> Result<usize> {
        self.count(&["--end-of-options", tip])
    }

    /// How many commits, merges aside, lead to `tip` and to none of `excluded`.
    pub fn count_without_merges(&self, tip: &str, excluded: &[&str]) -> Result<usize> {
        self.count(&[&["--no-merges", tip, "--not"], excluded].concat())
    }

    /// How many commits lead to `revision` and to no tag, and to no branch outside `prefix`, local
    /// or remote.
    pub fn count_only_under(&self, revision: &str, prefix: &str) -> Result<usize> {
        let [local, remote] = ["", "*/"].map(|start| format!("--exclude={start}{prefix}*"));
        let revisions = [revision, "--not", &local, "--branches", &remote, "--remotes", "--tags"];
        self.skipping_broken_refs().count(&revisions)
    }

    /// Whether HEAD or a branch has a commit that no remote branch or tag has.
    pub fn has_unpushed_commits(&self) -> Result<bool> {
        Ok(self.count(&["-n1", "HEAD", "--branches", "--not", "--remotes", "--tags"])? > 0)
    }

    fn count(&self, revisions: &[&str]) -> Result<usize> {
        Ok(self.run(["rev-list", "--count"].iter().chain(revisions))?.parse()?)
    }

    pub fn commit_time(&self, revision: &str) -> Option<Time> {
        let last = ["log", "-1", "--no-show-signature", "--format=%cI", "--end-of-options"];
        self.run(last.into_iter().chain([revision, "--"])).ok()?.parse().ok()
    }

    /// Every path that any of `commits` touches. A merge touches what it brings in.
    pub fn touched_by(&self, commits: &[Commit]) -> Result<Vec<PathBuf>> {
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        let each =
            "diff-tree --stdin --root --diff-merges=first-parent --no-commit-id -r -z --name-only";
        self.with_input(commits.iter().join("\n") + "\n").paths(each.split(' '))
    }

    /// The newest `most` commits of `revisions`, oldest first and without merges.
    pub fn log_with_renames(&self, revisions: &str, most: usize) -> Result<Vec<LoggedCommit>> {
        let most = format!("--max-count={most}");
        let which = ["log", "--no-merges", "--topo-order", "--reverse", &most];
        let how = ["--root", "--raw", "-z", "--no-show-signature", "--no-color", "--format=%ct %s"];
        let log =
            |renames| self.output(which.into_iter().chain(how).chain([renames, revisions, "--"]));
        // Exact renames can be found without the files' contents, which a partial clone lacks.
        Ok(parse_raw_log(&log("-M").or_else(|_| log("-M100%"))?.stdout))
    }

    /// The text files of `commit` that match one of `globs` and hold one of `words`.
    pub fn files_with(
        &self,
        commit: &str,
        words: &[&str],
        globs: &[String],
    ) -> Result<Vec<String>> {
        let plainly = "grep -l -z -w -F -I --no-color --full-name".split(' ');
        let words = words.iter().flat_map(|word| ["-e", word]);
        let args = plainly.chain(words).chain([commit, "--"]).chain(globs.iter().map(|it| &**it));
        let output = self.clone().with_env("GIT_LITERAL_PATHSPECS", "0").try_run(args)?.text();
        // Each reads `<commit>:<file>`.
        Ok(output.split('\0').filter_map(|it| Some(it.split_once(':')?.1.to_owned())).collect())
    }

    /// The lines of `commit`'s text files that hold any of `texts`, each after the path of its file.
    pub fn lines_with(&self, commit: &str, texts: &[&str]) -> Result<Vec<(String, String)>> {
        let plainly = "grep -z -F -I --no-color --no-line-number --no-column --full-name -f -";
        let git = self.with_input(texts.join("\n")).with_env("GIT_LITERAL_PATHSPECS", "0");
        let output = git.ask(plainly.split(' ').chain([commit, "--", ":/"]))?.unwrap_or_default();
        let parse = |line: &str| {
            let (place, text) = line.split_once('\0')?;
            Some((place.split_once(':')?.1.to_owned(), text.to_owned()))
        };
        Ok(output.lines().filter_map(parse).collect())
    }

    /// The tree that merging two commits gives, or `None` if they conflict.
    pub fn merge_tree(&self, ours: &str, theirs: &str) -> Result<Option<String>> {
        self.ask(["merge-tree", "--write-tree", "--no-messages", ours, theirs])
    }

    /// A commit with the files of `commit` and with `parent`, which then is the base of a merge with
    /// the copy. Git has an option for that only from 2.40.
    pub fn copy_on(&self, commit: &Commit, parent: &Commit) -> Result<Commit> {
        let tree = &self.commit_info(commit)?.tree;
        self.as_identity("sm-tools").commit_tree(tree, &[parent], "copy\n", false)
    }

    /// Makes a commit that is on no branch. No hook runs.
    pub fn commit_tree(
        &self,
        tree: &str,
        parents: &[&str],
        message: impl Into<Vec<u8>>,
        is_signed: bool,
    ) -> Result<Commit> {
        let signing = if is_signed { "--gpg-sign" } else { "--no-gpg-sign" };
        let parents = parents.iter().flat_map(|parent| ["-p", parent]);
        let args = ["commit-tree", signing].into_iter().chain(parents).chain([tree]);
        self.with_input(message).run(args).map(Commit::new)
    }

    /// Makes new commits with the author, the author's date and the encoding of `commit`.
    pub fn as_author_of(&self, commit: &CommitInfo) -> Repo {
        let (name, rest) = split_at_byte(&commit.author, b'<').unwrap_or_default();
        let (email, date) = split_at_byte(rest, b'>').unwrap_or_default();
        let encoding = commit.encoding.as_deref().unwrap_or("UTF-8");
        let date = [b"@", date.trim_ascii()].concat();
        let author =
            [("GIT_AUTHOR_NAME", name), ("GIT_AUTHOR_EMAIL", email), ("GIT_AUTHOR_DATE", &date)];
        let author = author.map(|(key, value)| (key, OsStr::from_bytes(value.trim_ascii())));
        self.clone().with_variables(author).with_setting(format!("i18n.commitEncoding={encoding}"))
    }

    /// Makes new commits with `name` as the name and the address of both author and committer.
    pub fn as_identity(&self, name: &str) -> Repo {
        let keys =
            ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"];
        self.clone().with_variables(keys.map(|key| (key, name)))
    }
}

impl CommitInfo {
    pub fn subject(&self) -> String {
        String::from_utf8_lossy(&self.message).trim().lines().next().unwrap_or_default().to_owned()
    }
}

fn ids(lines: String) -> Vec<Commit> {
    lines.lines().map(Commit::new).collect()
}

/// Reads `:MODE MODE ID ID STATUS` and a path, or two for a rename. Any other field starts a commit.
fn parse_raw_log(raw: &[u8]) -> Vec<LoggedCommit> {
    let mut commits: Vec<LoggedCommit> = Vec::new();
    let mut fields = raw.split(|byte| *byte == 0).map(String::from_utf8_lossy);
    while let Some(field) = fields.next() {
        let field = field.trim_start();
        match commits.last_mut() {
            Some(commit) if field.starts_with(':') => {
                let mut path = fields.next().unwrap_or_default().into_owned();
                if field.contains(" R") {
                    let new = fields.next().unwrap_or_default().into_owned();
                    commit.renames.push((std::mem::replace(&mut path, new.clone()), new));
                }
                commit.files.push(path);
            }
            _ => commits.extend(field.split_once(' ').map(|(seconds, subject)| LoggedCommit {
                seconds: seconds.parse().unwrap_or_default(),
                subject: subject.to_owned(),
                ..LoggedCommit::default()
            })),
        }
    }
    commits
}
