//! `sm-tick --drain`: keeps ticking until nothing runs and nothing can start.
//!
//! It never predicts what the script would start, since the script may be the user's. The queue has
//! drained when no run was alive before a tick or after it, and the tick changed no job.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::ProgressBar;
use itertools::Itertools;

use super::ticker::Ticker;
use crate::config::Config;
use crate::job::{Event, Job, Phase, Reason, RunId, Slug, Status, word};
use crate::policy::schedule::dependencies::Graph;
use crate::queue::events::{Follower, RawEvent};
use crate::queue::list;
use crate::report::phrases::at_work;
use crate::store::Store;
use crate::util::error::{refusal, say, warn};
use crate::util::time::Time;
use crate::util::{progress, text};

/// Tick at least this often, since memory and load change, and jobs are added, without any job
/// ending.
const TICK_EVERY: Duration = Duration::from_secs(10);
/// How often to look for events. A run's end is not polled for.
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// How many supervisors in a row may die at once, with nothing gained.
const MOST_FALSE_STARTS: u32 = 10;

/// With `sit_out`, also waits out every hold that has a known end.
pub fn drain(mut ticker: Ticker, sit_out: bool) -> Result<()> {
    let store = ticker.store.clone();
    let mut events = Follower::from_now(&store)?;
    let mut progress = Progress(progress::spinner());
    ticker.quiet = progress.replaces_stdout();
    let mut runs = Runs::new(&store);
    let mut next_tick = Time::now();
    let mut false_starts = 0;
    let mut queue = Queue::read(&store, &mut runs)?;
    loop {
        // While jobs run, each one's own closing tick starts the next.
        if queue.is_idle() || !queue.orphans.is_empty() || Time::now() >= next_tick {
            let ran = progress.suspend(|| ticker.tick_and_wait())?;
            let before = std::mem::replace(&mut queue, Queue::read(&store, &mut runs)?);
            next_tick = Time::now().plus(TICK_EVERY);
            let unchanged = before.states().eq(queue.states());
            if queue.is_idle() && !(ran && before.is_idle() && unchanged) {
                continue;
            }
            // Include the holds in `before`, since one that ended during the tick may have ended
            // too late for it.
            queue.until = before.until.into_iter().chain(queue.until).min();
            if queue.is_idle() && progress.suspend(|| ticker.hand_to_forge())? {
                let after = Queue::read(&store, &mut runs)?;
                let has_same_links =
                    after.jobs.iter().map(Job::link).eq(queue.jobs.iter().map(Job::link));
                // A digest waits for the links, and a tick sends it.
                if !after.is_idle() || !after.states().eq(queue.states()) || !has_same_links {
                    queue = after;
                    continue;
                }
            }
            if queue.is_idle() && !(sit_out && queue.until.is_some()) {
                break;
            }
        }
        next_tick = queue.until.map_or(next_tick, |until| until.min(next_tick));
        progress.show(&queue.jobs, queue.until);

        let began = Instant::now();
        loop {
            let ended = runs.wait(LOOK_EVERY);
            let news = events.read()?;
            progress.tell(&news);
            if ended || !news.is_empty() || Time::now() >= next_tick {
                break;
            }
        }
        // The last run's closing tick may be starting the next job, which makes ours needless.
        if runs.watched.is_empty() {
            progress.suspend(|| ticker.wait())?;
        }
        let before = std::mem::replace(&mut queue, Queue::read(&store, &mut runs)?);
        let in_vain =
            began.elapsed() < Duration::from_secs(1) && before.states().eq(queue.states());
        false_starts = if in_vain && !queue.orphans.is_empty() { false_starts + 1 } else { 0 };
        if let Some(slug) = queue.orphans.first().filter(|_| false_starts >= MOST_FALSE_STARTS) {
            return Err(refusal(
                format!("each new supervisor of {slug} dies at once"),
                "see why with `sm-queue list | sm-reap | sm-run --wait`",
            ));
        }
    }
    progress.tell(&events.read()?);
    progress.finish(&queue.jobs);
    for slug in &queue.orphans {
        warn(format_args!("{slug} has lost its supervisor, and the tick gave it no other"));
    }
    Ok(())
}

/// The queue at one moment.
struct Queue {
    jobs: Vec<Job>,
    alive: usize,
    /// Jobs whose status is running, but that have no supervisor.
    orphans: Vec<Slug>,
    /// The earliest end of a hold that is the only thing keeping a job from starting.
    until: Option<Time>,
}

impl Queue {
    /// A run that ends between the listing and the probe of its lock looks like an orphan, so two
    /// readings in a row must name the same ones.
    fn read(store: &Store, runs: &mut Runs) -> Result<Queue> {
        let mut suspects = Vec::new();
        loop {
            let queue = Queue::read_once(store, runs)?;
            if queue.orphans.is_empty() || queue.orphans == suspects {
                return Ok(queue);
            }
            suspects = queue.orphans;
        }
    }

    fn read_once(store: &Store, runs: &mut Runs) -> Result<Queue> {
        // Damaged files are for the script to report.
        let config = Config::load()?;
        let jobs = list::with_holds(store, &config, store.jobs()?.jobs, Time::now())?;
        runs.wait(Duration::ZERO);
        let mut orphans = Vec::new();
        for job in &jobs {
            // A supervisor tidies up after its job's status has changed.
            let alive = job.run_id.as_ref().is_some_and(|run| runs.watch(run));
            if job.status.is_active() && !alive {
                orphans.push(job.slug.clone());
            }
        }
        Ok(Queue { until: first_release(&jobs, &config), alive: runs.watched.len(), orphans, jobs })
    }

