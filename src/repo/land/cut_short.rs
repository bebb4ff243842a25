//! Undoes a fast-forward that stopped halfway: git was killed, a write failed, or a commit of the
//! person's came between its files and its ref.
//!
//! Nothing was in the way when it began. So a file that is in the way now is git's work if it
//! holds the whole of what git was writing, or if it went missing or was left with the start of that
//! while git ran. Any other is the person's, and then nothing is touched: the job waits, with a
//! command for them to run.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Error, Result};

use super::locks;
use super::route::in_the_way;
use crate::exec::wait;
use crate::job::{Commit, Job, Landing, Range, Reason, Route, Why};
use crate::repo::git::{Base, Repo, changed, git_dir, path_list, with_index_of};
use crate::store::file;
use crate::util::paths::list;
use crate::util::text::shell_word;

/// How long git may write files without adding to its trace.
const SILENCE: Duration = Duration::from_secs(60);

/// The caller holds the landing lock, and `landing`'s git has ended without moving the base.
pub fn mend(repo: &Repo, job: &Job, landing: &Landing) -> Result<()> {
    let base = Base::known(repo, job)?;
    let range = landing.cleared.range();
    let left = remove_our_locks(repo, &base, landing)?;
    let Route::Checkout(top) = &landing.route else { return Ok(()) };
    if !top.exists() {
        return Ok(());
    }
    let checkout = repo.at(top);
    let Damage { ours, theirs } = damage(&checkout, landing)?;
    // With nothing of ours there, whatever is in the way just blocks the next try.
    if ours.is_empty() {
        return Ok(());
    }
    let can_be_finished = base.tip == range.from && checkout.branch()?.as_ref() == Some(&base.name);
    let for_a_person = || needs_a_person(&base, top, &range, &left, &theirs);
    if can_be_finished && !(left.is_empty() && theirs.is_empty()) {
        return Err(for_a_person());
    }
    put_back(&checkout, &ours).map_err(|error| match can_be_finished {
        true => for_a_person(),
        false => Why::trouble(Reason::LandingInterrupted, format!("{error:#}")),
    })
}

/// Returns the locks that are left, which may be the person's.
pub fn remove_our_locks(repo: &Repo, base: &Base, landing: &Landing) -> Result<Vec<PathBuf>> {
    let top = match &landing.route {
        Route::Checkout(top) => top,
        Route::Ref => &repo.dir,
    };
    let present = || locks::present(repo, base, Some(top));
    // A git of the person's, or of their editor's, is usually done in a moment.
    let settled = wait::until(Duration::from_secs(2), || {
        Some(present()).filter(|found| found.is_empty() || locks::are_ours(found, landing, top))
    });
    settled.iter().flatten().try_for_each(|lock| file::remove(lock))?;
    Ok(present())
}

/// The paths that a landing changes, and that are not as the checkout's HEAD has them.
#[derive(Default)]
struct Damage {
    ours: Vec<PathBuf>,
    theirs: Vec<PathBuf>,
}

fn damage(checkout: &Repo, landing: &Landing) -> Result<Damage> {
    let range = &landing.cleared.range();
    let mut touched = in_the_way(checkout, range)?;
    // What has been committed since is no longer half done, whoever wrote it.
    let committed = set(changed(checkout, &range.from, &checkout.head()?)?);
    touched.retain(|path| !committed.contains(path));
    let mut damage = Damage::default();
    if touched.is_empty() {
        return Ok(damage);
    }
    let staged = |commit: &str| {
        checkout.paths(["diff-index", "--cached", "-z", "--name-only", commit, "--"]).map(set)
    };
    let staged_by_them = &staged("HEAD")? & &staged(&range.to)?;
    let (written, unlike) = with_index_of(checkout, &range.to, |aside| {
        let list = |which| aside.paths(["ls-files", "-z", which]).map(set);
        Ok((list("--cached")?, list("--modified")?))
    })?;
    for path in touched {
        let place = checkout.dir.join(&path);
        let is_ours = match place.symlink_metadata() {
            _ if staged_by_them.contains(&path) => false,
            Err(_) => changed_while_git_ran(&place, landing),
            Ok(entry) if !written.contains(&path) => entry.is_dir(),
            Ok(_) if !unlike.contains(&path) => true,
            Ok(entry) => {
                entry.is_file()
                    && changed_while_git_ran(&place, landing)
                    && is_start_of(checkout, &range.to, &path)?
            }
        };
        if is_ours { &mut damage.ours } else { &mut damage.theirs }.push(path);
    }
    Ok(damage)
}

