//! Seeded random walks give every stage every input, and check the promises after each.
//!
//! A walk keeps its own account of what the agent passed, the person accepted and the gate found
//! green, and holds the machine to that.

use std::collections::BTreeSet;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use super::world::*;
use crate::config::{Land, Reviewer};
use crate::job::Outcome::{
    Auth, Billing, Budget, Failed, LaunchFailed, MaxTurns, NoResult, RateLimited, Success,
    Transient,
};
use crate::job::{
    AgentOutcome, Approver, BuiltOn, Cause, CollectCause, Commit, Completion, Goal, InPlace, Job,
    Leak, Purpose, Range, Reason, ResumePoint, Scan, Stage, Status, Verdict, Workspace,
};
use crate::policy::advice::remedy::{Context, remedies};
use crate::policy::lifecycle::{
    LaunchResult, Notice, Observation, Request, StepOutcome, WorkspaceState, observe,
};

#[derive(Clone, Debug)]
enum Move {
    Step(StepOutcome),
    Person(Request),
    Queue(Notice),
}

const ADVICE: &str = "mind the parser";

/// Everything that can happen to a job whose room's last commit is `head`. A rebase makes `next`.
fn every_move(head: u32, next: u32) -> Vec<Move> {
    let finding = |change: fn(&mut WorkspaceState)| {
        let mut found = found(head);
        change(&mut found);
        StepOutcome::Collected(found)
    };
    let rebase = |tip: u32, is_empty, is_remote| {
        let (onto, built_on, scan) = (commit("onto"), BuiltOn::Base, scan(tip, &[]));
        StepOutcome::Rebased { onto, tip: commit(tip), is_empty, is_remote, built_on, scan }
    };
    let why = |reason| Cause::new(reason, "why");
    let range = Range { from: commit("base"), to: commit("seed") };
    let flooded = LaunchResult { flooded: true, ..*ended(NoResult, None) };
    let mut steps = vec![
        PREPARED,
        StepOutcome::Prepared { lost_its_work: true },
        StepOutcome::Held(why(Reason::RateLimited)),
        StepOutcome::WorkspaceLost { has_work: true },
        briefed(),
        StepOutcome::Watching { launch: launch(), pid: Some(7) },
        StepOutcome::NeverStarted,
        finding(|_| {}),
        finding(|found| found.uncommitted = vec!["a".into()]),
        finding(|found| found.moved_base = true),
        finding(|found| found.has_result = false),
        finding(|found| {
            found.has_result = false;
            found.base_has_its_files = true;
        }),
        rebase(head, false, false),
        rebase(next, false, false),
        rebase(next, true, false),
        rebase(next, false, true),
        rebased_on(BuiltOn::Line, next),
        rebased_on(BuiltOn::Stack, next),
        conflict(BuiltOn::Base),
        conflict(BuiltOn::Line),
        StepOutcome::AtFront,
        StepOutcome::RanOnOldBase(None),
        StepOutcome::BaseUnusable(why(Reason::BaseRed)),
        StepOutcome::BaseUnusable(why(Reason::GitFailed)),
        StepOutcome::Ran(None),
        red(),
        not_found(),
        scanned(next, scan(next, &["a"])),
        scanned(next, scan(next, &["a", "b"])),
        scanned(next, scan("another", &[])),
        examined(|_| {}),
        examined(breaks_base_tests),
        replies("SCHEDULER_REVIEW: APPROVE"),
        replies("SCHEDULER_REVIEW: REJECT"),
        replies("SCHEDULER_REVIEW: REJECT it hangs"),
        replies("SCHEDULER_CRITERION: 1 UNMET it leaks\nSCHEDULER_REVIEW: APPROVE"),
        routed(),
        StepOutcome::NothingToLand,
        StepOutcome::BaseMoved,
        StepOutcome::TryAgain(why(Reason::BaseBusy)),
        StepOutcome::NotLanded,
        StepOutcome::Landed,
        StepOutcome::CleanedUp,
        StepOutcome::ReportWritten { needs_investigation: true },
        StepOutcome::BackedOff { until: Some(now()) },
        trouble(Reason::GitFailed, false),
        trouble(Reason::Paused, true),
        trouble(Reason::LandingBlocked, true),
        trouble(Reason::LandingInterrupted, false),
        StepOutcome::FilledDisk { why: why(Reason::DiskFull), is_restored: true },
        StepOutcome::Ended(Box::new(flooded)),
    ];
    for verdict in [Verdict::Pass, Verdict::Pass, Verdict::Fail, Verdict::BlockedByForeignWip] {
        steps.push(StepOutcome::Ended(ended(Success, Some(verdict))));
    }
    let outcomes = [Success, Failed, MaxTurns, Budget, NoResult];
    let outages = [RateLimited, Transient, Auth, Billing, LaunchFailed];
    steps.extend(outcomes.iter().chain(&outages).map(|it| StepOutcome::Ended(ended(*it, None))));

    let requests = [
        Request::Cancel,
        TAKE,
        Request::Take { has_workspace: false },
        reset(None),
        reset(Some(ADVICE)),
        Request::Reset { message: None, fresh: true, force: true },
        ACCEPT,
        Request::Accept { force: true, has_work: true },
        Request::Investigate,
        Request::Start,
        Request::Resume,
        Request::Adopt,
        Request::MarkDone,
        Request::Revert { by: "02-b".parse().unwrap() },
    ];
    let completion = Completion { reason: Reason::Landed, range: None, own: None, verified: true };
    let notices = [
        claimed(),
        Notice::SupervisorDied { run: "run".parse().unwrap(), successor: 2 },
        Notice::Stopped(None),
        Notice::Stopped(Some(ended(NoResult, None))),
        Notice::Seeded { commits: range.clone(), is_finished: false },
        Notice::Quarantined(why(Reason::Imported)),
        Notice::TaskUnreadable { why: why(Reason::PrdUnreadable), until: now() },
        Notice::TaskRead,
        Notice::TaskGone { detail: "why".into() },
        Notice::PathsClean,
        Notice::StackBaseChanged { by: "00-z".parse().unwrap() },
        Notice::FoundOnBase { range: range.clone(), own: None },
        Notice::GoneFromBase,
        Notice::Merged { range, own: None },
        Notice::Fixed { by: "02-b".parse().unwrap(), completion },
    ];
    let steps = steps.into_iter().map(Move::Step);
    steps.chain(requests.map(Move::Person)).chain(notices.map(Move::Queue)).collect()
}

