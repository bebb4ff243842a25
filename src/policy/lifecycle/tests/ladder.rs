//! When a job moves up its ladder, and who reviews it there.

use super::world::*;
use crate::job::{BuiltOn, Cause, Machine, Outcome, Reason, Stage, TaskVersion, Verdict};
use crate::policy::lifecycle::{
    ForgeNews, Input, Observation, Request, Rules, StepOutcome, advance, observe, step_for,
};
use crate::policy::schedule::choice::model_of;
use crate::policy::schedule::holds::Holds;

const LADDER: &str = "
    agent = { model = 'small', escalate = ['strong', 'top'] }
    agents = { strong = { model = 'big' }, top = { kind = 'codex' }, aside = {} }";

impl World {
    fn with_ladder(more: &str) -> World {
        World::new(&format!("{more}\n{LADDER}")).prepared()
    }

    /// The agent and the model of the next launch, or the hold.
    fn next_agent(&self) -> String {
        let machine = Machine::default();
        match Holds::new(&machine, &self.config, &[], now().local()).agent_for(&self.job) {
            Ok(agent) => format!(
                "{} {}",
                agent.name,
                model_of(&self.job, agent, &self.config).unwrap_or("-")
            ),
            Err(hold) => hold.reason.to_string(),
        }
    }

    /// From `Brief`, through a launch that ends so.
    fn runs(mut self, outcome: Outcome, verdict: Option<Verdict>) -> World {
        let agent = self.next_agent().split(' ').next().unwrap().to_owned();
        let task = TaskVersion { request: "r".into(), gate: "g".into() };
        observe(&mut self.job, Observation::Assigned { agent, task });
        self.report(briefed()).report(StepOutcome::Ended(ended(outcome, verdict))).collected("own")
    }

    fn passes(self) -> World {
        self.runs(Outcome::Success, Some(Verdict::Pass))
    }

    fn gives_up(self) -> World {
        self.runs(Outcome::Success, Some(Verdict::Fail))
    }

    fn fails_gate(self) -> World {
        let world = self.passes().report(rebased("tip")).report(red());
        let asks_base = matches!(world.job.stage(), Stage::CheckBase { .. });
        if asks_base { world.report(StepOutcome::Ran(None)) } else { world }
    }

    fn awaits_review(self) -> World {
        self.passes().report(rebased("tip")).green()
    }

    fn fails_review(self, words: &str) -> World {
        self.awaits_review()
            .report(briefed())
            .report(replies(&format!("SCHEDULER_REVIEW: REJECT {words}")))
    }
}

#[test]
fn two_failures_move_a_job_up_and_the_last_step_has_all_its_attempts() {
    let mut world = World::with_ladder("");
    let mut authors = Vec::new();
    while matches!(world.job.stage(), Stage::Brief(_)) {
        authors.push((world.next_agent(), world.job.session_id.is_some()));
        world = world.fails_gate();
    }
    let steps = [("default small", 2), ("strong big", 2), ("top -", 4)];
    let expected =
        steps.iter().flat_map(|(name, tries)| (0..*tries).map(|n| (name.to_string(), n > 0)));
    assert_eq!(authors, Vec::from_iter(expected));
    assert_eq!(world.outcome(), "needs_review gate_red");
    assert_eq!(world.job.launches.iter().filter(|launch| launch.escalated).count(), 6);
}

#[test]
fn a_fail_moves_it_at_once_and_parks_it_only_at_the_top() {
    let world = World::with_ladder("").gives_up();
    assert_eq!(world.next_agent(), "strong big");
    assert_eq!(world.gives_up().gives_up().outcome(), "needs_review agent_fail");
}

#[test]
fn a_red_gate_and_a_rejection_add_up_and_a_dispute_moves_up_too() {
    let world = World::with_ladder("").fails_gate().fails_review("it hangs on empty input");
    assert_eq!(world.next_agent(), "strong big");
    // The same complaint of another agent's work is no dispute yet.
    let world = world.fails_review("it hangs on empty input");
    assert_eq!(world.next_agent(), "strong big");
    let world = world.fails_review("it hangs on empty input");
    assert_eq!(world.next_agent(), "top -");
    assert!(!world.job.work.feedback.as_ref().unwrap().contains("the author"));
}

