//! Finds when the queue has drained, and with `notify_digest` sends one summary of all that it did.
//!
//! Every tick checks, so a queue that drains through a cancel or the clock is reported too. The
//! digest is built from the stored jobs, so a killed supervisor loses none of it.

use std::time::Duration;

use anyhow::Result;

use crate::config::{Config, Land, NotifyOn};
use crate::job::{Hold, Job, Reason, Status};
use crate::policy::advice::remedy::needs_person;
use crate::policy::attention::DigestMark;
use crate::queue::filter::Filter;
use crate::report::digest::Digest;
use crate::report::overview::Overview;
use crate::report::waits;
use crate::run::notify;
use crate::store::{Store, file};
use crate::util::error::warn;
use crate::util::time::Time;

/// A hold that ends within this long, as a five-hour limit does, is part of the same night.
const SAME_NIGHT: Duration = Duration::from_secs(6 * 3600);
const LINK_WAIT: Duration = Duration::from_secs(3 * 60);
const FIRST_WINDOW: Duration = Duration::from_secs(24 * 3600);

/// What the queue did before it drained.
pub struct Drained {
    pub overview: Overview,
    /// To be stored, for the next call of [`since_last`].
    pub mark: DigestMark,
    /// False if it would only repeat the last digest.
    pub is_news: bool,
}

/// A config that can't be read is for the next stage of the tick to report.
pub fn send_if_drained(store: &Store) {
    let Ok(config) = Config::load() else { return };
    if config.notify_digest && !config.notify.is_empty() {
        send(store, &config, Time::now())
            .unwrap_or_else(|error| warn(format_args!("notify: {error:#}")));
    }
}

fn send(store: &Store, config: &Config, now: Time) -> Result<()> {
    let marker = store.last_digest_file();
    let last = || file::read_json::<DigestMark>(&marker).ok().flatten();
    let sent = last();
    let jobs = store.jobs()?.jobs;
    let Some(Drained { overview, mark, is_news }) =
        since_last(store, config, &jobs, sent.as_ref(), now)?
    else {
        return Ok(());
    };
    {
        let _txn = store.lock()?;
        if last() != sent {
            return Ok(());
        }
        file::write_json(&marker, &mark)?;
    }
    if is_news && (config.notify_on == NotifyOn::All || !mark.needs.is_empty()) {
        notify::hand_over(config, &Digest::of(&overview));
    }
    Ok(())
}

/// `Some` if any of the live `jobs` has run since the digest that was `sent`, and the queue has drained.
pub fn since_last(
    store: &Store,
    config: &Config,
    jobs: &[Job],
    sent: Option<&DigestMark>,
    now: Time,
) -> Result<Option<Drained>> {
    let since = sent.map_or(now.minus(FIRST_WINDOW), |sent| sent.at);
    let ran: Vec<&Job> = jobs.iter().filter(|job| job.started_at > Some(since)).collect();
    // A supervisor checks the base after its job has ended.
    let is_alive = |job: &&Job| job.run_id.as_ref().is_some_and(|run| store.run(run).is_alive());
    if ran.is_empty()
        || ran.iter().any(is_alive)
        || ran.iter().any(|job| awaits_link(job, config, now))
        || !has_drained(&waits::explained(store, config, jobs.to_vec(), now)?.jobs, now)
    {
        return Ok(None);
    }
    let overview = Overview::gather(store, config, now, now.since(since), &Filter::default())?;
    let needs = Digest::of(&overview).needs();
    let has_ended = |job: &&Job| job.status == Status::Completed || job.status.is_parked();
    // A job that hits the same outage on every try is reported only once.
    let is_news = ran.iter().any(has_ended)
        || needs.iter().any(|need| sent.is_none_or(|sent| !sent.needs.contains(need)));
    Ok(Some(Drained { overview, mark: DigestMark { at: now, needs }, is_news }))
}

/// A message should have the link of a job's pull request, so `sm-forge` is given time to open that.
pub fn awaits_link(job: &Job, config: &Config, now: Time) -> bool {
    job.offer().is_some()
        && job.link().is_none()
        && job.finished_at.is_some_and(|at| now.since(at) < LINK_WAIT)
        && config.project(job.project()).land == Land::Pr
}

/// Nothing runs, and nothing will start tonight without a person.
fn has_drained(jobs: &[Job], now: Time) -> bool {
    let passes = |hold: &Hold| {
        // A job that waits for another is decided by that other job.
        let is_behind = hold.root_slug.is_some();
        !needs_person(&hold.reason)
            && !is_behind
            && hold.reason != Reason::Hours
            && hold.until.is_none_or(|until| until.since(now) <= SAME_NIGHT)
    };
    let will_start =
        |job: &Job| job.status == Status::Pending && job.hold.as_ref().is_none_or(passes);
    !jobs.iter().any(|job| job.status.is_active() || will_start(job))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_night_goes_on_through_a_short_limit_and_ends_with_its_hours() {
        let now = Time::now();
        for (reason, hours, is_drained) in [
            (Reason::RateLimited, 4, false),
            (Reason::RateLimited, 70, true),
            (Reason::Hours, 1, true),
            (Reason::Auth, 1, true),
        ] {
            let hold =
                Hold::new(reason.clone(), "").until(now.plus(Duration::from_secs(hours * 3600)));
            let job =
                Job { hold: Some(hold), ..Job::new("01-a".parse().unwrap(), Status::Pending) };
            assert_eq!(has_drained(&[job], now), is_drained, "{reason} {hours}");
        }
    }
}
