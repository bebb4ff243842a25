//! Everything that can happen to a job.

use std::path::PathBuf;
use std::time::Duration;

use crate::config::{Config, Limits, Project, Reviewer};
use crate::job::Classification;
use crate::job::{
    BuiltOn, Commit, Completion, Examination, Job, Launch, Message, Range, Red, Route, RunId, Scan,
    SessionId, Slug, Why,
};
use crate::util::time::Time;

#[derive(Clone, Debug)]
pub enum Input<'a> {
    Step(StepOutcome, Rules<'a>),
    Person(Request),
    Queue(Notice),
}

/// The settings that a step's report is judged by.
#[derive(Clone, Copy, Debug)]
pub struct Rules<'a> {
    pub limits: &'a Limits,
    pub project: &'a Project<'a>,
    pub reviewer: Reviewer,
    /// A `pause --now` covers the job, so it may not begin a fast-forward.
    pub is_paused: bool,
}

impl<'a> Rules<'a> {
    pub fn new(config: &'a Config, project: &'a Project<'a>, job: &Job) -> Rules<'a> {
        let reviewer = config.reviewer(job.project(), job.asked_agent.as_deref());
        Rules { limits: &config.limits, project, reviewer, is_paused: false }
    }
}

/// What a step found or did.
#[derive(Clone, Debug)]
pub enum StepOutcome {
    /// `lost_its_work`: the room and its branch were both gone, so it was made from the base.
    Prepared {
        lost_its_work: bool,
    },
    /// The agent may not start just now.
    Held(Why),
    /// The site is no longer whole.
    SiteLost {
        has_work: bool,
    },
    /// `session` is the one that this launch begins for the job's work.
    Briefed {
        launch: Launch,
        session: Option<SessionId>,
    },
    /// The agent still runs, and more is known of it.
    Watching {
        launch: Launch,
        pid: Option<i32>,
    },
    NeverStarted,
    Ended(Box<Ended>),
    Collected(Box<Findings>),
    Rebased {
        onto: Commit,
        tip: Commit,
        is_empty: bool,
        is_remote: bool,
        built_on: BuiltOn,
        scan: Scan,
    },
    /// The work conflicts with `onto`, which is called `base`, in these paths.
    Conflicted {
        onto: Commit,
        built_on: BuiltOn,
        base: String,
        paths: Vec<String>,
    },
    /// The jobs ahead have landed, and the base is what the candidate was built on.
    AtFront,
    /// A gate or the `publish` command ran, and failed if this holds anything.
    Ran(Option<Red>),
    /// The base has moved on, so the gate was run on the commit that the candidate was built on.
    RanOnOldBase(Option<Red>),
    /// The base could not be gated, or is known to be red.
    BaseUnusable(Why),
    Examined(Box<Examination>),
    Routed {
        route: Route,
        trace: PathBuf,
    },
    /// The candidate changes nothing, and the base is still where it was gated.
    NothingToLand,
    /// What the candidate was built on is not going to be the base.
    BaseMoved,
    /// The base is where it was and all is in order, so the fast-forward can be made again.
    TryAgain(Why),
    /// A fast-forward of an earlier supervisor's never reached the base, and has left nothing.
    NotLanded,
    Landed,
    CleanedUp,
    /// `is_puzzling`: the diagnosis is that someone should look for the cause.
    ReportWritten {
        is_puzzling: bool,
    },
    /// With no `until`, a hold on the queue is wait enough.
    BackedOff {
        until: Option<Time>,
    },
    /// The step was cut short, or taken back, because the person has a message for the agent.
    MessageArrived,
    /// The step failed, or a pause stopped it. `is_restored`: the room is at its restore point.
    Trouble {
        why: Why,
        is_restored: bool,
    },
    /// Trouble of one kind: the disk had room when a command began, and ran short under it.
    FilledDisk {
        why: Why,
        is_restored: bool,
    },
}

/// A person's command, with what it found out before it took the store's lock.
#[derive(Clone, Debug)]
pub enum Request {
    Cancel,
    Take {
        has_site: bool,
    },
    Reset {
        message: Option<String>,
        fresh: bool,
        force: bool,
    },
    /// `has_work`: a failed or cancelled job's site holds something to land.
    Accept {
        force: bool,
        has_work: bool,
    },
    Investigate,
    Tell(Message),
    /// Start it despite `hours`, the usage shares and its own back-off.
    Start,
    /// Lift its back-off.
    Resume,
    Adopt,
    MarkDone,
    /// The job `by` takes its commits back.
    Revert {
        by: Slug,
    },
}

/// What the scheduler noticed.
#[derive(Clone, Debug)]
pub enum Notice {
    Claimed {
        run: RunId,
        supervisor: i32,
        slot: u32,
    },
    SupervisorDied {
        run: RunId,
        successor: i32,
    },
    /// No process of a stopped run is left. It holds how the last launch ended, if one was at work.
    Stopped(Option<Box<Ended>>),
    /// A new job starts from these commits. `is_finished`: they need no agent, only the gate.
    Seeded {
        commits: Range,
        is_finished: bool,
    },
    Quarantined(Why),
    /// Its task file, or the gate that it takes from the config, can't be followed, so it waits.
    TaskUnreadable {
        why: Why,
        until: Time,
    },
    TaskRead,
    TaskGone {
        detail: String,
    },
    /// The paths that it waited for are clean.
    PathsClean,
    /// The unapproved work that it is built on has been sent back, changed or dropped.
    Undermined {
        by: Slug,
    },
    /// Other jobs have since failed as it did, so its agent is to blame.
    AgentAtFault(Why),
    /// A person merged its branch.
    Merged(Range),
    /// Its fix plan `by` completed.
    Fixed {
        by: Slug,
        completion: Completion,
    },
}

/// How a launch went.
#[derive(Clone, Debug, Default)]
pub struct Ended {
    pub run: Classification,
    pub agent_time: Duration,
    pub disk_full: bool,
    /// It printed more than a log may hold.
    pub flooded: bool,
    /// This kind of agent doesn't commit its own work.
    pub leaves_commit: bool,
    /// It exited or got TERM, and so had the time to add its cost to its session's.
    pub saved_its_cost: bool,
    /// A reviewer or an investigator failed as its agent has on other jobs.
    pub is_agents_fault: bool,
}

/// What is in a site.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// Absent outside git, and while git is in the middle of something.
    pub head: Option<Commit>,
    /// Its commits change something, or it wrote its artifacts.
    pub has_result: bool,
    pub uncommitted: Vec<String>,
    /// Git's words, if it would not commit what was left.
    pub complaint: String,
    /// Committed paths that `copy`, `link` or set-up put there.
    pub shared: Vec<String>,
    pub missing_artifacts: Vec<String>,
    pub submodules: Vec<String>,
    /// Commits of the job's are on the base, and we didn't put them there.
    pub moved_base: bool,
    /// Since the job was queued, the base has changed every file that it declares.
    pub base_has_its_files: bool,
    /// In place: what was dirty before the job.
    pub foreign: Vec<String>,
    /// The launch failed as its agent's have on other jobs.
    pub is_agents_fault: bool,
}

impl Findings {
    pub fn holds_work(&self) -> bool {
        self.has_result || self.moved_base || !self.uncommitted.is_empty()
    }
}
