//! Undoes a fast-forward that stopped halfway: git was killed, a write failed, or a commit of the
//! person's came between its files and its ref.
//!
//! Nothing was in the way when it began. So a file that is in the way now is git's work if it
//! holds the whole of what git was writing, or if it went missing or was left with the start of that
//! while git ran. Any other is the person's, and then nothing is touched: the job waits, with a
//! command for them to run.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::route::in_the_way;
use crate::exec::sys::procs::{self, Stat};
use crate::exec::wait;
use crate::job::{Cause, Commit, Job, Landing, Reason, Route};
use crate::repo::git::{common_dir, finish_fast_forward_command, git_dir};
use crate::repo::{Base, Repo};
use crate::store::file;
use crate::util::paths::list;

/// How long git may write files without adding to its trace.
const MAX_UNTRACED: Duration = Duration::from_secs(60);

/// Undoes what the fast-forward wrote. The caller holds the landing lock, and `landing`'s git has
/// ended without moving the base.
pub fn undo(repo: &Repo, job: &Job, landing: &Landing) -> Result<()> {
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
    let for_a_person = || {
        let command = finish_fast_forward_command(top, &base.local_ref(), &range, &left);
        Cause::new(Reason::LandingInterrupted, advice(&base.name, &theirs))
            .with_repair(command)
            .into()
    };
    if can_be_finished && !(left.is_empty() && theirs.is_empty()) {
        return Err(for_a_person());
    }
    restore_to_head(&checkout, &ours).map_err(|error| match can_be_finished {
        true => for_a_person(),
        false => Cause::trouble(Reason::LandingInterrupted, format!("{error:#}")),
    })
}

