//! Simulates the night with the real scheduler, assuming that every job passes.

use std::time::Duration;

use crate::config::Config;
use crate::job::{Hold, Job, Machine, Status};
use crate::policy::schedule::holds::Holds;
use crate::policy::schedule::pick::pick;
use crate::util::time::Time;

/// A limit on the simulation's work, because each round visits every row.
const MAX_LOOKS: usize = 2_000_000;

/// How long each phase of a job takes. A job holds its slot only during the agent's phase.
#[derive(Clone, Copy)]
pub struct Durations {
    pub agent: Duration,
    pub landing: Duration,
}

#[derive(Debug, Default)]
pub struct Forecast {
    /// Rows in the order in which they start, each with its time.
    pub starts: Vec<(usize, Time)>,
    /// The rows that never start, each with its hold.
    pub stuck: Vec<(usize, Hold)>,
    /// The rows that were still waiting when the simulation hit its limit.
    pub unplayed: Vec<usize>,
    pub end: Option<Time>,
}

/// Runs the simulation. A hold that is already set on one of `jobs` lasts all night.
pub fn play(
    jobs: &[Job],
    machine: &Machine,
    config: &Config,
    now: Time,
    length: impl Fn(&Job) -> Durations,
) -> Forecast {
    let mut rows = jobs.to_vec();
    let running = rows.iter().enumerate().filter(|(_, job)| job.status.is_active());
    let end_of = |job: &Job| job.started_at.unwrap_or(now).plus(length(job).agent).max(now);
    // When each running job finishes its current phase.
    let mut ends: Vec<(Time, usize)> = running.map(|(row, job)| (end_of(job), row)).collect();
    let mut forecast = Forecast::default();
    let mut clock = now;
    for _ in 0..(MAX_LOOKS / rows.len().max(1)).max(20) {
        let holds = Holds::new(machine, config, &[], clock.local());
        for (row, given) in rows.iter_mut().zip(jobs) {
            row.hold = given.hold.clone().or_else(|| holds.of(row));
        }
        let picked = pick(&rows.iter().collect::<Vec<_>>(), config, None);
        for row in picked.start {
            forecast.starts.push((row, clock));
            ends.push((clock.plus(length(&jobs[row]).agent), row));
            pretend(&mut rows[row], Status::Running);
            rows[row].started_at = Some(clock);
        }
        let next_end = ends.iter().map(|(end, _)| *end).min();
        let next_release = picked.held.iter().filter_map(|(_, hold)| hold.until).min();
        let Some(next) = next_end.into_iter().chain(next_release.filter(|at| *at > clock)).min()
        else {
            forecast.stuck = picked.held;
            return forecast;
        };
        clock = next;
        for (_, row) in Vec::from_iter(ends.extract_if(.., |(end, _)| *end <= clock)) {
            if rows[row].stage().is_landing() {
                pretend(&mut rows[row], Status::Completed);
                forecast.end = Some(clock);
            } else {
                rows[row] = std::mem::take(&mut rows[row]).into_landing();
                ends.push((clock.plus(length(&jobs[row]).landing), row));
            }
        }
    }
    forecast.unplayed =
        (0..rows.len()).filter(|row| rows[*row].status == Status::Pending).collect();
    Forecast { end: None, ..forecast }
}

/// Sets the status of a simulated row, which is never stored.
fn pretend(job: &mut Job, status: Status) {
    *job = Job { status, hold: None, ..std::mem::take(job) };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::job::Reason;

    fn job(slug: &str, status: Status, needs: &[&str]) -> Job {
        Job {
            depends_on: needs.iter().map(ToString::to_string).collect(),
            ..Job::new(slug.parse().unwrap(), status)
        }
    }

    /// Each start as `name@hours`.
    fn starts(jobs: &[Job], forecast: &Forecast, now: Time) -> String {
        let start = |(row, at): &(usize, Time)| {
            format!("{}@{}", jobs[*row].slug.bare(), at.since(now).as_secs() / 3600)
        };
        forecast.starts.iter().map(start).collect::<Vec<_>>().join(" ")
    }

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn slots_dependencies_and_back_offs_decide_the_order() {
        let now = Time::now();
        let jobs = [
            job("01-a", Status::Pending, &[]),
            job("02-b", Status::Pending, &["a"]),
            Job { not_before: Some(now.plus(5 * HOUR)), ..job("03-late", Status::Pending, &[]) },
            job("04-c", Status::Pending, &[]),
            job("05-d", Status::Pending, &[]),
            job("06-gone", Status::Cancelled, &[]),
            job("07-never", Status::Pending, &["gone"]),
        ];
        let length = Durations { agent: HOUR, landing: HOUR };
        let forecast = play(&jobs, &Machine::default(), &Config::default(), now, |_| length);
        assert_eq!(starts(&jobs, &forecast, now), "a@0 c@0 d@1 b@2 late@5");
        assert_eq!(forecast.end, Some(now.plus(7 * HOUR)));
        assert!(matches!(&forecast.stuck[..], [(6, Hold { reason: Reason::Dependency, .. })]));
    }
}
