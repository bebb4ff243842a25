//! What `pause` and `resume` do to the machine's state. No scope means the whole queue.

use crate::job::{Machine, Pause, Reason, Scope, ScopedPause};
use crate::util::time::Time;

/// A second pause never weakens the first.
pub fn pause(machine: &mut Machine, scope: Option<&Scope>, stops_running_jobs: bool, at: Time) {
    let earlier = take_pause(machine, scope);
    let pause = Pause { at, now: stops_running_jobs || earlier.is_some_and(|pause| pause.now) };
    match scope {
        Some(scope) => machine.pauses.push(ScopedPause { scope: scope.clone(), pause }),
        None => machine.paused = Some(pause),
    }
}

/// Ends the pause, and returns whether there was one. If there was none it ends the holds instead,
/// so that pausing and resuming never lifts a usage limit by accident.
pub fn resume(machine: &mut Machine, scope: Option<&Scope>, now: Time) -> bool {
    let was_paused = take_pause(machine, scope).is_some();
    match scope {
        _ if was_paused => {}
        None => lift_every_hold(machine, now),
        Some(Scope { project, slug: None }) => {
            let held = machine.holds.iter_mut().filter(|it| it.project.as_ref() == Some(project));
            let bases = machine.bases.iter_mut().filter(|base| base.cwd.starts_with(project));
            let red = bases.filter_map(|base| Some(&mut base.red.as_mut()?.until));
            held.map(|held| &mut held.until).chain(red).for_each(|until| *until = now.min(*until));
        }
        // A single job's back-off is in its own row.
        Some(Scope { slug: Some(_), .. }) => {}
    }
    was_paused
}

fn take_pause(machine: &mut Machine, scope: Option<&Scope>) -> Option<Pause> {
    let Some(scope) = scope else { return machine.paused.take() };
    machine.pauses.extract_if(.., |paused| paused.scope == *scope).last().map(|it| it.pause)
}

fn lift_every_hold(machine: &mut Machine, now: Time) {
    let limits =
        machine.holds.iter().filter(|it| it.reason == Reason::RateLimited && it.until > now);
    for held in limits {
        let name = held.agent_name.as_ref();
        let agent = name.map_or(Some(&mut machine.books), |name| machine.agents.get_mut(name));
        // The usage reading that came with the limit would go on holding the agent.
        agent.and_then(|agent| agent.usage.take_if(|usage| !usage.is_using_overage));
    }
    // An ended hold is kept so that one job still goes first, unless that job is the wait being lifted.
    machine.holds.retain(|held| held.until > now || held.probe.is_none());
    for red in machine.bases.iter_mut().filter_map(|base| base.red.as_mut()) {
        red.until = red.until.min(now);
    }
    for held in &mut machine.holds {
        held.until = held.until.min(now);
        held.repeats = 0;
    }
}
