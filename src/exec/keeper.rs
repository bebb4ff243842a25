//! The keeper: a small parent for each agent, gate and set-up command.
//!
//! The keeper tracks every descendant of its child, in any session, and ends them all when the
//! child exits. It records the exit in a file, so the outcome survives a dead supervisor. TERM
//! tells it to end the whole tree.
//!
//! The keeper also ends a child that floods its log or fills the disk, since it is there even when
//! no supervisor is. Output passes through it only if it must be masked.
//!
//! Its command line is `sm-keeper tied|free RECORD LOG_MB MIN_DISK_MB PROGRAM [ARGUMENT...]`.

mod bounds;
mod filter;
mod inside;

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError::Timeout};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use super::spec::Spec;
use super::stopwatch::Stopwatch;
use super::sys::procs::{self, Process, Stat};
use super::{child, crash, wait};
use crate::util::time::Time;

pub use bounds::{Bounds, Overrun};
pub use filter::LogMasker;
pub use inside::run;

/// A command's stdin, and the log that takes its stdout and stderr.
pub struct Files {
    pub input: Stdio,
    /// Open to read and to append.
    pub output: File,
    pub bounds: Bounds,
}

/// Whether the command ends when its caller does.
#[derive(Clone, Copy)]
pub enum Life {
    Tied,
    Free,
}

/// A handle on a keeper that we started, or that a dead supervisor left.
pub struct Keeper {
    record: PathBuf,
    process: Option<Process>,
    /// Disconnects when a keeper that we started exits.
    exited: Option<Receiver<()>>,
}

impl Record {
    pub fn read(path: &Path) -> Record {
        let lines = fs::read_to_string(path).unwrap_or_default();
        lines.lines().rev().find_map(|line| serde_json::from_str(line).ok()).unwrap_or_default()
    }
}

impl Keeper {
    pub fn start(spec: &Spec, life: Life, record: &Path, files: Files) -> Result<Keeper> {
        crash::point("start", record.display());
        match fs::remove_file(record) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
            _ => {}
        }
        let mut command = child::own_program(NAME)?;
        command
            .arg(if matches!(life, Life::Tied) { "tied" } else { "free" })
            .arg(record)
            .args([files.bounds.log_mb, files.bounds.min_disk_mb].map(|mb| mb.to_string()))
            .args(&spec.argv);
        spec.configure_keeper(
            command.stdin(files.input).stdout(files.output.try_clone()?).stderr(files.output),
        );
        filter::pass_values(&mut command)?;
        let directory = command.get_current_dir().unwrap_or(Path::new(".")).to_owned();
        let mut keeper =
            command.spawn().with_context(|| format!("cannot start in {}", directory.display()))?;
        let process = Stat::of(keeper.id().cast_signed()).map(|stat| stat.process);
        let (running, exited) = mpsc::channel();
        thread::spawn(move || (keeper.wait(), running));
        crash::point("started", record.display());
        Ok(Keeper { record: record.to_owned(), process, exited: Some(exited) })
    }

    /// Finds the keeper that was given `record`, whether or not it still runs.
    pub fn find(record: &Path) -> Keeper {
        let keeper = Keeper { record: record.to_owned(), process: None, exited: None };
        // A keeper that has only just started has not written its record yet.
        let by_its_arguments = || {
            let mut table = procs::all().into_iter().map(|stat| stat.process);
            table.find(|process| record_of(*process).is_some_and(|path| path == record))
        };
        let process = keeper.record().keeper.filter(|_| keeper.holds_its_lock());
        Keeper { process: process.or_else(by_its_arguments), ..keeper }
    }

    fn holds_its_lock(&self) -> bool {
        File::open(&self.record).is_ok_and(|file| file.try_lock_shared().is_err())
    }

    fn is_alive(&self) -> bool {
        self.holds_its_lock() || self.process.is_some_and(Process::is_alive)
    }

    /// Whether the keeper has started its child, or is about to.
    pub fn has_started(&self) -> bool {
        self.is_alive() || self.record.metadata().is_ok_and(|file| file.len() > 0)
    }

    pub fn record(&self) -> Record {
        Record::read(&self.record)
    }

    /// The child, if it has outlived a keeper that was killed.
    fn orphan(&self) -> Option<Process> {
        let record = self.record();
        record.child.filter(|child| {
            record.exit.is_none() && record.boot == procs::boot_id() && child.is_alive()
        })
    }

    /// Whether the keeper and its child have both ended, waiting up to `patience` for that.
    pub fn wait(&self, patience: Duration) -> bool {
        let outlasts = |exited: &Receiver<()>| exited.recv_timeout(patience) == Err(Timeout);
        if self.exited.as_ref().is_some_and(outlasts) {
            return false;
        }
        let ended = || !self.is_alive() && self.orphan().is_none();
        wait::until(patience, || ended().then_some(())).is_some()
    }

    /// Ends the child and all that it started.
    pub fn stop(&self) {
        if let Some(keeper) = self.process {
            keeper.signal(Signal::SIGTERM);
            keeper.signal(Signal::SIGCONT);
            wait::until(3 * procs::GRACE, || (!keeper.is_alive()).then_some(()));
        }
        procs::end(|| self.orphan().into_iter().collect());
    }
}

