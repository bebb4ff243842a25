//! Stores the cause that an investigation found, and queues its fix plan as a job.

use anyhow::Result;

use super::Run;
use crate::agent::prompt;
use crate::intake::create;
use crate::job::Range;
use crate::policy::lifecycle::Notice;
use crate::prd::Spec;
use crate::repo::room::branch;
use crate::store::file;

/// Safe to call twice for one answer, because the plan's `key` makes its creation idempotent.
pub fn record(run: &Run, answer: &str) -> Result<()> {
    let job = run.job();
    let (cause, plan) = prompt::findings(answer);
    file::write(&run.dir.cause_file(), cause.unwrap_or(answer).as_bytes())?;
    let Some(plan) = plan else { return Ok(()) };

    let spec = Spec {
        title: format!("Fix: {}", job.title()),
        slug: Some(format!("fix-{}", job.slug.bare())),
        key: Some(format!("fix:{}", run.env.run)),
        is_fix_plan: true,
        goal: Some(plan.replace('\0', "")),
        implementation_notes: Some(format!(
            "{} failed, and its commits are already on this branch. The cause:\n\n{}\n\nIts task is in {}.",
            job.slug,
            cause.unwrap_or("not found").replace('\0', ""),
            job.prd.clone().unwrap_or_default().display()
        )),
        gate: job.gate_to_pass_on(),
        base: job.base.clone(),
        // The plan must not land before the unapproved work that its commits are built on.
        depends_on: if job.is_stacked() { job.depends_on.clone() } else { Vec::new() },
        acceptance_criteria: Vec::new(),
        ..create::read_prd_of(run.store, job)?.spec
    };
    let tree = job.workspace().room().map(|room| run.worktree(room));
    let tip = tree.as_ref().map_or(Ok(None), branch::catch_up)?;
    let commits = job.workspace().fork().cloned().zip(tip).map(|(from, to)| Range { from, to });
    let txn = run.store.lock()?;
    if run.owns(&txn.existing(&job.id())?) {
        create::add(&txn, spec, job, |fix| {
            fix.fix_for = Some(job.slug.clone());
            let seeded = |commits| Notice::Seeded { commits, is_finished: false };
            commits.map(seeded).map_or(Ok(()), |notice| create::apply_notice(fix, notice))
        })?;
    }
    Ok(())
}