/// Removes git's lock files, but only those that the landing's own killed git left.
/// Returns the others, which may be the person's.
pub fn remove_our_locks(repo: &Repo, base: &Base, landing: &Landing) -> Result<Vec<PathBuf>> {
    let top = match &landing.route {
        Route::Checkout(top) => top,
        Route::Ref => &repo.dir,
    };
    let present = || git_locks(repo, base, Some(top));
    // A git of the person's, or of their editor's, is usually done in a moment.
    let settled = wait::until(Duration::from_secs(2), || {
        Some(present()).filter(|found| found.is_empty() || are_our_locks(found, landing, top))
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
    let committed = set(checkout.changed_paths(&range.from, &checkout.head()?)?);
    touched.retain(|path| !committed.contains(path));
    let mut damage = Damage::default();
    if touched.is_empty() {
        return Ok(damage);
    }
    let staged_by_them =
        &set(checkout.staged_against("HEAD")?) & &set(checkout.staged_against(&range.to)?);
    let (written, differing) = checkout.with_index_of(&range.to, |index| {
        Ok((set(index.tracked_files()?), set(index.modified_files()?)))
    })?;
    for path in touched {
        let place = checkout.dir.join(&path);
        let is_ours = match place.symlink_metadata() {
            _ if staged_by_them.contains(&path) => false,
            Err(_) => changed_while_git_ran(&place, landing),
            Ok(entry) if !written.contains(&path) => entry.is_dir(),
            Ok(_) if !differing.contains(&path) => true,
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

/// A person deletes and shortens files too, so only the time shows whether git did. For a
/// missing file we use its directory's time. A git that left no trace never started.
fn changed_while_git_ran(place: &Path, landing: &Landing) -> bool {
    let modified = |path: &Path| path.symlink_metadata().ok()?.modified().ok();
    let times = place.ancestors().find_map(modified).zip(modified(&landing.trace));
    times.is_some_and(|(changed, last_traced)| changed <= last_traced + MAX_UNTRACED)
}

fn set(paths: Vec<PathBuf>) -> HashSet<PathBuf> {
    paths.into_iter().collect()
}

/// Whether a file holds the first bytes of what checking it out from `commit` writes.
fn is_start_of(checkout: &Repo, commit: &Commit, path: &Path) -> Result<bool> {
    // A size limit that cut the file short may cut this output short too, but no sooner.
    let whole = checkout.filtered_contents(commit, path)?;
    Ok(whole.starts_with(&fs::read(checkout.dir.join(path))?))
}

/// Makes `paths` as HEAD has them. Each is missing or whole at every moment, so this can be cut
/// short too.
fn restore_to_head(checkout: &Repo, paths: &[PathBuf]) -> Result<()> {
    let top = &checkout.dir;
    // Remove the files first, as they may be what fills the disk.
    for path in paths {
        let _ = fs::remove_file(top.join(path));
    }
    checkout.unstage(paths)?;
    let tracked = set(checkout.tracked_files()?);
    let (tracked, added): (Vec<_>, Vec<_>) =
        paths.iter().cloned().partition(|path| tracked.contains(path));
    for path in added {
        let mut above = path.ancestors().skip(1).filter(|dir| *dir != Path::new(""));
        // This stops at the first directory that is not empty.
        let _ = above.try_for_each(|dir| fs::remove_dir(top.join(dir)));
    }
    let scratch = tempfile::Builder::new().prefix("sm-undo-").tempdir_in(git_dir(top))?;
    checkout.check_out_paths(&tracked, Some(scratch.path()))?;
    for path in tracked {
        let place = top.join(&path);
        let made = place.parent().map_or(Ok(()), fs::create_dir_all);
        made.and_then(|()| fs::rename(scratch.path().join(&path), &place))
            .with_context(|| format!("cannot put back {}", place.display()))?;
    }
    Ok(())
}

/// What a person must know before they finish the fast-forward. They have `edited` some of its files.
fn advice(base: &str, edited: &[PathBuf]) -> String {
    let caution = match edited {
        [] => String::new(),
        paths => format!(" and you have copied your changes to {}", list(paths)),
    };
    format!(
        "a fast-forward of {base} was cut short. Once no git runs there{caution}, one command finishes it, overwriting only the files that the job changes"
    )
}

/// File times come from a clock that ticks this slowly, at worst.
const CLOCK_STEP: Duration = Duration::from_millis(10);

/// The lock files that exist now and would stop git from moving `base`.
pub fn git_locks(repo: &Repo, base: &Base, checkout: Option<&Path>) -> Vec<PathBuf> {
    let of_checkout =
        |top| ["index.lock", "HEAD.lock", "ORIG_HEAD.lock"].map(|name| git_dir(top).join(name));
    let of_ref = common_dir(&repo.dir).join(base.local_ref() + ".lock");
    let locks = checkout.into_iter().flat_map(of_checkout).chain([of_ref]);
    locks.filter(|lock| lock.exists()).collect()
}

/// Whether a landing's git ended by itself, and so took its locks with it. In the format of
/// `GIT_TRACE2_PERF`, its own lines start with `d0`, and the last of them is then `atexit`.
pub fn ended_by_itself(landing: &Landing) -> bool {
    let trace = fs::read(&landing.trace).unwrap_or_default();
    let trace = String::from_utf8_lossy(&trace);
    let last = trace.lines().rfind(|line| line.starts_with("d0 "));
    last.is_some_and(|line| line.split('|').nth(2).map(str::trim) == Some("atexit"))
}

/// Whether `landing`'s git left all of these locks.
///
/// None existed when it started, and git gives up at once on a lock that is taken. So a lock that was
/// made while it still showed signs of life was its own. A lock from before a reboot has no owner.
fn are_our_locks(locks: &[PathBuf], landing: &Landing, checkout: &Path) -> bool {
    let tip = &landing.cleared.candidate().tip;
    let names_our_commit =
        |lock: &&PathBuf| fs::read_to_string(lock).is_ok_and(|text| text.trim_end() == &**tip);
    let signs = locks.iter().filter(names_our_commit).chain([&landing.trace]);
    let last_seen = signs.filter_map(|path| path.metadata().ok()?.modified().ok()).max();
    let dead_since = last_seen.map(|time| time + CLOCK_STEP).max(procs::boot_time());
    let is_old = |lock: &PathBuf| made_at(lock).is_some_and(|made| Some(made) <= dead_since);
    !ended_by_itself(landing) && locks.iter().all(is_old) && !has_running_git(checkout)
}

fn made_at(path: &Path) -> Option<SystemTime> {
    let file = path.metadata().ok()?;
    file.created().or_else(|_| file.modified()).ok()
}

/// Whether a git that may hold a lock runs in `checkout`. Git moves to the top level before it takes
/// one. Each supervisor's `cat-file` is there too, but takes none.
fn has_running_git(checkout: &Path) -> bool {
    let only_reads = |git: &Stat| {
        git.process.arguments().is_some_and(|words| words.iter().any(|it| it == "cat-file"))
    };
    let mut gits = procs::all().into_iter().filter(|stat| stat.name == "git");
    gits.any(|git| git.process.cwd().is_some_and(|cwd| cwd == checkout) && !only_reads(&git))
}
