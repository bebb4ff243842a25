//! The commands that move a job on. Every reason has at least one, so no job is at a dead end.
//!
//! Every command can be pasted as it is. The most likely one comes first, and a command that skips
//! a check never does.

use std::path::Path;

use serde::Serialize;

use crate::config::{DEFAULT_AGENT, SHARED_FILE, TRUST_COMMAND, TrustChange};
use crate::job::{Commit, Hold, Job, Reason, Scope, Slug, Status};
use crate::util::text::shell_word;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Remedy {
    pub command: String,
    /// What the command does, in a few words.
    pub does: &'static str,
}

/// What a command must know about the machine that it will be pasted on.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub config_file: &'a Path,
    /// Whether more than one project has a job of this name.
    pub is_ambiguous: &'a dyn Fn(&Slug) -> bool,
    /// Whether a job's base is a remote's branch, on which nothing can be accepted.
    pub has_remote_base: &'a dyn Fn(&Job) -> bool,
    /// The latest commit in a job's room.
    pub tip_of: &'a dyn Fn(&Job) -> Option<Commit>,
}

#[derive(Clone, Copy)]
enum Advice {
    /// A command for this job, the flags that follow the job's name, and a description.
    Own(&'static str, &'static str, &'static str),
    /// The same three parts, for the job that this job waits for.
    Root(&'static str, &'static str, &'static str),
    /// `sm-queue accept` with these flags. It is offered only if the job has work to land, and
    /// names that work's commit.
    Accept(&'static str, &'static str),
    Plain(&'static str, &'static str),
    Configure(&'static str),
    /// Sends the job's branch to the remote that its base is on.
    Push,
    /// The repair command that is stored with the job's reason, if any.
    Repair,
    /// Logs in to the agent that is held.
    LogIn,
    /// Changes the trust in the `.sm.toml` of the job's base, as the hold asks.
    Trust,
    /// Ends the pause that the hold is for.
    Unpause,
}
use Advice::*;

const RETRY: Advice = Own("sm retry", "", "try again (-m adds advice)");
const ACCEPT: Advice = Accept("", "gate it and land it");
const TAKE: Advice = Own("sm queue take", "", "finish it yourself");
const INVESTIGATE: Advice = Own("sm queue investigate", "", "find the cause");
const DONE: Advice = Own("sm queue archive", " --done", "close it as done");
const DROP: Advice = Own("sm cancel", "", "give it up");
const EDIT: Advice = Own("sm queue edit", "", "correct its task file");
const ADOPT: Advice = Own("sm queue adopt", "", "let it run");
const START: Advice = Own("sm queue start", "", "start it anyway");
const NOW: Advice = Plain("sm resume", "try again now");
const REPAIRED: Advice = Plain("sm resume", "once that is put right");
const DOCTOR: Advice = Plain("sm doctor", "find what is wrong");
const SWEEP: Advice = Plain("sm retention --apply", "free old runs and worktrees");
const WATCH: Advice = Plain("sm status --watch", "it starts by itself");

/// The commands for a job. `hold` is why the job waits, if it does.
pub fn remedies(job: &Job, hold: Option<&Hold>, context: Context) -> Vec<Remedy> {
    let offered: &[Advice] = match (job.status, hold, &job.reason) {
        (Status::Pending, Some(hold), _) => for_reason(&hold.reason, Some(hold)),
        (Status::Pending, None, _) => &[Plain("sm tick", "start it now")],
        (Status::Running | Status::Investigating, ..) => &[Own("sm log", " -f", "follow it")],
        (Status::Completed, ..) if job.has_unread_notes() => {
            &[Own("sm queue read", "", "mark it as read"), Own("sm show", "", "see its report")]
        }
        (Status::Completed, ..) if job.findings.is_some() => {
            &[Own("sm show", "", "read its findings")]
        }
        (Status::Completed, ..) if job.landed_commit.is_none() => &[],
        (Status::Completed, ..) => {
            &[Own("sm diff", "", "read it"), Own("sm revert", "", "take it back")]
        }
        (Status::Skipped, ..) => &[Own("sm retry", " --force", "once its task file is back")],
        (Status::Cancelled, ..) if job.is_gone() && job.reverts.is_some() => {
            &[Own("sm queue archive", "", "put it away")]
        }
        (Status::Cancelled, ..) if job.is_gone() => &[
            Own("sm accept", "", "land its commits again"),
            Own("sm retry", "", "have it done anew"),
            Own("sm queue archive", " --done", "if it is there, or not needed"),
            Own("sm queue archive", "", "give it up"),
        ],
        (Status::Cancelled, ..) => &[Own("sm retry", "", "queue it again")],
        (Status::Quarantined, _, Some(Reason::PrdUnreadable)) => &[EDIT, ADOPT, DROP],
        (Status::Quarantined, ..) => &[ADOPT, DROP],
        // Only a project that lands by pull request offers work for a remote base.
        (Status::NeedsReview, ..)
            if job.finished_work().is_some() && (context.has_remote_base)(job) =>
        {
            match job.reason {
                Some(Reason::NoGate) => &[Accept("", "open its pull request anyway"), RETRY, DROP],
                _ => &[
                    Own("sm diff", "", "read it"),
                    Plain("sm forge sync", "ask the forge now"),
                    RETRY,
                    DROP,
                ],
            }
        }
        (Status::NeedsReview, _, Some(Reason::AwaitingApproval | Reason::NoGate))
            if (context.has_remote_base)(job) =>
        {
            &[Push, RETRY, DROP]
        }
        (Status::NeedsReview | Status::Failed, _, Some(reason)) => for_reason(reason, None),
        (Status::NeedsReview | Status::Failed, _, None) => &[RETRY, ACCEPT, DROP],
    };
    offered.iter().filter_map(|advice| render(*advice, job, hold, context)).collect()
}

/// What can be done about a hold on the whole queue.
pub fn for_queue(hold: &Hold, context: Context) -> Vec<Remedy> {
    let offered = for_reason(&hold.reason, Some(hold)).iter();
    let general =
        offered.filter(|advice| matches!(advice, Plain(..) | Configure(_) | LogIn | Unpause));
    general.filter_map(|advice| render(*advice, &Job::default(), Some(hold), context)).collect()
}

pub fn trust(project: &Path) -> Remedy {
    let command = format!("{TRUST_COMMAND} {}", shell_word(&project.to_string_lossy()));
    Remedy { command, does: "read its settings, and trust them" }
}

/// The command that makes `change` for the `.sm.toml` on `base`, or else for the one on disk.
pub fn change_trust(project: &Path, base: Option<&str>, change: &TrustChange) -> Remedy {
    let git = |checkout: &Path| format!("git -C {}", shell_word(&checkout.to_string_lossy()));
    let Remedy { command, does } = trust(project);
    match (change, base) {
        (TrustChange::Renew, None) => Remedy { command, does },
        (TrustChange::Renew, Some(base)) => {
            Remedy { command: format!("{command} --base {}", shell_word(base)), does }
        }
        (TrustChange::Commit { checkout }, _) => Remedy {
            command: format!("{} commit -m 'Update {SHARED_FILE}' -- {SHARED_FILE}", git(checkout)),
            does: "commit the settings that you trusted",
        },
        (TrustChange::Merge { checkout }, base) => Remedy {
            command: format!(
                "{} diff {} -- {SHARED_FILE}",
                git(checkout),
                shell_word(base.unwrap_or("HEAD"))
            ),
            does: "see what to commit to that branch",
        },
        (TrustChange::Revoke, _) => Remedy {
            command: command + " --revoke",
            does: "go on without its settings and its gate",
        },
    }
}

/// Whether waiting alone is unlikely to end a hold.
pub fn needs_person(reason: &Reason) -> bool {
    use Reason::*;
    matches!(reason, Auth | Billing | LaunchFailed | SetupFailed | GitFailed | DiskFull | Disk)
        || matches!(reason, BaseMissing | LandingBlocked | LandingInterrupted | PrdUnreadable)
        || matches!(reason, UnresolvedDependency | DependencyCycle | BlockedByForeignWip | Paused)
        || matches!(reason, ConfigMismatch | NoSandbox | AgentError | BaseRed)
}

/// The commands for a held job or, with no `hold`, for a parked one.
fn for_reason(reason: &Reason, hold: Option<&Hold>) -> &'static [Advice] {
    use Reason::*;
    match (reason, hold) {
        (GateRed, None) => &[RETRY, TAKE, INVESTIGATE, Accept(" --force", "land it red")],
        (GateBroken, None) => &[
            Own("sm queue edit", "", "correct its gate"),
            Accept("", "once the gate can run"),
            DROP,
        ],
        (SandboxDenied, None) => {
            &[Configure("add that line, if you trust it"), Accept("", "once it is allowed"), RETRY]
        }
        (ConflictMarkers | SecretCommitted | TestsWeakened | ReviewRejected, None) => {
            &[RETRY, Accept("", "if you disagree"), TAKE]
        }
        (MergeConflict | SharedPathCommitted, None) => &[RETRY, TAKE],
        (UncommittedChanges, None) => {
            &[Own("sm tell", " 'Commit your work'", "have it commit"), TAKE]
        }
        (NoVerdict, None) => &[ACCEPT, RETRY, TAKE],
        (AgentFail | AgentError | ArtifactMissing, None) => &[RETRY, TAKE, INVESTIGATE, DROP],
        (MaxTurns | JobTime | JobUsd | Interrupted | Idle | Flooded, None) => {
            &[RETRY, ACCEPT, TAKE, INVESTIGATE]
        }
        (Question, None) => {
            &[Own("sm answer", " 'Use your judgement'", "or put your answer there"), TAKE, DROP]
        }
        (ReportChanged, None) => {
            &[Own("sm queue archive", " --done", "keep only its findings"), ACCEPT, RETRY]
        }
        (DiskFull, None) => &[RETRY, TAKE, DROP],
        (SilentNoOp, None) => &[RETRY, DONE],
        (PublishFailed, None) => &[Accept("", "try again"), RETRY, DROP],
        (BaseMoved, None) => &[DONE, RETRY],
        (NoGate, None) => &[Accept("", "land it unverified"), RETRY, DROP],
        (SettingsChanged, None) => &[Accept("", "land it, then trust its settings"), RETRY, DROP],
        (AwaitingApproval | SubmoduleChanged | Taken, None) => &[ACCEPT, RETRY, DROP],
        (BlockedByForeignWip, None) => {
            &[Own("sm retry", "", "once those files are committed"), DROP]
        }
        (_, None) => &[RETRY, ACCEPT, DROP],

        (Paused, _) => &[Unpause],
        (RateLimited | Transient | BaseBusy | Probe, _) => &[NOW],
        (Auth, _) => &[LogIn, REPAIRED],
        (LaunchFailed, _) => &[DOCTOR, REPAIRED],
        (DiskFull, _) => &[SWEEP, REPAIRED],
        (AgentError | Billing | SetupFailed | GitFailed | LandingBlocked, _) => &[REPAIRED],
        (LandingInterrupted, _) => &[Repair, REPAIRED],
        (BaseMissing, _) => &[Plain("sm resume", "once the branch is back"), DROP],
        (PrdUnreadable, _) => &[EDIT, DROP],
        (NoSandbox, _) => &[Configure("or set sandbox = false, to go without"), REPAIRED],
        (ConfigMismatch, Some(hold)) if hold.needs_trust.is_some() => &[Trust],
        (ConfigMismatch, _) => &[Configure("correct the config")],
        (BlockedByForeignWip, _) => &[Own("sm queue start", "", "or commit those files")],
        (UsageShare, _) => &[START, Configure("raise the share")],
        (Hours, _) => &[START, Configure("widen schedule.hours")],
        (Overage, _) => &[Configure("set limits.overage = true")],
        (DailyUsd, _) => &[Configure("raise limits.daily_usd")],
        (Dependency | Wave, Some(hold)) => match hold.root_status {
            Some(Status::Cancelled) => &[Root("sm retry", "", "queue that job again"), EDIT],
            Some(Status::Quarantined) => &[Root("sm queue adopt", "", "let that job run"), EDIT],
            Some(Status::Running | Status::Investigating) => {
                &[Root("sm log", " -f", "follow that job; this one starts after it")]
            }
            Some(Status::Pending) => &[Root("sm show", "", "see when that job starts")],
            Some(_) => &[Root("sm show", "", "see to that job first"), EDIT],
            None => &[WATCH, EDIT],
        },
        (Reverted, _) => &[
            Root("sm show", "", "see where the reversal stands"),
            Root("sm cancel", "", "call it off"),
        ],
        (UnresolvedDependency | DependencyCycle, _) => {
            &[Own("sm queue edit", "", "correct dependsOn")]
        }
        (Slots | ProjectSlots, Some(hold)) if hold.is_machine_full => &[WATCH],
        (Slots, _) => &[Configure("raise schedule.slots")],
        // No setting lets two jobs share one directory.
        (InPlace, _) => &[WATCH],
        (ProjectSlots, _) => &[Configure("raise schedule.project_slots")],
        (QuietMachine, _) => &[WATCH],
        (Overlap, _) => &[WATCH, START],
        (LineFull, _) => &[WATCH, Configure("raise gate_slots, if gates can share the machine")],
        (BaseRed, _) => &[
            Root("sm revert", "", "take that job back"),
            Plain("sm tick", "once the base is repaired"),
            Own("sm queue start", "", "let this job try"),
        ],
        (Memory, _) => &[Configure("lower machine.job_mb or reserve_mb")],
        (Battery, _) => &[Configure("plug in, or lower machine.min_battery")],
        (Load, _) => &[Configure("raise machine.max_load_per_core")],
        (Disk, _) => &[SWEEP, Configure("lower machine.min_disk_mb")],
        // These reasons hold a job only during its own back-off.
        (
            Landed | Delivered | PublishFailed | AlreadySatisfied | Merged | Fixed | MarkedDone
            | Flooded | GateRed | GateBroken | ConflictMarkers | SecretCommitted | TestsWeakened
            | ReviewRejected | MergeConflict | UncommittedChanges | NoVerdict | MaxTurns
            | SharedPathCommitted | ArtifactMissing | AgentFail | JobTime | JobUsd | Interrupted
            | Idle | SilentNoOp | NoGate | AwaitingApproval | BaseMoved | SubmoduleChanged | Taken
            | PrdMissing | Cancelled | Gone | Draft | Unadopted | Imported | Reported | Question
            | ReportChanged | SandboxDenied | SettingsChanged | CiRed | ChangesRequested
            | BranchPushed | Closed | Reopened | Other(_),
            Some(_),
        ) => &[NOW],
    }
}

fn render(advice: Advice, job: &Job, hold: Option<&Hold>, context: Context) -> Option<Remedy> {
    let on_job_of = |project: &Path, command: &str, slug: &Slug, flags: &str| {
        let project = project.to_string_lossy();
        let place =
            (context.is_ambiguous)(slug).then(|| format!(" --cwd {}", shell_word(&project)));
        format!("{command} {}{flags}{}", shell_word(slug.as_str()), place.unwrap_or_default())
    };
    let on = |command, slug, flags| on_job_of(job.project(), command, slug, flags);
    let (command, does) = match advice {
        Own("sm queue investigate", ..) if job.is_fix_plan => return None,
        Own(command, flags, does) => (on(command, &job.slug, flags), does),
        Root(command, flags, does) => {
            let project = hold?.root_project.as_ref().map_or(job.project(), |root| root.as_path());
            (on_job_of(project, command, hold?.root_slug.as_ref()?, flags), does)
        }
        Accept(..) if job.status != Status::NeedsReview => return None,
        Accept(..) if job.has_message_to_read_first() => return None,
        Accept(flags, does) => {
            // A person who has taken a job over is about to commit more.
            let tip = (context.tip_of)(job).filter(|_| job.reason != Some(Reason::Taken));
            let commit = tip.map(|tip| format!(" --commit {tip:.10}")).unwrap_or_default();
            let flags = format!("{flags}{commit}");
            (on_job_of(job.project(), "sm accept", &job.slug, &flags), does)
        }
        Plain(command, does) => (command.to_owned(), does),
        Trust => {
            return Some(change_trust(
                job.project(),
                job.base.as_deref(),
                hold?.needs_trust.as_deref()?,
            ));
        }
        LogIn => {
            let kind = hold?.agent_kind.unwrap_or_default();
            let is_named = hold?.agent.as_deref().is_some_and(|name| name != DEFAULT_AGENT);
            let does = if is_named { "log in, with any env of its own set" } else { "log in" };
            (kind.profile().login_command.to_owned(), does)
        }
        Repair => (job.repair()?, "finish the fast-forward"),
        Unpause => {
            let command = match hold.and_then(|hold| hold.scope.as_ref()) {
                None => "sm resume".to_owned(),
                Some(Scope { slug: Some(slug), .. }) => on("sm resume", slug, ""),
                Some(Scope { project, .. }) => {
                    format!("sm resume --cwd {}", shell_word(&project.to_string_lossy()))
                }
            };
            (command, "end the pause")
        }
        Push => {
            let (remote, _) = job.base.as_deref()?.split_once('/')?;
            let project = job.project().to_string_lossy();
            let branch = job.slug.branch();
            let [project, remote, branch] = [&project, remote, &branch].map(shell_word);
            (format!("git -C {project} push {remote} {branch}"), "then merge it there")
        }
        Configure(does) => {
            let file = context.config_file.to_string_lossy();
            (format!("${{EDITOR:-vi}} {}", shell_word(&file)), does)
        }
    };
    Some(Remedy { command, does })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commands(job: &Job, hold: Option<&Hold>, is_ambiguous: bool) -> Vec<String> {
        let context = Context {
            config_file: Path::new("/c"),
            is_ambiguous: &|_| is_ambiguous,
            has_remote_base: &|_| false,
            tip_of: &|_| Some(Commit::new("0123456789abcdef")),
        };
        remedies(job, hold, context).into_iter().map(|remedy| remedy.command).collect()
    }

    fn job(status: Status, reason: Reason) -> Job {
        let job = Job::new("01-a".parse().unwrap(), status);
        Job { reason: Some(reason), project: Some("/my app".into()), ..job }
    }

    #[test]
    fn only_a_job_with_work_is_offered_for_acceptance() {
        let first = |status| commands(&job(status, Reason::NoVerdict), None, false).remove(0);
        assert_eq!(first(Status::NeedsReview), "sm accept 01-a --commit 0123456789");
        assert_eq!(first(Status::Failed), "sm retry 01-a");
    }

    #[test]
    fn a_name_in_two_projects_gets_its_directory() {
        let found = commands(&job(Status::NeedsReview, Reason::BaseMoved), None, true);
        assert_eq!(found[0], "sm queue archive 01-a --done --cwd '/my app'");
    }

    #[test]
    fn a_dependent_is_sent_to_the_root_of_its_chain() {
        let hold = Hold {
            root_slug: "00-root".parse().ok(),
            root_status: Some(Status::Cancelled),
            ..Hold::new(Reason::Dependency, "")
        };
        let found = commands(&job(Status::Pending, Reason::Idle), Some(&hold), false);
        assert_eq!(found[0], "sm retry 00-root");
    }

    #[test]
    fn a_fix_plan_is_never_offered_for_investigation() {
        let plan = Job { is_fix_plan: true, ..job(Status::Failed, Reason::AgentFail) };
        assert!(!commands(&plan, None, false).concat().contains("investigate"));
    }
}