/// What the walk itself knows.
#[derive(Clone, Default)]
struct Truth {
    /// The room's last commit.
    head: u32,
    commits_made: u32,
    /// The agent passed, or the person accepted, the work that is now in the room.
    is_approved: bool,
    is_forced: bool,
    /// A person has accepted it since an agent last worked on it.
    is_accepted: bool,
    /// A person has accepted whatever will be in the room when it is next looked at.
    accepts_what_is_there: bool,
    green: BTreeSet<String>,
    /// The work that is now in the room has passed the base's tests, or a reviewer.
    is_sound: bool,
    is_reviewed: bool,
    /// A person has been told that the room is theirs, and no run has looked at it since.
    is_the_persons: bool,
    has_unheard_advice: bool,
    /// What the last rebase was onto, as far as is known.
    built_on: BuiltOn,
    scan: Option<Scan>,
    /// Every error that a parked row has shown, and those of them that came before an `accept`.
    shown: String,
    waived: String,
}

impl Truth {
    fn note(&mut self, before: &Job, input: &Move, after: &Job) {
        match (input, before.stage()) {
            (Move::Step(StepOutcome::Briefed { .. }), Stage::Brief(Purpose::Work)) => {
                self.new_commit();
                self.accepts_what_is_there = false;
                self.is_forced = false;
                self.is_accepted = false;
            }
            (Move::Step(StepOutcome::Examined(found)), _) => {
                self.is_sound = found.base_tests.is_none()
            }
            (Move::Step(StepOutcome::Ended(ended)), stage) if stage.is_for_review() => {
                self.is_sound = ended.run.reply.as_deref() == Some("SCHEDULER_REVIEW: APPROVE");
                self.is_reviewed = self.is_sound;
            }
            (Move::Step(StepOutcome::Collected(_)), Stage::Collect(cause)) => {
                self.is_the_persons = false;
                self.is_approved |= std::mem::take(&mut self.accepts_what_is_there);
                if let CollectCause::Ended(ending) = cause {
                    self.is_approved = ending.outcome == AgentOutcome::Pass;
                    self.has_unheard_advice &=
                        matches!(ending.outcome, AgentOutcome::Outage(_) | AgentOutcome::Nothing);
                }
            }
            (Move::Step(StepOutcome::Conflicted { built_on, .. }), _) => self.built_on = *built_on,
            (Move::Step(StepOutcome::AtFront), Stage::Wait { candidate, .. }) => {
                self.built_on = BuiltOn::Base;
                self.head = candidate.tip.parse().unwrap();
            }
            (Move::Step(StepOutcome::Rebased { tip, built_on, scan, .. }), _) => {
                self.scan = Some(scan.clone());
                self.built_on = *built_on;
                self.head = tip.parse().unwrap();
                self.commits_made = self.commits_made.max(self.head);
            }
            (Move::Step(StepOutcome::Ran(None)), Stage::Check { candidate, .. }) => {
                self.green.insert(candidate.tip.to_string());
            }
            (Move::Person(Request::Accept { force, .. }), _) => {
                self.accepts_what_is_there = true;
                self.is_forced |= force;
                self.waived.clone_from(&self.shown);
                self.is_accepted = true;
                self.is_the_persons = true;
            }
            (Move::Person(Request::Reset { message, fresh, .. }), _) => {
                let starts_over = *fresh || before.reason == Some(Reason::Reverted);
                self.has_unheard_advice =
                    message.is_some() || (self.has_unheard_advice && !starts_over);
            }
            _ => {}
        }
        if after.status.is_parked() {
            self.shown.extend(after.error.clone());
        }
        if let Some(restored) = after.stage().restore_point() {
            self.head = restored.parse().unwrap();
        }
        self.is_the_persons |= matches!(after.stage(), Stage::Parked(_) | Stage::Done { .. });
        // Parking leaves the agent newer feedback, and a job that has completed has no agent.
        self.has_unheard_advice &=
            !matches!(after.stage(), Stage::WriteReport(_) | Stage::CheckBase { .. })
                && after.status != Status::Completed;
    }

