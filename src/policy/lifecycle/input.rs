//! Everything that can happen to a job.

use std::path::PathBuf;
use std::time::Duration;

use crate::config::{Config, Limits, Project, Reviewer};
use crate::job::{
    BuiltOn, Cause, Classification, CommandFailure, Commit, Completion, Examination, Job, Launch,
    Message, Range, Route, RunId, Scan, SessionId, Slug, Turn,
};
use crate::policy::schedule::ladder::Ladder;
use crate::util::time::Time;

#[derive(Clone, Debug)]
pub enum Input<'a> {
    Step(StepOutcome, Rules<'a>),
    Person(Request),
    Queue(Notice),
    Forge(ForgeNews),
}

/// The settings that decide what a step's outcome leads to.
#[derive(Clone, Copy, Debug)]
pub struct Rules<'a> {
    pub limits: &'a Limits,
    pub project: &'a Project<'a>,
    pub reviewer: Reviewer,
    /// The agent that the job would move up to.
    pub next_step: Option<&'a str>,
    /// A `pause --now` covers the job, so it may not begin a fast-forward.
    pub is_paused: bool,
}

impl<'a> Rules<'a> {
    pub fn new(config: &'a Config, project: &'a Project<'a>, job: &Job) -> Rules<'a> {
        let ladder = Ladder::of(job, config);
        let reviewer = match config.reviewer(job.project(), ladder.agent(job)) {
            // A person has asked for just this change, and an agent only resolves its conflicts.
            Reviewer::Always if job.reverts.is_some() => Reviewer::Doubtful,
            reviewer => reviewer,
        };
        Rules {
            limits: &config.limits,
            project,
            reviewer,
            next_step: ladder.next(),
            is_paused: false,
        }
    }
}

/// What a step found or did.
#[derive(Clone, Debug)]
pub enum StepOutcome {
    /// `lost_its_work`: the room and its branch were both gone, so the room was remade from the
    /// base.
    Prepared { lost_its_work: bool },
    /// The agent may not start just now.
    Held(Cause),
    /// The workspace is damaged or gone.
    WorkspaceLost { has_work: bool },
    /// `session` is the id of the new session, if this launch begins one for the job's work.
    Briefed { launch: Launch, session: Option<SessionId> },
    /// The agent is still running. This updates its pid and the details of its launch.
    Watching { launch: Launch, pid: Option<i32> },
    /// The launch was stored, but its agent was never started.
    NeverStarted,
    /// The agent has exited.
    Ended(Box<LaunchResult>),
    /// The workspace was inspected.
    Collected(Box<WorkspaceState>),
    /// The work was replayed on `onto`, which made `tip`, and those commits were scanned.
    Rebased {
        onto: Commit,
        tip: Commit,
        is_empty: bool,
        is_remote: bool,
        built_on: BuiltOn,
        scan: Scan,
    },
    /// The work conflicts with `onto`, which is called `base`, in these paths. `turn` is the job's, if
    /// it is sent back for that.
    Conflicted { onto: Commit, built_on: BuiltOn, base: String, paths: Vec<String>, turn: Turn },
    /// A person has merged a job that is stacked on this one, so the base has its work in these commits.
    MergedFromAbove { range: Range, own: Option<Range> },
    /// The jobs ahead have landed, and the base is what the candidate was built on.
    AtFront,
    /// A gate or the `publish` command ran. Contains the failure, if it failed.
    Ran(Option<CommandFailure>),
    /// The base has moved on, so the gate was run on the commit that the candidate was built on.
    RanOnOldBase(Option<CommandFailure>),
    /// The base could not be gated, or is known to be red.
    BaseUnusable(Cause),
    /// The work's changes to the tests were examined.
    Examined(Box<Examination>),
    /// The base can be moved by this route. Git is to write its trace to `trace`.
    Routed { route: Route, trace: PathBuf },
    /// The candidate changes nothing, and the base is still where it was gated.
    NothingToLand,
    /// The base or the job ahead has changed, so the candidate must be rebuilt.
    BaseMoved,
    /// The fast-forward failed, but changed nothing and can be retried.
    TryAgain(Cause),
    /// An earlier supervisor's fast-forward never reached the base, and left nothing behind.
    NotLanded,
    /// The base is at the candidate's tip.
    Landed,
    /// The artifacts are kept, and the room is gone.
    CleanedUp,
    /// The report is written. `needs_investigation` is what its diagnosis advises.
    ReportWritten { needs_investigation: bool },
    /// `until` is `None` if a hold on the queue already keeps the job waiting.
    BackedOff { until: Option<Time> },
    /// The step was interrupted, or its outcome dropped, because a message has come for the agent.
    MessageArrived,
    /// The step failed, or a pause stopped it. `is_restored`: the room is at its restore point.
    Trouble { why: Cause, is_restored: bool },
    /// The disk had space when a command began, and filled up while it ran.
    FilledDisk { why: Cause, is_restored: bool },
}

/// A person's command, with what it found out before it took the store's lock.
#[derive(Clone, Debug)]
pub enum Request {
    /// Stop the job, and give it up.
    Cancel,
    /// Stop the job, for a person to finish.
    Take { has_workspace: bool },
    /// Queue the job again. `fresh` discards its work, and `force` allows a job that is done.
    Reset { message: Option<String>, fresh: bool, force: bool },
    /// `has_work`: a failed or cancelled job's workspace holds something to land.
    Accept { force: bool, has_work: bool },
    /// Have an agent find why the job is parked.
    Investigate,
    /// Give the job's agent a message.
    Tell(Message),
    /// Start the job despite `hours`, the usage shares and its own back-off.
    Start,
    /// End the job's back-off.
    Resume,
    /// Let a quarantined job run.
    Adopt,
    /// Complete the job on the person's word.
    MarkDone,
    /// The job `by` reverts this job's commits.
    Revert { by: Slug },
}

/// What the scheduler noticed.
#[derive(Clone, Debug)]
pub enum Notice {
    /// The process `supervisor` has taken the job, with this `SM_SLOT`.
    Claimed { run: RunId, supervisor: i32, slot: u32 },
    /// The process `successor` takes over from a supervisor that has died.
    SupervisorDied { run: RunId, successor: i32 },
    /// Every process of a stopped run has ended. Contains the result of the launch that was
    /// running, if any.
    Stopped(Option<Box<LaunchResult>>),
    /// A new job starts from these commits. `is_finished`: they need no agent, only the gate.
    Seeded { commits: Range, is_finished: bool },
    /// The job may not run until a person has adopted it.
    Quarantined(Cause),
    /// The task file, or the gate from the config, is invalid, so the job waits.
    TaskUnreadable { why: Cause, until: Time },
    /// The task file was read, and is valid.
    TaskRead,
    /// The task file is missing, so the job is skipped.
    TaskGone { detail: String },
    /// The dirty paths that the job waited for are clean.
    PathsClean,
    /// The unapproved work that the job is stacked on has been sent back, changed or dropped.
    StackBaseChanged { by: Slug },
    /// Other jobs have since failed the same way, so the job's agent is to blame.
    AgentAtFault(Cause),
    /// A person merged the job's branch. `own` is its commits, if `range` makes other changes.
    Merged { range: Range, own: Option<Range> },
    /// The base has been rewritten, and `range` now holds the work that the job landed.
    FoundOnBase { range: Range, own: Option<Range> },
    /// The base no longer has the work that the job landed.
    GoneFromBase,
    /// The job's fix plan `by` completed.
    Fixed { by: Slug, completion: Completion },
}

/// What has happened on the forge to a job that is at rest.
#[derive(Clone, Debug)]
pub enum ForgeNews {
    /// The job's finished work must be rebased and gated again, which needs no agent.
    Outdated(Cause),
    /// Members have said `text`, in the comments and reviews that `ids` name.
    Feedback {
        text: String,
        ids: Vec<String>,
    },
    /// These checks are red on the request's head. The job `moves_up` to that agent, if one is named.
    CiRed {
        why: Cause,
        evidence: String,
        moves_up: Option<String>,
    },
    /// Why the job's request is still open.
    Standing(String),
    /// `own` is the job's commits, if `range` makes other changes.
    Merged {
        range: Range,
        own: Option<Range>,
    },
    Closed,
    Reopened,
}

/// How a launch went.
#[derive(Clone, Debug, Default)]
pub struct LaunchResult {
    pub run: Classification,
    pub agent_time: Duration,
    pub disk_full: bool,
    /// The agent printed more than `limits.log_mb`.
    pub flooded: bool,
    /// This kind of agent doesn't commit its own work.
    pub leaves_commit: bool,
    /// The agent exited or got SIGTERM, so it had time to add this launch's cost to its session.
    pub saved_its_cost: bool,
    /// A reviewer or an investigator failed the way its agent has failed on other jobs.
    pub is_agents_fault: bool,
}

/// What was found in a job's workspace.
#[derive(Clone, Debug, Default)]
pub struct WorkspaceState {
    /// `None` outside git, and during an unfinished git operation such as a rebase.
    pub head: Option<Commit>,
    /// The job's commits change something, or it wrote its artifacts.
    pub has_result: bool,
    pub uncommitted: Vec<String>,
    /// Git's error, if it refused to commit the leftover changes.
    pub commit_error: String,
    /// Committed paths that `copy`, `link` or set-up put there.
    pub shared: Vec<String>,
    pub missing_artifacts: Vec<String>,
    pub submodules: Vec<String>,
    /// Some of the job's commits are on the base, and we didn't put them there.
    pub moved_base: bool,
    /// Since the job was queued, the base has changed every file that the task declares.
    pub base_has_its_files: bool,
    /// For a job that runs in place, the paths that were dirty before it began.
    pub foreign: Vec<String>,
    /// The launch failed the way its agent has failed on other jobs.
    pub is_agents_fault: bool,
}

impl WorkspaceState {
    pub fn holds_work(&self) -> bool {
        self.has_result || self.moved_base || !self.uncommitted.is_empty()
    }
}
