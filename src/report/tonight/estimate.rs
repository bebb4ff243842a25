//! Estimates a job's time and cost from its project's past jobs.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::forecast::Durations;
use crate::job::{Job, Next, Status};
use crate::queue::list;
use crate::store::Store;

const SAMPLE: usize = 50;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    pub time: Option<Duration>,
    /// The part of `time` that is spent outside the agent.
    pub landing: Duration,
    pub usd: Option<f64>,
}

impl Estimate {
    /// The durations to simulate. Without an estimate they are a guess, which is used only to order
    /// the jobs.
    pub fn length(&self) -> Durations {
        let whole = self.time.unwrap_or(Duration::from_secs(15 * 60));
        // Use at least 1 ms, so that the slot is freed before the job lands, as it is in a real
        // run.
        let landing = self.landing.max(Duration::from_millis(1));
        Durations { agent: whole.saturating_sub(self.landing), landing }
    }
}

/// The mean time and cost of past jobs, by project.
pub struct Estimates(HashMap<PathBuf, Estimate>);

impl Estimates {
    pub fn read<'a>(store: &Store, jobs: impl Iterator<Item = &'a Job>) -> Result<Estimates> {
        let mut means = HashMap::new();
        for job in jobs {
            if !means.contains_key(job.project()) {
                // Read more than `SAMPLE`, because cancelled jobs are filtered out.
                let past = list::history(&[store.project(job.project())], 10 * SAMPLE)?;
                means.insert(job.project().to_owned(), mean(&past));
            }
        }
        Ok(Estimates(means))
    }

    pub fn of(&self, job: &Job) -> Estimate {
        let usual = self.0.get(job.project()).copied().unwrap_or_default();
        if job.next() == Next::Land {
            return Estimate { time: Some(usual.landing), usd: None, ..usual };
        }
        let minutes = job.estimate_minutes.as_ref().and_then(serde_json::Number::as_f64);
        let own = minutes.and_then(|minutes| Duration::try_from_secs_f64(minutes * 60.0).ok());
        Estimate { time: usual.time.or(own), ..usual }
    }
}

/// Averages the latest jobs in `past`, which is newest first.
fn mean(past: &[Job]) -> Estimate {
    let has_ended = |job: &&Job| job.status == Status::Completed || job.status.is_parked();
    let worked = past.iter().filter(has_ended).filter(|job| job.agent_seconds > 0.0).take(SAMPLE);
    // The last run includes set-up and the gate, while the agent's time includes earlier runs. Take
    // the larger.
    let seconds = |job: &Job| {
        let last_run = job.finished_at.zip(job.started_at).map(|(end, start)| end.since(start));
        job.agent_seconds.max(last_run.unwrap_or_default().as_secs_f64())
    };
    let mean =
        |all: Vec<f64>| (!all.is_empty()).then(|| all.iter().sum::<f64>() / all.len() as f64);
    let mean_time = |seconds: &dyn Fn(&Job) -> f64| {
        Duration::try_from_secs_f64(mean(worked.clone().map(seconds).collect())?).ok()
    };
    Estimate {
        time: mean_time(&seconds),
        landing: mean_time(&|job| seconds(job) - job.agent_seconds).unwrap_or_default(),
        usd: mean(worked.clone().filter_map(|job| job.cost_usd).collect()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_jobs_that_an_agent_saw_to_an_end_count() {
        let job = |status, agent_seconds, cost_usd| Job {
            status,
            agent_seconds,
            cost_usd,
            ..Job::default()
        };
        let past = [
            job(Status::Completed, 60.0, Some(1.0)),
            job(Status::Failed, 180.0, Some(2.0)),
            job(Status::Cancelled, 1.0, Some(0.1)),
            job(Status::Completed, 0.0, None),
        ];
        assert_eq!(
            mean(&past),
            Estimate {
                time: Some(Duration::from_secs(120)),
                usd: Some(1.5),
                landing: Duration::ZERO
            }
        );
        assert_eq!(mean(&past[2..]), Estimate::default());
    }
}