#[test]
fn conflicts_limits_and_questions_do_not_count() {
    let mut world = World::with_ladder("").fails_gate().runs(Outcome::RateLimited, None);
    assert_eq!(world.outcome(), "pending rate_limited");
    world = world
        .prepared()
        .passes()
        .report(conflict(BuiltOn::Base))
        .passes()
        .report(conflict(BuiltOn::Base));
    assert_eq!(world.next_agent(), "default small");
    assert_eq!(
        world.clone().passes().report(conflict(BuiltOn::Base)).outcome(),
        "needs_review merge_conflict"
    );
    world = world.runs(Outcome::Success, Some(Verdict::Question));
    assert_eq!((world.outcome(), world.job.escalated_to), ("needs_review question".into(), None));
}

#[test]
fn red_ci_counts_as_a_failure() {
    let mut world = World::with_ladder("project = { land = 'review', reviewer = 'never' }")
        .fails_gate()
        .awaits_review();
    assert_eq!(world.outcome(), "needs_review awaiting_approval");
    let project = world.config.project(world.job.project());
    let moves_up =
        step_for(&world.job, &Reason::CiRed, Rules::new(&world.config, &project, &world.job));
    let (why, moves_up) = (Cause::new(Reason::CiRed, "red"), moves_up.map(String::from));
    let news = ForgeNews::CiRed { why, evidence: String::new(), moves_up };
    world.job = advance(&world.job, Input::Forge(news), now()).unwrap().job;
    assert_eq!((world.next_agent(), world.job.attempts), ("strong big".into(), 0));
}

#[test]
fn a_step_with_no_attempt_left_gives_way_to_the_next() {
    assert_eq!(World::with_ladder("limits.attempts = 0").fails_gate().next_agent(), "strong big");
}

#[test]
fn the_time_of_every_step_counts_against_one_limit() {
    let mut world = World::with_ladder("limits.job_time = '2m'").gives_up().gives_up();
    assert_eq!(world.outcome(), "needs_review job_time");
    assert_eq!(world.job.escalated_to.as_deref(), Some("strong"));
}

#[test]
fn a_reset_keeps_the_step_and_the_launches_and_only_a_fresh_one_starts_at_the_bottom() {
    for (fresh, agent) in [(false, "strong big"), (true, "default small")] {
        let mut world =
            World::with_ladder("").gives_up().runs(Outcome::Success, Some(Verdict::Question));
        world.outcome();
        world = world.request(Request::Reset { message: None, fresh, force: false });
        assert_eq!(world.next_agent(), agent);
        let after =
            Vec::from_iter(world.prepared().passes().job.launches.into_iter().map(|it| it.after));
        assert_eq!(after, [None, Some(Reason::AgentFail), Some(Reason::Other("reset".into()))]);
    }
}

#[test]
fn the_tasks_model_is_for_the_first_step_alone() {
    let mut world = World::new("agent.escalate = ['aside']\nagents.aside = {}").prepared();
    world.job.model = Some("haiku".into());
    assert_eq!(world.next_agent(), "default haiku");
    assert_eq!(world.gives_up().next_agent(), "aside sonnet");
}

#[test]
fn a_reviewer_is_never_on_a_lower_step_than_the_author() {
    let table = [
        ("", ["default small", "strong big", "top -"]),
        ("reviewer_model = 'small'", ["default small", "strong big", "top -"]),
        ("reviewer_model = 'big'", ["default big", "default big", "top -"]),
        ("reviewer_model = 'judge'", ["default judge"; 3]),
        ("reviewer_agent = 'default'", ["default small", "strong big", "top -"]),
        ("reviewer_agent = 'strong'", ["strong big", "strong big", "top -"]),
        ("reviewer_agent = 'aside'", ["aside sonnet"; 3]),
    ];
    for (settings, expected) in table {
        let reviewer = |step: usize| {
            let world = World::with_ladder(&format!("project = {{ {settings} }}"));
            (0..step).fold(world, |world, _| world.gives_up()).awaits_review().next_agent()
        };
        assert_eq!([0, 1, 2].map(reviewer), expected, "{settings}");
    }
}

#[test]
fn a_command_at_the_top_is_not_reviewed_from_below() {
    let config = "agent.escalate = ['own']\nagents.own = { kind = 'command', command = ['x'] }";
    let reviewer = |more| {
        World::new(&format!("{config}\n{more}")).prepared().gives_up().awaits_review().next_agent()
    };
    assert_eq!(reviewer(""), "config_mismatch");
    assert!(reviewer("project.reviewer = 'always'").starts_with("own "));
}
