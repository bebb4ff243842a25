//! A job on its way through the machine, with no disk and no process.

use std::time::Duration;

use crate::config::{Account, AgentKind, Config};
use crate::job::{
    BaseTests, BuiltOn, Cause, Classification, CommandFailure, Commit, Examination, Gate, Job,
    Launch, Leak, Outcome, Range, Reason, Room, Route, Scan, SessionId, Stage, Status, Turn,
    Verdict, Workspace,
};
use crate::policy::lifecycle::{
    Input, LaunchResult, Notice, Request, Rules, StepOutcome, WorkspaceState, advance,
};
use crate::util::time::Time;

#[derive(Clone)]
pub struct World {
    pub job: Job,
    pub config: Config,
}

pub fn now() -> Time {
    "2026-07-13T22:00:00Z".parse().unwrap()
}

pub fn commit(name: impl ToString) -> Commit {
    Commit::new(name.to_string())
}

pub fn claimed() -> Notice {
    Notice::Claimed { run: "run".parse().unwrap(), supervisor: 1, slot: 0 }
}

pub fn launch() -> Launch {
    let agent = Account { name: None, kind: AgentKind::default() };
    Launch::of(agent, "/log".into(), Default::default(), now())
}

pub fn briefed() -> StepOutcome {
    StepOutcome::Briefed { launch: launch(), session: Some(SessionId::new("s")) }
}

/// A launch that had a reply, and took a minute.
pub fn ended(outcome: Outcome, verdict: Option<Verdict>) -> Box<LaunchResult> {
    let session_id = Some("s".into());
    let run = Classification { outcome, verdict, session_id, replied: true, ..Default::default() };
    Box::new(LaunchResult { run, agent_time: Duration::from_secs(60), ..LaunchResult::default() })
}

/// A clean room whose commits end at `head`.
pub fn found(head: impl ToString) -> Box<WorkspaceState> {
    Box::new(WorkspaceState { head: Some(commit(head)), has_result: true, ..Default::default() })
}

pub fn rebased(tip: impl ToString) -> StepOutcome {
    rebased_on(BuiltOn::Base, tip)
}

pub fn rebased_on(built_on: BuiltOn, tip: impl ToString) -> StepOutcome {
    let (onto, tip) = (commit("onto"), commit(tip));
    let scan = scan(&tip, &[]);
    StepOutcome::Rebased { onto, tip, is_empty: false, is_remote: false, built_on, scan }
}

/// A scan that found a secret with each of these fingerprints.
pub fn scan(tip: impl ToString, secrets: &[&str]) -> Scan {
    let leak = |name: &&str| Leak {
        reason: Reason::SecretCommitted,
        place: format!("<{name}>"),
        fingerprint: name.to_string(),
    };
    let range = Range { from: commit("onto"), to: commit(tip) };
    Scan {
        range,
        leaks: secrets.iter().map(leak).collect(),
        changes_settings: false,
        changes_code: false,
    }
}

/// A rebase on the base that made `tip`, and came with this scan.
pub fn scanned(tip: impl ToString, scan: Scan) -> StepOutcome {
    let (onto, tip, built_on) = (commit("onto"), commit(tip), BuiltOn::Base);
    StepOutcome::Rebased { onto, tip, is_empty: false, is_remote: false, built_on, scan }
}

pub fn conflict(built_on: BuiltOn) -> StepOutcome {
    let paths = vec!["a".into()];
    let turn = Turn { since: now(), reserved: ["a".into()].into(), shared: [].into() };
    StepOutcome::Conflicted { onto: commit("onto"), built_on, base: "main".into(), paths, turn }
}

pub fn routed() -> StepOutcome {
    StepOutcome::Routed { route: Route::Ref, trace: "/trace".into() }
}

fn failure(command: &str, status: u8) -> CommandFailure {
    let how = format!("exited with status {status}");
    let (command, output) = (command.into(), "no".into());
    CommandFailure { command, how, output, cannot_run: status == 127, ..Default::default() }
}

pub fn red() -> StepOutcome {
    StepOutcome::Ran(Some(failure("check", 1)))
}

pub fn examined(change: fn(&mut Examination)) -> StepOutcome {
    let mut found = Examination { changes_source: true, ..Examination::default() };
    change(&mut found);
    StepOutcome::Examined(Box::new(found))
}

pub fn breaks_base_tests(found: &mut Examination) {
    let red = Some(failure("check", 1));
    found.base_tests = Some(BaseTests { files: vec!["t".into()], red });
}

pub fn replies(words: &str) -> StepOutcome {
    let mut ended = ended(Outcome::Success, None);
    ended.run.reply = Some(words.into());
    StepOutcome::Ended(ended)
}

