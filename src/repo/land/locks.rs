//! Git's lock files. We remove one only if the git that took it was ours, and is dead.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::exec::sys::procs::{self, Stat};
use crate::job::Landing;
use crate::repo::git::{common_dir, git_dir};
use crate::repo::{Base, Repo};

/// File times come from a clock that ticks this slowly, at worst.
const CLOCK_STEP: Duration = Duration::from_millis(10);

/// The lock files that exist now and would stop git from moving `base`.
pub fn present(repo: &Repo, base: &Base, checkout: Option<&Path>) -> Vec<PathBuf> {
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
pub fn are_ours(locks: &[PathBuf], landing: &Landing, checkout: &Path) -> bool {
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
