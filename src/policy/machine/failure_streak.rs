//! Tells a broken agent from a failing task.
//!
//! No error message reliably shows that an organisation is disabled, or that a gateway rejects a
//! header. But if several jobs in a row fail with the same message before doing anything, the agent
//! is the cause.

use super::usage::OUTAGE;
use crate::config::{Account, DEFAULT_AGENT};
use crate::job::{FailureStreak, Job, Machine, Reason, StoredHold};
use crate::util::text::digest;
use crate::util::time::Time;

/// A launch that ended with no verdict on its task.
pub struct LaunchFailure<'a> {
    pub job: &'a Job,
    pub agent: Account<'a>,
    pub words: &'a str,
    /// The failure came before any tool call or change.
    pub is_false_start: bool,
}

/// Counts a failure, and returns whether it is the agent's fault rather than the task's. Counting
/// the same failure twice changes nothing.
pub(super) fn blames_agent(machine: &mut Machine, failure: &LaunchFailure) -> bool {
    let LaunchFailure { job, agent, words, is_false_start } = *failure;
    let fingerprint = fingerprint(words);
    let streak = machine.agent_usage(agent).and_then(|usage| usage.failure_streak.clone());
    let mut jobs = streak.filter(|it| it.fingerprint == fingerprint).map_or(vec![], |it| it.jobs);
    if jobs.len() >= OUTAGE as usize {
        return true;
    }
    // A job that was refunded once, and fails again after the agent did other work, is at fault
    // itself.
    let was_refunded = job.work.refunded_for.as_deref() == agent.name.or(Some(DEFAULT_AGENT));
    if !is_false_start || was_refunded || jobs.contains(&job.id()) {
        return false;
    }
    let completes_streak = jobs.len() + 1 >= OUTAGE as usize;
    if completes_streak {
        machine.refunds_due.extend(jobs.clone());
    }
    jobs.push(job.id());
    machine.usage_mut(agent).failure_streak = Some(FailureStreak { fingerprint, jobs });
    completes_streak
}

/// Whether [`clear`] would have anything to do.
pub fn is_suspect(machine: &Machine, agent: Account) -> bool {
    machine.agent_usage(agent).is_some_and(|agent_usage| agent_usage.failure_streak.is_some())
        || machine.holds.iter().any(|held| is_for_streak(held, agent))
}

/// Ends the streak, and any hold for it that had expired by `launched`, because the agent has done
/// real work.
pub(super) fn clear(machine: &mut Machine, agent: Account, launched: Time) {
    if is_suspect(machine, agent) {
        machine.usage_mut(agent).failure_streak = None;
        machine.holds.retain(|held| held.until > launched || !is_for_streak(held, agent));
    }
}

fn is_for_streak(held: &StoredHold, agent: Account) -> bool {
    held.reason == Reason::AgentError && held.is_on(agent)
}

/// A digest that is equal for messages that differ only in ids, times and large counts.
fn fingerprint(message: &str) -> String {
    let words = message.split(|c: char| c.is_whitespace() || "\"',()[]{}".contains(c));
    let varies = |word: &&str| word.len() > 4 && word.contains(|c: char| c.is_ascii_digit());
    digest(words.filter(|word| !varies(word)).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{AgentKind, Limits};
    use crate::job::Status;
    use crate::policy::machine::{MachineEvent, apply};

    const AGENT: Account = Account { name: Some("a"), kind: AgentKind::Claude };

    /// A story is words such as `1x`: job 1 fails in the words `x`. `1X` has worked first, `1x!` was
    /// excused before, and `+` is a job that gets to work. Returns who was blamed for each failure.
    fn play(story: &str) -> (String, Machine) {
        let mut machine = Machine::default();
        let (limits, now) = (Limits::default(), Time::now());
        let mut blamed = String::new();
        for (number, step) in story.split(' ').enumerate() {
            if step == "+" {
                clear(&mut machine, AGENT, "2100-01-01T00:00:00Z".parse().unwrap());
                continue;
            }
            let mut job = Job::new(step[..1].parse().unwrap(), Status::Running);
            job.work.refunded_for = step.ends_with('!').then(|| "a".into());
            let words = &format!("400 {} (request req_{number}abc)", step[1..2].to_lowercase());
            let is_false_start = step[1..2] == step[1..2].to_lowercase();
            let failure = LaunchFailure { job: &job, agent: AGENT, words, is_false_start };
            let effects = apply(&mut machine, MachineEvent::LaunchFailed(failure, &limits), now);
            blamed.push(match (effects.blames_agent, effects.new_hold) {
                (false, _) => 't',
                (true, Some(_)) => 'A',
                (true, None) => 'a',
            });
        }
        (blamed, machine)
    }

    #[test]
    fn the_agent_is_blamed_from_the_third_job_in_a_row_that_fails_alike() {
        for (story, blamed) in [
            ("1x 2x 3x 4x 1x!", "ttAaa"),
            ("1x 1x 1x 1x", "tttt"),
            ("1x 2y 3x 4x", "tttt"),
            ("1x 2x + 3x", "ttt"),
            ("1X 2X 3X", "ttt"),
            ("1x 2x 3X 4x 5X", "tttAa"),
            ("1x 2x 3x + 1x! 2x! 3x!", "ttAttt"),
        ] {
            assert_eq!(play(story).0, blamed, "{story}");
        }
    }

    #[test]
    fn the_jobs_before_the_third_are_excused_and_work_ends_the_hold() {
        let (_, machine) = play("1x 2x 3x 4x");
        let excused: Vec<_> = machine.refunds_due.iter().map(|id| id.slug.as_str()).collect();
        assert_eq!((excused, machine.holds.len()), (vec!["1", "2"], 1));
        assert_eq!(play("1x 2x 3x +").1.holds, []);
    }
}
