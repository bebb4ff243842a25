//! One read-only agent run that looks for why a job failed, and may queue a plan to fix it.

use std::fs::File;
use std::time::Duration;

use anyhow::{Context, Result};

use super::claim::read_prd;
use super::{Ending, Run};
use crate::advice::diagnosis::{RecoveryAction, diagnose};
use crate::agent::{Request, Session, Watch, prompt};
use crate::base::time::Time;
use crate::intake::create;
use crate::job::{Job, Parked, Reason, Status, Stop};
use crate::lifecycle::after_run::Why;
use crate::prd::Spec;
use crate::report;
use crate::schedule::holds::model_of;
use crate::schedule::ledger::trouble_of;
use crate::store::file;
use crate::transcript::{self, Outcome};

const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

impl Run<'_> {
    /// Whether the project's `investigate` applies to a job that is being parked.
    pub(super) fn should_investigate(&self, job: &Job) -> bool {
        // An investigation is more agent time, which a job at its limit must not have unasked.
        let is_spent = matches!(job.reason, Some(Reason::JobTime | Reason::JobUsd));
        if !self.context.settings.investigate
            || is_spent
            || job.is_fix_plan
            || job.work.investigated
        {
            return false;
        }
        let log = job
            .log
            .as_ref()
            .and_then(|log| transcript::classify(File::open(log).ok()?, &Time::now().local()).ok());
        diagnose(&log.unwrap_or_default(), job.reason.as_ref()).recovery_action
            == RecoveryAction::Investigate
    }

    pub(super) fn investigate(&mut self, adopted: Option<Watch>) -> Result<Option<Ending>> {
        let parked = self.job.work.parked.clone().context("it has no failure to investigate")?;
        let watch = match adopted {
            Some(watch) => watch,
            None => match self.held()? {
                Some(ending) => return Ok(Some(ending)),
                None => self.launch_investigation(&parked)?,
            },
        };
        let (launch, ended) = self.watch(watch, TIME_LIMIT, None)?;
        let (run, usd) = (&ended.run, self.added_cost(&launch, &ended));
        self.count_for_machine(&launch, &ended, usd)?;
        if let Some(answer) = run.reply.as_deref().filter(|_| run.outcome == Outcome::Success) {
            self.record_findings(answer)?;
        }

        (self.job.work.launch, self.job.log) = (None, parked.log);
        run.cost_usd.inspect(|_| self.job.add_cost(usd));
        let was_killed = matches!(run.outcome, Outcome::NoResult | Outcome::Interrupted);
        if let Some(reason) = trouble_of(run.outcome) {
            return Ok(Some(Ending::Waiting(Why::new(
                reason,
                run.error.clone().unwrap_or_default(),
            ))));
        } else if was_killed && launch.stop == Some(Stop::Person) {
            return Ok(Some(Ending::Pending(Why::new(
                Reason::Paused,
                "a person stopped its investigation",
            ))));
        } else if was_killed
            && launch.stop.is_none()
            && self.job.interruptions < self.context.config.limits.interruptions
        {
            self.job.interruptions += 1;
            return Ok(Some(Ending::Pending(Why::new(
                Reason::Interrupted,
                "its investigation was killed",
            ))));
        }
        (self.job.work.parked, self.job.work.investigated) = (None, true);
        let why =
            Why::new(parked.reason.unwrap_or(Reason::AgentError), parked.error.unwrap_or_default());
        Ok(Some(Ending::Parked { why, has_work: parked.status == Status::NeedsReview }))
    }

    fn launch_investigation(&mut self, parked: &Parked) -> Result<Watch> {
        let (store, config) = (self.context.store, self.context.config);
        let Parked { status, reason, error, log } = parked.clone();
        let failed = Job { status, reason, error, log, runtime: None, ..self.job.clone() };
        let report = report::of_job(store, &failed)?.markdown();
        let prompt = prompt::investigation(
            &read_prd(store, &self.job)?.body,
            &report,
            parked.log.as_deref(),
        );
        let tools = ["Read", "Grep", "Glob"].map(String::from);
        let model = model_of(&self.job, config).to_owned();
        let session = Session::New(uuid::Uuid::new_v4().to_string());
        let budget_usd = config.limits.job_usd;
        self.launch(&Request {
            prompt: &prompt,
            session,
            model: &model,
            tools: Some(&tools),
            budget_usd,
            ..Request::default()
        })
    }

    /// It can be called twice for one answer: the key makes the second plan the first.
    fn record_findings(&mut self, answer: &str) -> Result<()> {
        let (store, job) = (self.context.store, &self.job);
        let (cause, plan) = prompt::findings(answer);
        file::write(&self.context.dir.cause_file(), cause.unwrap_or(answer).as_bytes())?;
        let Some(plan) = plan else { return Ok(()) };

        let original = read_prd(store, job)?;
        let spec = Spec {
            title: format!("Fix: {}", job.title()),
            slug: Some(format!("fix-{}", job.slug.bare())),
            key: Some(format!("fix:{}", self.context.env.run)),
            is_fix_plan: true,
            goal: Some(plan.replace('\0', "")),
            implementation_notes: Some(format!(
                "{} failed, and its commits are already on this branch. The cause:\n\n{}\n\nIts task is in {}.",
                job.slug,
                cause.unwrap_or("not found").replace('\0', ""),
                job.prd.clone().unwrap_or_default().display()
            )),
            gate: job.own_gate(),
            base: job.base.clone(),
            depends_on: Vec::new(),
            acceptance_criteria: Vec::new(),
            ..original.spec
        };
        let seed = if self.space.state.in_place { None } else { self.space.branch_tip()? };
        let txn = store.lock()?;
        if self.context.is_ours(&txn.existing(&self.context.id)?) {
            create::add(&txn, spec, job, |fix| {
                fix.fix_for = Some(job.slug.clone());
                fix.work.tree.fork = seed.as_ref().and(self.space.state.fork.clone());
                fix.work.tree.seed = seed;
            })?;
        }
        Ok(())
    }
}
