//! What happens after an agent run: one function, whose first matching row wins.

use std::time::Duration;

use crate::base::text;
use crate::base::time::brief;
use crate::config::Limits;
use crate::job::{Job, Reason, Stop};
use crate::schedule::ledger::trouble_of;
use crate::transcript::{Classification, Outcome, Verdict};

/// Runs in a row that someone else's dirty files may block.
const BLOCKED_RUNS: u32 = 3;

/// What the agent left behind.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// Its commits change something, or it wrote its artifacts.
    pub has_result: bool,
    pub uncommitted: Vec<String>,
    /// Committed paths that `copy`, `link` or set-up put there.
    pub shared: Vec<String>,
    pub missing_artifacts: Vec<String>,
    pub submodules: Vec<String>,
    /// Commits of the job's are on the base, and we didn't put them there.
    pub moved_base: bool,
    /// In place: what was dirty before the job.
    pub foreign: Vec<String>,
}

impl Findings {
    pub fn holds_work(&self) -> bool {
        self.has_result || self.moved_base || !self.uncommitted.is_empty()
    }
}

pub struct Facts<'a> {
    /// With this run's time and cost counted.
    pub job: &'a Job,
    pub run: &'a Classification,
    pub stop: Option<Stop>,
    pub disk_full: bool,
    pub found: &'a Findings,
    pub limits: &'a Limits,
}

/// A reason, and the sentence that goes with it.
#[derive(Clone, Debug, PartialEq)]
pub struct Why {
    pub reason: Reason,
    pub detail: String,
}

