//! Keeps the config's `env` values out of a log. If there are any, the child writes to a pipe, and
//! the keeper masks its output and writes the log.

use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{env, thread};

use jiff::ZonedDateTime;

use crate::util::literals::Literals;
use crate::util::mask;
use crate::util::time::Time;

const VALUES: &str = "SM_KEEPER_MASK";

/// How long to wait for the pipe to close. A process that the keeper can't end may have inherited
/// it.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

/// Masks a log as a stream. Masking must not change how a log is classified, so the implementation
/// lives with the log readers and is passed to the keeper's `main`.
pub trait LogMasker {
    fn new(values: Literals, now: ZonedDateTime) -> Self;

    /// Takes the next bytes of the log, cut anywhere, and appends to `output` what is ready.
    fn feed(&mut self, chunk: &[u8], is_last: bool, output: &mut Vec<u8>);
}

/// Passes the values to mask to a keeper that is about to start.
pub fn pass_values(keeper: &mut Command) -> serde_json::Result<()> {
    keeper.envs(mask::configured().map(serde_json::to_string).transpose()?.map(|it| (VALUES, it)));
    Ok(())
}

pub struct Filter {
    values: Literals,
    output: PipeReader,
}

impl Filter {
    /// Redirects `child`'s output to a filter, if the keeper was given values to mask.
    pub fn before(child: &mut Command) -> io::Result<Option<Filter>> {
        let Some(values) = env::var_os(VALUES) else { return Ok(None) };
        let values = serde_json::from_slice(values.as_encoded_bytes())?;
        let (output, input) = io::pipe()?;
        child.env_remove(VALUES).stdout(input.try_clone()?).stderr(input);
        Ok(Some(Filter { values, output }))
    }

    /// Copies output to the log until the last writer closes the pipe. Returns a function that
    /// waits for that.
    pub fn start<M: LogMasker>(
        self,
        child: &mut Command,
        log: Arc<File>,
    ) -> impl FnOnce() + use<M> {
        // Our own ends of the pipe would keep it open.
        child.stdout(Stdio::null()).stderr(Stdio::null());
        let (running, ended) = mpsc::channel::<()>();
        let _ = thread::Builder::new().spawn(move || (self.copy::<M>(&log), running));
        move || _ = ended.recv_timeout(DRAIN_TIMEOUT)
    }

    fn copy<M: LogMasker>(mut self, mut log: &File) {
        let mut chunk = vec![0; 64 << 10];
        let mut masker = M::new(self.values, Time::now().local());
        let mut masked = Vec::new();
        loop {
            let count = match self.output.read(&mut chunk) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read.unwrap_or(0),
            };
            masker.feed(&chunk[..count], count == 0, &mut masked);
            // On a full disk the output is lost, as it would be without us.
            let _ = log.write_all(&masked);
            masked.clear();
            if count == 0 {
                return;
            }
        }
    }
}