    fn new_commit(&mut self) {
        self.commits_made += 1;
        self.head = self.commits_made;
        self.is_approved = false;
        self.is_sound = false;
        self.is_reviewed = false;
    }

    fn has_seen_green(&self, commit: &Commit) -> bool {
        self.green.contains(&**commit)
    }
}

fn check(before: &Job, input: &Move, after: &Job, truth: &Truth, world: &World) {
    let stage = after.stage();

    // 1. A commit lands only on a PASS or an accept, with a green gate on that very commit.
    if let (Stage::Route(_), Stage::Land(landing)) = (before.stage(), stage) {
        let tip = &landing.cleared.candidate().tip;
        assert!(truth.is_approved && **tip == truth.head.to_string(), "promise 1");
        assert!(truth.has_seen_green(tip) || truth.is_forced, "promise 1");
        assert!(truth.has_seen_green(tip) || !landing.cleared.is_verified(), "promise 1");
        let was_idle = landing.cleared.approval().by == Approver::IdleAgent;
        assert!(truth.is_sound || truth.is_accepted || was_idle, "promise 1: weakened tests");
        let is_always_reviewed = world.config.reviewer(after.project(), None) == Reviewer::Always;
        let is_excused = truth.is_accepted || was_idle || !is_always_reviewed;
        assert!(truth.is_reviewed || is_excused, "promise 1: reviewer");
        let needs_review = world.config.project(after.project()).land == Land::Review;
        assert!(truth.is_accepted || !needs_review, "promise 1: review");
    }
    // Nothing lands or is published without a scan of that very commit, nor with an unseen leak.
    if let Stage::Route(cleared) | Stage::Publish { cleared, .. } = stage {
        let scan = truth.scan.as_ref().expect("promise 1: scanned");
        assert_eq!(scan.range, cleared.range(), "promise 1: scanned");
        let is_waived = |leak: &Leak| truth.is_accepted && truth.waived.contains(&leak.place);
        assert!(scan.leaks.iter().all(is_waived), "promise 1: leaks");
    }
    let is_faulty = match input {
        Move::Step(StepOutcome::Collected(found)) => !found.uncommitted.is_empty(),
        Move::Step(StepOutcome::Ran(red)) => red.is_some(),
        _ => false,
    };
    if is_faulty {
        let is_retried = after.work.gate_reruns > before.work.gate_reruns;
        let goes_on = matches!(
            stage,
            Stage::Rebase { .. } | Stage::CheckInPlace(_) | Stage::Route(_) | Stage::Cleanup(_)
        );
        assert!(is_retried || !goes_on, "promise 1: red or uncommitted");
        assert_ne!(after.status, Status::Completed, "promise 1: red or uncommitted");
    }

    // 2. A kill loses no job and no work, and lands nothing twice.
    let is_dying = after.is_stopping() && before.runtime.is_some();
    assert_eq!(after.runtime.is_some(), after.status.is_active() || is_dying);
    if let Move::Queue(Notice::SupervisorDied { .. }) = input {
        assert_eq!(stage.resume_point(), before.stage().resume_point(), "promise 2");
        assert_eq!((after.attempts, after.interruptions), (before.attempts, before.interruptions));
    }
    if let (Stage::Land(_) | Stage::Cleanup(_), Move::Person(_)) = (before.stage(), input) {
        assert_eq!(stage, before.stage(), "promise 2: a landing is seen through");
    }

    // 3. Every job that is not running says why, and which command changes that.
    if !after.status.is_active() && after.status != Status::Completed {
        let config_file = Path::new("/c");
        let (is_ambiguous, has_remote_base) = (&|_: &_| false, &|_: &_| false);
        let context = Context { config_file, is_ambiguous, has_remote_base, tip_of: &|_| None };
        assert!(!remedies(after, None, context).is_empty(), "promise 3");
        let may_start = after.status == Status::Pending && after.not_before.is_none();

        assert!(may_start || after.reason.is_some(), "promise 3");
    }

    // 4. A limit, an outage or trouble around the job fails no job, and spends nothing.
    let is_spent = after.agent_seconds >= world.config.limits.job_time.as_secs_f64();
    let is_outage = match (before.stage(), input) {
        (Stage::WriteReport(_), _) => false,
        (_, Move::Step(StepOutcome::Trouble { .. } | StepOutcome::Held(_))) => true,
        (
            Stage::Collect(CollectCause::Ended(ending)),
            Move::Step(StepOutcome::Collected(found)),
        ) => matches!(ending.outcome, AgentOutcome::Outage(_)) && !found.moved_base && !is_spent,
        _ => false,
    };
    if is_outage {
        assert!(matches!(stage, Stage::BackOff { .. } | Stage::Queued { .. }), "promise 4");
        assert_eq!((after.attempts, after.interruptions), (before.attempts, before.interruptions));
    }

    // 5. A job's agent time is bounded, and only a person gives it more.
    let limits = &world.config.limits;
    assert!(after.attempts <= limits.attempts && after.interruptions <= limits.interruptions);
    assert!(!is_spent || *stage != Stage::Brief(Purpose::Work), "promise 5");
    if !matches!(input, Move::Person(Request::Reset { .. })) {
        assert!(after.agent_seconds >= before.agent_seconds, "promise 5");
        let has_moved_up = before.escalated_to.is_none() && after.escalated_to.is_some();
        let has_kept_count =
            after.attempts >= before.attempts && after.interruptions >= before.interruptions;
        assert!(has_moved_up || has_kept_count);
    }
    assert!(after.launches.starts_with(&before.launches), "nothing resets the launches");
    let was_at_work = before.stage().launch().is_some_and(|it| it.purpose == Purpose::Work);
    if let (true, Move::Person(Request::Cancel | Request::Take { .. })) = (was_at_work, input) {
        assert!(stage.launch().is_some(), "promise 5: a stopped launch is still counted");
    }
    if let Move::Step(StepOutcome::Ended(ended)) | Move::Queue(Notice::Stopped(Some(ended))) = input
    {
        let seconds = if was_at_work { ended.agent_time.as_secs_f64() } else { 0.0 };
        assert_eq!(after.agent_seconds, before.agent_seconds + seconds, "promise 5: counted once");
    }

    // 6. The base moves only from the tip that the candidate was built on, and never in place.
    if let Stage::Land(landing) = stage {
        assert_eq!(landing.cleared.range().from, commit("onto"), "promise 6");
        let candidate = landing.cleared.candidate();
        assert_eq!(candidate.built_on, BuiltOn::Base, "promise 6");
        assert!(!candidate.is_remote && !after.workspace().is_in_place(), "promise 6");
    }

    // Nobody pays for what a job ahead may have caused, and nothing lands before the jobs that it is built on.
    let is_a_finding = matches!(
        input,
        Move::Step(StepOutcome::Conflicted { .. } | StepOutcome::Ran(_) | StepOutcome::Examined(_))
    );
    if is_a_finding && before.stage().is_landing() && truth.built_on == BuiltOn::Line {
        assert!(matches!(stage, Stage::Wait { .. } | Stage::Examine { .. }), "blame");
        assert_eq!(after.attempts, before.attempts);
        assert_eq!(after.work.feedback, before.work.feedback);
    }
    if matches!(stage, Stage::Route(_)) && !matches!(before.stage(), Stage::Land(_)) {
        assert_eq!(truth.built_on, BuiltOn::Base, "the jobs that it is built on");
    }

    // Nothing that a person saved is dropped: not their files, and not their advice.
    assert!(!truth.is_the_persons || stage.restore_point().is_none(), "their files");
    let is_stop = matches!(input, Move::Person(Request::Cancel | Request::Take { .. }));
    let was_at_rest = before.runtime.is_none();
    assert!(!(is_stop && was_at_rest) || stage.restore_point().is_none(), "their files");
    let discards = |job: &Job| job.workspace().room().is_some_and(|room| room.discard);
    let is_reset = matches!(input, Move::Person(Request::Reset { .. }));
    assert!(discards(before) || !discards(after) || is_reset, "their files");
    let has_advice = after.work.feedback.as_ref().is_some_and(|text| text.contains(ADVICE));
    assert!(has_advice || !truth.has_unheard_advice, "their advice");
}