pub fn not_found() -> StepOutcome {
    StepOutcome::Ran(Some(failure("chek", 127)))
}

pub fn trouble(reason: Reason, is_restored: bool) -> StepOutcome {
    StepOutcome::Trouble { why: Cause::new(reason, "trouble"), is_restored }
}

pub fn reset(message: Option<&str>) -> Request {
    Request::Reset { message: message.map(String::from), fresh: false, force: false }
}

pub const TAKE: Request = Request::Take { has_workspace: true };
pub const ACCEPT: Request = Request::Accept { force: false, has_work: true };
pub const PREPARED: StepOutcome = StepOutcome::Prepared { lost_its_work: false };

impl World {
    /// A pending job with a gate and a room, under a config of this TOML.
    pub fn new(config: &str) -> World {
        let mut job = Job::new("01-a".parse().unwrap(), Status::Pending);
        job.gate = Some(Gate::Commands(vec!["check".into()]));
        let room =
            Room { path: Some("/room".into()), fork: Some(commit("base")), ..Room::default() };
        job.set_workspace(Workspace::Room(room));
        // A red gate is final here, and only doubtful work is reviewed, unless the test says otherwise.
        let mut config: toml::Table = config.parse().unwrap();
        let has_own_agent = config.contains_key("agent");
        let project = config.entry("project").or_insert(toml::Table::new().into());
        let project = project.as_table_mut().unwrap();
        project.entry("gate_retries").or_insert(0.into());
        if !has_own_agent {
            project.entry("reviewer").or_insert("doubtful".into());
        }
        World { job, config: toml::from_str(&config.to_string()).unwrap() }
    }

    /// False if it is refused.
    fn give(job: &mut Job, input: Input) -> bool {
        advance(job, input, now()).map(|after| *job = after.job).is_ok()
    }

    pub fn try_report(&mut self, report: StepOutcome) -> bool {
        let project = &self.config.project(self.job.project());
        let rules = Rules::new(&self.config, project, &self.job);
        World::give(&mut self.job, Input::Step(report, rules))
    }

    pub fn try_request(&mut self, request: Request) -> bool {
        World::give(&mut self.job, Input::Person(request))
    }

    pub fn try_notice(&mut self, notice: Notice) -> bool {
        // A claim copies the gate again after a reset.
        self.job.gate.get_or_insert(Gate::Commands(vec!["check".into()]));
        World::give(&mut self.job, Input::Queue(notice))
    }

    #[track_caller]
    pub fn report(mut self, report: StepOutcome) -> World {
        assert!(self.try_report(report), "refused in {:?}", self.job.stage());
        self
    }

    #[track_caller]
    pub fn request(mut self, request: Request) -> World {
        assert!(self.try_request(request), "refused in {:?}", self.job.stage());
        self
    }

    #[track_caller]
    pub fn notice(mut self, notice: Notice) -> World {
        assert!(self.try_notice(notice), "refused in {:?}", self.job.stage());
        self
    }

    /// From pending to a prepared room.
    pub fn prepared(self) -> World {
        self.notice(claimed()).report(PREPARED)
    }

    /// The room is found clean, with its commits ending at `head`.
    pub fn collected(self, head: &str) -> World {
        self.report(StepOutcome::Collected(found(head)))
    }

    /// From pending to an agent at work.
    pub fn at_work(self) -> World {
        self.prepared().report(briefed())
    }

    /// From pending to the back of the line.
    pub fn in_line(self) -> World {
        let passed = ended(Outcome::Success, Some(Verdict::Pass));
        self.at_work().report(StepOutcome::Ended(passed)).collected("own")
    }

    /// From pending to a gate that runs on `tip`.
    pub fn gating(self) -> World {
        self.in_line().report(rebased("tip"))
    }

    /// The gate is green, and nothing is amiss.
    pub fn green(self) -> World {
        let world = self.report(StepOutcome::Ran(None));
        let is_due = matches!(world.job.stage(), Stage::Examine { .. });
        if is_due { world.report(examined(|_| {})) } else { world }
    }

    /// Takes the steps that end a run, and says where the job is: its stage, or its row's words.
    pub fn outcome(&mut self) -> String {
        let last_step = match self.job.stage() {
            Stage::WriteReport(_) => Some(StepOutcome::ReportWritten { needs_investigation: true }),
            Stage::BackOff { .. } => Some(StepOutcome::BackedOff { until: None }),
            _ => None,
        };
        assert!(last_step.is_none_or(|step| self.try_report(step)));
        match &self.job.reason {
            Some(reason) => format!("{} {reason}", self.job.status),
            None => stage_name(self.job.stage()),
        }
    }
}

pub fn stage_name(stage: &Stage) -> String {
    format!("{stage:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}