/// A person deletes and shortens files too, so only the time tells their doing from git's. That of a
/// missing file is its directory's. A git with no trace never started.
fn changed_while_git_ran(place: &Path, landing: &Landing) -> bool {
    let modified = |path: &Path| path.symlink_metadata().ok()?.modified().ok();
    let times = place.ancestors().find_map(modified).zip(modified(&landing.trace));
    times.is_some_and(|(changed, last_traced)| changed <= last_traced + SILENCE)
}

fn set(paths: Vec<PathBuf>) -> HashSet<PathBuf> {
    paths.into_iter().collect()
}

/// Whether a file holds the first bytes of what checking it out from `commit` writes.
fn is_start_of(checkout: &Repo, commit: &Commit, path: &Path) -> Result<bool> {
    let object = OsString::from_iter([commit.as_ref(), ":".as_ref(), path.as_os_str()]);
    // The limit that cut the file short may cut this short too, but no sooner.
    let whole = checkout.try_run(["cat-file".as_ref(), "--filters".as_ref(), &*object])?.stdout;
    Ok(whole.starts_with(&fs::read(checkout.dir.join(path))?))
}

/// Makes `paths` as HEAD has them. Each is missing or whole at every moment, so this can be cut
/// short too.
fn put_back(checkout: &Repo, paths: &[PathBuf]) -> Result<()> {
    let top = &checkout.dir;
    let unstage = ["reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul"];
    // They go first, as they may be what fills the disk.
    for path in paths {
        let _ = fs::remove_file(top.join(path));
    }
    checkout.with_input(path_list(":(literal)", paths)).run(unstage)?;
    let tracked = set(checkout.paths(["ls-files", "-z"])?);
    let (tracked, added): (Vec<_>, Vec<_>) =
        paths.iter().cloned().partition(|path| tracked.contains(path));
    for path in added {
        let mut above = path.ancestors().skip(1).filter(|dir| *dir != Path::new(""));
        // It stops at the first that still holds anything.
        let _ = above.try_for_each(|dir| fs::remove_dir(top.join(dir)));
    }
    let scratch = tempfile::Builder::new().prefix("sm-undo-").tempdir_in(git_dir(top))?;
    let prefix = format!("--prefix={}/", scratch.path().display());
    checkout.with_input(path_list("", &tracked)).run([
        "checkout-index",
        &prefix,
        "-z",
        "--stdin",
    ])?;
    for path in tracked {
        let place = top.join(&path);
        let made = place.parent().map_or(Ok(()), fs::create_dir_all);
        made.and_then(|()| fs::rename(scratch.path().join(&path), &place))
            .with_context(|| format!("cannot put back {}", place.display()))?;
    }
    Ok(())
}

fn needs_a_person(
    base: &Base,
    top: &Path,
    range: &Range,
    locks: &[PathBuf],
    edited: &[PathBuf],
) -> Error {
    let caution = match edited {
        [] => String::new(),
        paths => format!(" and you have copied your changes to {}", list(paths)),
    };
    let detail = format!(
        "a fast-forward of {} was cut short. Once no git runs there{caution}, one command finishes it, overwriting only the files that the job changes",
        base.name
    );
    Why::new(Reason::LandingInterrupted, detail).with_repair(repair(base, top, range, locks)).into()
}

/// A shell command that finishes a fast-forward. It does nothing once the checkout has moved on.
fn repair(base: &Base, top: &Path, Range { from, to }: &Range, locks: &[PathBuf]) -> String {
    let word = |path: &Path| shell_word(&path.to_string_lossy()).into_owned();
    let branch = shell_word(&base.local_ref()).into_owned();
    let mut steps = vec![
        format!("cd {}", word(top)),
        format!("test \"$(git symbolic-ref HEAD) $(git rev-parse HEAD)\" = {branch}\\ {from}"),
    ];
    steps.extend(locks.iter().map(|lock| format!("rm -f {}", word(lock))));
    steps.push(format!("git read-tree --no-recurse-submodules --reset -u {from} {to}"));
    steps.push(format!("git update-ref {branch} {to} {from}"));
    steps.join(" && ")
}