/// Tries everything in each stage that it comes to, and goes on by one thing that was not refused.
fn walk(config: &str, in_place: bool, dice: &[u32], visited: &mut BTreeSet<String>) {
    let mut world = World::new(config);
    if in_place {
        world.job.set_workspace(Workspace::InPlace(InPlace::default()));
    }
    let mut truth = Truth::default();
    for die in dice {
        // Between runs a person may commit in the room, and say nothing.
        let is_unattended =
            world.job.runtime.is_none() && world.job.stage().restore_point().is_none();
        let is_committed = matches!(world.job.stage().resume_point(), Some(ResumePoint::Land(_)));
        if die % 5 == 0 && is_unattended && !is_committed {
            truth.new_commit();
        }
        if matches!(world.job.stage(), Stage::Brief(Purpose::Review(_))) {
            observe(
                &mut world.job,
                Observation::Criteria { texts: vec!["it ends".into()], is_goal: false },
            );
        }
        let before = world.job.clone();
        let stored: Job = serde_json::from_str(&serde_json::to_string(&before).unwrap()).unwrap();
        assert_eq!(stored, before, "promise 2: it reads back as it was stored");
        visited.insert(stage_name(before.stage()));
        let mut ways = Vec::new();
        for input in every_move(truth.head, truth.commits_made + 1) {
            world.job = before.clone();
            let has_happened = match input.clone() {
                Move::Step(report) => world.try_report(report),
                Move::Person(request) => world.try_request(request),
                Move::Queue(notice) => world.try_notice(notice),
            };
            if !has_happened {
                continue;
            }
            let mut truth = truth.clone();
            truth.note(&before, &input, &world.job);
            check(&before, &input, &world.job, &truth, &world);
            // Most of what happens is progress, or no walk would come to a landing.
            let weight = match (&input, world.job.stage()) {
                (_, stage) if stage == before.stage() => 0,
                (Move::Queue(Notice::Claimed { .. }), _) => 20,
                (Move::Step(_), Stage::Collect(CollectCause::Ended(ending)))
                    if ending.outcome == AgentOutcome::Pass =>
                {
                    20
                }
                (Move::Step(StepOutcome::Ended(_)), Stage::Prepare(Goal::Land { .. })) => 100,
                (Move::Step(_), Stage::Brief(_) | Stage::Agent(_) | Stage::CheckInPlace(_)) => 12,
                (Move::Step(_), stage) if stage.is_landing() => 12,
                _ => 1,
            };
            ways.extend(std::iter::repeat_n(std::rc::Rc::new((world.job.clone(), truth)), weight));
        }
        assert!(!ways.is_empty(), "promise 3: nothing moves a job on from {:?}", before.stage());
        (world.job, truth) = (*ways[*die as usize / 5 % ways.len()]).clone();
    }
}

