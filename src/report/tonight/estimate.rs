//! What a job is likely to take, going by its project's past jobs.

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
    /// The part of `time` that is not its agent's.
    pub landing: Duration,
    pub usd: Option<f64>,
}

impl Estimate {
    /// With no estimate it is a guess, which only the order may rest on.
    pub fn length(&self) -> Durations {
        let whole = self.time.unwrap_or(Duration::from_secs(15 * 60));
        // However quick a landing is, the slot is given away before it.
        let landing = self.landing.max(Duration::from_millis(1));
        Durations { agent: whole.saturating_sub(self.landing), landing }
    }
}

/// The means of each project that has one of the jobs.
pub struct Estimates(HashMap<PathBuf, Estimate>);

impl Estimates {
    pub fn read<'a>(store: &Store, jobs: impl Iterator<Item = &'a Job>) -> Result<Estimates> {
        let mut means = HashMap::new();
        for job in jobs {
            if !means.contains_key(job.project()) {
                // Some of the latest may be cancelled jobs, which say nothing.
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

/// `past` is newest first.
fn mean(past: &[Job]) -> Estimate {
    let has_ended = |job: &&Job| job.status == Status::Completed || job.status.is_parked();
    let worked = past.iter().filter(has_ended).filter(|job| job.agent_seconds > 0.0).take(SAMPLE);
    // Its last run has its set-up and its gate, and its agent's time has the runs before that.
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