/// The path of a process's record, if the process is a keeper.
fn record_of(process: Process) -> Option<PathBuf> {
    match &process.arguments()?[..] {
        [name, _, record, ..] if name == NAME => Some(record.into()),
        _ => None,
    }
}

/// Whether this process is below a keeper whose record is in `directory`, and so will end with it.
pub fn is_kept_from(directory: &Path) -> bool {
    let parent = Stat::of(nix::unistd::getppid().as_raw());
    std::iter::successors(parent, |stat| Stat::of(stat.parent))
        .any(|stat| record_of(stat.process).is_some_and(|record| record.starts_with(directory)))
}

pub const NAME: &str = "sm-keeper";

/// The keeper appends the whole record at each change, so the last line of the file is current.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    boot: String,
    keeper: Option<Process>,
    pub child: Option<Process>,
    pub exit: Option<Exit>,
    pub ended_at: Option<Time>,
    /// The disk was full when the child ended, which may be why it did.
    pub disk_full: bool,
    pub overrun: Option<Overrun>,
    /// How long the machine has slept, or the keeper was stopped, since the child began.
    pub slept_seconds: f64,
    /// Every descendant of the child has ended.
    pub swept: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "camelCase")]
pub enum Exit {
    #[display("exited with status {_0}")]
    Code(i32),
    #[display("was killed by signal {_0}")]
    Signal(i32),
    #[display("could not start: {_0}")]
    NotStarted(String),
}

/// The file that a keeper appends its record to, and keeps locked for as long as it lives.
struct Journal(Mutex<(File, Record, Stopwatch)>);

impl Journal {
    pub fn open(path: &Path) -> io::Result<Journal> {
        let file = File::options().create(true).append(true).mode(0o600).open(path)?;
        file.lock()?;
        let journal = Journal(Mutex::new((file, Record::default(), Stopwatch::start())));
        // The first line allocates the disk block that later lines need, so a full disk can't lose
        // them.
        journal.note(|record| {
            record.boot = procs::boot_id();
            record.keeper = Stat::of(std::process::id().cast_signed()).map(|stat| stat.process);
        })?;
        Ok(journal)
    }

    /// Applies `change`, updates the time slept, and appends the record if it now differs.
    pub fn note(&self, change: impl FnOnce(&mut Record)) -> io::Result<()> {
        let (file, record, clock) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let before = record.clone();
        record.slept_seconds = clock.asleep().as_secs_f64();
        change(record);
        if *record == before {
            return Ok(());
        }
        file.write_all((serde_json::to_string(record)? + "\n").as_bytes())
    }
}