#[test]
fn the_promises_hold_in_every_stage_whatever_happens() {
    let limits = "limits = { attempts = 1, interruptions = 1, job_time = '3m' }";
    let projects = [
        "",
        "project.reviewer = 'always'",
        "project = { investigate = true, gate_retries = 1 }",
        "project = { land = 'review', publish = ['p'] }",
        "agent.escalate = ['strong']\nagents.strong = {}",
    ];
    let walks =
        (prop::sample::select(projects.to_vec()), 0..5, prop::collection::vec(any::<u32>(), 60));
    let visited = std::cell::RefCell::new(BTreeSet::new());
    let mut runner =
        TestRunner::new(ProptestConfig { cases: 125, max_shrink_iters: 0, ..crate::seeded() });
    let result = runner.run(&walks, |(project, workspace, dice)| {
        walk(&format!("{limits}\n{project}"), workspace == 0, &dice, &mut visited.borrow_mut());
        Ok(())
    });
    result.unwrap();
    let every_stage = "Agent BackOff Brief Check CheckBase CheckInPlace Cleanup Collect Done Examine Land \
        Parked Prepare Publish Quarantined Queued Rebase Route Stopping Wait WriteReport";
    assert_eq!(Vec::from_iter(visited.into_inner()).join(" "), every_stage);
}