    fn is_idle(&self) -> bool {
        self.alive == 0
    }

    fn states(&self) -> impl Iterator<Item = (&Slug, Status, Option<&RunId>, Option<Phase>)> {
        self.jobs.iter().map(|job| (&job.slug, job.status, job.run_id.as_ref(), job.phase()))
    }
}

fn first_release(jobs: &[Job], config: &Config) -> Option<Time> {
    // These holds are renewed until a person repairs the file.
    let is_renewed =
        |reason: &Reason| matches!(reason, Reason::PrdUnreadable | Reason::ConfigMismatch);
    let until = |job: &Job| job.hold.as_ref().filter(|hold| !is_renewed(&hold.reason))?.until;
    jobs.iter().find_map(until)?;
    let rows: Vec<&Job> = jobs.iter().collect();
    let graph = Graph::with_stacks(&rows, config);
    let free = rows.iter().enumerate().filter(|(row, _)| graph.hold(*row).is_none());
    free.filter_map(|(_, job)| until(job)).min()
}

/// The runs that are alive. A thread blocks on the lock of each, so the kernel reports its end.
struct Runs<'a> {
    store: &'a Store,
    watched: HashSet<RunId>,
    ends: (Sender<RunId>, Receiver<RunId>),
}

impl<'a> Runs<'a> {
    fn new(store: &'a Store) -> Self {
        Runs { store, watched: HashSet::new(), ends: mpsc::channel() }
    }

    /// Whether the run is alive.
    fn watch(&mut self, id: &RunId) -> bool {
        let run = self.store.run(id);
        if !self.watched.contains(id) && run.is_alive() {
            self.watched.insert(id.clone());
            let id = id.clone();
            let ends = self.ends.0.clone();
            thread::spawn(move || {
                // However this fails, the run is probed again.
                let lock = File::open(run.lock_file());
                let _ = lock.and_then(|lock| lock.lock_shared().and_then(|()| lock.unlock()));
                let _ = ends.send(id);
            });
        }
        self.watched.contains(id)
    }

    /// Whether any run ended within `patience`.
    fn wait(&mut self, patience: Duration) -> bool {
        let Ok(first) = self.ends.1.recv_timeout(patience) else { return false };
        for id in [first].into_iter().chain(self.ends.1.try_iter()) {
            self.watched.remove(&id);
        }
        true
    }
}

pub struct Progress(Option<ProgressBar>);

impl Progress {
    /// Whether the rows on stdout would only repeat the progress display, on the same terminal.
    pub fn replaces_stdout(&self) -> bool {
        self.0.is_some() && io::stdout().is_terminal()
    }

    /// Clears the last line while something else may write.
    pub fn suspend<T>(&self, work: impl FnOnce() -> T) -> T {
        match &self.0 {
            Some(bar) => bar.suspend(work),
            None => work(),
        }
    }

    pub fn show(&self, jobs: &[Job], until: Option<Time>) {
        let Some(bar) = &self.0 else { return };
        let running = Vec::from_iter(jobs.iter().filter(|job| job.status.is_active()));
        let waiting = count(jobs, |status| status == Status::Pending);
        let message = match until {
            Some(until) if running.is_empty() => {
                format!("{waiting} waiting until {}", until.local().strftime("%a %H:%M:%S"))
            }
            _ => {
                let names = running.iter().map(|job| &job.slug).join(" ");
                format!("{waiting} waiting, {}: {names}", at_work(running).join(", "))
            }
        };
        bar.set_message(text::printable(&message).into_owned());
    }

    /// Leaves a line on the screen for each event.
    pub fn tell(&self, lines: &[RawEvent]) {
        let Some(bar) = &self.0 else { return };
        for event in lines.iter().filter_map(RawEvent::event) {
            bar.suspend(|| say(sentence(&event)));
        }
    }

    pub fn finish(&mut self, jobs: &[Job]) {
        let Some(bar) = self.0.take() else { return };
        bar.finish_and_clear();
        match (count(jobs, |status| status == Status::Pending), count(jobs, Status::is_parked)) {
            (0, 0) => say("nothing is left to run"),
            (waiting, parked) => say(format_args!(
                "nothing can start now: {waiting} waiting, {parked} for you to look at; \
                 `sm status` says why"
            )),
        }
    }
}

fn count(jobs: &[Job], wanted: impl Fn(Status) -> bool) -> usize {
    jobs.iter().filter(|job| wanted(job.status)).count()
}

fn sentence(event: &Event) -> String {
    let mut words = event.at.local().strftime("%H:%M:%S").to_string();
    match (&event.slug, event.to) {
        (Some(slug), Some(status)) => words += &format!(" {slug} {status}"),
        _ => words += &format!(" {}", word(&event.event)),
    }
    if let Some(reason) = &event.reason {
        words += &format!(" ({reason})");
    }
    if let Some(detail) = &event.detail {
        words += &format!(": {}", text::clip(&text::one_line(detail), 120));
    }
    words
}