impl Why {
    pub fn new(reason: Reason, detail: impl Into<String>) -> Why {
        Why { reason, detail: detail.into() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    /// Rebase, gate and land.
    Land,
    /// It passed and changed nothing: someone else may have done the work.
    NothingChanged,
    /// Resume the session now. Spends an attempt.
    SendBack(Why),
    /// Resume it in a later run. Spends an interruption.
    Resume(Why),
    /// No fault of the job's. Spends nothing.
    Wait(Why),
    /// Wait for these paths of someone else's to be clean.
    AwaitClean(Vec<String>),
    Park(Why),
}

pub fn decide(facts: &Facts) -> Decision {
    use Decision::{AwaitClean, Land, NothingChanged, Park, Resume, SendBack, Wait};
    let Facts { job, run, stop, found, limits, .. } = *facts;
    let passed = run.verdict == Some(Verdict::Pass);
    let fault = fault_in(found).filter(|_| passed);
    let error = || run.error.clone().unwrap_or_else(|| "the agent gave no cause".into());
    let send_back = |why| unless_spent(job, limits, SendBack(why));

    if found.moved_base {
        return Park(Why::new(
            Reason::BaseMoved,
            "its commits reached the base branch without passing the gate",
        ));
    }
    if passed && found.has_result && fault.is_none() {
        return match &found.submodules[..] {
            [] => Land,
            paths => Park(Why::new(
                Reason::SubmoduleChanged,
                format!("it moves a submodule: {}", list(paths)),
            )),
        };
    }
    if facts.disk_full {
        return Wait(Why::new(Reason::DiskFull, "the disk filled up while the agent ran"));
    }
    if stop == Some(Stop::JobTime) && !run.replied {
        return Wait(Why::new(Reason::Transient, "the model never answered"));
    }
    if let Some(why) = exhausted(job, limits, stop) {
        return Park(why);
    }
    match (run.verdict, run.outcome) {
        (Some(Verdict::Fail), _) => {
            let why = run.verdict_reason.as_deref().unwrap_or("it gave no reason");
            Park(Why::new(Reason::AgentFail, format!("the agent failed: {why}")))
        }
        (Some(Verdict::BlockedByForeignWip), _) => {
            let paths = &run.foreign_wip_paths;
            if paths.is_empty() || !paths.iter().all(|path| is_among(path, &found.foreign)) {
                let detail = format!(
                    "the agent blamed files that were not dirty before it began: {}",
                    list(paths)
                );
                Park(Why::new(Reason::AgentFail, detail))
            } else if job.work.blocked_runs + 1 >= BLOCKED_RUNS {
                let detail = format!(
                    "uncommitted work blocked it {BLOCKED_RUNS} times in a row: {}",
                    list(paths)
                );
                Park(Why::new(Reason::BlockedByForeignWip, detail))
            } else {
                AwaitClean(paths.clone())
            }
        }
        (_, Outcome::Failed) => Park(Why::new(Reason::AgentError, error())),
        (_, Outcome::Budget) => Park(Why::new(Reason::JobUsd, error())),
        (Some(Verdict::Pass), _) => fault.map_or(NothingChanged, send_back),
        (None, Outcome::Success) => {
            send_back(Why::new(Reason::NoVerdict, "the agent ended without a verdict"))
        }
        (None, Outcome::MaxTurns) => {
            send_back(Why::new(Reason::MaxTurns, "the agent ran out of turns"))
        }
        (None, outcome) => match (trouble_of(outcome), stop) {
            (Some(reason), _) => Wait(Why::new(reason, error())),
            (None, Some(Stop::Person)) => Wait(Why::new(Reason::Paused, "a person stopped it")),
            (None, Some(Stop::Idle)) => {
                let detail = format!("the agent printed nothing for {}", brief(limits.idle));
                unless_spent(job, limits, Resume(Why::new(Reason::Idle, detail)))
            }
            (None, _) => {
                let why = Why::new(Reason::Interrupted, "the agent was killed before it finished");
                unless_spent(job, limits, Resume(why))
            }
        },
    }
}

/// Whether a resumed session is missing, or is one that the model will not take as it stands.
pub fn is_unresumable(run: &Classification) -> bool {
    run.resume_failed || (run.outcome == Outcome::Failed && !run.replied)
}

/// Parks the job instead, where the counter that `decision` needs is spent.
pub fn unless_spent(job: &Job, limits: &Limits, decision: Decision) -> Decision {
    let (why, key, limit) = match decision {
        Decision::SendBack(why) if job.attempts >= limits.attempts => {
            (why, "attempts", limits.attempts)
        }
        Decision::Resume(why) if job.interruptions >= limits.interruptions => {
            (why, "interruptions", limits.interruptions)
        }
        Decision::SendBack(why) if exhausted(job, limits, None).is_some() => {
            let detail = format!("{}; it has no time or money left to try again", why.detail);
            return Decision::Park(Why { detail, ..why });
        }
        other => return other,
    };
    Decision::Park(Why {
        detail: format!("{}; limits.{key} ({limit}) is spent", why.detail),
        ..why
    })
}

/// The agent time that a job has left.
pub fn time_left(job: &Job, limits: &Limits) -> Duration {
    limits
        .job_time
        .saturating_sub(Duration::try_from_secs_f64(job.agent_seconds).unwrap_or_default())
}

/// The money that a job has left, if there is a limit. A `reset` gives it the whole limit again.
pub fn usd_left(job: &Job, limits: &Limits) -> Option<f64> {
    Some(limits.job_usd? - (job.cost_usd.unwrap_or(0.0) - job.work.reset_usd))
}

/// Why the job may have no more agent time.
pub fn exhausted(job: &Job, limits: &Limits, stop: Option<Stop>) -> Option<Why> {
    if stop == Some(Stop::JobTime) || time_left(job, limits).is_zero() {
        let detail = format!("it has had its limits.job_time of {}", brief(limits.job_time));
        return Some(Why::new(Reason::JobTime, detail));
    }
    let spent = stop == Some(Stop::JobUsd) || usd_left(job, limits).is_some_and(|left| left <= 0.0);
    let cost = job.cost_usd.unwrap_or(0.0);
    spent.then(|| {
        Why::new(Reason::JobUsd, format!("it has cost ${cost:.2}, and reached limits.job_usd"))
    })
}

/// What keeps a PASS from the gate.
pub fn fault_in(found: &Findings) -> Option<Why> {
    let faults = [
        (&found.uncommitted, Reason::UncommittedChanges, "left uncommitted"),
        (&found.shared, Reason::SharedPathCommitted, "committed, but not the job's to commit"),
        (&found.missing_artifacts, Reason::ArtifactMissing, "not written, or empty"),
    ];
    let (paths, reason, what) = faults.into_iter().find(|(paths, ..)| !paths.is_empty())?;
    Some(Why::new(reason, format!("{what}: {}", list(paths))))
}

/// Whether `path` is one of `paths`, or a directory that holds one, as `git status` shortens them.
pub fn is_among(path: &str, paths: &[String]) -> bool {
    let path = path.trim_start_matches("./");
    !path.is_empty() && paths.iter().any(|known| std::path::Path::new(known).starts_with(path))
}

/// The first few of `paths`, for a sentence.
pub fn list(paths: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 12;
    let shown: Vec<_> =
        paths.iter().take(SHOWN).map(|path| text::one_line(path.as_ref())).collect();
    match paths.len().checked_sub(SHOWN) {
        Some(more @ 1..) => format!("{} and {more} more", shown.join(", ")),
        _ if shown.is_empty() => "none".into(),
        _ => shown.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Default)]
    struct Case {
        job: Job,
        run: Classification,
        stop: Option<Stop>,
        disk_full: bool,
        found: Findings,
    }

    fn ran(outcome: Outcome, verdict: Option<Verdict>) -> Case {
        let found = Findings { has_result: true, ..Findings::default() };
        Case {
            run: Classification { outcome, verdict, replied: true, ..Classification::default() },
            found,
            ..Case::default()
        }
    }

    fn pass() -> Case {
        ran(Outcome::Success, Some(Verdict::Pass))
    }

    impl Case {
        fn with(mut self, change: impl FnOnce(&mut Case)) -> Case {
            change(&mut self);
            self
        }

        fn decided(&self) -> String {
            let Case { job, run, stop, disk_full, found } = self;
            let limits = &Limits { job_usd: Some(10.0), ..Limits::default() };
            match decide(&Facts { job, run, stop: *stop, disk_full: *disk_full, found, limits }) {
                Decision::SendBack(why) => format!("send back {}", why.reason),
                Decision::Resume(why) => format!("resume {}", why.reason),
                Decision::Wait(why) => format!("wait {}", why.reason),
                Decision::Park(why) => format!("park {}", why.reason),
                other => format!("{other:?}"),
            }
        }
    }

    #[test]
    fn the_first_row_that_matches_wins() {
        use Outcome::*;
        let a = || vec!["a".to_owned()];
        let table = [
            (pass(), "Land"),
            (ran(RateLimited, Some(Verdict::Pass)), "Land"),
            (pass().with(|c| (c.job.attempts, c.job.agent_seconds) = (3, 1e6)), "Land"),
            (pass().with(|c| c.found.moved_base = true), "park base_moved"),
            (pass().with(|c| c.found.submodules = a()), "park submodule_changed"),
            (pass().with(|c| c.found.uncommitted = a()), "send back uncommitted_changes"),
            (pass().with(|c| c.found.shared = a()), "send back shared_path_committed"),
            (pass().with(|c| c.found.missing_artifacts = a()), "send back artifact_missing"),
            (
                pass().with(|c| (c.found.uncommitted, c.job.attempts) = (a(), 3)),
                "park uncommitted_changes",
            ),
            (pass().with(|c| c.found.has_result = false), "NothingChanged"),
            (ran(Success, Some(Verdict::Fail)), "park agent_fail"),
            (ran(Success, Some(Verdict::Fail)).with(|c| c.disk_full = true), "wait disk_full"),
            (ran(Failed, None), "park agent_error"),
            (ran(Budget, None), "park job_usd"),
            (ran(Success, None), "send back no_verdict"),
            (ran(Success, None).with(|c| c.job.cost_usd = Some(10.0)), "park job_usd"),
            (ran(MaxTurns, None), "send back max_turns"),
            (ran(NoResult, None), "resume interrupted"),
            (ran(Interrupted, None).with(|c| c.job.interruptions = 5), "park interrupted"),
            (ran(NoResult, None).with(|c| c.stop = Some(Stop::Idle)), "resume idle"),
            (ran(NoResult, None).with(|c| c.stop = Some(Stop::JobTime)), "park job_time"),
            (
                ran(NoResult, None)
                    .with(|c| (c.stop, c.run.replied) = (Some(Stop::JobTime), false)),
                "wait transient",
            ),
            (ran(NoResult, None).with(|c| c.job.agent_seconds = 4.0 * 3600.0), "park job_time"),
            (
                ran(NoResult, None)
                    .with(|c| (c.stop, c.job.interruptions) = (Some(Stop::Person), 5)),
                "wait paused",
            ),
        ];
        for (index, (case, expected)) in table.iter().enumerate() {
            assert_eq!(case.decided(), *expected, "row {index}");
        }
    }

    #[test]
    fn a_limit_or_an_outage_fails_no_job_even_with_its_counters_spent() {
        use Outcome::*;
        for outcome in [RateLimited, Transient, Auth, Billing, LaunchFailed] {
            let case = ran(outcome, None).with(|c| (c.job.attempts, c.job.interruptions) = (3, 5));
            assert!(case.decided().starts_with("wait "), "{outcome:?}");
        }
    }

    #[test]
    fn only_files_that_were_dirty_before_can_be_blamed() {
        let blamed = |paths: &[&str], blocked_runs| {
            let case = ran(Outcome::Success, Some(Verdict::BlockedByForeignWip)).with(|c| {
                c.run.foreign_wip_paths = paths.iter().map(ToString::to_string).collect();
                c.found.foreign = vec!["a.txt".into(), "src/b.rs".into()];
                c.job.work.blocked_runs = blocked_runs;
            });
            case.decided()
        };
        assert!(blamed(&["a.txt", "src/"], 1).starts_with("AwaitClean"));
        assert_eq!(blamed(&["a.txt"], 2), "park blocked_by_foreign_wip");
        assert_eq!(blamed(&["a.txt", "mine.txt"], 0), "park agent_fail");
        assert_eq!(blamed(&[], 0), "park agent_fail");
    }
}
