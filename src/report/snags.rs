//! What in a person's repository holds up our git: a hook that hangs, or a lock that nobody will
//! release.

use std::path::Path;
use std::time::Duration;

use itertools::Itertools;

use super::phrases::{clock, roughly};
use super::trouble::{self, Trouble};
use crate::job::Job;
use crate::policy::advice::remedy::Remedy;
use crate::policy::advice::stale_lock::LockFacts;
use crate::repo::{self, GitLock, RunningHook, git_locks, left_by};
use crate::store::Store;
use crate::store::snags::{LateHook, LeftoverRefs};
use crate::util::text::shell_word;
use crate::util::time::Time;

/// How long a hook runs before it is reported: half of the time that it has.
const HANGING: Duration = Duration::from_secs(5 * 60);

/// The snags of these jobs and their projects.
pub fn find<'a>(
    store: &Store,
    jobs: impl Iterator<Item = &'a Job> + Clone,
    since: Time,
    now: Time,
) -> Vec<Trouble> {
    let running = jobs.clone().filter(|job| job.status.is_active());
    let mut found = Vec::from_iter(running.filter_map(|job| hanging_hook(job, now)));
    for root in jobs.map(Job::project).unique() {
        let project = store.project(root);
        let mut report = |error| found.push(trouble::of_error(&error));
        let late = project.late_hooks().map_err(&mut report).unwrap_or_default();
        let left = project.leftover_refs().map_err(&mut report).unwrap_or_default();
        let late = late.iter().filter(|hook| hook.at >= since && hook.file.is_unchanged());
        found.extend(late.map(|hook| late_hook(hook, now)));
        if root.join(".git").exists() || root.join("HEAD").is_file() {
            let left = Vec::from_iter(left.into_iter().map(|(_, left)| left));
            found.extend(git_locks(root).iter().filter_map(|it| stale_lock(it, root, &left, now)));
        }
    }
    found
}

fn hanging_hook(job: &Job, now: Time) -> Option<Trouble> {
    let run = job.run_id.as_ref()?;
    let ours = left_by(run).into_iter().find_map(|git| RunningHook::under(git.pid));
    let hook = ours.or_else(|| RunningHook::of_run(run))?;
    let taken =
        Some(now.since(hook.process.started_at()?.into())).filter(|taken| *taken >= HANGING)?;
    let file = hook.name.as_ref().and_then(|name| {
        Some(repo::repository(job).at(job.own_checkout()).hooks_dir().ok()?.join(name))
    });
    let (slug, project) = (shell_word(job.slug.as_str()), word(job.project()));
    let pause = format!("sm pause {slug} --now --cwd {project}");
    let pause = Remedy { command: pause, does: "end the hook, and stop the job" };
    let detail = format!("{} has waited {} for {hook}", job.slug, roughly(taken));
    let hanging = Trouble::other("hook_hanging", "A git hook hangs", detail);
    Some(hanging.with([pause].into_iter().chain(file.as_deref().map(turn_off))))
}

fn late_hook(LateHook { file, at }: &LateHook, now: Time) -> Trouble {
    let (path, at) = (file.path.display(), clock(*at, now));
    let detail =
        format!("{path} ran out of time at {at}, and each landing may wait for it as long");
    Trouble::other("hook_hanging", "A git hook hangs", detail).with([turn_off(&file.path)])
}

fn turn_off(hook: &Path) -> Remedy {
    Remedy { command: format!("chmod -x {}", word(hook)), does: "turn it off until it is mended" }
}

fn stale_lock(lock: &GitLock, root: &Path, left: &[LeftoverRefs], now: Time) -> Option<Trouble> {
    let holder = lock.possible_holder(root);
    let has_stopped_us = left.iter().any(|left| left.lock.as_ref() == Some(&lock.file));
    let age = now.since(lock.written_at.into());
    LockFacts { age, has_stopped_us, may_be_held: holder.is_some() }.needs_person().then_some(())?;
    let path = &lock.file.path;
    let (cause, command, does) = match holder {
        Some(git) => {
            ("a git that may hold it still runs", format!("ps -fp {}", git.pid), "see that git")
        }
        None => (
            "we see no git that could hold it",
            format!("rm {}", word(path)),
            "once you are sure that none does",
        ),
    };
    let waiting =
        if has_stopped_us { ". Finished jobs keep their refs until it is gone" } else { "" };
    let detail = format!("{} is {} old, and {cause}{waiting}", path.display(), roughly(age));
    Some(
        Trouble::other("git_lock", "A lock is in git's way", detail)
            .with([Remedy { command, does }]),
    )
}

fn word(path: &Path) -> String {
    shell_word(&path.to_string_lossy()).into_owned()
}
