//! One agent run: launch it, watch it, count it, and act on the decision.

use std::time::Duration;

use anyhow::Result;

use super::claim::read_prd;
use super::{Ending, Run};
use crate::agent::{self, Ended, Request, Session, Watch, prompt};
use crate::base::error::{or_report, warn};
use crate::base::time::Time;
use crate::config::AgentKind;
use crate::decide::after_run::{
    Decision, Facts, Findings, Why, decide, exhausted, time_left, usd_left,
};
use crate::decide::ledger::{self, Entry};
use crate::host::env::end_run;
use crate::host::keeper::Life;
use crate::job::{Event, Launch, Next, Phase, Reason, Stop, Usage};
use crate::prd::persona::Persona;
use crate::queue::{create, list, tick};
use crate::schedule::dependencies::resolve;
use crate::schedule::holds::{Holds, covers, model_of};
use crate::transcript::{Outcome, Verdict};
use crate::workspace::trouble;

impl Run<'_> {
    /// `None` means that the run goes on, with whatever is now `next`.
    pub(super) fn run_agent(&mut self, adopted: Option<Watch>) -> Result<Option<Ending>> {
        let limits = &self.context.config.limits;
        let watch = match adopted {
            Some(watch) => watch,
            None => {
                let persona = self.persona()?;
                if let Some(why) = exhausted(&self.job, limits, None) {
                    let has_work = self.space.inspect()?.holds_work();
                    return Ok(Some(Ending::Parked { why, has_work }));
                }
                if let Some(ending) = self.held()? {
                    return Ok(Some(ending));
                }
                self.launch_task(&persona)?
            }
        };
        let session_limit =
            usd_left(&self.job, limits).map(|left| self.job.work.session_usd + left);
        let (launch, ended) = self.watch(watch, time_left(&self.job, limits), session_limit)?;
        if launch.resumed && ended.run.resume_failed {
            self.job.work.launch = None;
            self.job.forget_session();
            return Ok(None);
        }

        // Everything that can fail comes first, so that the run is counted and decided in one write.
        let (found, complaint) = self.look_at_work(&launch, &ended)?;
        let usd = self.added_cost(&launch, &ended);
        self.count_for_machine(&launch, &ended, usd)?;
        self.count_for_job(&launch, &ended, usd);
        let (run, disk_full) = (&ended.run, ended.disk_full);
        let decision = decide(&Facts {
            job: &self.job,
            run,
            stop: launch.stop,
            disk_full,
            found: &found,
            limits,
        });
        if !matches!(decision, Decision::Wait(_) | Decision::Resume(_)) {
            self.job.work.feedback = None;
            let blocked = matches!(decision, Decision::AwaitClean(_));
            self.job.work.blocked_runs = if blocked { self.job.work.blocked_runs + 1 } else { 0 };
        }
        self.act(decision, &complaint.unwrap_or_default(), found.holds_work())
    }

    /// `evidence` goes to the agent with whatever was wrong with its work.
    pub(super) fn act(
        &mut self,
        decision: Decision,
        evidence: &str,
        has_work: bool,
    ) -> Result<Option<Ending>> {
        self.job.next = None;
        Ok(match decision {
            Decision::Land => {
                (self.job.next, self.job.work.no_op) = (Some(Next::Land), false);
                None
            }
            Decision::NothingChanged => {
                let has_gate = !self.job.gate_commands().is_empty();
                let maybe_done =
                    has_gate && or_report(self.space.base_touched_its_files()) == Some(true);
                (self.job.next, self.job.work.no_op) = (Some(Next::Land), true);
                (!maybe_done).then(|| Ending::silent_no_op(""))
            }
            Decision::SendBack(why) => {
                self.job.attempts += 1;
                self.job.work.feedback = Some(prompt::sent_back(&why, evidence));
                None
            }
            Decision::Resume(why) => {
                self.job.interruptions += 1;
                Some(Ending::Pending(why))
            }
            Decision::Wait(why) => Some(Ending::Waiting(why)),
            Decision::AwaitClean(paths) => {
                self.job.work.awaited = paths;
                Some(Ending::Pending(Why::new(
                    Reason::BlockedByForeignWip,
                    "someone else's uncommitted work is in its way",
                )))
            }
            Decision::Park(why) => {
                // For the day that a person resets it.
                self.job.work.feedback = Some(prompt::sent_back(&why, evidence));
                Some(Ending::Parked { why, has_work })
            }
        })
    }

    /// The ending for a run that may not launch its agent just now.
    pub(super) fn held(&self) -> Result<Option<Ending>> {
        let machine = self.context.store.machine()?;
        let hold = Holds::new(&machine, self.context.config, &[], Time::now().local())
            .on_launch(&self.job);
        Ok(hold.map(|hold| Ending::Pending(Why::new(hold.reason, hold.detail))))
    }

    fn persona(&mut self) -> Result<Persona> {
        let mut persona = Persona::default();
        if let Some(name) = &self.job.agent_type {
            // One that can't be read must not turn into one with every tool.
            match create::find_persona(self.job.project(), name) {
                Ok(Some(found)) => persona = found,
                Ok(None) => {
                    warn(format_args!("there is no persona `{name}` any more; running without it"))
                }
                Err(error) => return Err(trouble(Reason::LaunchFailed, format!("{error:#}"))),
            }
        }
        self.job.work.model.clone_from(&persona.model);
        Ok(persona)
    }

    fn launch_task(&mut self, persona: &Persona) -> Result<Watch> {
        let (store, config) = (self.context.store, self.context.config);
        let prd = read_prd(store, &self.job)
            .map_err(|error| trouble(Reason::PrdUnreadable, format!("{error:#}")))?;
        let kind = config.agent.kind;
        self.sync_tree();
        let prompt = if self.job.work.briefed
            && kind == AgentKind::Claude
            && self.job.session_id.is_some()
        {
            prompt::follow_up(&self.job)
        } else {
            let known = list::with_dependencies(store, vec![self.job.clone()])?;
            let landed: Vec<_> = self
                .job
                .depends_on
                .iter()
                .flat_map(|name| resolve(name, &self.job, &known))
                .collect();
            prompt::task(&self.job, &prd.body, &landed, kind)
        };
        let session = match &self.job.session_id {
            _ if kind == AgentKind::Command => Session::Throwaway,
            Some(id) => Session::Resume(id.clone()),
            None => {
                Session::New(self.job.session_id.insert(uuid::Uuid::new_v4().to_string()).clone())
            }
        };
        let model = model_of(&self.job, config).to_owned();
        self.launch(&Request {
            prompt: &prompt,
            session,
            model: &model,
            effort: prd.spec.effort.as_deref().or(persona.effort.as_deref()),
            system: Some(persona.body.as_str()).filter(|body| !body.trim().is_empty()),
            tools: persona.tools.as_deref(),
            budget_usd: usd_left(&self.job, &config.limits),
            schema: None,
        })
    }

    pub(super) fn launch(&mut self, request: &Request) -> Result<Watch> {
        let (context, now) = (self.context, Time::now());
        let log = (1..)
            .map(|number| context.dir.agent_log(number))
            .find(|log| !log.exists())
            .unwrap_or_default();
        let launch = Launch {
            log: log.clone(),
            kind: context.config.agent.kind,
            resumed: matches!(request.session, Session::Resume(_)),
            started_at: now,
            began_at: context.config.agent.launcher.is_empty().then_some(now),
            stop: None,
        };
        (self.job.log, self.job.work.launch) = (Some(log), Some(launch.clone()));
        self.job.runtime.get_or_insert_default().pid = None;
        self.enter(Phase::Agent)?;
        agent::start(context.config, &launch, request, Life::Free, |command| {
            context.env.apply(command.current_dir(self.space.cwd()));
        })
    }

    /// Stays with the agent until it and all that it started have ended. Nothing that is written
    /// meanwhile may end the watch by failing, or the agent would be left with no watchdog.
    pub(super) fn watch(
        &mut self,
        mut watch: Watch,
        time: Duration,
        session_usd: Option<f64>,
    ) -> Result<(Launch, Ended)> {
        let context = self.context;
        let (mut patience, mut noted) = (Duration::from_millis(20), Noted::default());
        while watch.follow(patience)? {
            patience = Duration::from_millis(100);
            let asked = context.may_go_on().is_err().then_some(Stop::Person);
            let due = || watch.due(&context.config.limits, time, session_usd);
            watch.launch.stop = watch.launch.stop.or(asked).or_else(due);

            let runtime = self.job.runtime.get_or_insert_default();
            let learnt_pid = runtime.pid.is_none() && {
                runtime.pid = watch.pid();
                runtime.pid.is_some()
            };
            if learnt_pid || self.job.work.launch.as_ref() != Some(&watch.launch) {
                self.job.work.launch = Some(watch.launch.clone());
                let _ = self.save();
            }
            if watch.launch.stop.is_some() {
                watch.stop();
            }
            let _ = self.note_progress(&watch, &mut noted);
        }
        let launch = watch.launch.clone();
        let ended = watch.finish(context.config)?;
        if !ended.swept {
            end_run(&context.env.run);
        }
        self.job.runtime.get_or_insert_default().pid = None;
        Ok((launch, ended))
    }

    /// Tells the queue what it should know before the run ends: that the model answers, and how
    /// much of the plan is used.
    fn note_progress(&self, watch: &Watch, noted: &mut Noted) -> Result<()> {
        let usage = watch.classifier().usage();
        let now = Noted {
            replied: watch.has_replied(),
            usage: usage.map(|usage| Usage { at: None, ..usage.clone() }),
        };
        if now == *noted {
            return Ok(());
        }
        let released = self.context.store.lock()?.update_machine(|machine| {
            let held = machine.holds.len();
            if now.replied && !noted.replied {
                ledger::note_reply(machine, watch.launch.started_at, |held| {
                    covers(held, &self.job, self.context.config)
                });
            }
            usage.inspect(|usage| ledger::note_usage(machine, usage));
            machine.holds.len() < held
        })?;
        if released {
            tick::spawn();
        }
        *noted = now;
        Ok(())
    }

    /// What the agent left, and git's complaint if it would not commit that for a `command` agent.
    fn look_at_work(
        &mut self,
        launch: &Launch,
        ended: &Ended,
    ) -> Result<(Findings, Option<String>)> {
        if !self.space.is_ready() {
            self.job.work.launch = None;
            self.count_for_job(launch, ended, self.added_cost(launch, ended));
            return Err(trouble(
                Reason::GitFailed,
                format!("{} is no longer a worktree", self.space.top().display()),
            ));
        }
        self.space.unlock()?;
        let has_finished =
            launch.kind == AgentKind::Command && ended.run.outcome == Outcome::Success;
        let complaint =
            if has_finished && !ended.disk_full { self.space.commit_leftovers()? } else { None };
        let mut found = self.space.inspect()?;
        // Outside git there is only the agent's word.
        found.has_result |= !self.space.is_in_git() && ended.run.verdict == Some(Verdict::Pass);
        Ok((found, complaint))
    }

    /// A resumed session reports what it has cost in all, unless a kill made it forget.
    pub(super) fn added_cost(&self, launch: &Launch, ended: &Ended) -> f64 {
        let total = ended.run.cost_usd.unwrap_or(0.0);
        let known = if launch.resumed { self.job.work.session_usd } else { 0.0 };
        if total >= known { total - known } else { total }
    }

    pub(super) fn count_for_machine(
        &mut self,
        launch: &Launch,
        ended: &Ended,
        usd: f64,
    ) -> Result<()> {
        let (config, now) = (self.context.config, Time::now());
        let key = format!("{}/{}", launch.started_at, self.job.slug);
        let entry = Entry { key, run: &ended.run, usd, is_retry: self.job.work.backoffs > 0 };
        let txn = self.context.store.lock()?;
        let held = txn.update_machine(|machine| {
            if ended.run.replied && !machine.counted.contains(&entry.key) {
                ledger::note_reply(machine, launch.started_at, |held| {
                    covers(held, &self.job, config)
                });
            }
            ledger::count(machine, &entry, &config.limits, &now.local())
        })?;
        self.news
            .extend(held.map(|held| Event::of_hold(&held, now)).inspect(|event| txn.log(event)));
        Ok(())
    }

    fn count_for_job(&mut self, launch: &Launch, ended: &Ended, usd: f64) {
        let (job, run) = (&mut self.job, &ended.run);
        job.work.launch = None;
        job.agent_seconds =
            ((job.agent_seconds + ended.agent_time.as_secs_f64()) * 1000.0).ceil() / 1000.0;
        job.summary = run.summary.clone().or(job.summary.take());
        if let Some(total) = run.cost_usd {
            job.add_cost(usd);
            job.work.session_usd = if total > 0.0 { total } else { job.work.session_usd };
        }
        if run.replied {
            (job.work.briefed, job.work.backoffs) = (true, 0);
        }
        match &run.session_id {
            Some(id) if run.outcome != Outcome::LaunchFailed => job.session_id = Some(id.clone()),
            // Its id may be used up, and there is nothing in it to resume.
            _ if !launch.resumed => job.forget_session(),
            _ => {}
        }
    }
}

#[derive(Default, PartialEq)]
struct Noted {
    replied: bool,
    usage: Option<Usage>,
}
